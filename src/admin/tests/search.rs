use super::*;

fn found(host: &mut Host, query: &str) -> Json {
    column(&host.get(&format!("audit?{query}"))["records"], "request_id")
}

#[test]
fn filters_match_exactly_and_combine() {
    let mut host = Host::new();
    host.record("a", json!({}));
    host.advance(600);
    host.record("b", json!({ "tool": "buy", "decision": "deny" }));
    host.record("c", json!({ "tool": "buy", "grant": "bot-2", "caller": "x y" }));
    host.record("d", json!({ "tool": "' OR 1=1 --\u{0}", "server": "mail" }));
    for (query, ids) in [
        ("tool=", json!(["d", "c", "b", "a"])),
        ("tool=buy", json!(["c", "b"])),
        ("tool=buy&decision=allow", json!(["c"])),
        ("tool=bu%25", json!([])),
        ("tool=%27+OR+1%3D1+--%00", json!(["d"])),
        ("grant=bot&server=broker", json!(["b", "a"])),
        ("caller=x+y", json!(["c"])),
        ("request_id=b", json!(["b"])),
        ("since=5m", json!(["d", "c", "b"])),
        ("until=2027-01-15T08:10:00Z", json!(["a"])),
        ("kind=admin", json!([])),
    ] {
        assert_eq!(found(&mut host, query), ids, "{query}");
    }
}

#[test]
fn pages_neither_skip_nor_repeat_while_the_log_grows() {
    let mut host = Host::new();
    (0..6).for_each(|n| host.record(&n.to_string(), json!({})));
    let first = host.get("audit?limit=3");
    host.record("new", json!({}));
    let second = host.get(&format!("audit?limit=3&before={}", first["next"]));
    assert_eq!(column(&first["records"], "seq"), json!([6, 5, 4]));
    assert_eq!(column(&second["records"], "seq"), json!([3, 2, 1]));
    assert!(second["next"].is_null());
}

#[test]
fn large_entries_make_short_pages() {
    let mut host = Host::new();
    let values = json!({ "values": { "text": "x".repeat(800_000) } });
    (0..3).for_each(|n| host.record(&n.to_string(), values.clone()));
    assert_eq!(host.entries().len(), 2);
    assert_eq!(host.get("audit")["next"], 2);
}

#[test]
fn an_outcome_is_folded_into_its_decision_whichever_came_first() {
    let mut host = Host::new();
    let outcome = json!({ "kind": "outcome", "tool": null, "decision": "deny", "status": 200 });
    host.record("a", json!({}));
    host.record("a", outcome.clone());
    host.record("b", outcome);
    host.record("b", json!({}));
    let records = &host.get("audit?decision=deny")["records"];
    assert_eq!(column(records, "kind"), json!(["decision", "decision"]));
    assert_eq!(column(records, "tool"), json!(["quote", "quote"]));
    assert_eq!(column(records, "status"), json!([200, 200]));
    assert_eq!(found(&mut host, "decision=allow"), json!([]));
    assert_eq!(found(&mut host, "kind=outcome"), json!(["b", "a"]));
}

#[test]
fn values_are_given_as_text_with_every_digit() {
    let mut host = Host::new();
    let record = r#"{"kind":"decision","time":"2027-01-01","request_id":"a","values":{"n":9007199254740993.10}}"#;
    host.inbox.lock().unwrap().push(record.into());
    assert_eq!(host.get("audit")["records"][0]["values"], r#"{"n":9007199254740993.10}"#);
}

#[test]
fn decisions_are_counted_in_steps_with_the_empty_ones_filled_in() {
    let mut host = Host::new();
    host.record("a", json!({}));
    host.advance(59);
    host.record("b", json!({}));
    host.record("c", json!({ "tool": "buy" }));
    host.advance(61);
    host.record("c", json!({ "kind": "outcome", "decision": "deny" }));
    host.record("d", json!({ "decision": "approve" }));
    let bucket = |minute: u8, allow: u8, deny: u8, approve: u8| {
        let time = format!("2027-01-15T08:0{minute}:00.000Z");
        json!({ "time": time, "allow": allow, "deny": deny, "approve": approve, "refuse": 0 })
    };
    assert_eq!(
        host.get("audit/counts?since=2m&step=1m"),
        json!({ "step_seconds": 60, "buckets": [bucket(0, 2, 1, 0), bucket(1, 0, 0, 0), bucket(2, 0, 0, 1)] })
    );
    assert_eq!(
        host.get("audit/counts?since=2m&step=1m&tool=buy")["buckets"][0],
        bucket(0, 0, 1, 0)
    );
}

#[test]
fn an_argument_can_neither_hide_an_approval_nor_pass_for_a_token() {
    let mut host = Host::new();
    let values = json!({ "approval": "decoy", "token_id": "decoy", "text": "x".repeat(5_000) });
    host.record("a", json!({ "approval": "real", "values": values, "token_id": "old" }));
    host.advance(60);
    host.record("b", json!({ "token_id": "new" }));
    host.record("late", json!({ "token_id": "new", "time": START.to_string() }));
    assert_eq!(found(&mut host, "approval=real"), json!(["a"]));
    assert_eq!(found(&mut host, "approval=decoy"), json!([]));
    assert_eq!(
        host.get("audit/tokens")["last_used"],
        json!({ "old": "2027-01-15T08:00:00.000Z", "new": "2027-01-15T08:01:00.000Z" })
    );
}

#[test]
fn pages_after_an_entry_run_oldest_first_to_the_end() {
    let mut host = Host::new();
    let tool = |n: u64| if n.is_multiple_of(7) { "rare" } else { "quote" };
    (1..=3_000).for_each(|n| host.record(&n.to_string(), json!({ "tool": tool(n) })));
    let (mut seqs, mut after) = (Vec::new(), json!(10));
    while !after.is_null() {
        let page = host.get(&format!("audit?tool=rare&limit=130&before=2990&after={after}"));
        seqs.extend(column(&page["records"], "seq").as_array().unwrap().clone());
        after = page["next"].clone();
    }
    assert_eq!(seqs, Vec::from_iter((14..2_990).step_by(7).map(Json::from)));
}
