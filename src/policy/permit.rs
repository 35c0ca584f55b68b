//! What a policy says of a name alone: of a tool, a resource, a prompt or a method.
//!
//! Each file of a policy is matched by itself, so that no file can undo what another forbids.

use super::access::Listed;
use super::{Action, HiddenToolReply, Increment, Mode, Policy, Rules, Ruling};
use crate::Number;
use crate::document::Pointer;
use crate::text::quote;

/// Whose prohibitions count. What a file permits counts in either case.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Files {
    Enforced,
    /// Also those of files that only watch.
    All,
}

/// The rule that permits a tool and the entries that apply to it, in order, or else the denial.
type Permit<'p> = Result<(Pointer, Vec<&'p Rules>), Ruling>;

impl Files {
    fn include(self, file: &Policy) -> bool {
        self == Self::All || !file.only_watches
    }
}

impl Policy {
    /// All that depends on a tool's name alone.
    pub(crate) fn permit(&self, name: &str) -> Permit<'_> {
        self.permit_under(Files::Enforced, name)
    }

    pub(super) fn permit_under(&self, files: Files, name: &str) -> Permit<'_> {
        let mut entries = Vec::with_capacity(2);
        let mut permit = None;
        let mut variant_of = None;
        for file in self.files() {
            let matches = file.tool_names.matches(name);
            let is_key = matches.iter().any(|found| found.is_exact && found.is_literal);
            let counts = files.include(file);
            let hidden = file.hide.matches(name).into_iter().find(|it| it.is_exact || !is_key);
            if let Some(found) = hidden.filter(|_| counts) {
                return Err(self.deny_hidden(file.root.join("hide").join(found.owner), name));
            }
            let is_excepted = || file.except.first_exact(name).is_some();
            entries.extend(file.all_tools.iter().filter(|_| counts && !is_excepted()));

            for patterns in matches.chunk_by(|a, b| a.owner == b.owner) {
                let Some(rules) = patterns.first().and_then(|it| file.tools.get(it.owner)) else {
                    continue;
                };
                if !patterns.iter().any(|found| found.is_exact) {
                    variant_of = variant_of.or(Some(rules).filter(|_| counts && !is_key));
                    continue;
                }
                entries.extend(counts.then_some(rules));
                let is_named = patterns.iter().any(|found| found.is_exact && found.is_literal);
                let opens = matches!(rules.action, Some(Action::Allow | Action::RequireApproval));
                // An entry that denies must not open the tool while its file only watches.
                if opens || is_named && (counts || rules.action != Some(Action::Deny)) {
                    permit = permit.or(Some(&rules.rule));
                }
            }
        }

        let hides_denied = self.files().any(|file| file.hide_denied && files.include(file));
        let denial = if permit.is_none() && self.denies_by_default(files) {
            Ruling::unnamed("tool", name)
        } else if let Some(rules) = variant_of {
            let reason = format!(
                "{} differs from a tool in the policy only in case or spacing",
                quote(name)
            );
            Ruling::deny(Some(rules.rule.clone()), &reason, "Use the exact name.")
        } else if let Some(rules) = entries.iter().find(|rules| rules.action == Some(Action::Deny))
        {
            let rule = rules.rule.join("action");
            match &rules.reason {
                Some(reason) => Ruling::forbid(Some(rule), reason),
                None => Ruling::not_allowed(rule, "tool", name),
            }
        } else if let Some(rule) = hides_denied.then(|| rule_denying_every_call(&entries)).flatten()
        {
            Ruling::not_allowed(rule.clone(), "tool", name)
        } else {
            return Ok((permit.cloned().unwrap_or_else(|| Pointer::to("default")), entries));
        };
        match denial.rule.clone().filter(|_| hides_denied) {
            Some(rule) => Err(self.deny_hidden(rule, name)),
            None => Err(denial),
        }
    }

    pub(super) fn resource(&self, files: Files, uri: &str) -> Ruling {
        let ruling = self.listed(files, "resource", uri, |file| file.resources.of_uri(uri));
        if ruling.allows() {
            return ruling;
        }
        // A URI's user and query are as private as an argument.
        let reason = ruling.reason.replacen(&format!(" {}", quote(uri)), "", 1);
        ruling.or_without_values(&reason)
    }

    pub(super) fn prompt(&self, files: Files, name: &str) -> Ruling {
        self.listed(files, "prompt", name, |file| file.prompts.of_name(name))
    }

    pub(super) fn method(&self, files: Files, name: &str) -> Ruling {
        self.listed(files, "method", name, |file| file.methods.of_name(name))
    }

    /// `default` is `deny` if any file says so. Its rule is `/default` whichever file that is.
    pub(super) fn denies_by_default(&self, files: Files) -> bool {
        self.files().any(|file| !file.allows_by_default && files.include(file))
    }

    fn deny_hidden(&self, rule: Pointer, name: &str) -> Ruling {
        let hidden_reply = match self.denies_by_default(Files::Enforced) {
            true => HiddenToolReply::Unnamed,
            false => HiddenToolReply::Unknown,
        };
        let mut ruling = Ruling::forbid(Some(rule), &format!("the tool {} is hidden", quote(name)));
        ruling.hidden_reply = Some(hidden_reply);
        ruling
    }

    /// The `deny` list of any file wins over the `allow` list of any other.
    fn listed(
        &self,
        files: Files,
        noun: &str,
        name: &str,
        look: impl Fn(&Self) -> Listed,
    ) -> Ruling {
        let mut allowed = None;
        for file in self.files() {
            let section = || file.root.join(format_args!("{noun}s"));
            match look(file) {
                Listed::Allowed(index) => {
                    allowed = allowed.or_else(|| Some(section().join("allow").join(index)));
                }
                Listed::Denied(index) if files.include(file) => {
                    return Ruling::not_allowed(section().join("deny").join(index), noun, name);
                }
                Listed::Ambiguous(flaw) if files.include(file) => {
                    let reason = format!("the URI {} has {flaw}", quote(name));
                    return Ruling::deny(Some(section()), &reason, "Send it in its plain form.");
                }
                Listed::Denied(_) | Listed::Ambiguous(_) | Listed::Unlisted => {}
            }
        }
        match allowed {
            None if self.denies_by_default(files) => Ruling::unnamed(noun, name),
            _ => Ruling::allow(allowed.or_else(|| Some(Pointer::to("default")))),
        }
    }
}

/// A rule that denies every call, whatever its arguments and whenever it comes.
fn rule_denying_every_call<'p>(entries: &[&'p Rules]) -> Option<&'p Pointer> {
    let predicates = entries.iter().flat_map(|rules| &rules.deny_if);
    let predicates = predicates.filter(|p| p.mode == Mode::Enforce && p.conditions.is_empty());
    let limits = entries.iter().flat_map(|rules| &rules.limits).filter(|limit| {
        let never_fits = match limit.increment {
            Increment::Fixed(amount) => amount > limit.max,
            Increment::From(_) => limit.max == Number::ZERO,
        };
        limit.mode == Mode::Enforce && limit.when.is_empty() && never_fits
    });
    predicates.map(|predicate| &predicate.rule).chain(limits.map(|limit| &limit.rule)).next()
}
