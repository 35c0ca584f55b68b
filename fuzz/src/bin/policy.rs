//! The loader of policies and configs. The input is a file, in JSON or YAML.
#![no_main]

use serde_json::json;
use toolweir::document::{Diagnostic, Severity, Source};
use toolweir::gateway::{Config, Simulator};
use toolweir_fuzz::host::{NOW, request};
use toolweir_fuzz::tree::Tree;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    // Under this name, what is not JSON is tried as YAML.
    let Ok(source) = Source::from_bytes("config.yaml", file) else { return };
    match Config::load(&source) {
        Err(found) => {
            assert!(found.iter().any(|it| it.severity == Severity::Error));
            found.iter().for_each(|it| check_diagnostic(it, &source));
        }
        Ok((config, warnings)) => {
            assert!(warnings.iter().all(|it| it.severity == Severity::Warning));
            warnings.iter().for_each(|it| check_diagnostic(it, &source));
            check_bundle(config, &source);
        }
    }
});

/// An editor can mark it, and a terminal can show it.
fn check_diagnostic(diagnostic: &Diagnostic, source: &Source) {
    assert!(source.text().get(diagnostic.span.clone()).is_some(), "{diagnostic:?} is off the text");
    assert!(diagnostic.line > 0 && diagnostic.column > 0 && !diagnostic.message.is_empty());
    assert!(!diagnostic.to_string().contains(char::is_control));
}

/// Hosts load the bundle, so it must be the config that its author checked.
fn check_bundle(config: Config, source: &Source) {
    let bundle = config.bundle();
    let tree = Tree::parse(bundle.as_bytes()).expect("a bundle is plain JSON");
    assert!(bundle.is_ascii() && tree.is_strict(usize::MAX));
    if let Some(written) = Tree::parse(source.text().as_bytes()).filter(|_| config.is_bare()) {
        assert!(written.means(&tree), "serde_json reads another policy in this file");
    }

    let (again, _) = Config::load(&Source::new("config.json", &bundle)).expect("a bundle loads");
    let hashes = |config: &Config| {
        Vec::from_iter(config.policies().map(|(name, it)| format!("{name} {}", it.hash())))
    };
    assert_eq!(hashes(&again), hashes(&config));
    assert_eq!(again.bundle(), bundle);
    assert_eq!(replies(again, &tree), replies(config, &tree));
}

/// What the first grant is told when it calls each tool that the config names, twice. Each call
/// that is forwarded gets a result, for `remember` and `failed_if` to read.
fn replies(config: Config, tree: &Tree) -> Vec<Option<String>> {
    let grant = config.grants().next().map(String::from);
    let Ok(mut simulator) = Simulator::of(config, grant.as_deref(), NOW) else { return Vec::new() };
    let named = tree.get("policies").into_iter().flat_map(Tree::members).map(|(_, it)| it);
    let tools = named.chain([tree]).filter_map(|it| it.get("tools")).flat_map(Tree::members);
    let arguments = json!({"amount": 7, "path": "/a/../b", "url": "https://a.example", "a": [1], "symbol": "a"});
    let calls = tools
        .take(8)
        .flat_map(|(name, _)| [name.as_str(); 2])
        .map(|name| request("tools/call", json!({"name": name, "arguments": arguments})));
    let content = json!([{"type": "text", "text": "Last: 1,500"}]);
    let structured = json!({"price": 7, "id": "a", "error": null, "trades": r#"{"a": {"p": 1}}"#});
    let result = json!({"content": content, "structuredContent": structured});
    let answer = json!({"jsonrpc": "2.0", "id": 1, "result": result}).to_string();
    let replies = calls.map(|call| {
        let reply = simulator.send(&call).reply;
        simulator.answer(answer.as_bytes());
        reply
    });
    replies.collect()
}
