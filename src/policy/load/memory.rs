//! Loads `remember`, `forget` and `failed_if`, and checks the names of notes across a document.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::{Symbols, condition, expr, sequence};
use crate::document::{Diagnostic, Fields, Node, Pointer, Reader, Severity, Span, Value, suggest};
use crate::policy::{Condition, Expr, ForgetRule, Mode, NoteRule, Policy, Predicate, Root};
use crate::text::quote;

/// As long as a limit's window may be.
const MAX_SECONDS: u32 = 3_660 * 86_400;

/// Every place in a document's policies that names a note.
#[derive(Default)]
pub(super) struct NoteUses(RefCell<Vec<NoteUse>>);

struct NoteUse {
    name: String,
    kind: UseKind,
    is_keyed: bool,
    /// An error at that place, still without its words.
    place: Diagnostic,
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum UseKind {
    Read,
    Write,
    Forget,
}

impl NoteUses {
    /// Past this many, only the first use of each name and kind is kept, since finding the column
    /// of each in a long line takes time.
    const MAX_PLACES: usize = 200;

    pub(super) fn add(
        &self,
        reader: &Reader<'_>,
        span: &Span,
        name: &str,
        kind: UseKind,
        is_keyed: bool,
    ) {
        let mut uses = self.0.borrow_mut();
        let is_same = |it: &NoteUse| it.name == name && it.kind == kind && it.is_keyed == is_keyed;
        if uses.len() < Self::MAX_PLACES || !uses.iter().any(is_same) {
            let place = reader.source().diagnostic(Severity::Error, span.clone(), String::new());
            uses.push(NoteUse { name: name.into(), kind, is_keyed, place });
        }
    }

    /// Reports each name that no policy writes, and each that is used both with and without a key.
    pub(super) fn check(&self, reader: &mut Reader<'_>) {
        let uses = self.0.borrow();
        let writes = uses.iter().rev().filter(|it| it.kind == UseKind::Write);
        let has_key = BTreeMap::from_iter(writes.map(|it| (it.name.as_str(), it.is_keyed)));
        for NoteUse { name, kind, is_keyed, place } in uses.iter() {
            let (message, help) = match (has_key.get(name.as_str()), is_keyed) {
                (None, _) => (
                    format!("no policy remembers anything as {}", quote(name)),
                    suggest(name, has_key.keys().copied()),
                ),
                (Some(true), false) if *kind != UseKind::Forget => (
                    format!("the notes called {} have a key, and this has none", quote(name)),
                    format!("read one as memory.{name}[args.id], and give each rule a \"key\""),
                ),
                (Some(false), true) => (
                    format!("the note called {} has no key, and this has one", quote(name)),
                    "give every use of the name a key, or none".into(),
                ),
                (Some(_), _) => continue,
            };
            reader.include(&[Diagnostic { message, help: Some(help), ..place.clone() }]);
        }
    }
}

pub(super) fn remember(
    reader: &mut Reader<'_>,
    node: &Node,
    rule: Pointer,
    symbols: Symbols<'_>,
) -> Option<NoteRule> {
    reader.object(node, |reader, fields| {
        let [each, key, value, when, on] =
            ["each", "key", "value", "when", "on"].map(|it| fields.optional(it));
        let name = name(reader, fields, symbols, UseKind::Write, key.is_some());
        let seconds = fields.required(reader, "for", "\"1h\"");
        let seconds = seconds.and_then(|node| sequence::seconds(reader, node, 1, MAX_SECONDS));

        let outer = Symbols { has_result: true, ..symbols };
        let inner = Symbols { has_item: each.is_some(), ..outer };
        let mut note = NoteRule {
            rule,
            name: name.unwrap_or_default().into(),
            seconds: seconds.unwrap_or_default(),
            each: each.and_then(|node| expr::single(reader, node, outer, "each")),
            key: key.and_then(|node| expr::single(reader, node, inner, "key")),
            value: value.and_then(|node| note_value(reader, node, inner)),
            when: condition::conditions(reader, when, inner),
            awaits_success: false,
        };
        if let Some((node, _)) = each.zip(note.each.as_ref()).filter(|(_, it)| it.is_numeric()) {
            reader.expected(node, "a path to a list or an object").help("such as result.trades");
        }
        let is_arguments = |it: &Expr| matches!(it, Expr::Path(path) if path.root == Root::Args && path.steps.is_empty());
        if let Some(key) = key.filter(|_| note.key.as_ref().is_some_and(is_arguments)) {
            reader.expected(key, "a path to text or a number").help("such as args.symbol");
        }
        if let Some(each) = each.filter(|_| note.each.is_some() && key.or(when).is_none()) {
            reader
                .warning(&each.span, "with no key, each member's note replaces the one before")
                .help("add a \"key\", such as name or item.id");
        }
        let reads_result = note.paths().iter().any(|path| path.reads_result());
        let moments = [("call", false), ("success", true)];
        note.awaits_success =
            on.and_then(|node| reader.keyword(node, &moments)).unwrap_or(reads_result);
        if let Some(on) = on.filter(|_| reads_result && !note.awaits_success) {
            reader
                .error(
                    &on.span,
                    "this note reads the result, which has not come when the call is let through",
                )
                .help("write \"success\", or remove the key");
        }
        Some(note)
    })
}

pub(super) fn forget(
    reader: &mut Reader<'_>,
    node: &Node,
    rule: Pointer,
    symbols: Symbols<'_>,
) -> Option<ForgetRule> {
    reader.object(node, |reader, fields| {
        let key = fields.optional("key");
        let name = name(reader, fields, symbols, UseKind::Forget, key.is_some());
        let key = key.and_then(|node| expr::single(reader, node, symbols, "key"));
        Some(ForgetRule { rule, name: name?.into(), key })
    })
}

pub(super) fn failed_if(
    reader: &mut Reader<'_>,
    node: &Node,
    rule: Pointer,
    symbols: Symbols<'_>,
) -> Option<Predicate> {
    reader.object(node, |reader, fields| {
        let example = r#"[{"path": "result.error", "op": "exists"}]"#;
        let written = fields.required(reader, "conditions", example)?;
        let conditions =
            condition::conditions(reader, Some(written), Symbols { has_result: true, ..symbols });
        let has_loaded =
            matches!(&written.value, Value::List(items) if items.len() == conditions.len());
        if has_loaded && !conditions.iter().flat_map(Condition::paths).any(|it| it.reads_result()) {
            reader
                .error(
                    &written.span,
                    "no condition reads the result, so a caller could have any call refunded",
                )
                .help(format!("add one, such as {example}"));
        }
        Some(Predicate { rule, conditions, on_deny: None, mode: Mode::Enforce })
    })
}

/// Reports a rule of this file that would change a note that an extended file relies on. Such a
/// file may leave it to this one to write a note that it only reads, but not to forget it.
pub(super) fn check_inherited(reader: &mut Reader<'_>, policy: &Policy, node: &Node) {
    check_siblings(reader, &policy.bases, node.get("extends").unwrap_or(node));
    let written = Vec::from_iter(policy.bases.iter().flat_map(Policy::notes_written));
    let read = Vec::from_iter(policy.bases.iter().flat_map(Policy::notes_read));
    for rules in policy.all_tools.iter().chain(&policy.tools) {
        let writes = rules.remember.iter().map(|it| (&it.rule, &*it.name, false));
        let forgets = rules.forget.iter().map(|it| (&it.rule, &*it.name, true));
        for (rule, name, is_forget) in writes.chain(forgets) {
            if written.contains(&name) || is_forget && read.contains(&name) {
                let own = rule.as_str().strip_prefix(policy.root.as_str()).unwrap_or_default();
                let place = node.pointer(own).and_then(|it| it.get("as")).unwrap_or(node);
                reader
                    .error(
                        &place.span,
                        format!("the note {} belongs to an extended file", quote(name)),
                    )
                    .help("this policy may read it, and must give its own notes other names");
            }
        }
    }
}

/// Holds extended files that do not extend each other to the same rule, each against the other.
fn check_siblings(reader: &mut Reader<'_>, bases: &[Policy], node: &Node) {
    // A file that is reached twice has one hash, and is no rival of itself.
    let includes = |outer: &Policy, inner: &Policy| {
        let below = format!("{}/", outer.root.as_str());
        let is_within =
            |it: &&Policy| it.root == outer.root || it.root.as_str().starts_with(&below);
        bases.iter().filter(is_within).any(|it| it.hash == inner.hash)
    };
    for (file, other) in bases.iter().flat_map(|a| bases.iter().map(move |b| (a, b))) {
        let is_written = |name: &&str| other.notes_written().any(|it| it == *name);
        let is_used = |name: &&str| is_written(name) || other.notes_read().any(|it| it == *name);
        let forgotten = file.all_rules().flat_map(|it| &it.forget).map(|it| &*it.name);
        let mut forgotten = forgotten.filter(|name| !file.notes_written().any(|it| it == *name));
        let name = file.notes_written().find(is_written).or_else(|| forgotten.find(is_used));
        if let Some(name) = name.filter(|_| !includes(file, other) && !includes(other, file)) {
            let message = format!("one extended file changes the note {} of another", quote(name));
            reader.error(&node.span, message).help("give each file's notes names of their own");
            return;
        }
    }
}

/// Reads `as`.
fn name<'n>(
    reader: &mut Reader<'_>,
    fields: &mut Fields<'n>,
    symbols: Symbols<'_>,
    kind: UseKind,
    is_keyed: bool,
) -> Option<&'n str> {
    let node = fields.required(reader, "as", "\"quote\"")?;
    let name = reader.string(node)?;
    super::check_identifier(reader, name, &node.span);
    symbols.notes.add(reader, &node.span, name, kind, is_keyed);
    Some(name)
}

/// `value: true` says what leaving the key out says.
fn note_value(reader: &mut Reader<'_>, node: &Node, symbols: Symbols<'_>) -> Option<Expr> {
    match node.value {
        Value::Bool(true) => None,
        Value::Bool(false) => {
            let help = "to say that something is not so, use \"forget\", or a note of another name";
            reader.expected(node, "a path, a form or true").help(help);
            None
        }
        _ => expr::single(reader, node, symbols, "value"),
    }
}

/// Why a path with this root cannot stand here, and what to do about it.
pub(super) fn misplaced(root: &Root, symbols: Symbols<'_>) -> Option<(&'static str, &'static str)> {
    match root {
        Root::Result if !symbols.has_result => Some((
            "only \"remember\" and \"failed_if\" can read a result",
            "remember what you need of it, and read the note here",
        )),
        Root::Item | Root::Name if !symbols.has_item => Some((
            "only a note with \"each\" has an item and a name",
            "did you mean \"args.NAME\"?",
        )),
        _ => None,
    }
}
