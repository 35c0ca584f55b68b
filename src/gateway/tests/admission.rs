//! A call's way through the ledger, one step at a time.

use super::*;

/// A limit in the caller's account and one in the server's.
fn limits() -> Value {
    json!([
        {"counter": "own", "window": "day", "max": 100, "increment_from": "args.amount"},
        {"counter": "shared", "window": "day", "max": 1, "scope": "server"},
    ])
}

fn held() -> Value {
    json!({"buy": {"action": "require_approval", "approval": {"wait": "60s"}, "limits": limits()}})
}

/// Takes steps until the call waits in the ledger for a person.
fn hold(world: &mut World, token: &str) -> (Exchange, Step) {
    let (mut exchange, mut step) = world.judge(token, "buy");
    while !matches!(&step, Step::Ledger(request) if !request.wait().is_zero()) {
        step = world.step(&mut exchange, step);
    }
    (exchange, step)
}

#[test]
fn a_call_that_no_limit_touches_asks_the_ledger_nothing() {
    let world = World::new(json!({"buy": {"limits": limits()}}));
    assert!(matches!(world.judge("bob", "quote").1, Step::Forward(_)));
}

#[test]
fn an_earlier_account_is_refunded_when_a_later_one_has_no_room() {
    let mut world = World::new(json!({"buy": {"limits": limits()}}));
    assert_eq!([world.call("ann", "buy"), world.call("bob", "buy")], ["allow", "deny"]);
    assert_eq!([world.used("caller/ann"), world.used("caller/bob")], [["10"], ["0"]]);
}

#[test]
fn a_lost_answer_denies_and_leaves_only_its_own_charge_standing() {
    let mut world = World::new(json!({"buy": {"limits": limits()}}));
    let (mut exchange, step) = world.judge("bob", "buy");
    let Step::Ledger(second) = world.step(&mut exchange, step) else { panic!() };
    world.send(&second);
    let step = exchange.resume(None, world.now);
    assert_eq!(world.run((exchange, step)), "deny ledger_unavailable");
    assert_eq!([world.used("caller/bob"), world.used("server/broker")], [["0"], ["1"]]);
}

#[test]
fn a_freeze_or_an_expiry_during_the_last_charge_denies_the_call_and_refunds_it() {
    for (seconds, expected) in [(2, "deny frozen"), (3_600, "refuse unauthenticated")] {
        let mut world = World::new(json!({"buy": {"limits": limits()}}));
        let (mut exchange, step) = world.judge("ann", "buy");
        let last_charge = world.step(&mut exchange, step);
        world.freeze("ann");
        world.pass(seconds);
        assert_eq!(world.run((exchange, last_charge)), expected);
        assert_eq!([world.used("caller/ann"), world.used("server/broker")], [["0"], ["0"]]);
    }
}

#[test]
fn a_held_call_costs_nothing_until_it_is_approved_and_then_runs_once() {
    let mut world = World::new(held());
    let waiting = hold(&mut world, "bob");
    assert!(world.used("caller/bob").is_empty());
    world.approve();
    assert_eq!(world.run(waiting), "allow");
    assert_eq!(world.used("caller/bob"), ["10"]);
}

#[test]
fn a_held_call_waits_in_the_ledger_and_polls_one_that_does_not_wait() {
    let mut world = World::new(held());
    let (mut exchange, step) = hold(&mut world, "bob");
    assert!(
        matches!(&step, Step::Ledger(it) if it.wait().as_secs() == 15 && it.operation.only_reads())
    );

    world.pass(15);
    let step = world.step(&mut exchange, step);
    assert!(matches!(step, Step::Ledger(_)));
    assert!(matches!(world.step(&mut exchange, step), Step::Wait(_)));
}

#[test]
fn a_host_without_long_polls_is_never_kept_waiting_by_the_ledger() {
    let mut world = World::start(FakeHost { long_polls: false, ..HOST }, held(), json!({}));
    let (mut exchange, mut step) = world.judge("bob", "buy");
    while matches!(step, Step::Ledger(_) | Step::Wait(_)) {
        assert!(!matches!(&step, Step::Ledger(request) if !request.wait().is_zero()));
        step = world.step(&mut exchange, step);
    }
    assert_eq!((world.now.since(START).as_secs(), &*world.finish(exchange)), (60, "approve"));
}

#[test]
fn a_repeat_of_a_held_call_is_answered_at_once_but_another_callers_is_held() {
    let mut world = World::new(held());
    let first = hold(&mut world, "bob");
    assert_eq!((&*world.call("bob", "buy"), world.now), ("approve", START));
    hold(&mut world, "ann");
    drop(first);
    hold(&mut world, "bob");
}

#[test]
fn the_retry_of_a_call_that_ran_while_held_is_denied_once_and_for_ten_minutes() {
    for (seconds, expected) in [(599, ["deny", "approve"]), (600, ["approve", "approve"])] {
        let tools = json!({"buy": {"action": "require_approval", "approval": {"wait": "60s"}}});
        let mut world = World::new(tools);
        let waiting = hold(&mut world, "bob");
        world.approve();
        assert_eq!(world.run(waiting), "allow");
        world.pass(seconds);
        assert_eq!([world.call("bob", "buy"), world.call("bob", "buy")], expected);
    }
}

#[test]
fn a_counter_that_was_stored_under_another_spelling_goes_on_counting() {
    let limit = json!({"rate_limit": "2/hour"});
    let mut world = World::new(json!({"getQuote": limit}));
    assert_eq!(world.call("bob", "getQuote"), "allow");
    for (tools, expected) in
        [(json!({"get*": limit}), "allow"), (json!({"getQuote": limit}), "deny")]
    {
        world.gateway = world.gateway.reload(config(&tools, json!({})), &HOST).unwrap();
        assert_eq!(world.call("bob", "getQuote"), expected);
    }
    assert_eq!(world.used("caller/bob"), ["1", "1"], "each stays under its own key");
}

#[test]
fn invented_names_leave_room_for_approvals() {
    let mut world = World::new(json!({
        "x*": {"rate_limit": {"max": 5, "window": "hour", "scope": "server"}},
        "reset": {"action": "require_approval"},
    }));
    let allowed = (0..1_000).filter(|n| world.call("ann", &format!("x{n}")) == "allow").count();
    assert_eq!(allowed, 500);
    (0..500).for_each(|n| assert_eq!(world.call("bob", &format!("xb{n}")), "allow"));
    assert_eq!(world.call("bob", "reset"), "approve");
}

#[test]
fn a_round_whose_approval_is_void_is_charged_like_any_call_that_needs_none() {
    let mut world = World::new(json!({"buy": {
        "only_after": [{"tools": ["check"], "within": "1h", "action": "require_approval"}],
        "approval": {"void_after": ["check"]},
        "rate_limit": "2/hour",
    }}));
    assert_eq!(world.call("bob", "buy"), "approve");
    world.approve();
    let (mut first, mut step) = world.judge("bob", "buy");
    while !matches!(step, Step::Forward(_)) {
        step = world.step(&mut first, step);
    }
    first.respond(200, [(&b"content-type"[..], &b"application/json"[..])]);
    let asks = br#"{"id":1,"result":{"resultType":"input_required","requestState":"one"}}"#;
    first.relay(asks, true).requests.iter().for_each(|request| drop(world.send(request)));
    assert_eq!(world.call("bob", "check"), "allow");

    let params = json!({"name": "buy", "arguments": {"amount": 10}, "requestState": "one"});
    let round = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let decisions = [(); 2].map(|()| {
        let (mut exchange, _) = world.open("POST", "bob");
        let step = exchange.judge(round.to_string().as_bytes(), world.now);
        world.run((exchange, step))
    });
    assert_eq!(decisions, ["allow", "deny"]);
}

#[test]
fn a_call_that_is_stopped_at_its_last_step_does_not_count_for_only_after() {
    let mut world =
        World::new(json!({"buy": {"only_after": [{"tools": ["check"], "within": "1h"}]}}));
    let marking = world.judge("bob", "check");
    world.freeze("bob");
    world.pass(2);
    assert_eq!(world.run(marking), "deny frozen");
    world.administer(names::CONTROL, Change::Unfreeze(Frozen::Grant("bob".into())));
    world.pass(2);
    assert_eq!(world.call("bob", "buy"), "deny");
}
