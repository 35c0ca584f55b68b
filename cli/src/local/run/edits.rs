//! Keeps a running gateway on the accepted version of its policy file.

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Error, Result, anyhow};
use tokio::sync::{oneshot, watch};
use toolweir::admin::{Api, Gateways};
use toolweir::gateway::stdio::Selection;
use toolweir::gateway::{Config, Gateway, Host};
use toolweir_native::NativeHost;
use toolweir_native::run::Rules;
use tracing::{info, warn};

use crate::files::shown;
use crate::local::accepted::{Accepted, FOLDER, PolicyFile};
use crate::local::state::State;
use crate::watcher::Watcher;

/// What every denial ends with while an edit is held back, and while the file does not load.
const WAITING: &str =
    "An edit to the policy is not in force yet: it waits for the user to run `toolweir accept`.";
const BROKEN: &str = "The policy's file does not load, so its previous version is in force.";

pub(super) struct Edits {
    versions: Versions,
    watcher: Watcher,
    selection: Selection,
    host: NativeHost,
    gateway: Arc<Gateway>,
    /// The bundle that `gateway` was made from.
    served: String,
}

/// The file as it is now, and its accepted copy.
struct Versions {
    state: State,
    file: PolicyFile,
    /// The file's bundle, or why it has none.
    latest: Result<String, String>,
    /// When the copy was last written, as of its last reading.
    copy_time: Option<SystemTime>,
}

impl Edits {
    /// `select` is given the name that the file's counters go by.
    pub(super) fn start(
        state: State,
        file: PolicyFile,
        select: impl FnOnce(&str) -> Selection,
        host: NativeHost,
    ) -> Result<(Self, Rules, Api)> {
        let (config, watcher) = Watcher::start(&file.path);
        let _lock = state.lock(FOLDER)?;
        let mut versions = Versions { state, file, latest: bundle(config), copy_time: None };
        let (mut accepted, notice) = match versions.read_copy()? {
            Some(accepted) => versions.apply_edit(accepted),
            None => {
                let latest = versions.latest.as_deref().map_err(|cause| anyhow!("{cause}"))?;
                (Accepted::first(&versions.file, latest)?, None)
            }
        };
        let selection = select(&accepted.name);
        let failed =
            || format!("cannot serve {}{}", shown(&versions.file.path), as_accepted(notice));
        let mut config = selection.narrow(accepted.config()?).with_context(failed)?;
        // The log is shared with other policies, so this one's admins and retention do not apply to it.
        let api = Api::new(config.local_sign_in_settings(&[]), None)?;
        let api = api.with_secrets(|name| host.secret(name), Gateways::ThisHost)?;
        let gateway = Gateway::new(config, &host).with_context(failed)?;
        // A first version is kept only now, so that one which cannot be served can be mended freely.
        if accepted.selections.insert(selection.stored()) {
            accepted.save(&versions.state)?;
        }
        let rules = Rules { gateway: gateway.clone(), notice };
        Ok((
            Self { versions, watcher, selection, host, gateway, served: accepted.bundle },
            rules,
            api,
        ))
    }

    /// Follows the file and its copy on a thread of its own. The result resolves if an accepted edit
    /// takes away this server or its grant, which must stop the gateway.
    pub(super) fn follow(mut self, rules: watch::Sender<Rules>) -> oneshot::Receiver<Error> {
        let (withdraw, withdrawal) = oneshot::channel();
        std::thread::spawn(move || {
            loop {
                if let Err(why) = self.poll(&rules) {
                    return withdraw.send(why);
                }
            }
        });
        withdrawal
    }

    fn poll(&mut self, rules: &watch::Sender<Rules>) -> Result<()> {
        match self.watcher.poll() {
            Some(config) => self.versions.latest = bundle(config),
            None if self.versions.copy_time() == self.versions.copy_time => return Ok(()),
            None => {}
        }
        let name = shown(&self.versions.file.path);
        let (accepted, notice) = match self.versions.settle() {
            Ok(settled) => settled,
            Err(cause) => {
                warn!("{name} stays in force as it was: {cause:#}");
                return Ok(());
            }
        };
        if accepted.bundle != self.served {
            let config = self.selection.narrow(accepted.config()?);
            let config = config.with_context(|| format!("{name} no longer covers this server"))?;
            match self.gateway.reload(config, &self.host) {
                Ok(gateway) => {
                    (self.gateway, self.served) = (gateway, accepted.bundle);
                    info!("reloaded {name}");
                }
                Err(cause) => warn!("{name} stays in force as it was: {cause}"),
            }
        }
        rules.send_replace(Rules { gateway: self.gateway.clone(), notice });
        Ok(())
    }
}

impl Versions {
    /// Gives the version that is to be in force, and the notice for denials.
    fn settle(&mut self) -> Result<(Accepted, Option<&'static str>)> {
        // Where nothing can be written, an edit that loosens nothing must still apply.
        let _lock = self.state.lock(FOLDER);
        let accepted = self.read_copy()?.context("its accepted copy has been removed")?;
        Ok(self.apply_edit(accepted))
    }

    /// Accepts the file as it is now, if nobody need be asked.
    fn apply_edit(&mut self, mut accepted: Accepted) -> (Accepted, Option<&'static str>) {
        let name = shown(&self.file.path);
        let is_admitted = |latest| accepted.admits(latest).map_err(|cause| format!("{cause:#}"));
        let edit = match &self.latest {
            Ok(latest) if *latest == accepted.bundle => return (accepted, None),
            Ok(latest) => is_admitted(latest).map(|is_admitted| is_admitted.then_some(latest)),
            Err(cause) => Err(cause.clone()),
        };
        match edit {
            Ok(Some(latest)) => {
                accepted.bundle.clone_from(latest);
                accepted.save(&self.state).unwrap_or_else(|cause| warn!("{cause:#}"));
                (accepted, None)
            }
            Ok(None) => {
                let state = shown(self.state.path());
                warn!(
                    "an edit to {name} may loosen it, and waits for: toolweir accept --state {state}"
                );
                (accepted, Some(WAITING))
            }
            Err(cause) => {
                warn!("{name} does not load, so its previous version stays in force: {cause}");
                (accepted, Some(BROKEN))
            }
        }
    }

    fn read_copy(&mut self) -> Result<Option<Accepted>> {
        self.copy_time = self.copy_time();
        Accepted::read(&self.state, &self.file)
    }

    fn copy_time(&self) -> Option<SystemTime> {
        self.file.copy_in(&self.state).metadata().ok()?.modified().ok()
    }
}

fn bundle(config: Result<Config>) -> Result<String, String> {
    config.map(|config| config.bundle()).map_err(|cause| format!("{cause:#}"))
}

fn as_accepted(notice: Option<&str>) -> &'static str {
    notice.map_or("", |_| " as it was last accepted")
}
