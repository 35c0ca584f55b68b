//! What the log says of approvals that end unused.

use super::*;
use crate::ledger::approval::ApprovalsToEnd;

/// The `action` and `was` of each entry that names an approval, oldest first.
fn story(host: &mut Host, id: &str) -> Vec<String> {
    let page = host.get(&format!("audit?approval={id}&after=0"));
    let words = |record: &Json| {
        ["action", "was"].map(|key| record[key].as_str().unwrap_or_default()).join(" ")
    };
    page["records"].as_array().unwrap().iter().map(|record| words(record).trim().into()).collect()
}

#[test]
fn an_approval_that_is_asked_for_again_before_the_sweep_is_recorded_as_expired() {
    for (verb, expected) in [("approve", &["approve", "expire approved"][..]), ("deny", &["deny"])]
    {
        let mut host = Host::new();
        let id = host.ask(call_of("bot", "broker", "reset"));
        host.post("ann", &format!("approvals/{id}/{verb}"), json!({}));
        host.advance(3_601);
        let again = host.ask(call_of("bot", "broker", "reset"));
        assert_eq!(story(&mut host, &id), expected);
        assert!(story(&mut host, &again).is_empty());
    }
}

#[test]
fn a_voided_approval_is_recorded_and_a_used_one_is_not() {
    let mut host = Host::new();
    let voidable =
        |tool| Approval { void_after: vec!["edit".into()], ..call_of("bot", "broker", tool) };
    let [used, voided] = ["edit", "deploy"].map(|tool| host.ask(voidable(tool)));
    let [replaced, frozen] = ["a", "b"].map(|tool| host.ask(call_of("bot", "broker", tool)));
    host.post("ann", &format!("approvals/{used}/approve"), json!({}));

    let end = |uses: &str| {
        let (caller, voids) = ("caller/bot".into(), vec!["edit".into()]);
        Change::EndApprovals(
            ApprovalsToEnd { caller, uses: Some(uses.into()), voids, ..Default::default() }.into(),
        )
    };
    host.run("server/broker", end("no such id"));
    assert!(story(&mut host, &voided).is_empty(), "an operation that failed voids nothing");
    host.run("server/broker", end(&used));
    host.advance(1);
    host.ask(Approval { approvers: Some(vec!["ann".into()]), ..call_of("bot", "broker", "a") });
    host.post("ada", "freeze", json!({ "grant": "bot" }));

    assert_eq!(story(&mut host, &used), ["approve"]);
    assert_eq!(story(&mut host, &voided), ["void pending"]);
    assert_eq!(story(&mut host, &replaced), ["void pending"]);
    assert_eq!(story(&mut host, &frozen), ["void"]);
}
