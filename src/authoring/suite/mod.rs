//! Tests of a policy: sequences of calls on a clock that moves only when it is told to.

mod coverage;
mod load;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub use coverage::Coverage;

use crate::Timestamp;
use crate::gateway::{Evaluation, Simulator};
use crate::mcp::json::Json;
use crate::policy::Decision;
use crate::text::quote;

/// A file of tests, with the policy that they are of.
pub struct Suite {
    simulator: Simulator,
    start: Timestamp,
    tests: Vec<Test>,
}

struct Test {
    name: String,
    /// Each with its line in the file.
    steps: Vec<(usize, TestStep)>,
}

enum TestStep {
    Send(Box<SendStep>),
    Advance(Duration),
    At(Timestamp),
    /// A decision on this call, or else on the last one that waited.
    Person {
        approves: bool,
        call: Option<Call>,
    },
}

/// The body of a message, and who sends it.
type Call = (String, Sender);

struct SendStep {
    body: String,
    sender: Sender,
    repeat: u64,
    expect: Decision,
    rule: Option<String>,
    says: Option<String>,
    /// What the server answers, and what the client must get. Both are canonical JSON.
    result: Option<String>,
    client_gets: Option<String>,
}

#[derive(Clone, Default, Eq, Ord, PartialEq, PartialOrd)]
struct Sender {
    caller: Option<String>,
    claims: Option<String>,
    session: Option<String>,
    server: Option<String>,
}

/// What came of a suite.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// Each test's name, and why it failed if it did.
    pub tests: Vec<(String, Option<Failure>)>,
    /// For each policy, which rules decided a step of a test that passed.
    pub coverage: Vec<Coverage>,
}

/// The first step of a test that did not go as expected.
#[derive(Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The step's line in the file.
    pub line: usize,
    /// What was expected, and what happened.
    pub message: String,
    /// How its message was decided, with the actual values.
    pub evaluation: Option<Evaluation>,
}

impl Suite {
    /// Runs each test from the same time, with nothing counted.
    pub fn run(mut self) -> Report {
        let mut coverage: BTreeMap<_, _> =
            self.simulator.policies().map(|it| (it.hash().to_owned(), Coverage::of(it))).collect();
        let own = self.simulator.caller().to_owned();
        let tests = self.tests.into_iter().map(|Test { name, steps }| {
            self.simulator.restart(self.start);
            let mut run = TestRun {
                simulator: &mut self.simulator,
                own: &own,
                rules: BTreeSet::new(),
                approvals: BTreeMap::new(),
                last: None,
            };
            let failure = steps.iter().find_map(|(line, step)| {
                let (message, evaluation) = *run.step(step).err()?;
                Some(Failure { line: *line, message, evaluation })
            });
            for (policy, rule) in run.rules.into_iter().filter(|_| failure.is_none()) {
                coverage.entry(policy).and_modify(|coverage| coverage.decided.extend([rule]));
            }
            (name, failure)
        });
        Report { tests: tests.collect(), coverage: coverage.into_values().collect() }
    }
}

struct TestRun<'s> {
    simulator: &'s mut Simulator,
    /// The caller, unless a step names another.
    own: &'s str,
    /// The rules that have decided, each after the hash of its policy.
    rules: BTreeSet<(String, String)>,
    /// The id of the latest approval that each call has waited for.
    approvals: BTreeMap<Call, String>,
    /// The last call that waited.
    last: Option<Call>,
}

type StepResult = Result<(), Box<(String, Option<Evaluation>)>>;

impl TestRun<'_> {
    fn step(&mut self, step: &TestStep) -> StepResult {
        match step {
            TestStep::Send(send) => (1..=send.repeat).try_for_each(|n| self.send(send, n))?,
            TestStep::Advance(duration) => self.simulator.advance(*duration),
            TestStep::At(time) => self.simulator.set_time(*time),
            TestStep::Person { approves, call } => {
                let decided = call.clone().or(self.last.clone());
                if !decided.is_some_and(|call| self.decide(&call, *approves)) {
                    let fault = match call {
                        Some(_) => "that call, from that sender, is not waiting for a person",
                        None => "no call is waiting for a person",
                    };
                    return Err((fault.into(), None).into());
                }
            }
        }
        Ok(())
    }

    /// Gives whether the call was waiting.
    fn decide(&mut self, call @ (_, sender): &Call, approves: bool) -> bool {
        let Some(id) = self.approvals.get(call) else { return false };
        sender.server.as_ref().is_none_or(|server| self.simulator.set_server(server).is_ok())
            && if approves { self.simulator.approve(id) } else { self.simulator.refuse(id, None) }
    }

    fn send(&mut self, send: &SendStep, round: u64) -> StepResult {
        let SendStep { body, sender, repeat, expect, rule, says, result, client_gets } = send;
        match &sender.server {
            Some(server) => {
                self.simulator.set_server(server).map_err(|it| (it.to_string(), None))?
            }
            None if self.simulator.spans_servers() => {
                return Err(
                    ("the grant spans servers: say which with \"server\"".into(), None).into()
                );
            }
            None => {}
        }
        self.simulator
            .set_caller(sender.caller.as_deref().unwrap_or(self.own), sender.claims.as_deref());
        self.simulator.set_session(sender.session.as_deref());
        let evaluation = self.simulator.send(body.as_bytes());
        // A rule in shadow mode may be reported in place of the one that holds the call.
        let waits = evaluation.decision == Decision::Approve || evaluation.shadow;
        if let Some(id) =
            evaluation.approval.clone().filter(|_| waits && evaluation.reply.is_some())
        {
            let call = (body.clone(), sender.clone());
            self.approvals.insert(call.clone(), id);
            self.last = Some(call);
        }
        let got = result.as_ref().and_then(|result| self.answer(result));

        let (decided_by, said) =
            (evaluation.rule.as_deref(), evaluation.message.as_deref().unwrap_or_default());
        let fault = match (rule, says, client_gets) {
            _ if evaluation.decision != *expect => {
                format!("expected {expect}, got {}", evaluation.decision)
            }
            (Some(rule), ..) if decided_by != Some(rule) => {
                format!("expected the rule {rule}, got {}", decided_by.unwrap_or("none"))
            }
            (_, Some(says), _) if !said.contains(says) => {
                format!("expected the answer to say {}", quote(says))
            }
            (.., Some(expected)) if got.as_ref() != Some(expected) => {
                format!(
                    "expected the client to get {expected}, got {}",
                    got.as_deref().unwrap_or("no result")
                )
            }
            _ => {
                let policy = self.simulator.policy().hash();
                self.rules.extend(evaluation.rule.map(|rule| (policy.into(), rule)));
                return Ok(());
            }
        };
        let place =
            if *repeat > 1 { format!(" (call {round} of {repeat})") } else { String::new() };
        Err((fault + &place, Some(evaluation)).into())
    }

    /// Has the server answer, and gives the result that the client gets.
    fn answer(&mut self, result: &str) -> Option<String> {
        let body = format!(r#"{{"jsonrpc":"2.0","id":1,"result":{result}}}"#);
        let relayed = String::from_utf8(self.simulator.answer(body.as_bytes())?).ok()?;
        Some(Json::strict(&relayed).ok()?.root().get("result").ok()??.canonical())
    }
}
