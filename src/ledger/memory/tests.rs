//! The stored notes, against a model that keeps every call and replays them in order.

use proptest::prelude::*;

use super::*;
use crate::ledger::{Change, MemoryStore, Request};
use crate::note::AwaitedNote;
use crate::testing::seeded;

#[derive(Default)]
struct Memory {
    store: MemoryStore,
    now: Timestamp,
}

impl Memory {
    fn apply(&mut self, change: Change) -> Outcome {
        self.store.apply(&Request::new("caller/a", change), self.now).0
    }

    fn let_through(&mut self, changes: NoteChanges) -> Option<Vec<Ticket>> {
        let request = Remember { judged_by: None, changes, replaces: Vec::new() };
        match self.apply(Change::Remember(request.into())) {
            Outcome::Remembered(tickets) => Some(tickets),
            _ => None,
        }
    }

    fn begin(&mut self, id: &NoteId, seconds: u32) -> Vec<Ticket> {
        let name = NoteId::from_entry_key(id.name_key());
        let awaited = vec![AwaitedNote { name, is_keyed: id.is_keyed(), seconds }];
        self.let_through(NoteChanges { awaited, ..NoteChanges::default() }).unwrap()
    }

    fn end(&mut self, tickets: Vec<Ticket>, notes: Vec<NewNote>) {
        self.apply(Change::RememberResult(RememberResult { tickets, notes }.into()));
    }

    fn read(&mut self, id: &NoteId) -> Option<NoteValue> {
        let query = NoteQuery { notes: [id.clone()].into(), ..NoteQuery::default() };
        let Outcome::Notes(mut found) = self.apply(Change::Recall(query)) else { panic!() };
        found.remove(id)
    }
}

fn note(id: &NoteId, value: usize, seconds: u32) -> NewNote {
    NewNote { id: id.clone(), value: Some(value.to_string()), seconds }
}

#[derive(Clone, Debug)]
enum Event {
    NoteOnCall(NoteId, u32),
    Begin(NoteId, u32),
    /// One of the calls in flight ends, with a note or without.
    End(prop::sample::Index, bool),
    Forget(NoteId),
    Advance(u64),
}

/// What the model keeps of a call.
struct Call {
    id: NoteId,
    expires: Timestamp,
    seconds: u32,
    state: State,
}

enum State {
    InFlight(Vec<Ticket>),
    Noted,
    NotedNothing,
    Forgot,
}

fn ids() -> [NoteId; 3] {
    [NoteId::new("flag", None), NoteId::new("quote", Some("a")), NoteId::new("quote", Some("a/b"))]
}

fn event() -> impl Strategy<Value = Event> {
    let id = || prop::sample::select(ids().to_vec());
    let seconds = || prop::sample::select(&[2, 5, 20]);
    prop_oneof![
        1 => (id(), seconds()).prop_map(|(id, seconds)| Event::NoteOnCall(id, seconds)),
        4 => (id(), seconds()).prop_map(|(id, seconds)| Event::Begin(id, seconds)),
        4 => (any::<prop::sample::Index>(), prop::bool::weighted(0.7)).prop_map(|(at, notes)| Event::End(at, notes)),
        1 => prop_oneof![3 => id(), 1 => Just(NoteId::new("quote", None))].prop_map(Event::Forget),
        3 => (0..4_u64).prop_map(Event::Advance),
    ]
}

/// The last call that has something to say of the note decides. Its value is its number.
fn expected(calls: &[Call], id: &NoteId, now: Timestamp) -> Option<NoteValue> {
    calls.iter().enumerate().rev().find_map(|(number, call)| match call.state {
        State::Forgot if call.id == *id || call.id.entry_key() == id.name_key() => Some(None),
        _ if call.id != *id => None,
        State::Noted => Some((call.expires > now).then(|| Some(number.to_string()))),
        State::InFlight(_) if !id.is_keyed() && call.expires > now => Some(Some(None)),
        _ => None,
    })?
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn notes_are_as_if_each_result_had_come_when_its_call_was_let_through(
        events in prop::collection::vec(event(), 40),
    ) {
        let mut memory = Memory { now: Timestamp::from_millis(1_000), ..Memory::default() };
        let mut calls = Vec::<Call>::new();
        for event in events {
            let now = memory.now;
            let call = |id, seconds: u32, state| {
                Call { id, expires: now.after(Duration::from_secs(seconds.into())), seconds, state }
            };
            match event {
                Event::NoteOnCall(id, seconds) => {
                    let make = vec![note(&id, calls.len(), seconds)];
                    memory.let_through(NoteChanges { make, ..NoteChanges::default() }).unwrap();
                    calls.push(call(id, seconds, State::Noted));
                }
                Event::Begin(id, seconds) => {
                    let tickets = memory.begin(&id, seconds);
                    calls.push(call(id, seconds, State::InFlight(tickets)));
                }
                Event::End(at, notes) => {
                    let open = calls.iter_mut().enumerate().filter(|(_, it)| matches!(it.state, State::InFlight(_)));
                    let mut open = Vec::from_iter(open);
                    if !open.is_empty() {
                        let (number, call) = open.swap_remove(at.index(open.len()));
                        let ended = if notes { State::Noted } else { State::NotedNothing };
                        let State::InFlight(tickets) = std::mem::replace(&mut call.state, ended) else { panic!() };
                        memory.end(tickets, Vec::from_iter(notes.then(|| note(&call.id, number, call.seconds))));
                    }
                }
                Event::Forget(id) => {
                    memory.let_through(NoteChanges { forget: vec![id.clone()], ..NoteChanges::default() }).unwrap();
                    calls.push(call(id, 0, State::Forgot));
                }
                Event::Advance(seconds) => memory.now = now.after(Duration::from_secs(seconds)),
            }
            for id in ids() {
                prop_assert_eq!(memory.read(&id), expected(&calls, &id, memory.now), "{:?}", id);
            }
        }
    }
}

#[test]
fn a_call_is_not_let_through_if_what_it_was_judged_by_has_changed() {
    let (mut memory, [id, ..]) = (Memory::default(), ids());
    memory.let_through(NoteChanges { make: vec![note(&id, 1, 60)], ..NoteChanges::default() });
    let query = NoteQuery { notes: [id.clone()].into(), ..NoteQuery::default() };
    let judged_by = Some((query, digest(&[(id.clone(), Some("1".into()))].into())));
    let changes = NoteChanges { forget: vec![id], ..NoteChanges::default() };
    let uses_it_up = Change::Remember(Remember { judged_by, changes, replaces: Vec::new() }.into());
    assert!(matches!(memory.apply(uses_it_up.clone()), Outcome::Remembered(_)));
    assert!(matches!(memory.apply(uses_it_up), Outcome::Notes(found) if found.is_empty()));
}

#[test]
fn a_full_memory_refuses_a_note_on_call_and_still_forgets_and_doubts() {
    let mut memory = Memory::default();
    let order = |n: usize| NoteId::new("order", Some(&n.to_string()));
    let late = memory.begin(&order(0), 60);
    let make = |range: std::ops::Range<usize>| NoteChanges {
        make: range.map(|n| note(&order(n), n, 60)).collect(),
        ..NoteChanges::default()
    };
    assert!(memory.let_through(make(1..MAX_KEYED_NOTES)).is_some());
    assert!(memory.let_through(make(MAX_KEYED_NOTES..MAX_KEYED_NOTES + 1)).is_none());
    assert!(memory.let_through(make(5..6)).is_some());

    let forget = vec![order(0), order(1)];
    memory.let_through(NoteChanges { forget, ..NoteChanges::default() }).unwrap();
    memory.end(late, vec![note(&order(0), 0, 60)]);
    assert_eq!((memory.read(&order(0)), memory.read(&order(1))), (None, None));
    let [flag, ..] = ids();
    memory.begin(&flag, 60);
    assert_eq!(memory.read(&flag), Some(None));
}

#[test]
fn a_call_that_is_crowded_out_of_those_in_flight_stays_unknown() {
    let (mut memory, [flag, ..]) = (Memory::default(), ids());
    let calls = Vec::from_iter((0..=MAX_IN_FLIGHT).map(|_| memory.begin(&flag, 60)));
    calls.into_iter().skip(1).for_each(|tickets| memory.end(tickets, Vec::new()));
    assert_eq!(memory.read(&flag), Some(None));
}

#[test]
fn a_note_from_a_clock_that_was_ahead_is_unknown() {
    let (mut memory, [_, quote, _]) = (Memory::default(), ids());
    memory.now = Timestamp::from_millis(86_400_000);
    memory.let_through(NoteChanges { make: vec![note(&quote, 1, 30)], ..NoteChanges::default() });
    memory.now = Timestamp::default();
    assert_eq!(memory.read(&quote), Some(None));
}
