//! The part of an admission that involves the client's own user, under `approval: { by: user }`.
//!
//! The user decides on an ordinary approval, whose id is the `requestState`. So it is bound to the
//! caller and the arguments, is used once, and expires and is voided like any other.

use super::{Admission, Task};
use crate::ledger::approval::{ApprovalLookup, ApprovalsToEnd, ApproverDecision, DecisionResult};
use crate::ledger::{Approval, ApprovalState, Change, Request};
use crate::mcp::elicitation::{Question, UserAnswer};
use crate::policy::{Mode, Ruling};
use crate::text::{printable, printable_json};

/// Who has decided, in an approval that the client's user gave.
const USER: &str = "user";

/// What a request says of its user.
pub(crate) struct UserConsent {
    pub(crate) can_be_asked: bool,
    /// Whether there is anyone else to ask, if the user cannot be.
    pub(crate) has_approvers: bool,
    pub(crate) answer: Option<UserAnswer>,
    /// The request's body without the answer, to forward in its place.
    pub(crate) body: Option<Vec<u8>>,
}

/// How far the user's part has come.
#[derive(Default)]
pub(super) struct UserFlow {
    consent: Option<UserConsent>,
    pub(super) question: Option<Question>,
    has_declined: bool,
}

impl UserFlow {
    /// The `cause` for the audit record.
    pub(super) fn cause(&self) -> Option<&'static str> {
        let asked = self.question.as_ref().map(|_| "user_asked");
        asked.or(self.has_declined.then_some("user_declined"))
    }

    /// Says that the request is a further round of the server's own. Its state and its answers are
    /// the server's, and a question of ours would lose them.
    pub(super) fn leave_round_intact(&mut self) {
        if let Some(consent) = &mut self.consent {
            *consent = UserConsent { can_be_asked: false, answer: None, body: None, ..*consent };
        }
    }
}

impl Admission {
    /// Call this before the first step. If the user has said no, that is the whole admission.
    pub(crate) fn involve_user(&mut self, consent: UserConsent) {
        if let Some(UserAnswer { approval, is_yes: false }) = &consent.answer {
            let withdrawal = ApprovalsToEnd {
                caller: self.context.caller.account.clone(),
                withdraws: Some(approval.clone()),
                ..ApprovalsToEnd::default()
            };
            let change = Change::EndApprovals(withdrawal.into());
            self.tasks =
                [Task::Notify(Request::new(&self.context.upstream.account, change))].into();
            let advice = "Do not retry unless the user asks you to.";
            let denial =
                Ruling::deny(self.rule().cloned(), "the user did not approve this call", advice);
            self.verdict.object(denial, Mode::Enforce);
            self.user.has_declined = true;
        }
        self.user.consent = Some(consent);
    }

    /// The body to forward, if it is not the request's own.
    pub(crate) fn take_body(&mut self) -> Option<Vec<u8>> {
        self.user.consent.as_mut()?.body.take()
    }

    /// Whether the call's approval is the user's to give.
    pub(super) fn asks_user(&self) -> bool {
        self.verdict.terms.by_user && self.user.consent.as_ref().is_some_and(|it| it.can_be_asked)
    }

    /// The denial of a call that needs a person where there is nobody to ask.
    pub(super) fn nobody_to_ask(&self) -> Option<Ruling> {
        self.user.consent.as_ref().filter(|it| !it.has_approvers && !self.asks_user())?;
        let reason = "this call needs the user's approval, and this client cannot be asked for it: \
                      that takes MCP 2026-07-28 or later, with elicitation";
        Some(Ruling::forbid(self.rule().cloned(), reason))
    }

    /// Takes a pending approval that is the user's to give, and gives whether it was one. It stores
    /// the user's yes if the request has that, and otherwise ends the admission with a question.
    pub(super) fn on_pending_for_user(&mut self, lookup: &ApprovalLookup) -> bool {
        let (ApprovalLookup::New(approval) | ApprovalLookup::Known(approval)) = lookup else {
            return false;
        };
        if approval.state != ApprovalState::Pending || !self.asks_user() {
            return false;
        }
        self.approval.on_requested(&approval.id);
        let answer = self.user.consent.as_mut().and_then(|consent| consent.answer.take());
        if answer.is_some_and(|answer| answer.approval == approval.id) {
            let id = approval.id.clone();
            let yes = ApproverDecision { id, approves: true, by: USER.into(), note: None };
            self.tasks.push_back(Task::StoreUserApproval(yes));
        } else {
            self.user.question = Some(question(approval));
            self.roll_back();
        }
        true
    }
}

/// What the store's answer to the user's yes says of the approval.
pub(super) fn lookup_after(result: DecisionResult) -> Option<ApprovalLookup> {
    match result {
        DecisionResult::Done(approval) | DecisionResult::TooLate(approval) => {
            Some(ApprovalLookup::Known(approval))
        }
        DecisionResult::NotAnApprover(_) | DecisionResult::Unknown => None,
    }
}

fn question(Approval { id, server, tool, arguments, reason, .. }: &Approval) -> Question {
    let text = format!(
        "Toolweir asks for your approval: {}\n\nServer: {}\nTool: {}\nArguments: {}",
        printable(reason),
        printable(server),
        printable(tool),
        printable_json(arguments),
    );
    Question { approval: id.clone(), text }
}
