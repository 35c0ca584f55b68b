//! A gateway that follows live versions.

use super::*;
use crate::config::token_digest;
use crate::ledger::version::{NewVersion, Running, Version, VersionId};

const DENIED: &str = r#"{"buy": {"action": "deny"}}"#;
const HELD: &str = r#"{"buy": {"action": "require_approval", "approval": {"wait": "5m"}}}"#;

fn live(host: FakeHost, tools: &str) -> World {
    let mut world = World::start(host, tools.parse().unwrap(), json!({"live": true}));
    world.pass(0);
    world.refresh();
    world
}

/// A version in which only these callers have a grant, each with its name for a token.
fn version(tools: &str, callers: &[&str]) -> Value {
    let grant = |name: &&str| {
        (name.to_string(), json!({"policy": "desk", "token_sha256": hex(&sha256(name.as_bytes()))}))
    };
    json!({
        "policies": {"desk": {"default": "allow", "tools": tools.parse::<Value>().unwrap()}},
        "grants": Value::Object(callers.iter().map(grant).collect()),
    })
}

impl World {
    /// Stores a version for the gateway's deployed config, as the admin API would.
    fn publish(&mut self, bundle: &Value, revoked: &[&str]) {
        let Outcome::Head(head) = self.administer(names::CONTROL, Change::Head) else { panic!() };
        let number = head.newest().map_or(1, |newest| newest.number + 1);
        let base = self.gateway.follower.as_ref().unwrap().base().into();
        let id = VersionId { number, hash: format!("v{number}"), base };
        let new = NewVersion {
            replaces: head.newest().map(|newest| newest.hash.clone()),
            version: Version {
                id,
                by: "ada".into(),
                time: self.now,
                summary: String::new(),
                reason: None,
            },
            text: bundle.to_string(),
            bundle: bundle.to_string(),
            revoked: revoked.iter().map(|token| token_digest(&sha256(token.as_bytes()))).collect(),
            changed_grants: Vec::new(),
        };
        let stored = self.administer(names::CONTROL, Change::PutVersion(new.into()));
        assert!(matches!(stored, Outcome::Done));
    }

    fn refresh(&mut self) {
        let mut next = self.gateway.refresh_if_due(self.now);
        while let Some((refresh, request)) = next {
            let answer = self.send(&request);
            next = self.gateway.resume_refresh(refresh, answer, self.now);
        }
    }

    /// A call as a host makes it under a live config.
    fn buy(&mut self, token: &str) -> String {
        self.refresh();
        match self.open("POST", token) {
            (exchange, Opening::Reply(_)) => self.finish(exchange),
            (mut exchange, _) => {
                let step = exchange.judge(&body("buy", &json!({})), self.now);
                self.run((exchange, step))
            }
        }
    }

    /// A call of ann's that waits in the ledger for a person.
    fn hold(&mut self) -> (Exchange, Step) {
        let (mut exchange, mut step) = self.judge("ann", "buy");
        while !matches!(&step, Step::Ledger(request) if !request.wait().is_zero()) {
            step = self.step(&mut exchange, step);
        }
        (exchange, step)
    }

    fn reports(&mut self) -> Vec<Running> {
        let Outcome::Versions(_, leases) = self.administer(names::CONTROL, Change::Versions) else {
            panic!()
        };
        leases.into_iter().filter_map(|(_, lease)| lease.running).collect()
    }

    fn redeploy(&mut self, tools: &str) {
        let config = config(&tools.parse().unwrap(), json!({"live": true}));
        self.gateway = self.gateway.reload(config, &HOST).unwrap();
    }
}

#[test]
fn a_version_holds_within_five_seconds_however_busy_or_idle_the_gateway_is() {
    for host in [HOST, SERVERLESS] {
        for calls_meanwhile in [false, true] {
            let mut world = live(host, "{}");
            assert_eq!(world.buy("ann"), "allow");
            world.publish(&version(DENIED, &["ann", "cy"]), &["bob"]);
            for _ in 0..5 {
                calls_meanwhile.then(|| world.buy("ann"));
                // A serverless host may be given no time between requests.
                if host.timers == Timers::WhileBusy { world.sleep(1) } else { world.pass(1) }
            }
            let outcomes = ["ann", "bob", "cy"].map(|token| world.buy(token));
            assert_eq!(outcomes, ["deny", "refuse unauthenticated", "deny"]);
        }
    }
}

#[test]
fn a_gateway_that_cannot_ask_denies_if_it_may_have_missed_a_version() {
    let settings = json!({"live": true, "when_freezes_unknown": "allow"});
    for host in [HOST, SERVERLESS] {
        let mut world = World::start(host, json!({}), settings.clone());
        world.is_ledger_down = true;
        assert_eq!(world.buy("ann"), "refuse version_unknown");
        world.is_ledger_down = false;
        world.pass(5);
        assert_eq!(world.buy("ann"), "allow");

        world.pass(60);
        world.is_ledger_down = true;
        world.pass(60);
        let has_slept = host.timers == Timers::WhileBusy;
        assert_eq!(world.buy("ann"), if has_slept { "deny freezes_unknown" } else { "allow" });
    }
}

#[test]
fn a_ledger_that_keeps_no_versions_gets_no_call_through() {
    let mut world = World::start(HOST, json!({}), json!({"live": true}));
    let Transmit { id, .. } = world.gateway.poll_transmit(START).unwrap();
    let released = Answer::decode(br#"{"version":1,"body":{"freezes":[]}}"#).unwrap();
    let event = world.gateway.handle_delivery(id, Delivery::Answered(released), START);
    assert_eq!((event, world.gateway.is_starting()), (Some(Event::VersionsUnknown), false));
    assert_eq!(world.buy("ann"), "refuse version_unknown");
}

#[test]
fn a_version_that_does_not_load_leaves_the_last_one_less_its_revoked_tokens() {
    let stealing = |server: Value| {
        let mut bundle = version("{}", &["ann"]);
        bundle["servers"] = json!({"mine": server});
        bundle
    };
    for (bundle, problem) in [
        (version(r#"{"buy": {"from_a_later_release": 1}}"#, &["ann"]), "unknown key"),
        (stealing(json!({"url": "https://a.example/", "headers": {"k": "${KEY}"}})), "${NAME}"),
        (stealing(json!({"url": "https://a.example/${KEY}"})), "${NAME}"),
        (stealing(json!({"url": "https://a.example/", "service": "BROKER"})), "\"service\""),
        (stealing(json!({"command": "sh"})), "url"),
        (stealing(json!({"url": "https://a.example/"})), "a new server is a deploy"),
        (json!({"default": "allow"}), "with grants"),
    ] {
        let mut world = live(HOST, "{}");
        world.publish(&version(DENIED, &["ann", "bob"]), &[]);
        world.pass(1);
        world.publish(&bundle, &["bob"]);
        world.pass(2);
        assert_eq!([world.buy("ann"), world.buy("bob")], ["deny", "refuse unauthenticated"]);
        let [Running { version, problem: Some(found), .. }] = &world.reports()[..] else {
            panic!()
        };
        assert!(version.as_deref() == Some("v1") && found.contains(problem), "{found}");

        let mut starting = World { store: world.store, ..live(HOST, "{}") };
        starting.gateway = Gateway::new(config(&json!({}), json!({"live": true})), &HOST).unwrap();
        assert_eq!(starting.buy("ann"), "refuse version_unknown");
    }
}

#[test]
fn a_ledger_that_has_lost_its_versions_brings_no_token_back() {
    let mut world = live(HOST, "{}");
    world.publish(&version(DENIED, &["ann"]), &["bob"]);
    world.pass(1);
    world.store = MemoryStore::default();
    world.pass(2);
    assert_eq!([world.buy("ann"), world.buy("bob")], ["deny", "refuse unauthenticated"]);
}

#[test]
fn a_deploy_of_other_policies_takes_over_at_once_and_revoked_tokens_stay_revoked() {
    let mut world = live(HOST, "{}");
    world.publish(&version(DENIED, &["ann"]), &["bob"]);
    world.pass(1);
    world.is_ledger_down = true;
    world.redeploy("{}");
    assert_eq!(world.buy("ann"), "deny");

    world.is_ledger_down = false;
    world.redeploy(r#"{"sell": {"action": "deny"}}"#);
    assert_eq!([world.buy("ann"), world.buy("bob")], ["allow", "refuse unauthenticated"]);
}

#[test]
fn a_held_call_is_judged_again_under_the_newest_version() {
    let limited = r#"{"buy": {"action": "require_approval", "approval": {"wait": "5m"},
        "limits": [{"counter": "spend", "window": "day", "max": 5, "increment_from": "args.amount"}]}}"#;
    for host in [HOST, SERVERLESS] {
        for (bundle, revoked, expected) in [
            (version(HELD, &["ann"]), &[][..], "allow"),
            (version(&limited.replace("5,", "50,"), &["ann"]), &[], "allow"),
            (version(limited, &["ann"]), &[], "deny"),
            (version(DENIED, &["ann"]), &[], "deny"),
            (version(HELD, &["bob"]), &["ann"], "refuse unauthenticated"),
        ] {
            let mut world = live(host, HELD);
            let held = world.hold();
            world.publish(&bundle, revoked);
            world.approve();
            if host.timers == Timers::WhileBusy {
                world.sleep(5)
            } else {
                world.pass(1)
            }
            assert_eq!(world.run(held), expected);
        }
    }
}

#[test]
fn an_approval_does_not_outlast_a_change_of_who_may_give_it() {
    let mut world = live(HOST, HELD);
    let (mut exchange, mut step) = world.hold();
    world.approve();
    world.publish(
        &version(&HELD.replace("\"wait\"", "\"approvers\": [\"ada\"], \"wait\""), &["ann"]),
        &[],
    );
    world.pass(1);
    step = world.step(&mut exchange, step);
    while !matches!(&step, Step::Ledger(request) if !request.wait().is_zero()) {
        step = world.step(&mut exchange, step);
    }
    world.approve();
    assert_eq!(world.run((exchange, step)), "allow");
}

#[test]
fn only_the_streams_of_a_revoked_token_are_ended() {
    let mut world = live(HOST, "{}");
    let mut streams = ["ann", "bob"].map(|token| {
        let (mut exchange, _) = world.open("GET", token);
        assert!(matches!(exchange.judge(b"", world.now), Step::Forward(_)));
        exchange.respond(200, [(&b"content-type"[..], &b"text/event-stream"[..])]);
        exchange
    });
    world.publish(&version(DENIED, &["ann"]), &["bob"]);
    world.pass(2);
    let ended = streams.each_mut().map(|stream| stream.handle_timeout(world.now).is_some());
    assert_eq!(ended, [false, true]);
    let [_, revoked] = streams;
    assert_eq!(world.finish(revoked), "allow revoked");
}

#[test]
fn the_oldest_versions_are_dropped_with_their_chunks() {
    use crate::ledger::version::{Form, VersionQuery};
    let mut world = live(HOST, "{}");
    let mut large = version("{}", &["ann"]);
    large["description"] = "é".repeat(300_000).into();
    world.publish(&large, &[]);
    let read = Change::ReadVersion(VersionQuery { number: Some(1), form: Form::Bundle });
    let Outcome::Version(content) = world.administer(names::CONTROL, read.clone()) else {
        panic!()
    };
    assert_eq!(content.document, Some(large.to_string()));

    (0..100).for_each(|_| world.publish(&version("{}", &["ann"]), &[]));
    let Outcome::Versions(kept, _) = world.administer(names::CONTROL, Change::Versions) else {
        panic!()
    };
    assert_eq!(kept.len(), 100);
    assert!(matches!(world.administer(names::CONTROL, read), Outcome::Absent));
}
