//! What a policy lets a caller see of a server's results.

use std::ops::Range;

use super::permit::Files;
use super::{Access, Mode, Policy, redact};
use crate::mcp::{ListKind, ResultFilter};

impl ResultFilter for Policy {
    fn filters(&self, kind: ListKind) -> bool {
        self.enforced_files().any(|file| {
            let restricts = |access: &Access| !file.allows_by_default || !access.deny.is_empty();
            let hides = match kind {
                ListKind::Tools => file.hide_denied || !file.hide.is_empty(),
                // Any list at all makes ambiguous URIs unreadable.
                ListKind::Resources => restricts(&file.resources) || !file.resources.is_empty(),
                ListKind::Prompts => restricts(&file.prompts),
            };
            hides && self.mode == Mode::Enforce || kind == ListKind::Tools && file.pins.is_some()
        })
    }

    fn shows(&self, kind: ListKind, name: &str) -> bool {
        match kind {
            ListKind::Tools => {
                self.permit(name).err().is_none_or(|denial| denial.hidden_reply.is_none())
            }
            ListKind::Resources => self.resource(Files::Enforced, name).allows(),
            ListKind::Prompts => self.prompt(Files::Enforced, name).allows(),
        }
    }

    fn is_as_pinned(&self, name: &str, definition: &str) -> bool {
        self.enforced_files().flat_map(|file| &file.pins).all(|pins| pins.accepts(name, definition))
    }

    fn redacts(&self) -> bool {
        self.enforced_files().any(|file| !file.redact.is_empty())
    }

    fn secrets(&self, text: &str) -> Vec<Range<usize>> {
        redact::find(self.enforced_files().flat_map(|file| &file.redact), text)
    }
}
