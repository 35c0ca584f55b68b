//! `toolweir login`: signs in to a server that wants OAuth, on a gateway or in a state folder.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use toolweir::document::Source;
use toolweir::gateway::stdio::Selection;
use toolweir::gateway::{self, Config};
use toolweir_native::NativeHost;

use super::{Client, Declined, Gateway, cell, items, text};
use crate::Status;
use crate::files::print;
use crate::local::state::State;
use crate::watcher::Watcher;

/// As long as a link works.
const SIGN_IN_TIME: Duration = Duration::from_secs(900);
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Sign in to a server that wants OAuth, or list the logins
///
/// With a server's URL, or with --config, the login is kept in the state folder, for `toolweir run`.
/// Otherwise it is kept by the gateway at TOOLWEIR_URL.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The server's name in the config, or the URL that `toolweir run --oauth` is given
    server: Option<String>,
    #[command(flatten)]
    gateway: Gateway,
    /// The config or the policy that `toolweir run` is given
    #[arg(long, value_name = "FILE", visible_alias = "policy")]
    config: Option<PathBuf>,
    #[command(flatten)]
    pages: PageArgs,
    /// Delete the login instead
    #[arg(long, requires = "server")]
    forget: bool,
    /// Which caller's login to delete, as the list shows it
    #[arg(long, value_name = "ACCOUNT", requires = "forget")]
    caller: Option<String>,
}

/// For a sign-in whose pages this process serves.
#[derive(clap::Args)]
pub(crate) struct PageArgs {
    /// The loopback port that the browser comes back to [default: any that is free]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// An origin at which the authorization server may be private, or plain http
    #[arg(long = "allow-private-origin", value_name = "ORIGIN")]
    private_origins: Vec<String>,
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    let url = args.server.as_deref().filter(|server| server.contains("://"));
    let (file, state) = (args.config.as_deref(), args.gateway.state.as_deref());
    let client = match (url, file) {
        (Some(url), _) => args.pages.serve(&mut config_for(url, file)?, state)?.0,
        (None, Some(file)) => args.pages.serve(&mut Watcher::load(file)?.0, state)?.0,
        (None, None) => args.gateway.connect_by_url().map_err(|error| {
            anyhow::anyhow!("{error}; or for `toolweir run`, pass its --config or its server's URL")
        })?,
    };
    match args.server.as_deref().map(|name| if url.is_some() { BY_URL } else { name }) {
        None => list(&client)?,
        Some(server) if args.forget => {
            client
                .post(&["logins", "forget"], &json!({"server": server, "caller": args.caller}))?;
            print("The login is deleted. Gateways stop using its token within 30 seconds.\n")?;
        }
        Some(server) => sign_in(&client, server, print)?,
    }
    Ok(Status::Fine)
}

/// What a server is called that has only a URL.
const BY_URL: &str = "server";

/// The `Authorization` for the server at `url`, from the user's own login, which is made if need be.
pub(crate) fn authorization(url: &str, pages: &PageArgs) -> Result<String> {
    let mut config = config_for(url, None)?;
    let (client, host) = pages.serve(&mut config, None)?;
    let gateway = gateway::Gateway::new(config, &host)?;
    if let Ok(authorization) = client.own_token(&gateway) {
        return Ok(authorization);
    }
    sign_in(&client, BY_URL, |text| {
        anstream::eprint!("{text}");
        Ok(())
    })?;
    client.own_token(&gateway)
}

impl PageArgs {
    fn serve(&self, config: &mut Config, state: Option<&Path>) -> Result<(Client, NativeHost)> {
        let state = State::create(state)?;
        let host = NativeHost::for_run(false, state.session_secret()?)?;
        let settings = config.local_sign_in_settings(&self.private_origins);
        Ok((Client::for_sign_in(&state, settings, &host, self.port)?, host))
    }
}

/// The config as `toolweir run --policy FILE --url URL --oauth` narrows it.
fn config_for(url: &str, policy: Option<&Path>) -> Result<Config> {
    let config = match policy {
        Some(path) => Watcher::load(path)?.0,
        None => Config::load(&Source::new("policy", r#"{"version":"1","default":"deny"}"#))?.0,
    };
    let (name, url) = (BY_URL.into(), Some(url.trim().into()));
    let selection =
        Selection { name, server: None, grant: None, has_address: true, url, signs_in: true };
    Ok(selection.narrow(config)?)
}

fn sign_in(client: &Client, server: &str, say: impl Fn(&str) -> Result<()>) -> Result<()> {
    let started =
        client.post(&["logins", "start"], &json!({"server": server, "origin": client.origin()}))?;
    let (issuer, link) = (cell(&started, "issuer"), cell(&started, "url"));
    say(&format!(
        "Open this link to sign in at {issuer}, and keep it from any agent:\n\n{link}\n\n"
    ))?;
    let deadline = Instant::now() + SIGN_IN_TIME;
    loop {
        let all = client.get(&["logins"], &[])?;
        let shown = items(&all, "servers").iter().find(|it| text(it, "name") == server);
        let logins = items(shown.context("the server has been removed")?, "logins");
        // Both times are the gateway's, in a form that sorts.
        if logins.iter().any(|login| text(login, "since") > text(&started, "time")) {
            return say("Signed in.\n");
        }
        if Instant::now() > deadline {
            bail!(Declined("nobody has signed in, and the link has expired".into()));
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

fn list(client: &Client) -> Result<()> {
    let all = client.get(&["logins"], &[])?;
    ensure!(!items(&all, "servers").is_empty(), "no server has oauth");
    for server in items(&all, "servers") {
        print(&format!("{} ({})\n", cell(server, "name"), cell(server, "grant")))?;
        let logins = items(server, "logins");
        logins.iter().try_for_each(|login| print(&format!("  {}\n", describe(login))))?;
        match server
            .get("count")
            .and_then(Value::as_u64)
            .unwrap_or(0)
            .saturating_sub(logins.len() as u64)
        {
            0 if logins.is_empty() => print("  no login\n")?,
            0 => {}
            more => print(&format!("  and {more} more\n"))?,
        }
    }
    match all.get("to_reseal").and_then(Value::as_u64) {
        Some(count @ 1..) => {
            print(&format!("{count} logins still need TOOLWEIR_SECRET_PREVIOUS: run this again.\n"))
        }
        _ => Ok(()),
    }
}

fn describe(login: &Value) -> String {
    let or = |key, default: &str| {
        Some(cell(login, key)).filter(|it| !it.is_empty()).unwrap_or(default.into())
    };
    let standing =
        match (login.get("has_lapsed") == Some(&Value::Bool(true)), cell(login, "problem")) {
            (true, _) => format!(
                "has lapsed, as {}",
                or("problem", "it was sealed with another TOOLWEIR_SECRET")
            ),
            (false, problem) if !problem.is_empty() => format!("is failing, as {problem}"),
            _ if text(login, "issuer").is_empty() => "has a token".into(),
            _ => format!("signed in at {} on {}", cell(login, "issuer"), cell(login, "since")),
        };
    format!("{}: {standing}", or("caller", "for all callers"))
}
