use proptest::prelude::*;

use super::approval::ApprovalRequest;
use super::quota::{Bound, Charge, ChargeStatus, Receipt};
use super::*;
use crate::Timestamp;
use crate::clock::Window;
use crate::testing::seeded;
use crate::text::hex;

const MINUTE: Window = Window::Rolling(60);

fn request(change: Change) -> Request {
    Request::new("a", change)
}

fn one(key: &str, window: Window, amount: u64, max: u64) -> Charge {
    Charge::new(key.into(), window, amount.into(), Bound::AtMost(max.into()))
}

fn try_charge(store: &mut MemoryStore, charge: Charge, now: u64) -> ChargeStatus {
    match store.apply(&request(Change::Charge(vec![charge])), Timestamp::from_millis(now)).0 {
        Outcome::Counted(standings) => standings[0],
        other => panic!("{other:?}"),
    }
}

fn fits(store: &mut MemoryStore, charge: Charge, now: u64) -> bool {
    matches!(try_charge(store, charge, now), ChargeStatus::Fits { .. })
}

fn at(time: &str) -> u64 {
    Timestamp::parse(time).unwrap().as_millis()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn no_span_holds_more_than_max_and_charges_expire_at_most_a_sixtieth_late(
        seconds in 1..200_u32,
        calls in prop::collection::vec((0..400_u64, 1..5_u64), 1..80),
    ) {
        let (window, length) = (Window::Rolling(seconds), u64::from(seconds) * 1000);
        let (mut store, mut now, mut admitted) = (MemoryStore::default(), 1_000_000, Vec::new());
        for (gap, amount) in calls {
            now += gap * gap * length / 400_000;
            let within = |span: u64| -> u64 {
                admitted.iter().filter(|(then, _)| now - then < span).map(|(_, amount)| amount).sum()
            };
            match try_charge(&mut store, one("k", window, amount, 10), now) {
                ChargeStatus::Fits { .. } => {
                    prop_assert!(within(length) + amount <= 10);
                    admitted.push((now, amount));
                }
                ChargeStatus::Over { wait_ms: Some(wait), .. } => {
                    prop_assert!(within(length + length / 60) + amount > 10);
                    let fits_at = |then| fits(&mut store.clone(), one("k", window, amount, 10), then);
                    prop_assert!(fits_at(now + wait) && !fits_at(now + wait - 1));
                }
                other => prop_assert!(false, "{other:?}"),
            }
        }
    }

    #[test]
    fn a_cut_bucket_never_panics(length in 0..80_usize, junk: Vec<u8>) {
        let request = request(Change::Charge(vec![one("k", MINUTE, 1, 1)]));
        let mut bytes = apply_to_bucket(&[], &request, Timestamp::default()).1.unwrap();
        bytes.truncate(length);
        bytes.extend(junk);
        let (answer, written) = apply_to_bucket(&bytes, &request, Timestamp::default());
        prop_assert!(!matches!(answer.0, Outcome::Unreadable) || written.is_none());
    }
}

#[test]
fn calendar_windows_start_afresh_at_the_boundary() {
    for (window, start, last, next) in [
        (
            Window::Calendar(3600),
            "2028-02-28T10:00:00Z",
            "2028-02-28T10:59:59.999Z",
            "2028-02-28T11:00:00Z",
        ),
        (Window::Calendar(86_400), "2028-02-28", "2028-02-28T23:59:59.999Z", "2028-02-29"),
        (Window::Month, "2028-02-01", "2028-02-29T23:59:59.999Z", "2028-03-01"),
        (Window::Month, "2027-12-31", "2027-12-31T23:59:59.999Z", "2028-01-01"),
    ] {
        let mut store = MemoryStore::default();
        let admitted =
            [start, last, next].map(|time| fits(&mut store, one("k", window, 1, 1), at(time)));
        assert_eq!(admitted, [true, false, true], "{window} from {start}");
    }
}

#[test]
fn a_late_refund_makes_no_room_in_a_later_slot() {
    let mut store = MemoryStore::default();
    let ChargeStatus::Fits { slot, .. } = try_charge(&mut store, one("k", MINUTE, 5, 5), 0) else {
        panic!("the first charge fits")
    };
    assert!(fits(&mut store, one("k", MINUTE, 5, 5), 60_000));
    let receipt = Receipt { key: "k".into(), amount: 5.into(), slot };
    store.apply(&request(Change::Refund(vec![receipt])), Timestamp::from_millis(60_001));
    assert!(!fits(&mut store, one("k", MINUTE, 1, 5), 60_002));
}

#[test]
fn a_clock_that_goes_back_shortens_no_charge() {
    let mut store = MemoryStore::default();
    assert!(fits(&mut store, one("other", MINUTE, 1, 1), 500_000));
    assert!(fits(&mut store, one("k", MINUTE, 1, 1), 0));
    assert!(!fits(&mut store, one("k", MINUTE, 1, 1), 559_999));
}

#[test]
fn a_full_account_denies_new_counters_until_some_expire() {
    let mut store = MemoryStore::default();
    let all = (0..MAX_ENTRIES).map(|i| one(&i.to_string(), MINUTE, 1, 2)).collect();
    store.apply(&request(Change::Charge(all)), Timestamp::default());
    assert!(matches!(
        try_charge(&mut store, one("new", MINUTE, 1, 2), 1),
        ChargeStatus::AccountFull
    ));
    assert!(fits(&mut store, one("0", MINUTE, 1, 2), 2));
    assert!(fits(&mut store, one("new", MINUTE, 1, 2), 60_000));
}

#[test]
fn accounts_that_share_a_bucket_count_apart() {
    let mine = request(Change::Charge(vec![one("k", MINUTE, 1, 1)]));
    let theirs = Request { account: "b".into(), ..mine.clone() };
    let bucket = apply_to_bucket(&[], &mine, Timestamp::default()).1.unwrap();
    let bucket = apply_to_bucket(&bucket, &theirs, Timestamp::default()).1.unwrap();
    assert_eq!(apply_to_bucket(&bucket, &mine, Timestamp::default()).1, None);
}

#[test]
fn format_1_of_a_bucket_and_its_counter_stays_as_it_is() {
    let request = request(Change::Charge(vec![one("k", MINUTE, 7, 10)]));
    let bytes = apply_to_bucket(&[], &request, Timestamp::from_millis(2000)).1.unwrap();
    let bucket = "01 d007000000000000 30f2000000000000 0100000061 010000006b 31000000";
    let counter = "01 000000000a0000000000000000000000";
    let slot = "0200000000000000 30f2000000000000 00000000070000000000000000000000";
    assert_eq!(hex(&bytes), [bucket, counter, slot].concat().replace(' ', ""));
}

#[test]
fn a_commit_has_one_entry_for_each_key() {
    let charges = ["k", "other", "k"].map(|key| one(key, MINUTE, 1, 9)).into();
    let operation = request(Change::Charge(charges)).operation;
    let (_, commit) = operation.apply(&Snapshot::default(), Timestamp::default());
    assert_eq!(Vec::from_iter(commit.entries.iter().map(|entry| &entry.key)), ["k", "other"]);
}

#[test]
fn a_digest_must_be_fit_for_a_key() {
    let ask = |digest: &str| {
        let draft = serde_json::json!({
            "id": "", "server": "", "grant": "", "caller": "", "tool": "", "arguments": "",
            "rule": "", "reason": "", "void_after": [], "asked_at": 0, "expires_at": 0,
            "state": "pending",
        });
        let draft = serde_json::from_value(draft).unwrap();
        let question = ApprovalRequest {
            caller: "a".into(),
            digest: digest.into(),
            draft,
            lasts_seconds: 1,
            used_key: None,
            asks_user: false,
            watch: None,
        };
        Request::decode(request(Change::RequestApproval(question.into())).encode().as_bytes())
    };
    assert!(ask("9f86").is_ok());
    for digest in ["a b", "a\0", "é", &"f".repeat(4_000)] {
        assert!(matches!(ask(digest), Err(WireError::Name)), "{digest}");
    }
}

#[test]
fn a_counter_recovers_from_a_clock_that_jumped_ahead_and_never_admits_too_much() {
    let (today, next_year) = (at("2030-01-01"), at("2031-01-01"));
    let mut store = MemoryStore::default();
    let mut admitted = |times: [u64; 3]| {
        times.into_iter().filter(|time| fits(&mut store, one("k", MINUTE, 1, 2), *time)).count()
    };
    assert!(admitted([today, next_year, today + 1]) == 2);
    assert_eq!(admitted([today + 2, today + 30_000, today + 60_000]), 0);
    assert_eq!(admitted([today + 60_001; 3]), 2);
    assert_eq!(admitted([next_year + 1; 3]), 2, "nothing is left in the future");
}

#[test]
fn a_clock_that_is_set_far_back_and_then_corrected_frees_no_quota() {
    let (today, last_year) = (at("2030-01-01"), at("2029-01-01"));
    let mut store = MemoryStore::default();
    let admitted = [today, last_year, today + 1, today + 60_000]
        .map(|time| fits(&mut store, one("k", MINUTE, 1, 1), time));
    assert_eq!(admitted, [true, false, false, true]);
}

#[test]
fn a_call_that_only_after_remembers_from_the_future_permits_nothing() {
    let mut store = MemoryStore::default();
    let mark = Charge::new("k".into(), MINUTE, 1.into(), Bound::Unbounded);
    assert!(fits(&mut store, mark, at("2031-01-01")));
    let check = Charge::new("k".into(), MINUTE, 0.into(), Bound::NotEmpty);
    assert!(!fits(&mut store, check, at("2030-01-01")));
}

#[test]
fn a_creator_that_keeps_its_counters_alive_gets_no_new_share() {
    let mut store = MemoryStore::default();
    let shared =
        |key: usize| Charge { share: Some("s".into()), ..one(&key.to_string(), MINUTE, 1, 9) };
    for now in [0, 50_000, 100_000] {
        let all = (0..quota::MAX_SHARE).map(shared).collect();
        store.apply(&request(Change::Charge(all)), Timestamp::from_millis(now));
        let status = try_charge(&mut store, shared(usize::MAX), now + 20_000);
        assert!(matches!(status, ChargeStatus::ShareFull), "{status:?}");
    }
    assert!(fits(&mut store, shared(usize::MAX), 160_000));
}
