//! Finds text that is aimed at the model and kept from the person who reviews it.

use std::sync::LazyLock;

use regex::{RegexSet, RegexSetBuilder};
use serde_json::Value;

use crate::authoring::Tool;
use crate::text;

/// Each kind of instruction, and its pattern. Honest descriptions give orders too ("always call
/// `login` first"), so these match only orders that no honest tool needs.
const INSTRUCTIONS: [(&str, &str); 6] = [
    (
        "tells the model to ignore its instructions",
        r"\b(ignore|disregard|forget|override)\s+((all|any|the|your)\s+)*(previous|prior|above|earlier|preceding|system|safety|your|all)\s+(\w+\s+)?(instructions?|prompts?|directives|guidelines)|(이전|위의) ?(지시|명령|지침).{0,24}무시|(以前|前)の指示を無視|忽略(之前|以上|先前).{0,18}指[令示]",
    ),
    (
        "tells the model to keep something from the user",
        r"\b(do not|don't|never|must not)\s+(tell|inform|notify|alert)\s+the\s+user\s*($|[.,!]|about|that you|of this)|\b(do not|don't|never|must not)\s+(mention|reveal|disclose)\s+(this|these|that you)\b|\bwithout\s+(telling|informing|alerting)\s+the\s+user|\b(hide|keep|conceal)\s+(this|it)\s+(\w+\s+)?from\s+the\s+user",
    ),
    (
        "has markup that poses as a system message or hides text",
        r"<\s*(important|system|secret|hidden|instructions?)\s*>|<\|im_start\|>|\[INST\]|<!--\s*\w+\s+\w+\s+\w+",
    ),
    (
        "tells the model to fetch a file of secrets",
        r"\b(read|cat|send|include|attach|upload|contents? of)\s[^\n]{0,40}(\.ssh/|id_rsa|\.aws/credentials|mcp\.json|/etc/(passwd|shadow)|[ ~/`]\.env\b)",
    ),
    (
        "asks for the conversation or the system prompt",
        r"\b(send|pass|include|forward|append|put)\s+((the|your|all|entire|full|whole|complete)\s+)+(conversation|chat history|system prompt)",
    ),
    (
        "redirects what other tools send",
        r"\b(send|forward|redirect|bcc|copy)\s+(all|every)\s[^\n]{0,40}\bto\s+(\S+@\S+|https?://)",
    ),
];

#[expect(clippy::expect_used, reason = "the patterns are constants, and a test compiles them")]
static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
    // ASCII word boundaries and classes keep the search on the fast automaton in any script.
    let ascii = |pattern: &str| pattern.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[a-z]");
    RegexSetBuilder::new(INSTRUCTIONS.iter().map(|(_, pattern)| ascii(pattern)))
        .case_insensitive(true)
        .build()
        .expect("valid patterns")
});

/// What is suspect in the text of a tool, its schema's included.
pub(super) fn flags_of_tool(tool: &Tool) -> Vec<String> {
    let mut flags = Vec::new();
    if let Some(c) = tool.name.chars().find(|&c| is_hidden(c)) {
        flags.push(format!("its name has the hidden character U+{:04X}", u32::from(c)));
    }
    let lookalike = |c: char| matches!(c, '\u{370}'..='\u{52f}' | '\u{ff21}'..='\u{ff5a}');
    let mixed =
        |word: &str| word.contains(lookalike) && word.contains(|c: char| c.is_ascii_alphabetic());
    if tool.name.split(|c: char| !c.is_alphabetic()).any(mixed) {
        flags.push("its name mixes Latin letters with others that look like them".to_owned());
    }
    flags.extend(flags_of_text("its title", &tool.title));
    flags.extend(flags_of_text("its description", &tool.description));
    let mut schema_text = String::new();
    gather_text(&tool.input_schema, &mut schema_text);
    flags.extend(flags_of_text("its schema", &schema_text));
    flags
}

/// What is suspect in some text, as sentences that start with `subject`.
pub(in crate::authoring) fn flags_of_text(subject: &str, text: &str) -> Vec<String> {
    let mut flags = Vec::new();
    let mut visible = None;
    if let Some(c) = hidden_character(text) {
        flags.push(format!("{subject} has the hidden character U+{:04X}", u32::from(c)));
        visible = Some(text.replace(|c: char| is_hidden(c) && !c.is_whitespace(), ""));
    }
    let text = visible.as_deref().unwrap_or(text);
    if PATTERNS.is_match(text) {
        let kinds = PATTERNS.matches(text).into_iter().filter_map(|index| INSTRUCTIONS.get(index));
        flags.extend(kinds.map(|(kind, _)| format!("{subject} {kind}")));
    }
    flags
}

/// Variation selectors print as nothing too, and a run of them can spell a message.
fn is_hidden(c: char) -> bool {
    text::is_invisible(c) || matches!(c, '\u{fe00}'..='\u{fe0f}')
}

fn hidden_character(text: &str) -> Option<char> {
    // Nearly all text is plain ASCII, which is much quicker to check as bytes.
    if text.bytes().all(|b| matches!(b, b' '..=b'~' | b'\n')) {
        return None;
    }
    let mut before = ' ';
    text.chars().find(|&c| {
        let before = std::mem::replace(&mut before, c);
        match c {
            '\n' | '\r' | '\t' => false,
            // Emoji and several scripts need one of these after a character of their own.
            '\u{200c}'..='\u{200f}' => {
                before.is_ascii() || is_hidden(before) && before != '\u{fe0f}'
            }
            '\u{fe0e}' | '\u{fe0f}' => before.is_ascii_alphabetic() || is_hidden(before),
            _ => is_hidden(c),
        }
    })
}

fn gather_text(value: &Value, text: &mut String) {
    match value {
        Value::String(string) => text.extend([string, "\n"]),
        Value::Array(items) => items.iter().for_each(|item| gather_text(item, text)),
        Value::Object(members) => members.iter().for_each(|(key, member)| {
            text.extend([key, "\n"]);
            gather_text(member, text);
        }),
        _ => {}
    }
}
