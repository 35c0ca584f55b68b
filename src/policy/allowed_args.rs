//! `allowed_args`: the keys that the arguments, or an object inside them, may have.

use std::ops::ControlFlow;

use super::path::{Actual, Call, Path};
use crate::text::quote;

#[derive(Debug)]
pub(crate) struct AllowedKeys {
    /// The object, or with `[*]` each of several. The list form has `args` here.
    pub(crate) object: Path,
    pub(crate) keys: Vec<String>,
}

impl AllowedKeys {
    /// Why the call breaks the rule, if it does. An object that is absent has no keys. Any other
    /// value in its place breaks the rule, since a server may parse a string into an object.
    pub(crate) fn violation(&self, call: Call<'_>) -> Option<String> {
        let Self { object, keys } = self;
        let mut reason = None;
        let _ = object.for_each(call, &mut |actual| {
            reason = match actual {
                Actual::Absent => None,
                Actual::Object(node) => {
                    let mut names = node.members().map(|(name, _)| name);
                    names.find(|name| !keys.iter().any(|key| key == name)).map(|it| self.extra(&it))
                }
                other => Some(format!("{object} must be an object (got {other})")),
            };
            if reason.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        reason
    }

    /// What the rule asks, for a reason that must quote nothing of the call.
    pub(crate) fn requirement(&self) -> String {
        format!("{} must be an object with only the allowed keys ({})", self.object, self.allowed())
    }

    fn allowed(&self) -> String {
        if self.keys.is_empty() { "none".into() } else { self.keys.join(", ") }
    }

    fn extra(&self, name: &str) -> String {
        let allowed = self.allowed();
        let place = match self.object.steps.as_slice() {
            [] => String::new(),
            _ => format!(" in {}", self.object),
        };
        format!("the argument {} is not allowed{place} (allowed: {allowed})", quote(name))
    }
}
