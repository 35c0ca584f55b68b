use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

fn log_of(count: usize) -> Host {
    let host = Host::new();
    (1..=count).for_each(|n| host.record(&format!("r{n}"), json!({})));
    host
}

fn verify(lines: &[String], head: Option<&str>) -> Result<Verified, Break> {
    let mut verifier = Verifier::new(head);
    lines.iter().try_for_each(|line| verifier.push(line))?;
    verifier.finish()
}

fn head(host: &mut Host) -> String {
    host.get("audit/head")["hash"].as_str().unwrap().into()
}

fn prune(host: &Host) -> u64 {
    wait(host.api.prune(host, host.now)).unwrap()
}

#[test]
fn an_entry_is_its_record_between_its_place_and_its_hash() {
    let mut host = Host::new();
    let record = r#"{"kind":"gap","time":"2027-01-15T08:00:00.000Z","request_id":"a","lost":2}"#;
    wait(append(&host, &[record.into()], START)).unwrap();
    // The hash is that which sha256sum gives for all that stands before `,"hash"`.
    let (zeros, hash) =
        ("0".repeat(64), "eb1c1c5a9ed03b233e22a320f897cb413ffcd35a9acceff9104d2970f5ad9319");
    let members = record.trim_matches(['{', '}']);
    assert_eq!(
        host.entries(),
        [format!(r#"{{"seq":1,"prev":"{zeros}",{members},"hash":"{hash}"}}"#)]
    );
}

#[test]
fn a_whole_log_verifies_against_its_head_and_any_earlier_one() {
    let mut host = log_of(0);
    let empty = head(&mut host);
    host.record("first", json!({}));
    let early = head(&mut host);
    (0..250).for_each(|n| host.record(&n.to_string(), json!({})));
    let (last, lines) = (head(&mut host), host.entries());
    for known in [empty, early.to_uppercase(), last.clone()] {
        let verified = verify(&lines, Some(&known)).unwrap();
        assert_eq!((verified.entries, verified.retired, &verified.head.hash), (251, 0, &last));
    }
}

#[test]
fn each_kind_of_damage_is_named_with_its_place() {
    let mut host = log_of(5);
    let (head, lines) = (head(&mut host), host.entries());
    let damaged = |damage: &dyn Fn(&mut Vec<String>)| {
        let mut lines = lines.clone();
        damage(&mut lines);
        verify(&lines, Some(&head)).unwrap_err()
    };
    assert_eq!(damaged(&|l| l[2] = l[2].replace("allow", "deny")), Break::Edited { seq: 3 });
    assert_eq!(damaged(&|l| drop(l.remove(2))), Break::OutOfPlace { after: 2, found: 4 });
    assert_eq!(damaged(&|l| l.swap(1, 2)), Break::OutOfPlace { after: 1, found: 3 });
    assert_eq!(damaged(&|l| l.insert(2, l[1].clone())), Break::OutOfPlace { after: 2, found: 2 });
    assert_eq!(damaged(&|l| drop(l.remove(0))), Break::StartMissing { first: 2 });
    assert_eq!(damaged(&|l| l.truncate(4)), Break::HeadMissing { last: 4 });
    assert_eq!(damaged(&Vec::clear), Break::HeadMissing { last: 0 });
    assert_eq!(damaged(&|l| l[4].truncate(40)), Break::Malformed { after: 4 });

    let mut before: Head = serde_json::from_str(&lines[1]).unwrap();
    let forged = before.extend(r#""kind":"decision""#);
    assert_eq!(damaged(&|l| l[2] = forged.clone()), Break::Unlinked { seq: 4 });
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn no_change_to_any_byte_goes_unnoticed(line in 0..3_usize, at in any::<prop::sample::Index>(), byte in 32..127_u8) {
        let mut lines = log_of(3).entries();
        let mut bytes = lines[line].clone().into_bytes();
        let place = at.get_mut(&mut bytes);
        prop_assume!(*place != byte);
        *place = byte;
        lines[line] = String::from_utf8(bytes).unwrap();
        prop_assert!(verify(&lines, None).is_err());
    }
}

#[test]
fn a_record_that_is_sent_again_is_kept_once() {
    let mut host = log_of(120);
    assert_eq!(host.entries().len(), 120);
    (100..=130).chain([130]).for_each(|n| host.record(&format!("r{n}"), json!({})));
    host.record("r1", json!({ "kind": "outcome" }));
    assert_eq!(verify(&host.entries(), None).unwrap().entries, 131);
}

#[test]
fn what_is_no_record_leaves_a_gap_and_holds_up_nothing() {
    let mut host = Host::new();
    host.inbox.lock().unwrap().extend(["[]", "{", r#"{"kind":"decision"}"#].map(Into::into));
    host.record("forged", json!({ "seq": 1 }));
    host.record("sound", json!({}));
    let kinds = column(&host.get("audit")["records"], "kind");
    assert_eq!(kinds, json!(["decision", "gap", "gap", "gap", "gap"]));
    assert!(verify(&host.entries(), None).is_ok());
}

#[test]
fn an_entry_is_one_printable_line_that_means_what_its_record_did() {
    let mut host = Host::new();
    let tool = "a\0\n\u{202e}\u{e0041}\",\"hash\":\"";
    let record = json!({ "kind": "decision", "time": "2027-01-01", "request_id": "\0", "tool": tool, "values": { "hash": "x" } });
    wait(append(&host, &[format!("{record:#}\r\n")], START)).unwrap();
    let lines = host.entries();
    assert!(lines.len() == 1 && lines[0].bytes().all(|byte| (32..127).contains(&byte)));
    assert_eq!(serde_json::from_str::<Json>(&lines[0]).unwrap()["tool"], tool);
    assert!(verify(&lines, None).is_ok());
}

#[test]
fn a_writer_that_loses_a_race_starts_again_and_repeats_nothing() {
    /// Lets the host flush its inbox between this writer's reading and its writing.
    struct Overtaken<'h>(&'h Host);
    impl Database for Overtaken<'_> {
        async fn query(&self, statement: &Statement) -> Result<Vec<Row>, Fault> {
            self.0.query(statement).await
        }
        async fn write(&self, statements: &[Statement]) -> Result<(), Fault> {
            self.0.flush_inbox().await?;
            self.0.write(statements).await
        }
    }
    let mut host = log_of(3);
    let records = host.inbox.lock().unwrap().clone();
    host.inbox.lock().unwrap().pop();
    assert_eq!(wait(append(&Overtaken(&host), &records, START)).unwrap(), 1);
    assert_eq!(verify(&host.entries(), None).unwrap().entries, 3);
}

#[test]
fn retention_removes_the_oldest_and_leaves_the_rest_verifiable() {
    let mut host = log_of(4);
    host.record("from-a-fast-clock", json!({ "time": "2099-01-01" }));
    let last_retired = head(&mut host);
    host.advance(43_200);
    host.record("young", json!({}));
    host.record("late", json!({ "time": START.to_string() }));
    let noted = head(&mut host);
    assert_eq!(prune(&host), 0);

    host.advance(50_000);
    assert_eq!([prune(&host), prune(&host)], [5, 0]);
    let lines = host.entries();
    let verified = verify(&lines, Some(&noted)).unwrap();
    assert_eq!((verified.retired, verified.entries), (5, 3));
    assert!(verify(&lines, Some(&last_retired)).is_ok());
    assert_eq!(verify(&lines[1..], None), Err(Break::StartMissing { first: 7 }));

    host.advance(1_000_000);
    assert_eq!(prune(&host), 3);
    assert_eq!(verify(&host.entries(), None).unwrap().retired, 8);
}

#[test]
fn with_no_retention_nothing_is_removed() {
    let mut host = Host { api: Api::new(Settings::default(), None).unwrap(), ..log_of(2) };
    wait(host.flush_inbox()).unwrap();
    host.advance(1_000_000_000);
    assert_eq!(prune(&host), 0);
}

#[test]
fn a_damaged_last_entry_is_shown_as_such_and_the_log_goes_on() {
    let mut host = log_of(2);
    wait(host.flush_inbox()).unwrap();
    wait(host.write(&[Statement::new("UPDATE audit_log SET entry = 'x' WHERE seq = 2")])).unwrap();
    host.record("next", json!({}));
    let kinds = column(&host.get("audit")["records"], "kind");
    assert_eq!(kinds, json!(["decision", "damaged", "decision"]));
    assert_eq!(verify(&host.entries(), None), Err(Break::Malformed { after: 1 }));
}
