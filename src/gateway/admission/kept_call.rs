//! A copy of a call, for the rules that are evaluated after its body has gone back to the host.

use crate::Timestamp;
use crate::gateway::Caller;
use crate::mcp::json::Json;
use crate::mcp::{Message, MessageKind};
use crate::note::Notes;
use crate::policy::{Call, Context};

pub(crate) struct KeptCall {
    pub(super) tool: String,
    /// As JSON.
    arguments: Option<String>,
    /// What the ledger last said of the notes that the call reads.
    pub(super) notes: Option<Notes>,
    /// When it was last judged.
    pub(super) judged_at: Timestamp,
}

impl KeptCall {
    pub(crate) fn of(message: &Message<'_>, now: Timestamp) -> Option<Self> {
        let MessageKind::Tool { name, arguments } = &message.kind else { return None };
        Some(Self {
            tool: name.to_string(),
            arguments: arguments.map(|node| node.raw().into()),
            notes: None,
            judged_at: now,
        })
    }

    /// How many bytes of the request it holds.
    pub(super) fn size(&self) -> usize {
        self.arguments.as_ref().map_or(0, String::len)
    }

    /// Indexes the call again. Its arguments and its caller's claims have been read once, so this
    /// gives `None` only for a defect.
    pub(super) fn examine<T>(
        &self,
        caller: &Caller,
        look: impl FnOnce(Call<'_>) -> T,
    ) -> Option<T> {
        let arguments = self.arguments.as_deref().map(Json::strict).transpose().ok()?;
        let claims = caller.claims.as_deref().map(Json::strict).transpose().ok()?;
        let claims = claims.as_ref().map(Json::root);
        let context = Context {
            caller_id: caller.id(),
            claims,
            now: self.judged_at,
            notes: self.notes.as_ref(),
            ..Context::default()
        };
        Some(look(Call { arguments: arguments.as_ref().map(Json::root), context: &context }))
    }
}
