//! Which of a policy's rules its tests have seen decide.

use std::collections::BTreeSet;

use crate::document::Pointer;
use crate::policy::{Action, Policy};

/// The rules of one policy, as JSON Pointers.
#[derive(Clone, Debug)]
pub struct Coverage {
    policy: String,
    rules: BTreeSet<String>,
    pub(super) decided: BTreeSet<String>,
}

impl Coverage {
    /// How many rules could decide a message.
    pub fn rules(&self) -> usize {
        self.rules.len()
    }

    /// Those that decided none.
    pub fn untested(&self) -> impl Iterator<Item = &str> {
        self.rules.difference(&self.decided).map(String::as_str)
    }

    /// Takes in the coverage of another suite, and says whether that was of the same policy.
    pub fn merge(&mut self, other: &Self) -> bool {
        let is_same = self.policy == other.policy;
        self.decided.extend(other.decided.iter().filter(|_| is_same).cloned());
        is_same
    }

    pub(super) fn of(policy: &Policy) -> Self {
        let mut rules = vec![Pointer::to("default")];
        for file in policy.files() {
            rules.extend(file.hide.patterns().map(|it| file.root.join("hide").join(it.owner)));
            let sections = [
                ("resources", &file.resources),
                ("prompts", &file.prompts),
                ("methods", &file.methods),
            ];
            for (key, access) in sections {
                for (list, names) in [("allow", &access.allow), ("deny", &access.deny)] {
                    let list = file.root.join(key).join(list);
                    rules.extend(names.patterns().map(|it| list.join(it.owner)));
                }
            }
        }
        for pattern in policy.files().flat_map(|file| file.tool_names.patterns()) {
            // An entry decides the calls that it permits, unless each of them needs a person.
            let Ok((permit, entries)) = policy.permit(&pattern.glob.parts().join("x")) else {
                continue;
            };
            rules.extend(
                entries
                    .iter()
                    .all(|it| it.action != Some(Action::RequireApproval))
                    .then_some(permit),
            );
        }
        for entry in policy.all_rules() {
            let stops = matches!(entry.action, Some(Action::Deny | Action::RequireApproval));
            rules.extend(stops.then(|| entry.rule.join("action")));
            rules.extend(entry.allowed_args.iter().map(|_| entry.rule.join("allowed_args")));
            rules.extend(entry.predicates().map(|predicate| predicate.rule.clone()));
            rules.extend(entry.limits.iter().map(|limit| limit.rule.clone()));
            rules.extend(entry.history.iter().map(|history| history.rule.clone()));
        }
        let rules = rules.iter().map(|rule| rule.as_str().into()).collect();
        Self { policy: policy.hash().into(), rules, decided: BTreeSet::new() }
    }
}
