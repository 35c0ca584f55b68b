//! What a change of policy lets through that was stopped, and stops that was let through.
//!
//! Each direction is settled on its own: by a proof that nothing moves that way, by evidence that
//! something does, or not at all. A [`Change`] other than `Unknown` has both directions settled.

mod calls;
mod config;
mod limits;
mod literals;
mod memory;
mod names;
mod rows;
mod samples;
mod sequences;
mod settings;
mod witness;

use std::collections::BTreeSet;
use std::fmt;
use std::ops::BitOr;

use serde::{Deserialize, Serialize};

pub use config::{ConfigDiff, NoSuchPolicy};
pub use limits::LimitChange;
pub use rows::{Example, Row};
pub use samples::{Sample, Samples};
pub use witness::Witness;

use super::solve::{Answer, Solver};
use crate::config::Config;
use crate::config::Grant;
use crate::policy::{Mode, Policy};
use crate::text::quote;

/// How two policies differ.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Diff {
    /// Of the policy as a whole.
    pub change: Change,
    /// False only if it is proved that nothing is looser.
    pub may_be_looser: bool,
    /// Each tool that either policy names, then the names that globs match, then `*` for the rest.
    pub tools: Vec<Entry>,
    /// The resources that changed.
    pub resources: Vec<Entry>,
    /// The prompts that changed.
    pub prompts: Vec<Entry>,
    /// The methods that changed.
    pub methods: Vec<Entry>,
    /// What else changed, such as `mode` or which tools are listed.
    pub settings: Vec<Entry>,
    #[serde(skip)]
    findings: Findings,
}

/// How one tool, or one set of names, or one setting, has changed.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "DiffEntry"))]
#[non_exhaustive]
pub struct Entry {
    /// A name, or the globs that a set of names match.
    pub name: String,
    /// Which way it has changed.
    pub change: Change,
    /// False only if it is proved that nothing here is looser.
    pub may_be_looser: bool,
    /// Requests that the two policies decide differently.
    pub witnesses: Vec<Witness>,
    /// Limits that were added, removed or changed.
    pub limits: Vec<LimitChange>,
    /// What no single request can show.
    pub notes: Vec<String>,
    /// Calls with which a run may show that. Only [`Diff::with_samples`] looks for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub samples: Option<Samples>,
}

/// Which way a policy has changed. Denying is stricter than asking a person, and that than allowing.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Change {
    /// Every call is decided as before.
    Same,
    /// More gets through, and all that did still does.
    Looser,
    /// Less gets through, and nothing new.
    Stricter,
    /// Some calls go each way.
    Mixed,
    /// There is neither a proof nor an example for at least one direction.
    Unknown,
}

/// Names each grant that is new or moved, and each new bypass. [`ConfigDiff`] compares these and
/// all else in a config.
pub fn uncompared(old: &Config, new: &Config) -> Vec<String> {
    let places = |config: &Config| {
        let place = |grant: &Grant| {
            let server = grant.server.and_then(|index| config.servers.get(index));
            (grant.name.clone(), grant.policy.name.clone(), server.map(|it| it.name.clone()))
        };
        BTreeSet::from_iter(config.grants.iter().map(place))
    };
    let (before, after) = (places(old), places(new));
    let grants = after.difference(&before).filter(|_| !old.is_bare());
    let grants = grants.map(|(name, ..)| {
        format!("the grant {} is new, or has another policy or server", quote(name))
    });
    let paths = new.settings.bypass.iter().filter(|path| !old.settings.bypass.contains(path));
    grants.chain(paths.map(|path| format!("{} is now bypassed", quote(path)))).collect()
}

impl Diff {
    /// Compares two policies. If both are in shadow mode, it compares what they would do.
    pub fn between(old: &Policy, new: &Policy) -> Self {
        Self::compare(old, new, false)
    }

    /// As [`Self::between`], with [`Entry::samples`] for each tool.
    pub fn with_samples(old: &Policy, new: &Policy) -> Self {
        Self::compare(old, new, true)
    }

    fn compare(old: &Policy, new: &Policy, wants_samples: bool) -> Self {
        let pair = Pair { old, new };
        let sides = pair.map(|policy| Side {
            policy,
            lets_all_through: policy.mode == Mode::Shadow && old.mode != new.mode,
        });
        let mut solver = Solver::default();
        let tool_names = names::of_tools(pair);
        let mut tools = calls::compare(&mut solver, sides, &tool_names, wants_samples);
        tools.retain(|row| row.name != names::MISSPELT || !row.is_unchanged());
        let [resources, prompts, methods] = settings::access(sides);
        let settings = settings::others(sides, &tool_names);

        let sections = [tools, resources, prompts, methods, settings];
        let findings =
            sections.iter().flatten().fold(Findings::default(), |all, row| all | row.findings);
        Self::new(findings, sections.map(|rows| rows.into_iter().map(Entry::from).collect()))
    }

    fn new(findings: Findings, sections: [Vec<Entry>; 5]) -> Self {
        let [tools, resources, prompts, methods, settings] = sections;
        let (change, may_be_looser) = (findings.change(), findings.looser != Evidence::RuledOut);
        Self { change, may_be_looser, tools, resources, prompts, methods, settings, findings }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Same => "same",
            Self::Looser => "looser",
            Self::Stricter => "stricter",
            Self::Mixed => "mixed",
            Self::Unknown => "unknown",
        })
    }
}

#[derive(Clone, Copy)]
struct Pair<T> {
    old: T,
    new: T,
}

impl<T> Pair<T> {
    fn map<U>(self, mut change: impl FnMut(T) -> U) -> Pair<U> {
        Pair { old: change(self.old), new: change(self.new) }
    }

    fn as_ref(&self) -> Pair<&T> {
        Pair { old: &self.old, new: &self.new }
    }

    fn both(self) -> [T; 2] {
        [self.old, self.new]
    }

    /// The side that would stop a call that moved this way, and the side that would let it pass.
    fn strict_and_lax(self, direction: Direction) -> (T, T) {
        match direction {
            Direction::Looser => (self.old, self.new),
            Direction::Stricter => (self.new, self.old),
        }
    }
}

#[derive(Clone, Copy)]
struct Side<'p> {
    policy: &'p Policy,
    /// In shadow mode while the other is not, and so letting everything through.
    lets_all_through: bool,
}

#[derive(Clone, Copy, Eq, PartialEq)]
enum Direction {
    Looser,
    Stricter,
}

impl Direction {
    const BOTH: [Self; 2] = [Self::Looser, Self::Stricter];
}

/// What is known of whether some call is decided differently, in one direction.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
enum Evidence {
    #[default]
    /// It is proved that there is no such call.
    RuledOut,
    /// There is neither a proof nor an example.
    Undecided,
    /// There is an example, or a rule that has no counterpart.
    Shown,
}

impl From<&Answer> for Evidence {
    fn from(answer: &Answer) -> Self {
        match answer {
            Answer::Impossible => Self::RuledOut,
            Answer::Unknown => Self::Undecided,
            Answer::Found(_) => Self::Shown,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Findings {
    looser: Evidence,
    stricter: Evidence,
}

impl Findings {
    fn change(self) -> Change {
        match (self.looser, self.stricter) {
            (Evidence::Undecided, _) | (_, Evidence::Undecided) => Change::Unknown,
            (Evidence::RuledOut, Evidence::RuledOut) => Change::Same,
            (Evidence::Shown, Evidence::RuledOut) => Change::Looser,
            (Evidence::RuledOut, Evidence::Shown) => Change::Stricter,
            (Evidence::Shown, Evidence::Shown) => Change::Mixed,
        }
    }
}

impl BitOr for Findings {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self { looser: self.looser.max(other.looser), stricter: self.stricter.max(other.stricter) }
    }
}

/// An [`Entry`] in the making.
#[derive(Default)]
struct EntryBuilder {
    name: String,
    findings: Findings,
    witnesses: Vec<Witness>,
    limits: Vec<LimitChange>,
    notes: Vec<String>,
    samples: Option<Samples>,
}

impl EntryBuilder {
    fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    fn record(&mut self, direction: Direction, evidence: Evidence) {
        let known = match direction {
            Direction::Looser => &mut self.findings.looser,
            Direction::Stricter => &mut self.findings.stricter,
        };
        *known = evidence.max(*known);
    }

    /// Takes a witness, unless one already shows the same two rules at work.
    fn show(&mut self, witness: Witness) {
        self.record(witness.direction(), Evidence::Shown);
        if !self.witnesses.iter().any(|shown| shown.is_like(&witness)) {
            self.witnesses.push(witness);
        }
    }

    /// Records what moves for a reason that no witness shows.
    fn note(&mut self, direction: Direction, evidence: Evidence, note: String) {
        self.record(direction, evidence);
        if evidence != Evidence::RuledOut {
            self.remark(note);
        }
    }

    fn remark(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    fn is_unchanged(&self) -> bool {
        self.findings.change() == Change::Same && self.notes.is_empty()
    }

    /// Joins the rows that have one name.
    fn merge(rows: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut merged = Vec::<Self>::new();
        for row in rows {
            let Some(first) = merged.iter_mut().find(|first| first.name == row.name) else {
                merged.push(row);
                continue;
            };
            first.findings = first.findings | row.findings;
            row.witnesses.into_iter().for_each(|witness| first.show(witness));
            row.notes.into_iter().for_each(|note| first.remark(note));
            let fresh =
                Vec::from_iter(row.limits.into_iter().filter(|l| !first.limits.contains(l)));
            first.limits.extend(fresh);
        }
        merged
    }
}

impl From<EntryBuilder> for Entry {
    fn from(
        EntryBuilder { name, findings, witnesses, limits, notes, samples }: EntryBuilder,
    ) -> Self {
        let (change, may_be_looser) = (findings.change(), findings.looser != Evidence::RuledOut);
        Self { name, change, may_be_looser, witnesses, limits, notes, samples }
    }
}

#[cfg(test)]
mod tests;
