mod configs;
mod edits;
mod scale;
mod soundness;

use super::Diff;
use crate::document::Source;
use crate::policy::Policy;

fn load(text: &str) -> Policy {
    Policy::load(&Source::new("policy", text)).unwrap_or_else(|errors| panic!("{errors}")).0
}

fn diff(old: &str, new: &str) -> Diff {
    Diff::between(&load(old), &load(new))
}
