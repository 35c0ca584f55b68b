//! No call may contradict what `diff` says.

use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{diff, load};
use crate::Timestamp;
use crate::authoring::diff::{Change, Witness};
use crate::config::{DEFAULT, Grant, NamedPolicy};
use crate::gateway::Simulator;
use crate::policy::{Decision, Policy};
use crate::testing::{policies, seeded};

/// Two policies, and a third that lets any note be made.
struct Bench {
    simulator: Simulator,
    writer: Arc<Grant>,
    compared: [Arc<Grant>; 2],
}

impl Bench {
    fn new(old: &Value, new: &Value) -> Self {
        let grant = |policy: &Value| {
            Arc::new(Grant::anonymous(NamedPolicy::new(DEFAULT, load(&policy.to_string()))))
        };
        let writer = json!({"version": 1, "default": "deny", "tools": {policies::WRITER: policies::writer()}});
        let simulator = Simulator::new(Policy::default(), Timestamp::default());
        Self { simulator, writer: grant(&writer), compared: [old, new].map(grant) }
    }

    /// What each policy carries out for a first call, in the circumstances of one of
    /// [`policies::call`]. A rule in shadow mode decides nothing.
    fn decide(&mut self, body: &str, call: &Value) -> (Decision, Decision) {
        let decisions = self.compared.each_ref().map(|grant| {
            self.simulator.restart(Timestamp::from_millis(call["now"].as_u64().unwrap()));
            self.simulator.set_caller(call["caller"]["id"].as_str().unwrap(), None);
            self.simulator.set_grant(self.writer.clone());
            for (key, value) in policies::notes(call) {
                let note = json!({"args": {"key": key, "value": value}});
                self.simulator.send(policies::request(policies::WRITER, &note).as_bytes());
            }
            self.simulator.set_grant(grant.clone());
            match self.simulator.send(body.as_bytes()).reply {
                None => Decision::Allow,
                Some(reply) if reply.contains(r#""toolweir/decision":"approve""#) => {
                    Decision::Approve
                }
                Some(_) => Decision::Deny,
            }
        });
        decisions.into()
    }
}

/// The circumstances that a witness asks for, read back from what a user is shown. `None` if a
/// note has a number that `serde_json` would round.
fn circumstances(witness: &Witness) -> Option<Value> {
    let mut memory = json!({"k": {}});
    for note in witness.notes.iter().flatten() {
        let (path, value) = note.rsplit_once(" is ").unwrap();
        let parsed = serde_json::from_str::<Value>(&value.replace("unknown", "null")).ok();
        let parsed = parsed.filter(|it| !it.is_f64() || value.len() < 16)?;
        match path.strip_prefix("memory.k[").and_then(|rest| rest.strip_suffix(']')) {
            Some(key) => memory["k"][serde_json::from_str::<String>(key).unwrap()] = parsed,
            None => memory["m"] = parsed,
        }
    }
    let now = witness.time.as_deref().and_then(Timestamp::parse).unwrap_or_default();
    let caller = witness.caller.as_deref().unwrap_or("anonymous");
    Some(json!({"caller": {"id": caller}, "now": now, "memory": memory}))
}

/// Two policies that have nothing in common are nearly always mixed, so most pairs are one edit apart.
fn pair() -> impl Strategy<Value = (Value, Value)> {
    let parts = (policies::policy(), policies::policy(), policies::rules(), policies::condition());
    (parts, any::<prop::sample::Index>(), 0..5).prop_map(
        |((old, other, rules, condition), at, edit)| {
            let mut new = old.clone();
            let tools = new["tools"].as_object_mut().unwrap();
            let place = at.index(tools.keys().filter(|key| *key != policies::WRITER).count());
            let entry = tools.values_mut().nth(place).unwrap().as_object_mut().unwrap();
            let mut stages = entry.values_mut();
            match edit {
                0 => new = other,
                1 => entry.extend(rules.as_object().unwrap().clone()),
                2 => drop(entry.keys().next().cloned().map(|key| entry.remove(&key))),
                _ => match stages.find_map(|stage| stage.pointer_mut("/0/conditions/0")) {
                    Some(first) if edit == 3 && first["value"].is_number() => {
                        first["value"] = 2.into()
                    }
                    Some(first) => *first = condition,
                    None => new["all_tools"] = rules,
                },
            }
            (old, new)
        },
    )
}

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn no_call_moves_a_way_that_was_ruled_out((old, new) in pair(), calls in vec(policies::call(), 100)) {
        let found = diff(&old.to_string(), &new.to_string());
        let mut bench = Bench::new(&old, &new);
        for (name, call) in calls {
            let body = policies::request(name, &call);
            let (was, is) = bench.decide(&body, &call);
            let own = found.tools.iter().find(|tool| tool.name == name).map(|tool| tool.change);
            for change in own.into_iter().chain([found.change]) {
                let holds = match change {
                    Change::Same => is == was,
                    Change::Looser => is <= was,
                    Change::Stricter => is >= was,
                    Change::Mixed | Change::Unknown => true,
                };
                prop_assert!(holds && (found.may_be_looser || is >= was), "{change}, but {body} went from {was} to {is}");
            }
        }
        for witness in found.tools.iter().flat_map(|tool| &tool.witnesses) {
            if let Some(call) = circumstances(witness) {
                let decided = bench.decide(witness.message.get(), &call);
                prop_assert_eq!(decided, (witness.old, witness.new), "{:?}", witness);
            }
        }
    }
}
