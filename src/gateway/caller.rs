//! Who is calling.

use std::sync::Arc;

use super::config::Grant;
use super::{Gateway, RequestHead};
use crate::Timestamp;
use crate::ledger::names;
use crate::mcp::{Cause, Refusal};
use crate::text::sha256;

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

impl Gateway {
    /// Tokens are looked up by their hash, so the time that takes tells nothing of a real one.
    pub(super) fn identify(
        &self,
        head: &RequestHead<'_>,
        server: usize,
        now: Timestamp,
    ) -> Result<Arc<Caller>, Refusal> {
        let refuse = |why: &str| Refusal::new(Cause::Unauthenticated, why);
        let index = match (&self.tokens, head.bearer_token()) {
            (None, _) => Some(0),
            (Some(tokens), Some(token)) => tokens.get(&sha256(token)).copied(),
            (Some(_), None) => {
                return Err(refuse("Send a grant's token as \"Authorization: Bearer TOKEN\"."));
            }
        };
        let caller = index.and_then(|index| self.callers.get(index));
        match caller.filter(|caller| caller.grant.server.is_none_or(|own| own == server)) {
            None => Err(refuse("The token is not that of any grant for this server.")),
            Some(caller) if caller.grant.expires.is_some_and(|end| now >= end) => {
                Err(refuse("The token's grant has expired."))
            }
            Some(caller) => Ok(caller.clone()),
        }
    }
}
