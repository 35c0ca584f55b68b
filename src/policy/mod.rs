//! Policies: their checked, compiled form, and what they say of a message.

mod access;
mod allowed_args;
mod condition;
mod decide;
mod expr;
mod lazy_regex;
mod load;
mod location;
mod memory;
mod names;
mod operator;
mod path;
mod per;
mod period;
mod permit;
mod pins;
mod redact;
mod results;
mod ruling;
mod sequence;
mod text_set;
mod trace;

use std::sync::Arc;

pub(crate) use access::Access;
pub(crate) use allowed_args::AllowedKeys;
pub(crate) use condition::Condition;
pub(crate) use expr::Expr;
pub(crate) use load::{Include, Loader, POLICY_KEYS, no_files, read_version, tool_list};
pub(crate) use memory::{ForgetRule, MemoryUse, NoteRule};
pub(crate) use names::{Glob, Names};
pub(crate) use path::{Call, Context, Path, Root};
pub(crate) use per::{Per, loose_text};
pub(crate) use pins::Pins;
#[cfg(feature = "authoring")]
pub(crate) use pins::pin_of;
pub(crate) use redact::{Detector, Redaction};
pub use ruling::Decision;
pub(crate) use ruling::{
    Advice, AppliedLimit, CounterReading, HiddenToolReply, Ruling, Verdict, sentence,
};
use sequence::HistoryIndex;
pub(crate) use sequence::{ApprovalTerms, History, HistoryKind};
pub(crate) use trace::Tracer;
pub use trace::{ConditionTrace, Effect, RuleTrace, Truth};
// What `diff` and the lints reason about.
#[cfg(feature = "authoring")]
pub(crate) use {
    access::single_slashes,
    condition::{Against, Comparison, ConditionKind, Quantifier, judge_json},
    expr::{Capture, Reducer},
    load::ACTIONS,
    location::FilePath,
    memory::is_note_value,
    names::{Match, Pattern},
    operator::{Op, Scalar, Test, TestKind},
    path::PathStep,
    period::Period,
};

use crate::Number;
use crate::clock::Window;
use crate::document::{Diagnostic, Diagnostics, Pointer, Reader, Source};
use crate::mcp::{ListKind, ResultFilter};

/// A policy that has been checked and compiled. The default one denies everything.
#[derive(Debug, Default)]
pub struct Policy {
    pub(crate) hash: String,
    /// The files that it extends at any depth, in the order in which their rules apply. They have
    /// no bases of their own here. The fields below are of one file: see [`Self::files`].
    pub(crate) bases: Vec<Policy>,
    /// What the file's rules are reported under: nothing, or such as `/extends/0`.
    pub(crate) root: Pointer,
    /// The name of the file's text, unless it stands inside another's.
    pub(crate) source: Option<String>,
    pub(crate) allows_by_default: bool,
    /// `Shadow` only if every file of the policy says so.
    pub(crate) mode: Mode,
    /// Whether this file is in shadow mode while another is enforced.
    pub(crate) only_watches: bool,
    /// Each pattern's `owner` is the index of its item in `hide`.
    pub(crate) hide: Names,
    pub(crate) hide_denied: bool,
    pub(crate) all_tools: Option<Rules>,
    pub(crate) except: Names,
    /// In the byte order of their keys.
    pub(crate) tools: Vec<Rules>,
    /// Each pattern's `owner` is the index of its entry in `tools`.
    pub(crate) tool_names: Names,
    pub(crate) resources: Access,
    pub(crate) prompts: Access,
    pub(crate) methods: Access,
    pub(crate) pins: Option<Pins>,
    pub(crate) redact: Vec<Redaction>,
    /// An index of the history and `void_after` rules of every file.
    pub(crate) history_index: HistoryIndex,
    /// Whether any file reads or writes a note, or has a `failed_if`.
    pub(crate) uses_memory: bool,
    /// The first rule of any file that trusts what a call's result says.
    pub(crate) result_rule: Option<Pointer>,
}

impl Policy {
    /// Loads a policy from JSON or YAML, and gives the warnings about it too.
    pub fn load(source: &Source) -> Result<(Self, Vec<Diagnostic>), Diagnostics> {
        let root = source.parse()?;
        let mut reader = Reader::new(source);
        let policy = Self::read(&mut reader, &root);
        reader.finish(policy)
    }

    /// Names this policy in audit records. Layout, comments, key order and format do not change it.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// Whether the policy names this tool itself, not by a glob. A caller cannot invent such names,
    /// so they are safe as labels of metrics.
    pub(crate) fn names_tool(&self, name: &str) -> bool {
        self.files().any(|file| file.tool_names.has_literal(name) || file.hide.has_literal(name))
    }

    /// Whether some result could be changed, or in shadow mode be recorded as one that would be.
    pub(crate) fn reads_results(&self) -> bool {
        let kinds = [ListKind::Tools, ListKind::Resources, ListKind::Prompts];
        self.redacts() || kinds.into_iter().any(|kind| self.filters(kind))
    }

    /// Whether the answer to some call could matter: for a refund, or for its next round.
    pub(crate) fn watches_answers(&self) -> bool {
        let mut limits = self.all_rules().flat_map(|rules| &rules.limits);
        limits.any(|limit| limit.refund_on_error || limit.is_paid_once())
            || self.approval_rule().is_some()
            || self.result_rule.is_some()
    }

    /// The first rule that could really make a call wait for a person.
    pub(crate) fn approval_rule(&self) -> Option<Pointer> {
        self.all_rules().filter(|_| self.mode == Mode::Enforce).find_map(Rules::approval_rule)
    }

    /// The first rule that could make a call wait for an approver, and not for the client's user.
    pub(crate) fn approver_rule(&self) -> Option<Pointer> {
        let names_approvers =
            self.all_rules().flat_map(|it| &it.approval).any(|terms| terms.approvers.is_some());
        let entries = self.all_rules().filter(|it| names_approvers || !it.is_approved_by_user());
        entries.filter(|_| self.mode == Mode::Enforce).find_map(Rules::approval_rule)
    }

    /// Every entry of every file.
    pub(crate) fn all_rules(&self) -> impl Iterator<Item = &Rules> {
        self.files().flat_map(|file| file.all_tools.iter().chain(&file.tools))
    }

    /// The name of the note that each path into memory reads.
    pub(crate) fn notes_read(&self) -> impl Iterator<Item = &str> {
        let history = self.all_rules().flat_map(|it| &it.history).flat_map(|it| &it.earlier_call);
        let paths =
            self.all_rules().flat_map(Rules::paths).chain(history.flat_map(Condition::paths));
        paths.filter_map(Path::note_name)
    }

    /// The name of the notes that each rule of `remember` makes.
    pub(crate) fn notes_written(&self) -> impl Iterator<Item = &str> {
        self.all_rules().flat_map(|it| &it.remember).map(|it| &*it.name)
    }

    /// A note that one of its extended files reads and that a file of `other` writes, and that
    /// another of its files could overwrite. A grant with both would let that file undo the rule.
    pub(crate) fn note_that_it_overwrites(&self, other: &Self) -> Option<&str> {
        let writes = |file: &Self, name: &str| {
            let own = file.all_tools.iter().chain(&file.tools);
            own.flat_map(|it| &it.remember).any(|it| it.name == name)
        };
        self.bases.iter().find_map(|base| {
            let below = format!("{}/", base.root.as_str());
            let outside = self.files().filter(|it| it.hash != base.hash);
            let outside = outside.filter(|it| !it.root.as_str().starts_with(&below));
            base.notes_read().find(|name| {
                outside.clone().filter(|it| writes(it, name)).any(|ours| {
                    other.files().any(|theirs| theirs.hash != ours.hash && writes(theirs, name))
                })
            })
        })
    }

    /// The files that it extends, and then its own.
    pub(crate) fn files(&self) -> impl Iterator<Item = &Self> + Clone {
        self.bases.iter().chain([self])
    }

    /// Its files, without those that only watch.
    pub(crate) fn enforced_files(&self) -> impl Iterator<Item = &Self> + Clone {
        self.files().filter(|file| !file.only_watches)
    }
}

/// One entry of `tools`, or `all_tools`.
#[derive(Debug)]
pub(crate) struct Rules {
    pub(crate) rule: Pointer,
    /// The [`Policy::root`] of its file.
    pub(crate) file: Pointer,
    /// `None` if it was left out, which permits a literal name but not a glob.
    pub(crate) action: Option<Action>,
    pub(crate) reason: Option<String>,
    /// `Shadow` if its file only watches. Each of its rules then has that mode too.
    pub(crate) mode: Mode,
    pub(crate) allowed_args: Vec<AllowedKeys>,
    pub(crate) require: Vec<Predicate>,
    pub(crate) deny_if: Vec<Predicate>,
    pub(crate) approve_if: Vec<Predicate>,
    /// `limits`, then `rate_limit`.
    pub(crate) limits: Vec<Arc<Limit>>,
    /// `not_after`, then `only_after`.
    pub(crate) history: Vec<Arc<History>>,
    pub(crate) approval: Option<ApprovalTerms>,
    pub(crate) failed_if: Vec<Predicate>,
    pub(crate) remember: Vec<NoteRule>,
    pub(crate) forget: Vec<ForgetRule>,
}

impl Rules {
    /// The first enforced rule of this entry that can ask a person.
    pub(crate) fn approval_rule(&self) -> Option<Pointer> {
        if self.mode == Mode::Shadow {
            return None;
        } else if self.action == Some(Action::RequireApproval) {
            return Some(self.rule.join("action"));
        }
        let predicates = self.approve_if.iter().filter(|it| it.mode == Mode::Enforce);
        let history = self.history.iter().filter(|it| it.asks);
        predicates.map(|it| &it.rule).chain(history.map(|it| &it.rule)).next().cloned()
    }

    /// Whether its `approval` has `by: user`.
    pub(crate) fn is_approved_by_user(&self) -> bool {
        self.approval.as_ref().is_some_and(|terms| terms.by_user)
    }

    /// Its `require`, `deny_if` and `approve_if`.
    pub(crate) fn predicates(&self) -> impl Iterator<Item = &Predicate> {
        self.require.iter().chain(&self.deny_if).chain(&self.approve_if)
    }

    /// Every condition that decides whether one of its rules stops a call.
    pub(crate) fn conditions(&self) -> impl Iterator<Item = &Condition> {
        let predicates = self.predicates().flat_map(|it| &it.conditions);
        let limits = self.limits.iter().flat_map(|it| &it.when);
        predicates.chain(limits).chain(self.history.iter().flat_map(|it| &it.when))
    }

    /// Every path that the entry reads.
    pub(crate) fn paths(&self) -> Vec<&Path> {
        let failures =
            self.failed_if.iter().flat_map(|it| &it.conditions).flat_map(Condition::paths);
        let forgotten = self.forget.iter().flat_map(|it| &it.key).flat_map(Expr::paths);
        let noted = self.remember.iter().flat_map(NoteRule::paths);
        self.deciding_paths().into_iter().chain(failures).chain(forgotten).chain(noted).collect()
    }

    /// Every path that is read to judge a call by this entry.
    pub(crate) fn deciding_paths(&self) -> Vec<&Path> {
        let mut paths = Vec::from_iter(self.conditions().flat_map(Condition::paths));
        paths.extend(
            self.limits.iter().flat_map(|limit| limit.exprs()).flat_map(|(_, it)| it.paths()),
        );
        let pers = self.limits.iter().flat_map(|limit| &limit.per);
        paths.extend(pers.filter(|per| per.is_whole_call()).map(|_| &*path::ARGUMENTS));
        let objects = self.allowed_args.iter().map(|allowed| &allowed.object);
        paths.extend(objects.filter(|it| !it.steps.is_empty()).flat_map(Path::with_lookups));
        paths
    }

    /// Puts each rule in shadow mode. The loader calls this before any rule is shared.
    fn watch_only(&mut self) {
        let predicates =
            self.require.iter_mut().chain(&mut self.deny_if).chain(&mut self.approve_if);
        let limits = self.limits.iter_mut().filter_map(Arc::get_mut).map(|it| &mut it.mode);
        let history = self.history.iter_mut().filter_map(Arc::get_mut).map(|it| &mut it.mode);
        for mode in predicates.map(|it| &mut it.mode).chain(limits).chain(history) {
            *mode = Mode::Shadow;
        }
        self.mode = Mode::Shadow;
        self.approval = None;
    }
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Action {
    Allow,
    Deny,
    RequireApproval,
}

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(crate) enum Mode {
    #[default]
    Enforce,
    /// Record what would happen, and change nothing.
    Shadow,
}

#[derive(Debug)]
pub(crate) struct Predicate {
    pub(crate) rule: Pointer,
    pub(crate) conditions: Vec<Condition>,
    pub(crate) on_deny: Option<String>,
    pub(crate) mode: Mode,
}

#[derive(Debug)]
pub(crate) struct Limit {
    pub(crate) rule: Pointer,
    /// `None` for a `rate_limit`, which counts under the name of the tool that is called.
    pub(crate) counter: Option<String>,
    pub(crate) window: Window,
    pub(crate) max: Number,
    pub(crate) scope: Scope,
    pub(crate) per: Option<Per>,
    pub(crate) when: Vec<Condition>,
    pub(crate) increment: Increment,
    pub(crate) refund_on_error: bool,
    pub(crate) on_deny: Option<String>,
    pub(crate) mode: Mode,
}

impl Limit {
    /// What it works out from a call apart from its `when`, each with its key.
    pub(crate) fn exprs(&self) -> impl Iterator<Item = (&'static str, &Expr)> {
        let amount = if let Increment::From(expr) = &self.increment { Some(expr) } else { None };
        let keys = self.per.iter().flat_map(|per| &per.parts).map(|expr| ("per", expr));
        amount.into_iter().map(|expr| ("increment_from", expr)).chain(keys)
    }

    /// Whether a further round of a call, after `input_required`, is not charged again. That holds
    /// for an amount, and for a count of identical calls, since the round is no second order.
    pub(crate) fn is_paid_once(&self) -> bool {
        matches!(self.increment, Increment::From(_))
            || self.per.as_ref().is_some_and(Per::is_whole_call)
    }
}

#[derive(Debug)]
pub(crate) enum Increment {
    Fixed(Number),
    From(Expr),
}

/// Who shares a counter.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(crate) enum Scope {
    #[default]
    Grant,
    Session,
    Policy,
    Server,
    Global,
}

impl Scope {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Grant => "grant",
            Self::Session => "session",
            Self::Policy => "policy",
            Self::Server => "server",
            Self::Global => "global",
        }
    }
}

#[cfg(test)]
mod tests;
