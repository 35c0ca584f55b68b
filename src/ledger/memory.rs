//! A caller's notes. They are ordered by when their calls were let through, not by when results
//! arrive, so a slow old quote never replaces a newer one, and no late result undoes a `forget`.
//!
//! Each name has an entry of its own, which numbers its calls and holds its note if it has no key.
//! Each keyed note has another. An entry outlasts its note for as long as an older call's result
//! could still come.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::transaction::from_json;
use super::{MAX_ENTRIES, Outcome, Transaction};
use crate::Timestamp;
use crate::note::{self, NewNote, NoteChanges, NoteId, NoteQuery, NoteValue};
use crate::text::fingerprint;

/// How full an account may be when a keyed note is added. The rest is left for counters.
pub(crate) const MAX_KEYED_NOTES: usize = MAX_ENTRIES / 5 * 2;

/// The most calls of one name whose results are awaited one by one. An older call counts as one
/// whose outcome was never learnt.
const MAX_IN_FLIGHT: usize = 100;

/// Lets a call through, as far as its caller's memory is concerned.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Remember {
    /// What the call was judged by, and the [`digest`] of what was found. Nothing is changed unless
    /// the same is found now, so that of two racing calls only one can use up a note.
    pub(crate) judged_by: Option<(NoteQuery, String)>,
    pub(crate) changes: NoteChanges,
    /// Those of the call's earlier round, whose result this round will give.
    pub(crate) replaces: Vec<Ticket>,
}

/// A call's place in the order of one name's notes, to be shown when its result has come.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Ticket {
    pub(crate) name: NoteId,
    order: u64,
    let_through: Timestamp,
}

/// Says that a call's outcome is known, and what its result is remembered for.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct RememberResult {
    pub(crate) tickets: Vec<Ticket>,
    pub(crate) notes: Vec<NewNote>,
}

/// The entry of one name.
#[derive(Default, Deserialize, Serialize)]
struct NameState {
    /// The order of its latest call. Orders follow the clock, so none is given out twice.
    last_order: u64,
    /// Notes of calls before this one are forgotten.
    forgotten_before: u64,
    /// Results of calls before this one make no keyed note. It is set by a `forget` of one key, if
    /// the account has no room to record which.
    closed_before: u64,
    /// When the last of its notes expires, those that results may still make included.
    horizon: Timestamp,
    /// Its note, if it has no key.
    note: Option<Stored>,
    /// For a name with no key, the calls whose results are awaited: oldest first, and each unknown.
    in_flight: Vec<Stored>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
struct Stored {
    order: u64,
    let_through: Timestamp,
    expires: Timestamp,
    value: NoteValue,
}

/// The entries of the names that one operation changes.
struct Names<'t, 'a> {
    transaction: &'t mut Transaction<'a>,
    states: BTreeMap<String, NameState>,
}

pub(crate) fn digest(found: &BTreeMap<NoteId, NoteValue>) -> String {
    fingerprint(&serde_json::to_vec(found).unwrap_or_default())
}

/// The entries that are read for some notes.
pub(super) fn keys<'q>(ids: impl Iterator<Item = &'q NoteId>) -> Vec<&'q str> {
    Vec::from_iter(BTreeSet::from_iter(ids.flat_map(|id| [id.name_key(), id.entry_key()])))
}

impl NoteQuery {
    pub(super) fn ids(&self) -> impl Iterator<Item = &NoteId> {
        self.notes.iter().chain(&self.all_of)
    }

    /// What the entries of the names in `all_of` start with.
    pub(super) fn prefix(&self) -> Option<String> {
        let first = self.all_of.first()?;
        Some(if self.all_of.len() == 1 {
            format!("{}/", first.entry_key())
        } else {
            note::PREFIX.into()
        })
    }
}

impl Remember {
    pub(super) fn ids(&self) -> impl Iterator<Item = &NoteId> {
        let read = self.judged_by.iter().flat_map(|(query, _)| query.ids());
        read.chain(self.changed()).chain(self.replaces.iter().map(|ticket| &ticket.name))
    }

    fn changed(&self) -> impl Iterator<Item = &NoteId> {
        let NoteChanges { forget, make, awaited } = &self.changes;
        forget.iter().chain(make.iter().map(|it| &it.id)).chain(awaited.iter().map(|it| &it.name))
    }
}

impl RememberResult {
    pub(super) fn ids(&self) -> impl Iterator<Item = &NoteId> {
        self.tickets.iter().map(|it| &it.name).chain(self.notes.iter().map(|it| &it.id))
    }
}

/// The notes that are there, of those that are asked for. `None` if an entry cannot be read.
pub(super) fn recall(
    query: &NoteQuery,
    transaction: &Transaction<'_>,
) -> Option<BTreeMap<NoteId, NoteValue>> {
    let scanned = query.prefix().into_iter().flat_map(|prefix| transaction.scan(&prefix));
    let scanned =
        scanned.map(|(key, _)| NoteId::from_entry_key(key)).filter(|id| query.includes(id));
    let mut states = BTreeMap::<String, NameState>::new();
    let mut found = BTreeMap::new();
    for id in query.ids().cloned().chain(scanned) {
        if !states.contains_key(id.name_key()) {
            states.insert(
                id.name_key().into(),
                load(id.name_key(), transaction)?.unwrap_or_default(),
            );
        }
        let state = states.get(id.name_key())?;
        let now = transaction.now;
        let latest = match id.is_keyed() {
            true => load(id.entry_key(), transaction)?,
            false => {
                state.in_flight.iter().rfind(|it| it.expires > now).or(state.note.as_ref()).cloned()
            }
        };
        if let Some(note) =
            latest.filter(|it| it.expires > now && it.order >= state.forgotten_before)
        {
            // A note that is dated ahead was made while the clock was wrong, so its age is unknown.
            found.insert(id, note.value.filter(|_| note.let_through <= now));
        }
    }
    Some(found)
}

pub(super) fn remember(request: &Remember, transaction: &mut Transaction<'_>) -> Option<Outcome> {
    if let Some((query, expected)) = &request.judged_by {
        let found = recall(query, transaction)?;
        if digest(&found) != *expected {
            return Some(Outcome::Notes(found));
        }
    }
    let now = transaction.now;
    let mut names = Names::load(
        request.changed().chain(request.replaces.iter().map(|it| &it.name)),
        transaction,
    )?;
    request.replaces.iter().for_each(|ticket| names.land(ticket));
    for state in names.states.values_mut() {
        state.last_order = now.as_millis().max(state.last_order.saturating_add(1));
    }

    let NoteChanges { forget, make, awaited } = &request.changes;
    for id in forget {
        let state = names.states.get_mut(id.name_key())?;
        let order = state.last_order;
        if !id.is_keyed() {
            state.forgotten_before = order;
        } else if state.horizon > now && !names.put(id, Stored { order, ..Stored::default() })? {
            names.states.get_mut(id.name_key())?.closed_before = order;
        }
    }
    for NewNote { id, value, seconds } in make {
        let order = names.states.get(id.name_key())?.last_order;
        if !names.put(id, Stored::new(order, now, *seconds, value.clone()))? {
            return Some(Outcome::AccountFull);
        }
    }
    let mut tickets = Vec::new();
    for note in awaited {
        let state = names.states.get_mut(note.name.name_key())?;
        let awaiting = Stored::new(state.last_order, now, note.seconds, None);
        state.horizon = state.horizon.max(awaiting.expires);
        if !note.is_keyed {
            state.await_result(awaiting, now);
        }
        tickets.push(Ticket { name: note.name.clone(), order: state.last_order, let_through: now });
    }
    Some(if names.save()? { Outcome::Remembered(tickets) } else { Outcome::AccountFull })
}

/// A keyed note for which there is no room is missed. The others are still made.
pub(super) fn remember_result(
    result: &RememberResult,
    transaction: &mut Transaction<'_>,
) -> Option<Outcome> {
    let mut names = Names::load(result.ids(), transaction)?;
    result.tickets.iter().for_each(|ticket| names.land(ticket));
    for NewNote { id, value, seconds } in &result.notes {
        let ticket =
            result.tickets.iter().find(|ticket| ticket.name.entry_key() == id.name_key())?;
        let state = names.states.get(id.name_key())?;
        if ticket.order >= state.closed_before && state.horizon > names.transaction.now {
            names
                .put(id, Stored::new(ticket.order, ticket.let_through, *seconds, value.clone()))?;
        }
    }
    names.save()?;
    Some(Outcome::Done)
}

impl<'t, 'a> Names<'t, 'a> {
    fn load<'i>(
        ids: impl Iterator<Item = &'i NoteId>,
        transaction: &'t mut Transaction<'a>,
    ) -> Option<Self> {
        let mut states = BTreeMap::new();
        for key in ids.map(NoteId::name_key) {
            if !states.contains_key(key) {
                states.insert(key.into(), load(key, transaction)?.unwrap_or_default());
            }
        }
        Some(Self { transaction, states })
    }

    /// Takes a call off the list of those in flight.
    fn land(&mut self, ticket: &Ticket) {
        if let Some(state) = self.states.get_mut(ticket.name.name_key()) {
            state.in_flight.retain(|call| call.order != ticket.order);
        }
    }

    /// Stores a note, unless a later call's is there. Gives false if the account has no room.
    fn put(&mut self, id: &NoteId, note: Stored) -> Option<bool> {
        let state = self.states.get_mut(id.name_key())?;
        state.horizon = state.horizon.max(note.expires);
        if !id.is_keyed() {
            state.put(note);
            return Some(true);
        }
        match load::<Stored>(id.entry_key(), self.transaction)? {
            Some(later) if later.order > note.order => return Some(true),
            None if !self.transaction.make_room(MAX_KEYED_NOTES) => return Some(false),
            _ => {}
        }
        self.transaction.put_json(id.entry_key(), &note, state.horizon).map(|()| true)
    }

    /// Gives false if the account has no room.
    fn save(self) -> Option<bool> {
        let now = self.transaction.now;
        for (key, state) in self.states.iter().filter(|(_, state)| state.horizon > now) {
            if self.transaction.get(key).is_none() && !self.transaction.make_room(MAX_ENTRIES) {
                return Some(false);
            }
            self.transaction.put_json(key, state, state.horizon)?;
        }
        Some(true)
    }
}

impl NameState {
    fn put(&mut self, note: Stored) {
        // The results of earlier calls no longer matter. One of this call's own still does.
        self.in_flight.retain(|call| call.order >= note.order);
        if self.note.as_ref().is_none_or(|stored| stored.order <= note.order) {
            self.note = Some(note);
        }
    }

    fn await_result(&mut self, call: Stored, now: Timestamp) {
        self.in_flight.retain(|call| call.expires > now);
        self.in_flight.push(call);
        if self.in_flight.len() > MAX_IN_FLIGHT {
            let oldest = self.in_flight.remove(0);
            let expires = self.note.iter().fold(oldest.expires, |end, note| end.max(note.expires));
            self.put(Stored { expires, ..oldest });
        }
    }
}

impl Stored {
    fn new(order: u64, let_through: Timestamp, seconds: u32, value: NoteValue) -> Self {
        let expires = let_through.after(Duration::from_secs(seconds.into()));
        Self { order, let_through, expires, value }
    }
}

/// The outer `None` is for an entry that cannot be read.
fn load<T: DeserializeOwned>(key: &str, transaction: &Transaction<'_>) -> Option<Option<T>> {
    transaction.get_latest(key).map_or(Some(None), |bytes| from_json(bytes).map(Some))
}

#[cfg(test)]
mod tests;
