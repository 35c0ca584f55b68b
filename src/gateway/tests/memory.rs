//! Notes and periods, one step of an admission at a time.

use super::*;

fn exists(path: &str) -> Value {
    json!([{"conditions": [{"path": path, "op": "exists"}]}])
}

/// Takes steps until the next is one that `is_wanted`.
fn step_until(
    world: &mut World,
    (mut exchange, mut step): (Exchange, Step),
    is_wanted: fn(&Request) -> bool,
) -> (Exchange, Step) {
    while !matches!(&step, Step::Ledger(request) if is_wanted(request)) {
        step = world.step(&mut exchange, step);
    }
    (exchange, step)
}

fn remembers(request: &Request) -> bool {
    matches!(request.operation.change, Change::Remember(_))
}

/// `deploy` uses up what `sign` notes.
fn one_use() -> World {
    let rules = json!({
        "require": exists("memory.signed"),
        "forget": [{"as": "signed"}],
        "limits": [{"counter": "deploys", "window": "day", "max": 9, "scope": "server"}],
    });
    let mut world =
        World::new(json!({"sign": {"remember": [{"as": "signed", "for": "1h"}]}, "deploy": rules}));
    assert_eq!(world.call("bob", "sign"), "allow");
    world
}

#[test]
fn a_held_call_does_not_run_once_its_period_has_closed() {
    let period = json!({"from": "07:00", "to": "08:00:30", "zone": "UTC"});
    let hours = json!([{"conditions": [{"path": "now", "op": "during", "value": period}]}]);
    for (seconds, expected) in [(29, "allow"), (30, "deny")] {
        let rules =
            json!({"action": "require_approval", "approval": {"wait": "60s"}, "require": hours});
        let mut world = World::new(json!({"buy": rules}));
        let first = world.judge("bob", "buy");
        let held = step_until(&mut world, first, |request| !request.wait().is_zero());
        world.pass(seconds);
        world.approve();
        assert_eq!(world.run(held), expected);
    }
}

#[test]
fn the_loser_of_a_race_for_a_note_is_denied_and_refunded() {
    let mut world = one_use();
    let first = world.judge("bob", "deploy");
    let loser = step_until(&mut world, first, remembers);
    assert_eq!([world.call("bob", "deploy"), world.run(loser)], ["allow", "deny"]);
    assert_eq!(world.used("server/broker"), ["1"]);
}

#[test]
fn a_call_whose_notes_change_and_still_permit_it_keeps_its_approval() {
    let mut world = World::new(json!({
        "sign": {"remember": [{"as": "signed", "for": "1h"}]},
        "buy": {
            "action": "require_approval",
            "approve_if": exists("memory.signed"),
            "remember": [{"as": "bought", "for": "1h"}],
            "limits": [{"counter": "buys", "window": "day", "max": 1}],
        },
    }));
    assert_eq!(world.call("bob", "buy"), "approve");
    world.approve();
    let first = world.judge("bob", "buy");
    let approved = step_until(&mut world, first, remembers);
    assert_eq!([world.call("bob", "sign"), world.run(approved)], ["allow", "allow"]);
    assert_eq!(world.used("caller/bob"), ["1"]);
}

#[test]
fn a_ledger_that_is_down_denies_unless_only_a_shadow_rule_needs_the_notes() {
    let mut watching = exists("memory.signed");
    watching[0]["mode"] = "shadow".into();
    let mut world = World::new(json!({
        "sign": {"remember": [{"as": "signed", "for": "1h"}]},
        "mail": {"deny_if": exists("memory.signed")},
        "watched": {"deny_if": watching},
    }));
    world.is_ledger_down = true;
    let outcomes = ["sign", "mail", "watched", "other"].map(|tool| world.call("bob", tool));
    assert_eq!(outcomes, ["deny ledger_unavailable", "deny ledger_unavailable", "allow", "allow"]);
}

#[test]
fn a_host_for_one_server_needs_a_ledger_to_see_the_notes_of_another() {
    struct Alone;
    impl Host for Alone {
        fn secret(&self, _: &str) -> Option<String> {
            Some("a secret of some length".into())
        }

        fn random(&self) -> u64 {
            7
        }
    }
    let config = |server: &str| {
        let config = json!({
            "version": "1", "server": server, "servers": {"repos": {}, "mail": {}},
            "policies": {
                "repos": {"default": "allow", "all_tools": {"remember": [{"as": "read", "for": "1h"}]}},
                "mail": {"default": "allow", "all_tools": {"deny_if": exists("memory.read")}},
            },
            "grants": {"a": {"servers": {"repos": "repos", "mail": "mail"}, "token_sha256": "1".repeat(64)}},
        });
        Config::load(&Source::new("config.json", config.to_string())).unwrap().0
    };
    assert_eq!(Vec::from_iter(config("mail").grants()), ["a"]);
    assert!(Gateway::new(config("mail"), &Alone).err().unwrap().to_string().contains("no ledger"));
    assert!(
        Gateway::new(config("repos"), &Alone).is_ok()
            && Gateway::new(config("mail"), &HOST).is_ok()
    );
}
