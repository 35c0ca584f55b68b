//! Tests of a policy: sequences of calls on a clock that moves only when it is told to.

mod coverage;
mod load;

use std::collections::BTreeSet;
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
    Person { approves: bool },
}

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

#[derive(Clone, Default)]
struct Sender {
    caller: Option<String>,
    claims: Option<String>,
    session: Option<String>,
}

/// What came of a suite.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// Each test's name, and why it failed if it did.
    pub tests: Vec<(String, Option<Failure>)>,
    /// Which rules decided a step of a test that passed.
    pub coverage: Coverage,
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
        let mut coverage = Coverage::of(self.simulator.policy());
        let own = self.simulator.caller().to_owned();
        let tests = self.tests.into_iter().map(|Test { name, steps }| {
            self.simulator.restart(self.start);
            let mut run = TestRun {
                simulator: &mut self.simulator,
                own: &own,
                rules: BTreeSet::new(),
                waiting: None,
            };
            let failure = steps.iter().find_map(|(line, step)| {
                let (message, evaluation) = *run.step(step).err()?;
                Some(Failure { line: *line, message, evaluation })
            });
            coverage.decided.extend(run.rules.into_iter().filter(|_| failure.is_none()));
            (name, failure)
        });
        Report { tests: tests.collect(), coverage }
    }
}

struct TestRun<'s> {
    simulator: &'s mut Simulator,
    /// The caller, unless a step names another.
    own: &'s str,
    rules: BTreeSet<String>,
    /// The approval of the last call that waited.
    waiting: Option<String>,
}

type StepResult = Result<(), Box<(String, Option<Evaluation>)>>;

impl TestRun<'_> {
    fn step(&mut self, step: &TestStep) -> StepResult {
        match step {
            TestStep::Send(send) => (1..=send.repeat).try_for_each(|n| self.send(send, n))?,
            TestStep::Advance(duration) => self.simulator.advance(*duration),
            TestStep::At(time) => self.simulator.set_time(*time),
            TestStep::Person { approves } => {
                let id = self.waiting.clone().unwrap_or_default();
                if !if *approves {
                    self.simulator.approve(&id)
                } else {
                    self.simulator.refuse(&id, None)
                } {
                    return Err(("no call is waiting for a person".into(), None).into());
                }
            }
        }
        Ok(())
    }

    fn send(&mut self, send: &SendStep, round: u64) -> StepResult {
        let SendStep { body, sender, repeat, expect, rule, says, result, client_gets } = send;
        self.simulator
            .set_caller(sender.caller.as_deref().unwrap_or(self.own), sender.claims.as_deref());
        self.simulator.set_session(sender.session.as_deref());
        let evaluation = self.simulator.send(body.as_bytes());
        if evaluation.decision == Decision::Approve {
            self.waiting.clone_from(&evaluation.approval);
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
                self.rules.extend(evaluation.rule);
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
