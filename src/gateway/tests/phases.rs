//! What an exchange does in each phase, and when a host calls it out of turn.

use super::*;

fn has_key(edits: &HeaderEdits) -> bool {
    edits.iter().any(|(name, value)| name == "x-api-key" && value.is_some())
}

fn status(step: Step) -> u16 {
    if let Step::Reply(reply) = step { reply.status } else { panic!("{step:?} is no reply") }
}

#[test]
fn a_host_that_holds_the_head_gets_the_credentials_only_with_the_permit() {
    for holds_head in [true, false] {
        let mut world = World::start(FakeHost { holds_head, ..HOST }, json!({}), json!({}));
        world.pass(0);
        let (mut exchange, Opening::Inspect(edits)) = world.open("POST", "bob") else { panic!() };
        let Step::Forward(permit) = exchange.judge(&body("quote", &json!({})), world.now) else {
            panic!("the call is allowed")
        };
        assert_eq!((has_key(&edits), has_key(permit.headers())), (!holds_head, holds_head));
    }
}

#[test]
fn a_head_that_went_without_credentials_is_denied_even_if_its_freeze_is_lifted() {
    let mut world = World::start(FakeHost { holds_head: false, ..HOST }, json!({}), json!({}));
    world.freeze("bob");
    world.pass(0);
    assert!(matches!(world.open("DELETE", "bob").1, Opening::Reply(Reply { status: 403, .. })));
    let (mut exchange, Opening::Inspect(edits)) = world.open("POST", "bob") else { panic!() };
    assert!(!has_key(&edits));

    world.administer(names::CONTROL, Change::Unfreeze(Frozen::Grant("bob".into())));
    world.pass(2);
    let step = exchange.judge(&body("quote", &json!({})), world.now);
    assert_eq!(world.run((exchange, step)), "deny frozen");
}

#[test]
fn no_call_out_of_turn_gives_a_permit() {
    let mut world = World::new(json!({"buy": {"rate_limit": "5/hour"}}));
    let call = body("quote", &json!({}));

    let (mut receiving, _) = world.open("POST", "bob");
    assert_eq!(status(receiving.resume(None, world.now)), 500);
    assert_eq!(status(receiving.judge(&call, world.now)), 500);

    let (mut refused, _) = world.open("POST", "nobody");
    assert_eq!(status(refused.judge(&call, world.now)), 500);
    assert_eq!(world.finish(refused), "refuse unauthenticated");

    for tool in ["quote", "buy"] {
        let (mut judged, _) = world.judge("bob", tool);
        assert_eq!(status(judged.judge(&call, world.now)), 500);
        assert_eq!(status(judged.resume(None, world.now)), 500);
    }
}

#[test]
fn an_exchange_that_ends_before_its_decision_is_recorded_as_incomplete() {
    let mut world = World::new(json!({"buy": {"rate_limit": "5/hour"}}));
    let (receiving, admitting) = (world.open("POST", "bob").0, world.judge("bob", "buy").0);
    assert_eq!([receiving, admitting].map(|it| world.finish(it)), ["refuse incomplete"; 2]);
}

#[test]
fn a_body_has_a_deadline_until_it_is_judged() {
    let mut world = World::new(json!({}));
    let (mut exchange, _) = world.open("POST", "bob");
    assert_eq!(exchange.poll_timeout(), Some(START.after(Duration::from_secs(30))));
    assert_eq!(world.judge("bob", "quote").0.poll_timeout(), None);

    world.pass(29);
    assert!(exchange.handle_timeout(world.now).is_none());
    world.pass(1);
    let interrupt = exchange.handle_timeout(world.now);
    assert!(matches!(interrupt, Some(Interrupt::Reply(Reply { status: 408, .. }))));
    assert_eq!((exchange.poll_timeout(), exchange.drain_limit()), (None, 0));
}

#[test]
fn a_get_whose_head_was_released_may_hold_no_body() {
    let (mut exchange, _) = World::new(json!({})).open("GET", "bob");
    exchange.head_released();
    assert!(matches!(exchange.buffer(1), Err(Reply { status: 400, .. })));
}

#[test]
fn a_grant_that_expires_stops_a_late_body_and_a_stream_but_no_answer() {
    let mut world = World::start(HOST, json!({}), json!({"body_timeout_ms": 3_600_000}));
    world.pass(3_590);
    let (mut late, _) = world.open("POST", "ann");
    let (mut stream, _) = world.open("GET", "ann");
    assert!(matches!(stream.judge(b"", world.now), Step::Forward(_)));
    let (mut call, _) = world.judge("ann", "quote");
    for exchange in [&mut stream, &mut call] {
        exchange.respond(200, [(&b"content-type"[..], &b"text/event-stream"[..])]);
        assert!(exchange.handle_timeout(world.now).is_none());
    }

    world.pass(10);
    assert_eq!(status(late.judge(&body("quote", &json!({})), world.now)), 401);
    assert!(stream.poll_timeout().is_some_and(|deadline| deadline <= world.now));
    assert!(matches!(stream.handle_timeout(world.now), Some(Interrupt::EndStream)));
    assert!(call.poll_timeout().is_none() && call.handle_timeout(world.now).is_none());
}

#[test]
fn one_caller_cannot_fill_the_buffers_and_gives_them_back_when_it_ends() {
    let world = World::new(json!({}));
    let hold = |token| {
        let (mut exchange, _) = world.open("POST", token);
        exchange.buffer(4 << 20).is_ok().then_some(exchange)
    };
    let held: Vec<_> = std::iter::from_fn(|| hold("ann")).collect();
    assert!(held.len() == 4 && hold("bob").is_some());
    drop(held);
    assert!(hold("ann").is_some());
}

#[test]
fn a_request_that_the_host_could_not_route_is_refunded() {
    let mut world = World::new(json!({"buy": {"rate_limit": "5/hour"}}));
    let (mut exchange, step) = world.judge("bob", "buy");
    assert!(matches!(world.step(&mut exchange, step), Step::Forward(_)));
    exchange.not_routed(b"/elsewhere?key=k", 404);
    assert_eq!(world.finish(exchange), "refuse unknown_server");
    assert_eq!(world.used("caller/bob"), ["0"]);
    world.pass(1);
    assert_eq!(world.log.last().unwrap()["decision"], "refuse");
}

#[test]
fn an_exchange_keeps_its_config_through_a_reload_and_the_freezes_carry_over() {
    let mut world = World::new(json!({}));
    world.freeze("ann");
    world.pass(2);
    let (mut old, _) = world.open("POST", "bob");
    let stricter = config(&json!({"quote": {"action": "deny"}}), json!({}));
    world.gateway = world.gateway.reload(stricter, &HOST).unwrap();

    world.is_ledger_down = true;
    assert!(matches!(old.judge(&body("quote", &json!({})), world.now), Step::Forward(_)));
    assert_eq!([world.call("bob", "quote"), world.call("ann", "read")], ["deny", "deny frozen"]);
}
