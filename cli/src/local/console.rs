//! `toolweir console`: serves the console for a state folder, to whoever has this launch's link.

use std::net::{Ipv4Addr, SocketAddr};
use std::thread;
use std::time::SystemTime;

use anyhow::Result;
use toolweir::admin::Api;

use super::accepted;
use super::state::{State, StateArg};
use crate::files::print;
use crate::watcher::POLL_INTERVAL;
use crate::{Status, ledger, secret, service};

/// Open the approvals, audit log, usage and freezes of `toolweir run` in a browser
///
/// It prints a link with a token that works until it is stopped.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The port, on loopback [default: any that is free]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    port: u16,
    #[command(flatten)]
    state: StateArg,
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    let (state, token) = (State::existing(args.state.folder.as_deref())?, secret::new_token()?);
    service::log_to_stderr("");
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    runtime.block_on(async {
        let stop = service::stop_signal()?;
        let mut changed_at = policies_changed_at(&state);
        let ledger = state.start_ledger(api(&state, &token)?, None).await?;
        let listener = service::listen(SocketAddr::from((Ipv4Addr::LOCALHOST, args.port))).await?;
        print(&format!("http://{}/admin/#token={token}\n", listener.local_addr()?))?;
        anstream::eprintln!("Open that link, and keep it from any agent. Ctrl-C ends it.");

        let watched = ledger.clone();
        thread::spawn(move || {
            loop {
                thread::sleep(POLL_INTERVAL);
                if std::mem::replace(&mut changed_at, policies_changed_at(&state)) != changed_at {
                    api(&state, &token).into_iter().for_each(|api| watched.set_api(api));
                }
            }
        });
        // No gateway calls this ledger, so nobody is given the gateways' token.
        ledger::serve(listener, ledger, secret::new_token()?, stop).await;
        Ok(Status::Fine)
    })
}

fn api(state: &State, token: &str) -> Result<Api> {
    Ok(Api::new(accepted::admin_settings(state), Some(token))?)
}

/// Each copy is written by renaming, which changes its folder's time.
fn policies_changed_at(state: &State) -> Option<SystemTime> {
    state.path().join(accepted::FOLDER).metadata().ok()?.modified().ok()
}
