//! `remember`, `forget` and `failed_if`: what a call and its result do to the caller's notes.

use std::collections::BTreeSet;

use super::condition::{self, Quantifier};
use super::path::{Actual, embedded_json};
use super::{
    Call, Condition, Context, Effect, Expr, Mode, Path, Policy, Predicate, Root, RuleTrace, Rules,
    Ruling, Tracer, Truth,
};
use crate::clock::describe_period;
use crate::document::Pointer;
use crate::mcp::json::{Json, Kind, Node};
use crate::note::{AwaitedNote, NewNote, NoteChanges, NoteId, NoteQuery, NoteValue};
use crate::text::quote;

/// The most notes that one rule makes of one call.
const MAX_NOTES_PER_RULE: usize = 1_000;

/// The most bytes of arguments and result that one rule with `each` reads again for its members.
const MAX_REREAD_BYTES: usize = 32 << 20;

/// A note whose value takes more bytes of JSON than this is unknown.
const MAX_VALUE_BYTES: usize = 256;

/// One item of `remember`.
#[derive(Debug)]
pub(crate) struct NoteRule {
    pub(crate) rule: Pointer,
    /// `as`
    pub(crate) name: String,
    /// `for`
    pub(crate) seconds: u32,
    pub(crate) key: Option<Expr>,
    pub(crate) each: Option<Expr>,
    /// `None` notes `true`.
    pub(crate) value: Option<Expr>,
    pub(crate) when: Vec<Condition>,
    /// `on: success`. If not, the note is made when the call is let through.
    pub(crate) awaits_success: bool,
}

/// One item of `forget`.
#[derive(Debug)]
pub(crate) struct ForgetRule {
    pub(crate) rule: Pointer,
    pub(crate) name: String,
    pub(crate) key: Option<Expr>,
}

/// What one call has to do with its caller's memory.
#[derive(Clone, Debug, Default)]
pub(crate) struct MemoryUse {
    /// The notes that its rules read, as far as their keys can be told from the notes at hand.
    pub(crate) reads: NoteQuery,
    pub(crate) changes: NoteChanges,
    /// Whether one of its entries has `failed_if`.
    pub(crate) can_fail: bool,
    /// The limits that such a `failed_if` reaches.
    pub(crate) limits_with_failed_if: Vec<Pointer>,
    /// Whether some notes could make it need a person.
    pub(crate) may_ask: bool,
}

/// What a call's result means under `remember` and `failed_if`.
#[derive(Default)]
pub(crate) struct ResultEffects {
    pub(crate) notes: Vec<NewNote>,
    /// The limits for which the call counts as failed.
    pub(crate) failed_limits: Vec<Pointer>,
}

impl Policy {
    /// What a call reads and changes, and its denial if its notes could not all be made.
    pub(super) fn memory_use(
        &self,
        tool: &str,
        entries: &[&Rules],
        call: Call<'_>,
    ) -> (MemoryUse, Option<Ruling>) {
        let mut reads = NoteQuery::default();
        let paths = entries.iter().flat_map(|rules| rules.paths());
        for path in paths.chain(self.history_index.paths(tool)) {
            let Some(name) = path.note_name() else { continue };
            let is_late =
                |it: &&Path| it.reads_result() || matches!(it.root, Root::Item | Root::Name);
            if path.with_lookups().iter().any(is_late) {
                reads.all_of.insert(NoteId::new(name, None));
            } else {
                reads.notes.extend(path.note_id(name, call));
            }
        }

        let mut changes = NoteChanges::default();
        let mut denial = None;
        changes.forget.extend(entries.iter().flat_map(|rules| &rules.forget).map(|it| it.id(call)));
        for rule in entries.iter().flat_map(|rules| &rules.remember) {
            if rule.awaits_success {
                let (name, is_keyed) = (NoteId::new(&rule.name, None), rule.key.is_some());
                changes.awaited.push(AwaitedNote { name, is_keyed, seconds: rule.seconds });
            } else if !rule.make(call, &mut changes.make) {
                let reason = format!(
                    "the call would make over {MAX_NOTES_PER_RULE} notes, or is too large to note"
                );
                denial = denial.or(Some(Ruling::reject(rule.rule.clone(), &reason)));
            }
        }
        let can_fail = entries.iter().any(|rules| !rules.failed_if.is_empty());
        let may_ask = entries.iter().any(|rules| rules.approval_rule().is_some());
        let reached = entries.iter().filter(|it| it.failed_if_among(entries).next().is_some());
        let limits_with_failed_if =
            reached.flat_map(|it| &it.limits).map(|limit| limit.rule.clone()).collect();
        (MemoryUse { reads, changes, can_fail, limits_with_failed_if, may_ask }, denial)
    }

    /// Reads the `result` of a call that the server does not call an error. `call` has the notes
    /// and the time of the moment when it was let through.
    pub(crate) fn read_result(&self, tool: &str, call: Call<'_>, result: &str) -> ResultEffects {
        let json = Json::lenient(result).ok();
        let (structured, text) =
            json.as_ref().and_then(|it| contents(it.root())).unwrap_or_default();
        let text = text.and_then(Node::as_str);
        let parsed =
            text.as_deref().filter(|_| structured.is_none()).and_then(|it| Json::lenient(it).ok());
        let result = structured.or(parsed.as_ref().map(Json::root));
        let context = Context { result, result_text: text.as_deref(), ..*call.context };
        let call = Call { context: &context, ..call };

        let mut effects = ResultEffects::default();
        let entries = self.entries(tool);
        for rules in &entries {
            let failures = rules
                .failed_if_among(&entries)
                .map(|it| condition::all_unanimous(&it.conditions, call));
            let has_failed = Truth::any(failures);
            if has_failed == Truth::True {
                effects.failed_limits.extend(rules.limits.iter().map(|limit| limit.rule.clone()));
                continue;
            }
            for rule in rules.remember.iter().filter(|rule| rule.awaits_success) {
                if has_failed == Truth::False {
                    rule.make(call, &mut effects.notes);
                } else {
                    effects.notes.extend(rule.unknown());
                }
            }
        }
        effects
    }

    /// Tells the agent which calls make the notes that a rule needs, if some are not there.
    pub(super) fn advice_on_notes(&self, paths: &[&Path], call: Call<'_>) -> Option<String> {
        let is_missing = |name: &str, path: &Path| {
            let found = |id| {
                call.context.notes.is_some_and(|it| matches!(it.found.get(&id), Some(Some(_))))
            };
            path.note_id(name, call).is_ok_and(|id| !found(id))
        };
        let missing =
            paths.iter().filter_map(|it| it.note_name().filter(|name| is_missing(name, it)));
        let sentences =
            BTreeSet::from_iter(missing).into_iter().map(|name| self.describe_source(name));
        let sentences = Vec::from_iter(sentences).join(" ");
        (!sentences.is_empty()).then(|| sentences + " Retry only after such a call has succeeded.")
    }

    /// A tool that the caller may not call is not named, since it may be hidden.
    fn describe_source(&self, name: &str) -> String {
        let mut tools = BTreeSet::new();
        let mut shortest = u32::MAX;
        for file in self.files() {
            for pattern in file.tool_names.patterns() {
                let rules = file.tools.get(pattern.owner).into_iter().flat_map(|it| &it.remember);
                let seconds = rules.filter(|rule| rule.name == name).map(|rule| rule.seconds).min();
                let tool = pattern.glob.to_string();
                if let Some(seconds) = seconds.filter(|_| self.permit(&tool).is_ok()) {
                    shortest = shortest.min(seconds);
                    tools.insert(tool);
                }
            }
        }
        if tools.is_empty() {
            return format!("{} is noted by an earlier call.", quote(name));
        }
        let (tools, period) =
            (Vec::from_iter(tools).join(" or "), describe_period(shortest.into()));
        let count = if period.contains(' ') { "" } else { "one " };
        format!("{} is noted by a call of {tools}, and is fresh for {count}{period}.", quote(name))
    }
}

impl Rules {
    /// Says what its `forget` and `remember` do if the call is let through.
    pub(super) fn trace_notes(&self, call: Call<'_>, tracer: &mut Tracer) {
        let mut record = |rule, effect, note: String| {
            tracer.record(|| RuleTrace::new(rule, effect, Mode::Enforce).note(&note));
        };
        for rule in &self.forget {
            record(&rule.rule, Effect::Pass, format!("forgets {}", rule.id(call)));
        }
        for rule in &self.remember {
            let mut notes = Vec::new();
            if !rule.awaits_success {
                rule.make(call, &mut notes);
            }
            let (effect, what) = match notes.as_slice() {
                _ if rule.awaits_success => {
                    (Effect::Pass, format!("memory.{} if the call succeeds", rule.name))
                }
                [] => (Effect::Skip, "nothing".into()),
                [note] => (
                    Effect::Pass,
                    format!("{} as {}", note.id, note.value.as_deref().unwrap_or("unknown")),
                ),
                many => (Effect::Pass, format!("memory.{} under {} keys", rule.name, many.len())),
            };
            record(&rule.rule, effect, format!("notes {what}"));
        }
    }

    /// The `failed_if` of those entries that reach this one: the entries of its own file, and of
    /// the enforced files that its file extends.
    pub(crate) fn failed_if_among<'p>(
        &self,
        entries: &[&'p Self],
    ) -> impl Iterator<Item = &'p Predicate> {
        let bases = format!("{}/", self.file.as_str());
        let reaches = move |other: &&&Self| {
            other.file == self.file
                || other.file.as_str().starts_with(&bases) && other.mode == Mode::Enforce
        };
        entries.iter().filter(reaches).flat_map(|other| &other.failed_if)
    }
}

impl ForgetRule {
    /// With no key, or one that is absent or unknown, it forgets all the notes of its name.
    fn id(&self, call: Call<'_>) -> NoteId {
        let key = self.key.as_ref().and_then(|key| key.with_value(call, |it| it.to_key()));
        NoteId::new(&self.name, key.as_deref())
    }
}

impl NoteRule {
    /// Its `each`, `key` and `value`, each with that word.
    pub(crate) fn exprs(&self) -> impl Iterator<Item = (&'static str, &Expr)> {
        let all = [("each", &self.each), ("key", &self.key), ("value", &self.value)];
        all.into_iter().filter_map(|(word, expr)| Some((word, expr.as_ref()?)))
    }

    pub(crate) fn paths(&self) -> Vec<&Path> {
        let conditions = self.when.iter().flat_map(Condition::paths);
        self.exprs().flat_map(|(_, expr)| expr.paths()).chain(conditions).collect()
    }

    /// Adds the notes that it makes of a call. Gives false if some were left out, as too many.
    fn make(&self, call: Call<'_>, notes: &mut Vec<NewNote>) -> bool {
        let Some(each) = &self.each else {
            notes.extend(self.note(call));
            return true;
        };
        let mut is_too_large = false;
        let mut notes_of = |node: Node<'_>| {
            let members = node.members().count() + node.items().count();
            is_too_large = members.saturating_mul(self.reread_bytes(call)) > MAX_REREAD_BYTES;
            (!is_too_large).then(|| self.notes_of_members(node, call))
        };
        let made = each.with_value(call, |actual| match actual {
            Actual::List(node) | Actual::Object(node) => notes_of(node),
            Actual::String(text) if each.paths().iter().any(|path| path.reads_result()) => {
                embedded_json(&text).and_then(|json| notes_of(json.root()))
            }
            _ => None,
        });
        let made = made.unwrap_or_else(|| Vec::from_iter(self.unknown()));
        let is_whole = made.len() <= MAX_NOTES_PER_RULE && !is_too_large;
        notes.extend(made.into_iter().take(MAX_NOTES_PER_RULE));
        is_whole
    }

    /// The size of what `key`, `value` and `when` may go through for each member, beside the member.
    fn reread_bytes(&self, call: Call<'_>) -> usize {
        let exprs = self.key.iter().chain(&self.value).flat_map(Expr::paths);
        let sizes =
            exprs.chain(self.when.iter().flat_map(Condition::paths)).map(|it| match it.root {
                Root::Args => call.arguments.map(Node::raw),
                Root::Result => call.context.result.map(Node::raw),
                Root::ResultText => call.context.result_text,
                _ => None,
            });
        sizes.flatten().map(str::len).max().unwrap_or_default()
    }

    fn notes_of_members(&self, node: Node<'_>, call: Call<'_>) -> Vec<NewNote> {
        let items = node.items().enumerate().map(|(index, item)| (index.to_string().into(), item));
        let notes = node.members().chain(items).filter_map(|(name, item)| {
            let context = Context { item: Some((&name, item)), ..*call.context };
            self.note(Call { context: &context, ..call })
        });
        match self.key {
            Some(_) => notes.take(MAX_NOTES_PER_RULE + 1).collect(),
            // Each would replace the one before.
            None => notes.last().into_iter().collect(),
        }
    }

    fn note(&self, call: Call<'_>) -> Option<NewNote> {
        // A note may permit or forbid, so under `[*]` it is unknown unless the elements agree.
        let value: NoteValue = match condition::all(&self.when, call, Quantifier::Some) {
            Truth::False => return None,
            Truth::True if condition::all_unanimous(&self.when, call) == Truth::True => {
                self.value.as_ref().map_or(Some("true".into()), |it| it.with_value(call, scalar))
            }
            Truth::True | Truth::Unknown => None,
        };
        let key = match &self.key {
            Some(key) => Some(key.with_value(call, |actual| actual.to_key())?),
            None => None,
        };
        Some(NewNote { id: NoteId::new(&self.name, key.as_deref()), value, seconds: self.seconds })
    }

    /// What it notes when nothing can be told of the call. No key is known then, so a keyed note
    /// is missed.
    fn unknown(&self) -> Option<NewNote> {
        let id = NoteId::new(&self.name, None);
        self.key.is_none().then_some(NewNote { id, value: None, seconds: self.seconds })
    }
}

/// Whether a note can hold this JSON: text, a number or a boolean that is not too long.
pub(crate) fn is_note_value(json: &str) -> bool {
    json.len() <= MAX_VALUE_BYTES && !json.starts_with(['[', '{'])
}

fn scalar(actual: Actual<'_>) -> NoteValue {
    actual.to_json().filter(|json| is_note_value(json))
}

/// A result's `structuredContent`, and the `text` of its first text block. `None` if parsers could
/// disagree on them.
fn contents(result: Node<'_>) -> Option<(Option<Node<'_>>, Option<Node<'_>>)> {
    let [structured, content] = result.get_each(["structuredContent", "content"]).ok()?;
    let structured = structured.filter(|node| node.kind() != Kind::Null);
    for block in content.into_iter().flat_map(Node::items) {
        let [kind, text] = block.get_each(["type", "text"]).ok()?;
        if kind.and_then(Node::as_str).as_deref() == Some("text") {
            return Some((structured, text));
        }
    }
    Some((structured, None))
}
