//! The names of accounts and entries. Stored data depends on every spelling here.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::Frozen;
use super::version::Form;
use crate::clock::Window;
use crate::text::fingerprint;

/// The account of `policy` and `global` counters.
pub(crate) const GLOBAL: &str = "global";
/// The account of freezes, leases and versions. Every replica polls it, so it is kept apart from any counter.
pub(crate) const CONTROL: &str = "control";
pub(crate) const CALLERS: &str = "caller/";
pub(crate) const SERVERS: &str = "server/";

/// What the account of an OAuth server starts with, and the key of each login in it.
pub(crate) const LOGINS: &str = "login/";
const COUNTERS: &str = "counter/";
/// The counters of limits with `per`. They stand apart, where release 0.1.0 does not look.
const KEYED_COUNTERS: &str = "counter-by-key/";
/// What the two above start with.
pub(super) const ALL_COUNTERS: &str = "counter";
/// The counters of which an account may have thousands, in the order of their keys.
pub(super) const NUMEROUS_COUNTERS: [&str; 3] =
    [KEYED_COUNTERS, "counter/enforce/session/", "counter/shadow/session/"];
pub(super) const APPROVALS: &str = "approval/";
pub(super) const USED_APPROVALS: &str = "approvals-used/";
/// The set of a server's approvals, by which they are counted.
pub(super) const APPROVAL_INDEX: &str = "approvals-index";
/// What the three above start with.
pub(super) const ALL_ABOUT_APPROVALS: &str = "approval";
pub(super) const FREEZES: &str = "freeze/";
pub(super) const LEASES: &str = "lease/";
/// What the entries of a live config start with. Only storing a version writes them.
pub(super) const LIVE: &str = "live/";
pub(super) const LIVE_HEAD: &str = "live/head";
pub(super) const LIVE_HISTORY: &str = "live/history";
pub(super) const REVOKED_TOKENS: &str = "live/revoked";
pub(super) const CHANGED_GRANTS: &str = "live/changed-grants";

/// A longer part is replaced by its fingerprint, so that no caller chooses the size of a key.
const MAX_PART_BYTES: usize = 128;
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'#').add(b'%').add(b'/');

/// How much of a caller's fingerprint starts the id of each of its approvals.
const ID_PREFIX: usize = 4;

/// A caller's account. `subject` tells apart the identities that one grant matches.
pub(crate) fn caller_account(grant: &str, subject: Option<&str>) -> String {
    join(CALLERS, [grant].into_iter().chain(subject))
}

pub(crate) fn server_account(server: &str) -> String {
    join(SERVERS, [server])
}

/// The key, in such an account, of the authorization server that the server first named.
#[cfg(feature = "authoring")]
pub(crate) const FIRST_ISSUER: &str = "issuer";

/// `terms` is all that a login to the server is given for.
pub(crate) fn login_account(terms: &str) -> String {
    join(LOGINS, [&*fingerprint(terms.as_bytes())])
}

/// The key of a caller's login, given its account; or of the login that all callers share.
#[cfg(feature = "authoring")]
pub(crate) fn login(caller: Option<&str>) -> String {
    join(LOGINS, [&*caller.map_or("shared".into(), |it| fingerprint(it.as_bytes()))])
}

/// What sets a counter apart from the others of its account.
pub(crate) struct CounterName<'a> {
    pub(crate) shadow: bool,
    pub(crate) scope: &'a str,
    /// The session or the policy, for those scopes.
    pub(crate) whose: &'a str,
    pub(crate) counter: &'a str,
    /// For a limit with `per`: a fingerprint of that, and the call's key.
    pub(crate) per: Option<[&'a str; 2]>,
}

impl CounterName<'_> {
    pub(crate) fn key(&self, window: Window) -> String {
        let prefix = if self.per.is_some() { KEYED_COUNTERS } else { COUNTERS };
        let name = [mode(self.shadow), self.scope, self.whose, self.counter];
        let mut key =
            join(prefix, name.into_iter().chain(self.per.into_iter().flatten()).chain([""]));
        window.write_key(&mut key);
        key
    }
}

/// The mode, scope, owner, name and window in a counter's key, and its [`CounterName::per`].
pub(super) fn counter_parts(key: &str) -> Option<([String; 5], Option<[String; 2]>)> {
    if let Ok([mode, scope, whose, name, per, value, window]) =
        <[_; 7]>::try_from(parts(key, KEYED_COUNTERS))
    {
        return Some(([mode, scope, whose, name, window], Some([per, value])));
    }
    Some((parts(key, COUNTERS).try_into().ok()?, None))
}

/// What a name was made of, or nothing if it has another prefix.
pub(crate) fn parts(name: &str, prefix: &str) -> Vec<String> {
    let parts = name.strip_prefix(prefix).into_iter().flat_map(|rest| rest.split('/'));
    parts.map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned()).collect()
}

/// Whether one of [`parts`] was made of this text.
pub(crate) fn is_part(part: &str, text: &str) -> bool {
    match text.len() {
        ..=MAX_PART_BYTES => part == text,
        _ => part.strip_prefix('#') == Some(&fingerprint(text.as_bytes())),
    }
}

/// The key of a history rule's counter. `event` is a fingerprint of the calls that are remembered.
pub(crate) fn history(shadow: bool, event: &str, window: Window) -> String {
    let mut key = join("history/", [mode(shadow), event, ""]);
    window.write_key(&mut key);
    key
}

pub(crate) fn continuation(call_digest: &str, request_state: Option<&str>) -> String {
    let state = request_state.map(|state| fingerprint(state.as_bytes()));
    join("continuation/", [call_digest, state.as_deref().unwrap_or_default()])
}

/// The set of the ids that are in use in a session, given its fingerprint.
pub(crate) fn open_requests(session: &str) -> String {
    join("open-requests/", [session])
}

pub(super) fn approvals_of(caller_account: &str) -> String {
    format!("{APPROVALS}{}/", fingerprint(caller_account.as_bytes()))
}

pub(crate) fn used_approvals_of(caller_account: &str) -> String {
    format!("{USED_APPROVALS}{}", fingerprint(caller_account.as_bytes()))
}

/// The set of the counters that one caller has created in a shared account.
pub(crate) fn share_of(shadow: bool, caller_account: &str) -> String {
    join("share/", [mode(shadow), &fingerprint(caller_account.as_bytes())])
}

/// An approval's id. It starts as its key does, so it can be found without a scan of them all.
pub(super) fn approval_id(key: &str, nonce: &str) -> String {
    let caller = key.strip_prefix(APPROVALS).unwrap_or_default();
    let unique = fingerprint(format!("{key}/{nonce}").as_bytes());
    caller.chars().take(ID_PREFIX).chain(unique.chars().take(12)).collect()
}

/// The prefix of the few approvals among which an id must be.
pub(super) fn approvals_near(id: &str) -> String {
    let start = id.chars().take(ID_PREFIX).map(|c| if c.is_ascii_hexdigit() { c } else { '-' });
    APPROVALS.chars().chain(start).collect()
}

pub(super) fn freeze(frozen: &Frozen) -> String {
    match frozen {
        Frozen::Grant(name) => join(FREEZES, ["grant", name]),
        Frozen::Server(name) => join(FREEZES, ["server", name]),
    }
}

/// `gateway` is the random half of its request ids, and `generation` counts its leases.
pub(crate) fn lease(gateway: u64, generation: u64) -> String {
    format!("{LEASES}{gateway:016x}/{generation}")
}

pub(crate) fn gateway_of_lease(key: &str) -> Option<&str> {
    key.strip_prefix(LEASES)?.split('/').next()
}

/// What the keys of a version's chunks start with.
pub(super) fn chunks_of(number: u64, form: Form) -> String {
    format!("{LIVE}{}/{number}/", if form == Form::Text { "text" } else { "bundle" })
}

fn mode(shadow: bool) -> &'static str {
    if shadow { "shadow" } else { "enforce" }
}

fn join<'p>(prefix: &str, parts: impl IntoIterator<Item = &'p str>) -> String {
    let mut name = String::with_capacity(64);
    name.push_str(prefix);
    for (index, part) in parts.into_iter().enumerate() {
        if index > 0 {
            name.push('/');
        }
        if part.len() > MAX_PART_BYTES {
            name.push('#');
            name.push_str(&fingerprint(part.as_bytes()));
        } else {
            name.extend(utf8_percent_encode(part, ESCAPED));
        }
    }
    name
}
