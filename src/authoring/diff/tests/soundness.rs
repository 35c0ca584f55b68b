//! No call may contradict what `diff` says.

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::Value;

use super::{diff, load};
use crate::Timestamp;
use crate::authoring::diff::Change;
use crate::gateway::Simulator;
use crate::policy::Decision;
use crate::testing::{policies, seeded};

fn simulator(policy: &Value) -> Simulator {
    Simulator::new(load(&policy.to_string()), Timestamp::default())
}

/// What is carried out for a first call. A rule in shadow mode decides nothing.
fn decide(simulator: &mut Simulator, (caller, now): (&str, Timestamp), body: &str) -> Decision {
    simulator.restart(now);
    simulator.set_caller(caller, None);
    match simulator.send(body.as_bytes()).reply {
        None => Decision::Allow,
        Some(reply) if reply.contains(r#""toolweir/decision":"approve""#) => Decision::Approve,
        Some(_) => Decision::Deny,
    }
}

/// Two policies that have nothing in common are nearly always mixed, so most pairs are one edit apart.
fn pair() -> impl Strategy<Value = (Value, Value)> {
    let parts = (policies::policy(), policies::policy(), policies::rules(), policies::condition());
    (parts, any::<prop::sample::Index>(), 0..5).prop_map(
        |((old, other, rules, condition), at, edit)| {
            let mut new = old.clone();
            let tools = new["tools"].as_object_mut().unwrap();
            let place = at.index(tools.len());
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
        let (mut before, mut after) = (simulator(&old), simulator(&new));
        for (name, call) in calls {
            let (caller, body) = (call["caller"]["id"].as_str().unwrap(), policies::request(name, &call));
            let caller = (caller, Timestamp::from_millis(call["now"].as_u64().unwrap()));
            let (was, is) = (decide(&mut before, caller, &body), decide(&mut after, caller, &body));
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
            let (caller, body) = (witness.caller.as_deref().unwrap_or("anonymous"), witness.message.get());
            let caller = (caller, witness.time.as_deref().and_then(Timestamp::parse).unwrap_or_default());
            let decided = (decide(&mut before, caller, body), decide(&mut after, caller, body));
            prop_assert_eq!(decided, (witness.old, witness.new), "{}", body);
        }
    }
}
