//! What a policy lets a caller see of a server's results.

use std::ops::Range;

use super::{Access, Mode, Policy, redact};
use crate::mcp::{ListKind, ResultFilter};

impl ResultFilter for Policy {
    fn filters(&self, kind: ListKind) -> bool {
        let restricts = |access: &Access| !self.allows_by_default || !access.deny.is_empty();
        let hides = match kind {
            ListKind::Tools => self.hide_denied || !self.hide.is_empty(),
            // Any list at all makes ambiguous URIs unreadable.
            ListKind::Resources => restricts(&self.resources) || !self.resources.is_empty(),
            ListKind::Prompts => restricts(&self.prompts),
        };
        hides && self.mode == Mode::Enforce || kind == ListKind::Tools && self.pins.is_some()
    }

    fn shows(&self, kind: ListKind, name: &str) -> bool {
        match kind {
            ListKind::Tools => {
                self.permit(name).err().is_none_or(|denial| denial.hidden_reply.is_none())
            }
            ListKind::Resources => self.resource(name).allows(),
            ListKind::Prompts => self.prompt(name).allows(),
        }
    }

    fn is_as_pinned(&self, name: &str, definition: &str) -> bool {
        self.pins.as_ref().is_none_or(|pins| pins.accepts(name, definition))
    }

    fn redacts(&self) -> bool {
        !self.redact.is_empty()
    }

    fn secrets(&self, text: &str) -> Vec<Range<usize>> {
        redact::find(&self.redact, text)
    }
}
