//! Who is calling.

use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;

use crate::Timestamp;
use crate::config::Grant;
use crate::ledger::names;
use crate::policy::{Mode, Policy};

/// One identity under a grant. It has counters, history and approvals of its own.
#[derive(Clone, Debug)]
pub(crate) struct Caller {
    pub(super) grant: Arc<Grant>,
    /// Tells apart the identities of a grant that matches several.
    pub(super) subject: Option<String>,
    /// The verified claims of its JWT, as a JSON object.
    pub(super) claims: Option<String>,
    /// Which of its grant's tokens it sent.
    pub(super) token_id: Option<String>,
    pub(super) token_hash: Option<[u8; 32]>,
    /// The name of its account in the ledger.
    pub(super) account: String,
    /// `None` under a bare policy, whose one caller has no others to share with.
    pub(super) key: Option<CallerKey>,
    /// When its grant or its JWT expires, whichever is first.
    pub(super) expires: Option<Timestamp>,
}

/// A hash of a caller's account, under which its share of the gateway's memory is counted.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) struct CallerKey(u64);

impl Caller {
    /// The one caller of a grant that a token opens.
    pub(super) fn of(grant: Arc<Grant>) -> Self {
        Self::new(grant, None, None)
    }

    pub(super) fn new(grant: Arc<Grant>, subject: Option<String>, claims: Option<String>) -> Self {
        let account = names::caller_account(&grant.name, subject.as_deref());
        let key = (!grant.is_anonymous()).then(|| CallerKey::of(&account));
        let (expires, token_id, token_hash) = (grant.expires, None, None);
        Self { expires, account, key, grant, subject, claims, token_id, token_hash }
    }

    /// What a policy reads as `caller.id`.
    pub(super) fn id(&self) -> &str {
        self.subject.as_ref().unwrap_or(&self.grant.name)
    }

    pub(super) fn policy(&self) -> &Policy {
        &self.grant.policy.policy
    }

    /// Whether its whole policy is in shadow mode.
    pub(super) fn is_shadow(&self) -> bool {
        self.policy().mode == Mode::Shadow
    }

    pub(super) fn has_expired(&self, now: Timestamp) -> bool {
        self.expires.is_some_and(|end| now >= end)
    }
}

impl CallerKey {
    pub(super) fn of(account: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write(account.as_bytes());
        Self(hasher.finish())
    }
}
