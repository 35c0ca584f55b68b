//! Takes typed values out of a tree, and reports every one that is wrong instead of the first.
//!
//! A method that gives `None` has reported why. Loaders carry on with what they have, and
//! [`Reader::finish`] throws their result away if anything was reported.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use super::outdent::Blocks;
use super::slip::{Slip, first_word};
use super::{Diagnostic, Diagnostics, Member, Node, Severity, Source, Span, Value};
use crate::Timestamp;
use crate::number::Number;
use crate::text::{clip, quote};

/// The most findings that are kept for one file. More help nobody, and only cost time.
const MAX_DIAGNOSTICS: usize = 200;

pub(crate) struct Reader<'s> {
    source: &'s Source,
    diagnostics: Vec<Diagnostic>,
    failed: bool,
    /// Receives the findings past [`MAX_DIAGNOSTICS`].
    overflow: Diagnostic,
    blocks: Blocks,
}

impl<'s> Reader<'s> {
    pub(crate) fn new(source: &'s Source) -> Self {
        let message = format!("only the first {MAX_DIAGNOSTICS} findings are shown");
        let overflow = source.diagnostic(Severity::Warning, 0..0, message);
        Self { source, diagnostics: Vec::new(), failed: false, overflow, blocks: Blocks::default() }
    }

    /// The loaded value and the warnings about it, unless there was an error.
    pub(crate) fn finish<T>(
        mut self,
        value: Option<T>,
    ) -> Result<(T, Vec<Diagnostic>), Diagnostics> {
        let own = self.source.name();
        self.diagnostics.sort_by_cached_key(|d| (d.file != own, d.file.clone(), d.span.start));
        self.diagnostics.dedup();
        if self.diagnostics.len() >= MAX_DIAGNOSTICS {
            self.overflow.help = None;
            self.diagnostics.push(self.overflow);
        }
        match value {
            Some(value) if !self.failed => Ok((value, self.diagnostics)),
            _ => Err(Diagnostics(self.diagnostics)),
        }
    }

    pub(crate) fn error(&mut self, span: &Span, message: impl Into<String>) -> &mut Diagnostic {
        // The first error is kept however many warnings came before it.
        let first = !std::mem::replace(&mut self.failed, true);
        self.report(Severity::Error, span, message.into(), first)
    }

    pub(crate) fn source(&self) -> &'s Source {
        self.source
    }

    /// The text of a span, as it was written.
    pub(crate) fn written(&self, span: &Span) -> &'s str {
        self.source.text().get(span.clone()).unwrap_or_default()
    }

    pub(crate) fn is_quoted(&self, span: &Span) -> bool {
        self.written(span).starts_with(['"', '\''])
    }

    /// Reports the slip, if there is one, by which this text is not a key and its value.
    fn report_slip(&mut self, span: &Span) -> bool {
        let Some(Slip { error, .. }) = Slip::after_key(self.written(span), span.start) else {
            return false;
        };
        self.error(&error.span, error.message).help = error.help;
        true
    }

    pub(crate) fn warning(&mut self, span: &Span, message: impl Into<String>) -> &mut Diagnostic {
        self.report(Severity::Warning, span, message.into(), false)
    }

    fn report(&mut self, kind: Severity, span: &Span, text: String, keep: bool) -> &mut Diagnostic {
        if !keep && self.diagnostics.len() >= MAX_DIAGNOSTICS {
            return &mut self.overflow;
        }
        self.diagnostics.push(self.source.diagnostic(kind, span.clone(), text));
        self.diagnostics.last_mut().unwrap_or(&mut self.overflow)
    }

    /// Adds the diagnostics of another file, such as an included policy.
    pub(crate) fn include(&mut self, diagnostics: &[Diagnostic]) {
        self.failed |= diagnostics.iter().any(|found| found.severity == Severity::Error);
        self.diagnostics.extend_from_slice(diagnostics);
    }

    pub(crate) fn expected(&mut self, node: &Node, what: &str) -> &mut Diagnostic {
        self.error(&node.span, format!("expected {what}, found {}", node.describe()))
    }

    pub(crate) fn string<'n>(&mut self, node: &'n Node) -> Option<&'n str> {
        match &node.value {
            Value::String(text) => return Some(text),
            Value::Bool(_) | Value::Number(_) => {
                self.expected(node, "text").help("put it in quotes")
            }
            _ => self.expected(node, "text").help("write it as \"...\""),
        }
        None
    }

    /// A string that is not blank.
    pub(crate) fn name<'n>(&mut self, node: &'n Node) -> Option<&'n str> {
        let text = self.string(node)?;
        if text.trim().is_empty() {
            self.error(&node.span, "this must not be empty").help("fill it in, or remove it");
            return None;
        }
        Some(text)
    }

    pub(crate) fn boolean(&mut self, node: &Node) -> Option<bool> {
        if let Value::Bool(value) = node.value {
            return Some(value);
        }
        self.expected(node, "true or false").help("write true or false, without quotes");
        None
    }

    pub(crate) fn number(&mut self, node: &Node) -> Option<Number> {
        let Value::Number(text) = &node.value else {
            self.expected(node, "a number").help("write digits, without quotes or separators");
            return None;
        };
        let number = Number::parse(text);
        if number.is_none() {
            self.error(&node.span, format!("{} needs more than 28 digits", clip(text, 40)))
                .help("use a number that 28 digits can hold exactly");
        }
        number
    }

    /// A whole number, which may be written `10.0`.
    pub(crate) fn whole(&mut self, node: &Node) -> Option<u64> {
        let whole = self.number(node)?.to_whole();
        if whole.is_none() {
            self.expected(node, "a whole number").help("use 0, 1, 2 and so on");
        }
        whole
    }

    pub(crate) fn time(&mut self, node: &Node) -> Option<Timestamp> {
        let time = Timestamp::parse(node.as_str().unwrap_or_default());
        if time.is_none() {
            self.expected(node, "a time").help("write \"2030-01-31\" or \"2030-01-31T18:00:00Z\"");
        }
        time
    }

    /// One of a fixed set of words, in any letter case.
    pub(crate) fn keyword<T: Copy>(&mut self, node: &Node, words: &[(&str, T)]) -> Option<T> {
        let text = node.as_str().unwrap_or_default();
        let found = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
        if found.is_none() {
            let words: Vec<_> = words.iter().map(|(word, _)| *word).collect();
            self.expected(node, &format!("one of {}", words.join(", ")))
                .help(suggest(text, words.iter().copied()));
        }
        found.map(|(_, value)| *value)
    }

    /// The items of a list that `read` accepts. A key that was left out is an empty list.
    pub(crate) fn list<'n, T>(
        &mut self,
        node: Option<&'n Node>,
        mut read: impl FnMut(&mut Self, usize, &'n Node) -> Option<T>,
    ) -> Vec<T> {
        match node {
            None => Vec::new(),
            Some(Node { value: Value::List(items), .. }) => {
                items.iter().enumerate().filter_map(|(i, item)| read(self, i, item)).collect()
            }
            Some(node) => {
                self.expected(node, "a list").help("write it as [...]");
                Vec::new()
            }
        }
    }

    /// The members of an object whose keys are the author's own names, in byte order.
    pub(crate) fn entries<'n>(&mut self, node: Option<&'n Node>) -> Vec<&'n Member> {
        let mut members = node.and_then(|node| self.members(node)).unwrap_or_default();
        if let Some(node) = node {
            self.blocks.add(self.source, node, None);
        }
        // A member called `description` is an entry if its value is an object, and else a remark.
        members.retain(|member| {
            member.key != "description" || !matches!(member.node.value, Value::String(_))
        });
        members.sort_by_key(|member| &member.key);
        members
    }

    /// Reads an object with fixed keys. Those that `read` does not ask for are errors.
    pub(crate) fn object<'n, T>(
        &mut self,
        node: &'n Node,
        read: impl FnOnce(&mut Self, &mut Fields<'n>) -> Option<T>,
    ) -> Option<T> {
        let members = self.members(node)?;
        let mut fields = Fields { span: &node.span, members, known: Vec::new() };
        let value = read(self, &mut fields);
        #[cfg(test)]
        crate::testing::note_keys(&fields.known);
        self.blocks.add(self.source, node, Some(&fields.known));
        for member in fields.members {
            if !matches!(member.key.as_str(), "description" | "$schema") {
                self.unknown_key(node, member, &fields.known);
            }
        }
        value
    }

    fn unknown_key(&mut self, object: &Node, member: &Member, known: &[&'static str]) {
        let Member { key, key_span, node } = member;
        let is_slip = key.contains('\u{a0}') || known.contains(&first_word(key));
        if is_slip && self.report_slip(key_span) {
            return;
        }
        // The help takes a search, which is not made for a finding that will be dropped.
        let is_kept = self.diagnostics.len() < MAX_DIAGNOSTICS;
        let is_block = !self.written(&object.span).starts_with('{');
        let earlier = object.members().iter().take_while(|it| it.key_span != *key_span);
        let before = (is_kept && is_block).then(|| earlier.last()).flatten();
        let could_be_inner = |before: &&Member| {
            matches!(before.node.value, Value::Null) || matches!(node.value, Value::Object(_))
        };
        let help = before
            .and_then(|before| self.blocks.taking(self.source, before, key))
            .or_else(|| likeliest(key, known.iter().copied()))
            .or_else(|| self.blocks.open_to(self.source, before.filter(could_be_inner)?))
            .unwrap_or_else(|| suggest(key, known.iter().copied()));
        self.error(key_span, format!("unknown key {}", quote(key))).help(help);
    }

    pub(crate) fn members<'n>(&mut self, node: &'n Node) -> Option<Vec<&'n Member>> {
        let Value::Object(members) = &node.value else {
            self.not_an_object(node);
            return None;
        };
        let mut seen = HashSet::with_capacity(members.len());
        let first = members.iter().filter(|member| {
            let is_new = seen.insert(member.key.as_str());
            if !is_new {
                self.error(&member.key_span, format!("the key {} is repeated", quote(&member.key)))
                    .help("merge the two, or remove one");
            }
            is_new
        });
        Some(first.collect())
    }

    fn not_an_object(&mut self, node: &Node) {
        let help = match node.value {
            Value::String(_) if self.report_slip(&node.span) => return,
            Value::Null if self.written(&node.span) != "null" => {
                "indent what belongs under this key further than it, or write {} for nothing"
            }
            _ => "write it as {...}; an empty one is {}",
        };
        self.expected(node, "an object").help(help);
    }
}

/// The members of an object that have not been asked for yet.
pub(crate) struct Fields<'n> {
    span: &'n Span,
    members: Vec<&'n Member>,
    known: Vec<&'static str>,
}

impl<'n> Fields<'n> {
    /// Takes the keys that have not been asked for, so that none is an error.
    #[cfg(feature = "authoring")]
    pub(crate) fn ignore_the_rest(&mut self) {
        self.members.clear();
    }

    pub(crate) fn optional(&mut self, key: &'static str) -> Option<&'n Node> {
        self.known.push(key);
        let at = self.members.iter().position(|member| member.key == key)?;
        Some(&self.members.remove(at).node)
    }

    /// `example` is a value to suggest if the key is missing.
    pub(crate) fn required(
        &mut self,
        reader: &mut Reader<'_>,
        key: &'static str,
        example: &str,
    ) -> Option<&'n Node> {
        let node = self.optional(key);
        // A key that a slip has joined to other text is reported as that slip.
        let is_mistyped = |member: &&Member| {
            let written = reader.written(&member.key_span);
            first_word(written.trim_start()) == key && Slip::after_key(written, 0).is_some()
        };
        if node.is_none() && !self.members.iter().any(is_mistyped) {
            let opening = self.span.start..self.span.start;
            reader
                .error(&opening, format!("the key \"{key}\" is missing"))
                .help(format!("add it, such as \"{key}\": {example}"));
        }
        node
    }
}

/// Help for an unknown word: the likeliest of `choices`, or else a list of them all.
pub(crate) fn suggest<'c>(written: &str, choices: impl Iterator<Item = &'c str> + Clone) -> String {
    likeliest(written, choices.clone()).unwrap_or_else(|| {
        match choices.take(24).collect::<Vec<_>>().join(", ") {
            all if all.is_empty() => "there are none to choose from".into(),
            all => format!("choose from: {all}"),
        }
    })
}

/// Help that names the choice most like a word, if one is much like it.
fn likeliest<'c>(written: &str, choices: impl Iterator<Item = &'c str>) -> Option<String> {
    let written = clip(written.trim(), 64).to_lowercase();
    let scored = choices.map(|choice| (strsim::jaro(&written, choice), choice));
    let best = scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, choice)| format!("did you mean \"{choice}\"?"))
}

/// An RFC 6901 JSON Pointer to a rule. Every decision carries one, so it is cheap to clone.
#[derive(Clone, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct Pointer(Arc<str>);

impl Pointer {
    pub(crate) fn to(step: &str) -> Self {
        Self::default().join(step)
    }

    pub(crate) fn join(&self, step: impl fmt::Display) -> Self {
        let step = step.to_string().replace('~', "~0").replace('/', "~1");
        Self(format!("{}/{step}", self.0).into())
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}
