//! The schedule for freezes, audit batches and the lease.

use super::*;

#[test]
fn a_gateway_that_has_never_heard_from_its_ledger_denies_unless_told_otherwise() {
    for host in [HOST, SERVERLESS, FakeHost { timers: Timers::Manual, ..HOST }] {
        for (setting, expected) in [("deny", "deny freezes_unknown"), ("allow", "allow")] {
            let mut world = World::start(host, json!({}), json!({"when_freezes_unknown": setting}));
            world.is_ledger_down = true;
            assert_eq!(world.call("bob", "quote"), expected);
            world.is_ledger_down = false;
            world.pass(5);
            assert_eq!(world.call("bob", "quote"), "allow");
        }
    }
}

#[test]
fn a_gateway_that_keeps_asking_keeps_its_freezes_through_an_outage() {
    for host in [HOST, SERVERLESS] {
        let mut world = World::start(host, json!({}), json!({}));
        world.freeze("ann");
        assert_eq!(world.call("bob", "quote"), "allow");
        world.is_ledger_down = true;
        for _ in 0..20 {
            world.pass(1);
            assert_eq!(
                [world.call("ann", "quote"), world.call("bob", "quote")],
                ["deny frozen", "allow"]
            );
        }
    }
}

#[test]
fn a_serverless_gateway_that_has_slept_trusts_no_old_freezes() {
    for (is_ledger_down, expected) in [(false, "deny frozen"), (true, "deny freezes_unknown")] {
        let mut world = World::start(SERVERLESS, json!({}), json!({}));
        assert_eq!(world.call("bob", "quote"), "allow");
        world.freeze("bob");
        world.sleep(5);
        world.is_ledger_down = is_ledger_down;
        assert_eq!(world.call("bob", "quote"), expected);
    }
}

#[test]
fn a_gateway_with_no_log_reads_the_freezes_once() {
    let mut world = World::start(FakeHost { keeps_log: false, ..SERVERLESS }, json!({}), json!({}));
    world.freeze("ann");
    assert_eq!(world.call("ann", "quote"), "deny frozen");
    world.pass(600);
    assert_eq!((&*world.call("bob", "quote"), world.requests), ("allow", 1));
}

#[test]
fn a_slow_check_in_does_not_lift_a_freeze_that_a_later_one_found() {
    let mut world = World::start(SERVERLESS, json!({}), json!({}));
    let (mut slow, Step::Ledger(request)) = world.judge("bob", "quote") else { panic!() };
    let old_answer = world.send(&request);
    world.freeze("bob");
    assert_eq!(world.call("bob", "quote"), "deny frozen");
    let step = slow.resume(old_answer, world.now);
    assert_eq!(world.run((slow, step)), "deny frozen");
}

#[test]
fn a_serverless_gateway_holds_a_lease_exactly_while_a_record_could_be_lost() {
    let mut world = World::start(SERVERLESS, json!({}), json!({}));
    assert_eq!((world.gateway.poll_timeout(), world.leases()), (None, 0));
    for token in ["bob", "nobody"] {
        let (mut exchange, opening) = world.open("GET", token);
        if matches!(opening, Opening::Inspect(_)) {
            let step = exchange.judge(b"", world.now);
            world.step(&mut exchange, step);
            let before = world.requests;
            world.pass(300);
            assert!(world.leases() == 1 && world.requests - before <= 12);
        }
        world.finish(exchange);
        assert_eq!(world.leases(), 1);
        world.pass(3);
        assert_eq!((world.gateway.poll_timeout(), world.leases()), (None, 0));
    }
    assert_eq!(world.log.len(), 2);
}

#[test]
fn the_lease_of_a_gateway_that_runs_never_runs_out() {
    for host in [HOST, SERVERLESS] {
        let mut world = World::start(host, json!({}), json!({}));
        let (mut stream, step) = world.judge("bob", "quote");
        world.step(&mut stream, step);
        for second in 0..200 {
            world.pass(1);
            if second % 47 == 0 {
                world.call("bob", "quote");
            }
            let expired = world.administer(names::CONTROL, Change::ExpiredLeases);
            assert!(matches!(expired, Outcome::Leases(leases) if leases.is_empty()));
        }
    }
}

#[test]
fn records_wait_out_an_outage_and_arrive_once() {
    let mut world = World::new(json!({}));
    world.is_ledger_down = true;
    (0..3).for_each(|_| drop(world.call("bob", "quote")));
    world.pass(30);
    world.is_ledger_down = false;
    world.pass(2);
    assert_eq!(world.log.len(), 3);
}

#[test]
fn a_batch_that_is_never_reported_is_sent_again() {
    let mut world = World::new(json!({}));
    world.call("bob", "quote");
    let lost = world.gateway.poll_transmit(world.now).unwrap();
    assert!(matches!(lost.payload, Payload::Batch(_)));
    world.sleep(7);
    while let Some(transmit) = world.gateway.poll_transmit(world.now) {
        world.gateway.handle_delivery(transmit.id, Delivery::Failed, world.now);
    }
    world.pass(2);
    assert_eq!(world.log.len(), 1);
}

#[test]
fn a_gateway_that_shuts_down_releases_its_lease_only_if_its_records_are_stored() {
    for (is_ledger_down, expected) in [(false, (1, 0)), (true, (0, 1))] {
        let mut world = World::new(json!({}));
        world.call("bob", "quote");
        world.is_ledger_down = is_ledger_down;
        world.gateway.shut_down(world.now);
        world.pass(59);
        world.sleep(1);
        assert!(world.gateway.poll_transmit(world.now).is_none());
        assert_eq!((world.log.len(), world.leases()), expected);
        assert_eq!(world.gateway.poll_timeout(), None);
    }
}

#[test]
fn a_clock_that_goes_back_does_not_stop_the_schedule() {
    let mut world = World::new(json!({}));
    world.now = Timestamp::from_millis(START.as_millis() - 86_400_000);
    world.freeze("bob");
    assert!(world.gateway.poll_transmit(world.now).is_none());
    world.pass(1);
    assert_eq!(world.call("bob", "quote"), "deny frozen");
}

#[test]
fn a_gap_starts_no_later_than_a_slow_renewal_was_sent() {
    let mut world = World::start(SERVERLESS, json!({}), json!({}));
    let (_open, Step::Ledger(renewal)) = world.judge("bob", "quote") else { panic!() };
    world.sleep(5);
    world.send(&renewal);
    world.sleep(60);
    let expired = world.administer(names::CONTROL, Change::ExpiredLeases);
    assert!(matches!(expired, Outcome::Leases(leases) if leases[0].1.since <= START));
}
