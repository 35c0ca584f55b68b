//! Who is calling.

use std::sync::Arc;

use crate::config::Grant;
use crate::ledger::names;

/// One identity under a grant. It has counters, history and approvals of its own.
#[derive(Debug)]
pub(super) struct Caller {
    pub(super) grant: Arc<Grant>,
    /// Tells apart the identities of a grant that matches several.
    pub(super) subject: Option<String>,
    /// The verified claims of its JWT, as a JSON object.
    pub(super) claims: Option<String>,
    pub(super) account: String,
}

impl Caller {
    /// The one caller of a grant that a token opens.
    pub(super) fn of(grant: Arc<Grant>) -> Self {
        Self::new(grant, None, None)
    }

    pub(super) fn new(grant: Arc<Grant>, subject: Option<String>, claims: Option<String>) -> Self {
        Self {
            account: names::caller_account(&grant.name, subject.as_deref()),
            grant,
            subject,
            claims,
        }
    }

    /// `caller.id`
    pub(super) fn id(&self) -> &str {
        self.subject.as_ref().unwrap_or(&self.grant.name)
    }
}
