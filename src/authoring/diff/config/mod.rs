//! How two whole configs differ: in their policies, and in who may call, who may approve, where
//! credentials go and what is recorded.

mod access;
mod hosting;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Change, Diff, Direction, Entry, EntryBuilder, Evidence, Findings, Pair};
use crate::config::{Config, NamedPolicy};
use crate::policy::Glob;
use crate::text::quote;

/// How two configs differ. As JSON, it has all that a [`Diff`] has.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ConfigDiff {
    /// The rows of the policy, if just one is compared. Its verdict is of the whole config.
    #[serde(flatten)]
    pub whole: Diff,
    /// Each policy that both configs have, by its name, if several are compared.
    pub policies: BTreeMap<String, Diff>,
    /// The grants, admins, servers, issuers and settings that changed.
    pub config: Vec<Entry>,
    /// Whether some grant has another policy, or a policy another name.
    #[serde(skip)]
    moves_policies: bool,
}

/// A config lacks the policy that was asked for.
#[derive(Debug, thiserror::Error)]
#[error("the {side} config has no policy called {}, only: {known}", quote(.name))]
pub struct NoSuchPolicy {
    side: &'static str,
    name: String,
    known: String,
}

impl ConfigDiff {
    /// Compares two configs. With `only`, changes within their other policies are left out.
    pub fn between(old: &Config, new: &Config, only: Option<&str>) -> Result<Self, NoSuchPolicy> {
        let configs = Pair { old, new };
        let chosen = Pair { old: choose(old, "old", only)?, new: choose(new, "new", only)? };
        let mut policies = Policies::default();
        let (mut whole, mut several) = (None, BTreeMap::new());
        if let ([old], [new]) = (chosen.old.as_slice(), chosen.new.as_slice()) {
            whole = Some(policies.compare(Pair { old, new }).clone());
        } else {
            for (name, pair) in by_name(chosen.map(|all| all.into_iter().map(|it| (&*it.name, it))))
            {
                if let Pair { old: Some(old), new: Some(new) } = pair {
                    several.insert(name.to_owned(), policies.compare(Pair { old, new }).clone());
                }
            }
        }

        let mut rows = access::grants(configs, &mut policies);
        rows.extend(access::admins(configs).into_iter().chain(access::issuers(configs)));
        rows.extend(hosting::servers(configs).into_iter().chain(hosting::settings(configs)));
        rows.retain(|row| !row.is_unchanged());

        let of_policies = whole.iter().chain(several.values()).map(|diff| diff.findings);
        let findings = of_policies.chain(rows.iter().map(|row| row.findings));
        let findings = findings.fold(Findings::default(), |all, more| all | more);
        let sections =
            whole.map(|it| [it.tools, it.resources, it.prompts, it.methods, it.settings]);
        Ok(Self {
            whole: Diff::new(findings, sections.unwrap_or_default()),
            policies: several,
            config: rows.into_iter().map(Entry::from).collect(),
            moves_policies: policies.0.keys().any(|[old, new]| old != new),
        })
    }

    /// Whether some limit may count elsewhere than it did. Even where nothing is looser, that can
    /// give back a budget that has been spent.
    pub fn may_reset_counters(&self) -> bool {
        let tools = self.policies.values().chain([&self.whole]).flat_map(|diff| &diff.tools);
        self.moves_policies || tools.flat_map(|tool| &tool.limits).any(|it| it.leaves_counter)
    }
}

fn choose<'c>(
    config: &'c Config,
    side: &'static str,
    only: Option<&str>,
) -> Result<Vec<&'c NamedPolicy>, NoSuchPolicy> {
    let all = config.policies.iter().map(|named| &**named);
    let Some(name) = only.filter(|_| !config.is_bare()) else { return Ok(all.collect()) };
    let found = all.clone().find(|named| named.name == name).ok_or_else(|| NoSuchPolicy {
        side,
        name: name.into(),
        known: Vec::from_iter(all.map(|named| &*named.name)).join(", "),
    });
    Ok(vec![found?])
}

/// The pairs of policies that have been compared, by their names. Many grants may share one.
#[derive(Default)]
struct Policies(BTreeMap<[String; 2], Diff>);

impl Policies {
    fn compare(&mut self, pair: Pair<&NamedPolicy>) -> &Diff {
        let names = pair.map(|named| named.name.clone()).both();
        self.0.entry(names).or_insert_with(|| Diff::between(&pair.old.policy, &pair.new.policy))
    }
}

/// Pairs up what has one name in both configs.
fn by_name<K: Ord, T>(items: Pair<impl Iterator<Item = (K, T)>>) -> BTreeMap<K, Pair<Option<T>>> {
    let mut pairs = BTreeMap::new();
    let absent = || Pair { old: None, new: None };
    for (name, item) in items.old {
        pairs.entry(name).or_insert_with(absent).old = Some(item);
    }
    for (name, item) in items.new {
        pairs.entry(name).or_insert_with(absent).new = Some(item);
    }
    pairs
}

/// The patterns of `these` that no one pattern of `those` takes in. To a glob, the star of another
/// is plain text, which only its own star matches.
fn uncovered<'p>(these: &'p [String], those: &[String]) -> BTreeSet<&'p str> {
    let is_covered = |pattern: &str| those.iter().any(|other| Glob::new(other).matches(pattern));
    these.iter().map(String::as_str).filter(|pattern| !is_covered(pattern)).collect()
}

impl EntryBuilder {
    fn looser(&mut self, note: impl Into<String>) {
        self.note(Direction::Looser, Evidence::Shown, note.into());
    }

    fn stricter(&mut self, note: impl Into<String>) {
        self.note(Direction::Stricter, Evidence::Shown, note.into());
    }

    /// Notes a change of a value of which more is looser.
    fn by_order<T: Ord>(&mut self, Pair { old, new }: Pair<T>, note: String) {
        match new.cmp(&old) {
            std::cmp::Ordering::Greater => self.looser(note),
            std::cmp::Ordering::Less => self.stricter(note),
            std::cmp::Ordering::Equal => {}
        }
    }

    /// Notes the items that were added to a set, and removed from it, where more is looser.
    fn by_members<T: PartialEq>(
        &mut self,
        Pair { old, new }: Pair<&[T]>,
        name: impl Fn(&T) -> String,
        [added, removed]: [&str; 2],
    ) {
        for item in new.iter().filter(|item| !old.contains(item)) {
            self.looser(format!("{} {added}", name(item)));
        }
        for item in old.iter().filter(|item| !new.contains(item)) {
            self.stricter(format!("{} {removed}", name(item)));
        }
    }

    /// Takes in how the policy that a caller meets has changed.
    fn by_policy(&mut self, diff: &Diff, what: &str) {
        self.findings = self.findings | diff.findings;
        self.remark(match diff.change {
            Change::Same => format!("{what}, which decides alike"),
            change => format!("{what}, which is {change}"),
        });
    }
}
