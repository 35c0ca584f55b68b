//! A gateway with no network: for trying a policy, testing it and replaying a log against it.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::exchange::{AcceptedRequest, Explanation, RequestMeta};
use super::{
    Caller, CompiledConfig, Config, Exchange, Gateway, Settings, SetupError, Step, Upstream,
};
use crate::Timestamp;
use crate::config::{ANONYMOUS, DEFAULT, Grant, NamedPolicy};
use crate::document::suggest;
use crate::ledger::approval::{ApproverDecision, DecisionResult};
use crate::ledger::{Answer, Approval, Change, Gauge, MemoryStore, Outcome, Request, names};
use crate::note::{NoteId, NoteQuery};
use crate::policy::{Decision, Policy, RuleTrace, Ruling};
use crate::text::{fingerprint, quote};

/// One policy, with a ledger in memory and a clock that moves only when it is told to. Messages
/// take the same path as on any host.
pub struct Simulator {
    gateway: Arc<Gateway>,
    caller: Caller,
    upstream: Arc<Upstream>,
    /// The servers that the caller may name, each with its grant there.
    servers: Vec<(String, Arc<Grant>)>,
    session: Option<String>,
    store: MemoryStore,
    now: Timestamp,
    /// The last message, if it was allowed and has not been answered.
    forwarded: Option<Exchange>,
}

/// What became of one message.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Evaluation {
    /// The decision. Where rules in shadow mode are stricter, it is the one that they would make.
    pub decision: Decision,
    /// The tool, or for any other message its method.
    pub subject: Option<String>,
    /// The rule that made it, as a JSON Pointer.
    pub rule: Option<String>,
    /// The reason, unless the message is allowed.
    pub message: Option<String>,
    /// Whether the decision is that of a rule in shadow mode, and so was not carried out.
    pub shadow: bool,
    /// In how many seconds the same call would pass the rule.
    pub retry_after: Option<u64>,
    /// The id of the approval that the call waits for, used or was refused.
    pub approval: Option<String>,
    /// The exact body that the client gets, unless the message goes to the server.
    pub reply: Option<String>,
    /// Every rule that the message met, in order.
    pub trace: Vec<RuleTrace>,
}

impl Simulator {
    /// The caller is `anonymous`, outside any session.
    pub fn new(policy: Policy, now: Timestamp) -> Self {
        Self::start(Grant::anonymous(NamedPolicy::new(DEFAULT, policy)), Settings::default(), now)
    }

    /// The caller is the holder of `grant`, which a config that has no other need not name. If the
    /// grant spans servers, messages go to the first until [`Self::set_server`] names another.
    pub fn of(config: Config, grant: Option<&str>, now: Timestamp) -> Result<Self, SetupError> {
        let names = Vec::from_iter(config.grants().chain(config.is_bare().then_some(ANONYMOUS)));
        let name = match (grant, names.as_slice()) {
            (Some(name), _) if names.contains(&name) => name.to_owned(),
            (None, [name]) => (*name).to_owned(),
            _ => {
                let help = suggest(grant.unwrap_or_default(), names.iter().copied());
                return Err(SetupError(vec![match grant {
                    Some(name) => format!("there is no grant called {} ({help})", quote(name)),
                    None => format!("name the grant whose policy is to decide ({help})"),
                }]));
            }
        };
        let Config { settings, servers, grants, bare, .. } = config;
        let own = grants.into_iter().chain(bare.map(Grant::anonymous)).filter(|it| it.name == name);
        let mut simulator = Self::start(Grant::anonymous(Arc::default()), settings, now);
        for grant in own.map(Arc::new) {
            let reached = servers
                .iter()
                .enumerate()
                .filter(|(at, _)| grant.server.is_none_or(|it| it == *at));
            simulator
                .servers
                .extend(reached.map(|(_, server)| (server.name.clone(), grant.clone())));
        }
        let first = simulator.servers.first().map(|(name, _)| name.clone());
        simulator.set_server(&first.unwrap_or_default())?;
        Ok(simulator)
    }

    pub(crate) fn start(grant: Grant, settings: Settings, now: Timestamp) -> Self {
        let config = CompiledConfig::simulated(settings);
        let gateway = Gateway {
            config: config.into(),
            runtime: Arc::default(),
            follower: None,
            exporter: None,
        };
        let caller = Caller::of(grant.into());
        Self {
            gateway: gateway.into(),
            caller,
            upstream: Upstream::simulated(DEFAULT),
            servers: Vec::new(),
            session: None,
            store: MemoryStore::default(),
            now,
            forwarded: None,
        }
    }

    /// The policy in force.
    pub fn policy(&self) -> &Policy {
        self.caller.policy()
    }

    /// Whether its grant has a policy for each of several servers.
    pub(crate) fn spans_servers(&self) -> bool {
        self.servers.len() > 1 && !self.caller.grant.is_anonymous()
    }

    /// The policy of each server of its grant, or else its one policy.
    #[cfg(feature = "authoring")]
    pub(crate) fn policies(&self) -> impl Iterator<Item = &Policy> {
        self.servers.iter().map(|(_, grant)| &grant.policy.policy).chain([self.policy()])
    }

    /// Sends the next messages to this server of the config, under the grant's policy there.
    pub fn set_server(&mut self, name: &str) -> Result<(), SetupError> {
        let Some((_, grant)) = self.servers.iter().find(|(known, _)| known == name) else {
            let help = suggest(name, self.servers.iter().map(|(known, _)| known.as_str()));
            return Err(SetupError(vec![format!(
                "the grant has no server called {} ({help})",
                quote(name)
            )]));
        };
        self.set_grant(grant.clone());
        if self.spans_servers() {
            self.set_upstream(name);
        }
        Ok(())
    }

    pub(crate) fn set_upstream(&mut self, name: &str) {
        self.upstream = Upstream::simulated(name);
    }

    /// `caller.id`
    pub fn caller(&self) -> &str {
        self.caller.id()
    }

    /// Replaces the policy and keeps the ledger, as a reload does.
    pub fn set_policy(&mut self, policy: Policy) {
        self.servers.clear();
        self.set_grant(Grant::anonymous(NamedPolicy::new(DEFAULT, policy)).into());
    }

    pub(crate) fn set_grant(&mut self, grant: Arc<Grant>) {
        self.caller = Caller::new(grant, self.caller.subject.clone(), self.caller.claims.clone());
    }

    /// Sends the next messages as this `caller.id`, which has counters of its own. `claims` is a
    /// JSON object; with any other text, they are refused.
    pub fn set_caller(&mut self, id: &str, claims: Option<&str>) {
        let subject = (id != self.caller.grant.name).then(|| id.into());
        self.caller = Caller::new(self.caller.grant.clone(), subject, claims.map(String::from));
    }

    /// Sends the next messages in this legacy session, or in none.
    pub fn set_session(&mut self, session: Option<&str>) {
        self.session = session.map(|session| fingerprint(session.as_bytes()));
    }

    /// Forgets every counter, approval and earlier call, and sets the clock.
    pub fn restart(&mut self, now: Timestamp) {
        // So that the same calls get the same approval ids again.
        self.gateway.runtime.reset_request_ids();
        self.store = MemoryStore::default();
        self.now = now;
        self.forwarded = None;
    }

    /// The time on the clock.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Sets the clock. A clock that goes back frees no quota.
    pub fn set_time(&mut self, now: Timestamp) {
        self.now = now;
    }

    /// Moves the clock on.
    pub fn advance(&mut self, duration: Duration) {
        self.now = self.now.after(duration);
    }

    /// Sends one JSON-RPC message. A call is never held for an approval.
    pub fn send(&mut self, body: &[u8]) -> Evaluation {
        let session = self.session.clone();
        let request = AcceptedRequest {
            oauth: None,
            // Whether the caller's grant has expired is no part of its policy.
            caller: Caller { expires: None, ..self.caller.clone() }.into(),
            upstream: self.upstream.clone(),
            target: None,
            meta: RequestMeta { is_modern: session.is_none(), session, ..RequestMeta::default() },
        };
        let mut exchange = Exchange::traced(self.gateway.clone(), request, self.now);
        let mut step = exchange.judge(body, self.now);
        let reply = loop {
            let answer = match step {
                Step::Forward(_) => break None,
                Step::Reply(reply) => break Some(reply.body),
                // One request is with the server at a time, so an id may be used again at once.
                Step::Ledger(request)
                    if matches!(request.operation.change, Change::OpenRequest(_)) =>
                {
                    Some(Answer(Outcome::Done))
                }
                Step::Ledger(request) => Some(self.store.apply(&request, self.now)),
                Step::Wait(_) => None,
            };
            step = exchange.resume(answer, self.now);
        };

        let Explanation { tracer, verdict, subject, approval } = exchange.explain();
        let verdict = verdict.map_or_else(|| Ruling::allow(None).into(), |verdict| *verdict);
        let shadow = verdict.shadow.filter(|shadow| shadow.decision > verdict.ruling.decision);
        let (is_shadow, ruling) = (shadow.is_some(), shadow.unwrap_or(verdict.ruling));
        let evaluation = Evaluation {
            decision: ruling.decision,
            subject,
            rule: ruling.rule.as_ref().map(|rule| rule.as_str().into()),
            message: Some(ruling.message()).filter(|message| !message.is_empty()),
            shadow: is_shadow,
            retry_after: ruling.retry_after(),
            approval,
            trace: tracer.finish(),
            reply,
        };
        self.forwarded = evaluation.reply.is_none().then_some(exchange);
        evaluation
    }

    /// Has the server answer the last message with this JSON, and gives what the client gets: a
    /// list is filtered, and an error may be refunded. `None` if that message was not forwarded.
    pub fn answer(&mut self, body: &[u8]) -> Option<Vec<u8>> {
        let mut exchange = self.forwarded.take()?;
        exchange.respond(200, [(&b"content-type"[..], &b"application/json"[..])]);
        let relay = exchange.relay(body, true);
        for request in &relay.requests {
            self.store.apply(request, self.now);
        }
        Some(relay.bytes)
    }

    /// The calls that wait for a person, or that one has decided on, oldest first.
    pub fn approvals(&mut self) -> Vec<Approval> {
        match self.at_server(Change::Approvals) {
            Outcome::Approvals(approvals) => approvals,
            _ => Vec::new(),
        }
    }

    /// Approves a call, as someone who may. Gives whether it was waiting.
    pub fn approve(&mut self, id: &str) -> bool {
        self.decide(id, true, None)
    }

    /// Refuses a call, as someone who may. Gives whether it was waiting or approved.
    pub fn refuse(&mut self, id: &str, reason: Option<&str>) -> bool {
        self.decide(id, false, reason)
    }

    /// How much is used of each limit that counts this caller's calls.
    pub fn usage(&mut self) -> Vec<Gauge> {
        let accounts =
            [self.caller.account.clone(), self.upstream.account.clone(), names::GLOBAL.into()];
        let usage = accounts.map(|account| {
            match self.store.apply(&Request::new(account, Change::Usage), self.now).0 {
                Outcome::Usage(gauges) => gauges,
                _ => Vec::new(),
            }
        });
        usage.concat()
    }

    /// The caller's notes under the names that its policy writes: the path that reads each, and its
    /// value as JSON unless it is unknown.
    #[doc(hidden)]
    pub fn notes(&mut self) -> Vec<(String, Option<String>)> {
        let rules = self.policy().all_rules().flat_map(|rules| &rules.remember);
        let all_of = rules.map(|rule| NoteId::new(&rule.name, None)).collect();
        let recall = Change::Recall(NoteQuery { all_of, ..NoteQuery::default() });
        match self.store.apply(&Request::new(&self.caller.account, recall), self.now).0 {
            Outcome::Notes(found) => {
                found.into_iter().map(|(id, it)| (id.to_string(), it)).collect()
            }
            _ => Vec::new(),
        }
    }

    fn decide(&mut self, id: &str, approves: bool, note: Option<&str>) -> bool {
        let approval = self.approvals().into_iter().find(|approval| approval.id == id);
        let by = approval
            .and_then(|approval| approval.approvers?.into_iter().next())
            .unwrap_or("approver".into());
        let decision =
            ApproverDecision { id: id.into(), approves, by, note: note.map(String::from) };
        matches!(
            self.at_server(Change::Decide(decision)),
            Outcome::Decided(DecisionResult::Done(_))
        )
    }

    fn at_server(&mut self, change: Change) -> Outcome {
        self.store.apply(&Request::new(&self.upstream.account, change), self.now).0
    }
}
