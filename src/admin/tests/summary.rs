//! Whatever is asked, the summary gives what a scan of the log gives.

use proptest::prelude::*;
use proptest::sample::select;

use super::*;

const SUMMARY_TABLES: [&str; 5] =
    ["audit_summary", "audit_groups", "audit_blocks", "audit_counts", "audit_names"];

#[derive(Clone, Debug)]
enum Event {
    /// Decisions with these members. They arrive this many seconds late.
    Calls {
        count: usize,
        members: Json,
        late: u64,
    },
    /// The outcome of the call that came this many calls ago, or of the next one.
    Outcome {
        calls_ago: usize,
        decision: &'static str,
    },
    Gap,
    Advance(u64),
    Prune,
    Ask(String),
}

fn event() -> impl Strategy<Value = Event> {
    let decision = || select(&["allow", "deny", "approve", "refuse"][..]);
    let members = (select(&["bot", "bot-2"][..]), 0..3, 0..3, decision()).prop_map(
        |(grant, caller, tool, decision)| {
            let (caller, tool) = (format!("c{caller}"), format!("t{tool}"));
            json!({ "grant": grant, "caller": caller, "tool": tool, "decision": decision })
        },
    );
    let calls = (select(&[1, 2, 7, 130][..]), members, select(&[0, 0, 1, 70, 20_000][..]));
    prop_oneof![
        8 => calls.prop_map(|(count, members, late)| Event::Calls { count, members, late }),
        3 => (0..400_usize, decision())
            .prop_map(|(calls_ago, decision)| Event::Outcome { calls_ago, decision }),
        1 => Just(Event::Gap),
        5 => select(&[1, 45, 1_700, 30_000][..]).prop_map(Event::Advance),
        1 => Just(Event::Prune),
        6 => route().prop_map(Event::Ask),
    ]
}

fn route() -> impl Strategy<Value = String> {
    let route = select(
        &[
            "audit?limit=100",
            "audit?limit=3",
            "audit?limit=20&before=450",
            "audit?limit=150&after=0",
            "audit?limit=20&after=250",
            "audit/counts?step=30m",
            "audit/counts?step=7m",
            "audit/counts?step=12h",
            "audit/counts?step=1000s",
        ][..],
    );
    let filters = [
        &["", "", "&tool=t0", "&tool=none"][..],
        &["", "", "", "&grant=bot", "&caller=c1&server=broker"],
        &["", "", "", "&decision=deny", "&kind=gap", "&kind=outcome", "&request_id=r5"],
        &["", "&since=3d", "&since=50000s", "&since=100s", "&since=2d&until=20001s", "&until=1h"],
    ];
    (route, filters.map(select)).prop_map(|(route, filters)| format!("{route}{}", filters.concat()))
}

/// A host that has lost its summary's tables, and so scans its log.
fn scanning_host() -> Host {
    let host = Host::new();
    for table in SUMMARY_TABLES {
        host.log.lock().unwrap().execute_batch(&format!("DROP TABLE {table}")).unwrap();
    }
    host
}

fn play(host: &mut Host, events: &[Event]) -> Vec<Json> {
    host.lists_accounts = false;
    let mut calls = 0_usize;
    let mut answers = Vec::new();
    for (index, event) in events.iter().enumerate() {
        match event {
            Event::Calls { count, members, late } => {
                let mut members = members.clone();
                let time = Timestamp::from_millis(host.now.as_millis() - late * 1_000);
                members["time"] = time.to_string().into();
                for _ in 0..*count {
                    host.record(&format!("r{calls}"), members.clone());
                    calls += 1;
                }
            }
            Event::Outcome { calls_ago, decision } => {
                let id = format!("r{}", calls - calls_ago % (calls + 1));
                host.record(&id, json!({ "kind": "outcome", "decision": decision, "tool": null }));
            }
            Event::Gap => host.record(&format!("g{index}"), json!({ "kind": "gap" })),
            Event::Advance(seconds) => host.advance(*seconds),
            Event::Prune => drop(wait(host.api.prune(&*host, host.now))),
            Event::Ask(route) => {
                answers.push(host.get(route));
                let callers = super::super::search::recent_callers(&*host, "caller/bot/", "", 100);
                let mut callers = wait(callers).unwrap();
                callers.retain(|account| account.starts_with("caller/bot/"));
                callers.sort();
                callers.dedup();
                answers.push(callers.into());
            }
        }
    }
    answers
}

proptest! {
    #![proptest_config(crate::testing::seeded(12))]

    #[test]
    fn the_summary_answers_as_a_scan_of_the_log_does(events in prop::collection::vec(event(), 120)) {
        let mut host = Host::new();
        let summarised = play(&mut host, &events);
        let scanned = play(&mut scanning_host(), &events);
        for (summarised, scanned) in summarised.iter().zip(&scanned) {
            prop_assert_eq!(summarised, scanned);
        }
    }
}

#[test]
fn retention_removes_names_from_the_summary_too() {
    let mut host = Host::new();
    (0..250).for_each(|n| host.record(&n.to_string(), json!({ "caller": "forgotten" })));
    host.get("audit/counts");
    host.advance(2 * 86_400);
    (250..350).for_each(|n| host.record(&n.to_string(), json!({})));
    host.get("audit/counts");
    host.advance(2 * 86_400);
    assert_eq!(wait(host.api.prune(&host, host.now)).unwrap(), 350);
    let count = |sql: &str| -> i64 {
        host.log.lock().unwrap().query_row(sql, [], |row| row.get(0)).unwrap()
    };
    assert_eq!(count("SELECT count(*) FROM audit_groups WHERE caller = 'forgotten'"), 0);
    assert_eq!(count("SELECT count(*) FROM audit_names"), 0);
    assert_eq!(count("SELECT count(*) FROM audit_counts WHERE group_id <> 'other'"), 0);
}

#[test]
fn two_processes_cannot_both_summarise_an_entry() {
    /// Lets another process summarise the log between this one's read and its write.
    struct Overtaken<'a>(&'a Host);
    impl Database for Overtaken<'_> {
        async fn query(&self, statement: &Statement) -> Result<Vec<Row>, Fault> {
            self.0.query(statement).await
        }
        async fn write(&self, statements: &[Statement]) -> Result<(), Fault> {
            self.0.api.prune(self.0, self.0.now).await?;
            self.0.write(statements).await
        }
    }
    let mut host = Host::new();
    for round in 1..=2 {
        host.record(&round.to_string(), json!({}));
        wait(host.flush_inbox()).unwrap();
        assert_eq!(wait(host.api.prune(&Overtaken(&host), host.now)).unwrap(), 0);
        assert_eq!(
            host.get("audit/counts?since=2027-01-15T08:00:00Z")["buckets"][0]["allow"],
            round
        );
    }
}
