//! What a gateway needs to know of the place where it runs.

/// What a gateway needs to know of the place where it runs.
pub trait Host {
    /// The value for a `${NAME}`.
    fn secret(&self, name: &str) -> Option<String>;

    /// Random bits, which set this gateway's request ids apart from every other's.
    fn random(&self) -> u64;

    /// Whether a request's path picks its server, and the host sends it to that server's URL.
    /// Otherwise there is one server to guard, and routing is someone else's job.
    fn routes_by_path(&self) -> bool {
        false
    }

    /// Whether it keeps a request's head from the server until the decision. The server's
    /// credentials then come with the [`Permit`](super::Permit), and not with the head's edits.
    fn holds_head(&self) -> bool {
        false
    }

    /// Whether it can tell the SPIFFE id in a client's certificate.
    fn sees_peers(&self) -> bool {
        false
    }

    /// Whether its ledger keeps approvals where a person can decide on them.
    fn keeps_approvals(&self) -> bool {
        false
    }

    /// Whether it sends a permit's [`body`](super::Permit::body) in place of the request's. Only
    /// then is the client's user asked for an approval that has `by: user`.
    fn asks_users(&self) -> bool {
        false
    }

    /// Whether it starts the servers that have a `command`.
    fn runs_commands(&self) -> bool {
        false
    }

    /// Whether it keeps an audit log, and has admins who may freeze. Such a host has work to do
    /// between requests: see [`Self::timers`].
    fn keeps_log(&self) -> bool {
        false
    }

    /// Whether its ledger may hold freezes. If it keeps no log, nobody can change them, and the
    /// gateway reads them once.
    fn keeps_freezes(&self) -> bool {
        self.keeps_log()
    }

    /// How it does its work between requests.
    fn timers(&self) -> Timers {
        Timers::Manual
    }

    /// Whether it adds [`Request::wait`](crate::ledger::Request::wait) to its time-out for the
    /// ledger's answer. A held call then waits in the ledger, and does not poll.
    fn long_polls(&self) -> bool {
        false
    }
}

/// How a host that keeps a log sends audit records and learns of freezes.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Timers {
    /// On a schedule of its own, with [`Gateway::next_batch`](super::Gateway::next_batch) and
    /// [`Gateway::freeze_request`](super::Gateway::freeze_request). If such a host stops with
    /// records unsent, no gap in the log shows it.
    Manual,
    /// With [`Gateway::poll_transmit`](super::Gateway::poll_transmit), at all times.
    Continuous,
    /// The same, but only during requests and for some seconds after, as on a serverless platform.
    WhileBusy,
}

/// A host's answers, as far as exchanges need them.
#[derive(Clone, Copy)]
pub(super) struct Capabilities {
    pub(super) routes_by_path: bool,
    pub(super) holds_head: bool,
    pub(super) waiting: Waiting,
    pub(super) asks_users: bool,
    pub(super) has_approvers: bool,
}

/// How a call that is held waits for a person's decision.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Waiting {
    /// No call is held.
    Never,
    Polling,
    LongPolling,
}

impl Capabilities {
    pub(super) fn of(host: &dyn Host) -> Self {
        Self {
            routes_by_path: host.routes_by_path(),
            holds_head: host.holds_head(),
            waiting: if host.long_polls() { Waiting::LongPolling } else { Waiting::Polling },
            asks_users: host.asks_users(),
            has_approvers: host.keeps_approvals(),
        }
    }
}
