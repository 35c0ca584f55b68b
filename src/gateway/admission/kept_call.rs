//! A copy of a call, for the rules that are evaluated after its body has gone back to the host.

use crate::Timestamp;
use crate::gateway::Caller;
use crate::mcp::json::Json;
use crate::mcp::{Message, MessageKind};
use crate::policy::{Call, Context};

pub(crate) struct KeptCall {
    pub(super) tool: String,
    /// As JSON.
    arguments: Option<String>,
}

impl KeptCall {
    pub(crate) fn of(message: &Message<'_>) -> Option<Self> {
        let MessageKind::Tool { name, arguments } = &message.kind else { return None };
        Some(Self { tool: name.to_string(), arguments: arguments.map(|node| node.raw().into()) })
    }

    /// Indexes the call again. Its arguments and its caller's claims have been read once, so this
    /// gives `None` only for a defect.
    pub(super) fn examine<T>(
        &self,
        caller: &Caller,
        now: Timestamp,
        look: impl FnOnce(Call<'_>) -> T,
    ) -> Option<T> {
        let arguments = self.arguments.as_deref().map(Json::strict).transpose().ok()?;
        let claims = caller.claims.as_deref().map(Json::strict).transpose().ok()?;
        let claims = claims.as_ref().map(Json::root);
        let context = Context { caller_id: caller.id(), claims, now };
        Some(look(Call { arguments: arguments.as_ref().map(Json::root), context: &context }))
    }
}
