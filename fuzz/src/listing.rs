//! What a client may see of a server's message, worked out on a tree.

use std::sync::LazyLock;

use serde_json::json;
use toolweir::gateway::Step;

use crate::host::{Guard, request};
use crate::tree::Tree;

/// It allows all that it does not hide, so an entry is to be listed exactly if it can be used.
pub static GUARD: LazyLock<Guard> = LazyLock::new(|| {
    Guard::new(
        r#"{"version": "1", "default": "allow", "hide": ["secret*", "admin*"],
            "resources": {"deny": ["*secret*"]}, "prompts": {"deny": ["secret*"]}}"#,
    )
});

/// The key of a list, the key that names an entry, and the method and parameter that use one.
const LISTS: [(&str, &str, &str, &str); 4] = [
    ("tools", "name", "tools/call", "name"),
    ("prompts", "name", "prompts/get", "name"),
    ("resources", "uri", "resources/read", "uri"),
    ("resourceTemplates", "uriTemplate", "resources/read", "uri"),
];

/// A message or a batch as the client must get it, or `None` if it must be withheld.
pub fn filtered(text: &[u8]) -> Option<Tree> {
    let mut tree = Tree::parse(text)?;
    match &mut tree {
        Tree::List(batch) => batch.iter_mut().try_for_each(filter_message)?,
        message => filter_message(message)?,
    }
    Some(tree)
}

/// Whether any reading of a message or a batch finds an entry that is hidden.
pub fn leaks(tree: &Tree) -> bool {
    let messages = tree.items().iter().chain([tree]);
    messages.flat_map(|message| message.candidates("result")).any(|result| {
        LISTS.iter().any(|(list, key, ..)| {
            let entries = result.candidates(list).flat_map(Tree::items);
            let mut names =
                entries.flat_map(|entry| entry.candidates(key)).filter_map(Tree::as_str);
            names.any(|name| name.starts_with("secret"))
        })
    })
}

fn filter_message(message: &mut Tree) -> Option<()> {
    let is_clear = ["id", "result", "error"].iter().all(|key| message.is_clear(key));
    (is_clear && matches!(message, Tree::Object(_))).then_some(())?;
    let Some(result) = message.get_mut("result") else { return Some(()) };

    let mut has_list = false;
    for (list, key, method, parameter) in LISTS {
        result.is_clear(list).then_some(())?;
        let is_usable = |name: &str| {
            matches!(GUARD.post(&request(method, json!({ parameter: name }))).1, Step::Forward(_))
        };
        match result.get_mut(list) {
            Some(Tree::List(entries)) => {
                has_list = true;
                entries.retain(|entry| {
                    entry.is_clear(key)
                        && entry.get(key).and_then(Tree::as_str).is_some_and(is_usable)
                });
            }
            Some(Tree::Literal(null)) if null == "null" => {}
            Some(_) => return None,
            None => {}
        }
    }
    if has_list { limit_caching(result) } else { Some(()) }
}

fn limit_caching(result: &mut Tree) -> Option<()> {
    (result.is_clear("cacheScope") && result.is_clear("ttlMs")).then_some(())?;
    if let Some(scope) = result.get_mut("cacheScope") {
        *scope = Tree::String("private".into());
    }
    if let Some(ttl) = result.get_mut("ttlMs").filter(|ttl| !is_short(ttl)) {
        *ttl = Tree::Literal("60000".into());
    }
    Some(())
}

fn is_short(ttl: &Tree) -> bool {
    ttl.as_f64().is_some_and(|millis| millis <= 60_000.0)
}

/// Whether the client got what [`filtered`] gave. A `ttlMs` with too many digits to compare
/// exactly may have become the longest that is allowed.
pub fn is_as_filtered(got: &Tree, expected: &Tree) -> bool {
    match (got, expected) {
        (Tree::List(got), Tree::List(expected)) => {
            got.len() == expected.len()
                && got.iter().zip(expected).all(|(a, b)| is_as_filtered(a, b))
        }
        (Tree::Object(got), Tree::Object(expected)) => {
            got.len() == expected.len()
                && got.iter().zip(expected).all(|((key, a), (expected_key, b))| {
                    let is_capped = key.as_str() == Some("ttlMs") && a.as_f64() == Some(60_000.0);
                    key == expected_key && (is_as_filtered(a, b) || is_capped && is_unwieldy(b))
                })
        }
        _ => got == expected,
    }
}

fn is_unwieldy(number: &Tree) -> bool {
    matches!(number, Tree::Literal(text) if text.len() > 15 || text.contains(['e', 'E']))
}
