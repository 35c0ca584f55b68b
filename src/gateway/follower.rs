//! Follows the live versions of one deployed config, and holds the one that is in force.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use super::runtime::lock;
use super::{CompiledConfig, Config, Event, Host, SetupError, Timers};
use crate::config::{DEPLOYED, Deployed};
use crate::ledger::version::{Head, Running, VersionContent};
use crate::text::clip;

const MAX_PROBLEM_CHARS: usize = 500;

pub(crate) struct Follower {
    deployed: Arc<Deployed>,
    host: RecordedHost,
    state: Mutex<State>,
}

/// What the ledger had for one deployed config.
pub(crate) struct Fetched {
    pub(crate) head: Head,
    /// The hash of the version, if there is one for that config.
    pub(crate) hash: Option<String>,
    pub(crate) content: VersionContent,
}

#[derive(Default)]
struct State {
    /// `None` until a version, or the lack of one, has been learnt and has loaded.
    in_force: Option<(Arc<CompiledConfig>, Arc<Fetched>)>,
    /// The head that it has last acted on, with or without success.
    seen: Option<Head>,
    /// The tokens that are revoked in the config in force.
    revoked: BTreeSet<String>,
    problem: Option<String>,
}

impl Follower {
    /// Compiles a deployed config, and makes its follower if it is live.
    pub(super) fn compile(
        config: Config,
        host: &dyn Host,
    ) -> Result<(CompiledConfig, Option<Arc<Self>>), SetupError> {
        let Some(deployed) = config.live.clone() else {
            return Ok((CompiledConfig::new(config, host)?, None));
        };
        if !host.keeps_freezes() || host.timers() == Timers::Manual {
            let error = "the config is live, and this host has no ledger to keep versions in";
            return Err(SetupError(vec![error.into()]));
        }
        let read = RefCell::new(BTreeMap::new());
        let compiled = CompiledConfig::with_secrets(config, host, &|name| {
            let value = host.secret(name)?;
            read.borrow_mut().insert(name.to_owned(), value.clone());
            Some(value)
        })?;
        let host = RecordedHost::of(host, read.into_inner());
        Ok((compiled, Some(Self { deployed, host, state: Mutex::default() }.into())))
    }

    pub(super) fn base(&self) -> &str {
        &self.deployed.base
    }

    pub(super) fn config(&self) -> Option<Arc<CompiledConfig>> {
        lock(&self.state).in_force.as_ref().map(|(config, _)| config.clone())
    }

    pub(super) fn has_seen(&self, head: &Head) -> bool {
        lock(&self.state).seen.as_ref() == Some(head)
    }

    pub(super) fn report(&self) -> Running {
        let state = lock(&self.state);
        Running {
            version: state.in_force.as_ref().and_then(|(config, _)| config.version.clone()),
            base: self.base().into(),
            problem: state.problem.clone(),
        }
    }

    /// Puts a version in force. If it does not load, the last one stays, and loses every token that
    /// has been revoked since.
    pub(super) fn load(&self, fetched: &Arc<Fetched>) -> Option<Event> {
        let mut state = lock(&self.state);
        if state.seen.replace(fetched.head.clone()).as_ref() == Some(&fetched.head) {
            return None;
        }
        let last = state.in_force.as_ref().map(|(_, last)| last.clone());
        let is_lost = last.as_ref().is_some_and(|last| {
            last.hash.is_some() && fetched.hash.is_none()
                || last.head.newest().is_some() && fetched.head.newest().is_none()
        });
        let compiled = match is_lost {
            true => Err("the ledger has lost the version that this gateway runs".into()),
            false => self.compile_version(fetched, &fetched.content.revoked),
        };
        match compiled {
            Ok(config) => {
                state.in_force = Some((config, fetched.clone()));
                state.revoked.clone_from(&fetched.content.revoked);
                state.problem = None;
                last.is_some().then_some(Event::VersionLoaded)
            }
            Err(problem) => {
                state.revoked.extend(fetched.content.revoked.iter().cloned());
                let again = |last: Arc<Fetched>| {
                    Some((self.compile_version(&last, &state.revoked).ok()?, last))
                };
                state.in_force = last.and_then(again);
                state.problem = Some(clip(&problem, MAX_PROBLEM_CHARS).into_owned());
                Some(Event::VersionRejected)
            }
        }
    }

    fn compile_version(
        &self,
        Fetched { hash, content, .. }: &Fetched,
        revoked: &BTreeSet<String>,
    ) -> Result<Arc<CompiledConfig>, String> {
        let config = self.deployed.with(content.document.as_deref(), revoked);
        let config = config.map_err(|errors| errors.first_error().to_owned())?;
        let compiled = CompiledConfig::new(config, &self.host).map_err(|it| it.to_string())?;
        let version = Some(hash.as_deref().unwrap_or(DEPLOYED).into());
        Ok(CompiledConfig { version, ..compiled }.into())
    }
}

/// A host as it was when the deployed config was compiled. It has only the secrets that that
/// config reads, so no version can reach another.
struct RecordedHost {
    secrets: BTreeMap<String, String>,
    routes_by_path: bool,
    holds_head: bool,
    sees_peers: bool,
    keeps_approvals: bool,
    asks_users: bool,
    runs_commands: bool,
    long_polls: bool,
}

impl RecordedHost {
    fn of(host: &dyn Host, secrets: BTreeMap<String, String>) -> Self {
        Self {
            secrets,
            routes_by_path: host.routes_by_path(),
            holds_head: host.holds_head(),
            sees_peers: host.sees_peers(),
            keeps_approvals: host.keeps_approvals(),
            asks_users: host.asks_users(),
            runs_commands: host.runs_commands(),
            long_polls: host.long_polls(),
        }
    }
}

impl Host for RecordedHost {
    fn secret(&self, name: &str) -> Option<String> {
        self.secrets.get(name).cloned()
    }

    /// Only a new runtime takes random bits, and a version gets none of its own.
    fn random(&self) -> u64 {
        0
    }

    fn routes_by_path(&self) -> bool {
        self.routes_by_path
    }

    fn holds_head(&self) -> bool {
        self.holds_head
    }

    fn sees_peers(&self) -> bool {
        self.sees_peers
    }

    fn keeps_approvals(&self) -> bool {
        self.keeps_approvals
    }

    fn asks_users(&self) -> bool {
        self.asks_users
    }

    fn runs_commands(&self) -> bool {
        self.runs_commands
    }

    fn long_polls(&self) -> bool {
        self.long_polls
    }
}
