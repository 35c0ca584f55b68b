//! `list`, `rotate` and `revoke`, which `toolweir grant` and `toolweir admin` both have.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::Value;
use toolweir::authoring::draft::{Draft, Holder, Holders};
use toolweir::{Timestamp, printable};

use super::{Gateway, cell};
use crate::files::{self, print, print_json, shown};
use crate::style::{BAD, STRONG, count, paint};
use crate::{Status, secret};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show who has a token, and when each was last used
    List(List),
    /// Add a token, and print it once, alone, on standard output. The old ones work until revoked
    Rotate(Target),
    /// Remove every token of one name, or only some
    Revoke(Revoke),
}

#[derive(clap::Args)]
pub(crate) struct List {
    /// The config
    #[arg(long, value_name = "FILE", default_value = "toolweir.json")]
    config: PathBuf,
    /// Ask the admin API when its audit log last saw each token
    #[arg(long)]
    last_used: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gateway: Gateway,
}

#[derive(clap::Args)]
pub(crate) struct Target {
    /// Whose tokens
    name: String,
    /// The config
    #[arg(long, value_name = "FILE", default_value = "toolweir.json")]
    config: PathBuf,
}

#[derive(clap::Args)]
pub(crate) struct Revoke {
    #[command(flatten)]
    target: Target,
    /// Keep the newest token, which is the last in the config
    #[arg(long)]
    old: bool,
    /// Only the token with this id, as `list` and audit records show it
    #[arg(long, value_name = "ID", conflicts_with = "old")]
    token_id: Option<String>,
}

#[derive(Serialize)]
struct Listed {
    #[serde(flatten)]
    holder: Holder,
    tokens: Vec<Token>,
}

#[derive(Serialize)]
struct Token {
    token_id: String,
    /// Left out unless the log was asked, and null if it has not seen the token.
    #[serde(skip_serializing_if = "Option::is_none")]
    last_used: Option<Option<String>>,
}

pub(crate) fn run(command: &Command, holders: Holders) -> Result<Status> {
    match command {
        Command::List(args) => list(args, holders)?,
        Command::Rotate(target) => rotate(target, holders)?,
        Command::Revoke(args) => revoke(args, holders)?,
    }
    Ok(Status::Fine)
}

fn list(args: &List, holders: Holders) -> Result<()> {
    let all = read(&args.config)?.holders(holders);
    let ask = || args.gateway.connect()?.get(&["audit", "tokens"], &[]);
    let answer = args.last_used.then(ask).transpose()?;
    let last_used = |answer: &Value, id: &str| {
        answer.get("last_used").map(|times| cell(times, id)).filter(|time| !time.is_empty())
    };
    let token = |id: &String| Token {
        token_id: id.clone(),
        last_used: answer.as_ref().map(|answer| last_used(answer, id)),
    };
    let listed =
        |holder: Holder| Listed { tokens: holder.token_ids.iter().map(token).collect(), holder };
    match Vec::from_iter(all.into_iter().map(listed)).as_slice() {
        all if args.json => print_json(&all),
        [] => print(&format!("{} has no {}.\n", shown(&args.config), noun(holders))),
        all => print(&all.iter().map(|it| describe(it, holders)).collect::<String>()),
    }
}

fn describe(Listed { holder, tokens }: &Listed, holders: Holders) -> String {
    let Holder { name, known_by, role, policies, expires, .. } = holder;
    let now = Timestamp::default().after(std::time::UNIX_EPOCH.elapsed().unwrap_or_default());
    let mut terms = Vec::from_iter(role.iter().map(|role| format!("role {role}")));
    terms.extend(policies.iter().map(|policy| format!("policy {policy}")));
    terms.extend(expires.iter().map(|time| match Timestamp::parse(time.trim()) {
        Some(end) if end <= now => paint(BAD, format_args!("expired {time}")),
        _ => format!("expires {time}"),
    }));
    // The log has every request of a grant's, and of an admin's only those that change something.
    let verb = if holders == Holders::Grants { "used" } else { "acted" };
    let mut lines =
        Vec::from_iter(tokens.iter().map(|Token { token_id, last_used }| match last_used {
            Some(Some(time)) => format!("{token_id}  last {verb} {time}"),
            Some(None) => format!("{token_id}  not in the log"),
            None => token_id.clone(),
        }));
    if lines.is_empty() {
        lines.push(if holder.takes_tokens() {
            "no token".into()
        } else {
            format!("by {known_by}")
        });
    }
    format!("{}  {}\n  {}\n", paint(STRONG, name), terms.join(", "), lines.join("\n  "))
}

fn rotate(target: &Target, holders: Holders) -> Result<()> {
    let Target { name, config } = target;
    let _lock = files::lock_folder_of(config);
    let draft = read(config)?;
    let old = token_ids(&draft, target, holders)?;
    let token = secret::new_token()?;
    files::save(config, &draft.with_token(holders, name, &token)?).context("no token was added")?;

    anstream::eprintln!(
        "Added a token for {name} to {}. It is not stored, so keep it now:",
        shown(config)
    );
    print(&format!("{token}\n"))?;
    anstream::eprintln!("It works once the config is deployed.");
    if !old.is_empty() {
        anstream::eprintln!(
            "Still valid: {}. When `toolweir {1} list --last-used` shows no more use, run `toolweir {1} revoke {2} --old`.",
            old.join(", "),
            noun(holders),
            shlex::try_quote(name)?,
        );
    }
    Ok(())
}

fn revoke(Revoke { target, old, token_id }: &Revoke, holders: Holders) -> Result<()> {
    let Target { name, config } = target;
    let _lock = files::lock_folder_of(config);
    let draft = read(config)?;
    let held = token_ids(&draft, target, holders)?;
    ensure!(!held.is_empty(), "{name} has no token");
    let mut revoked = held.clone();
    if let Some(given) = token_id {
        let digits = |id: &str| id.trim().trim_start_matches("sha256:").to_ascii_lowercase();
        revoked.retain(|id| digits(id) == digits(given));
        // What was given is not shown, since it may be a token itself.
        ensure!(!revoked.is_empty(), "{name} has no token with that id, only {}", held.join(", "));
    } else if *old {
        revoked.retain(|id| Some(id) != held.last());
        ensure!(!revoked.is_empty(), "{name} has only one token: to revoke it, leave out --old");
    }
    let edited = draft.without_tokens(holders, name, &revoked)?;
    files::save(config, &edited).context("no token was revoked")?;

    print(&format!(
        "Removed {} from {}. {name} has {} left.\n",
        revoked.join(", "),
        shown(config),
        count(held.len() - revoked.len(), "token")
    ))?;
    anstream::eprintln!("A removed token still works until the config is deployed.");
    if holders == Holders::Grants {
        let name = shlex::try_quote(name)?;
        anstream::eprintln!("To stop the whole grant now, run `toolweir freeze --grant {name}`.");
    }
    Ok(())
}

/// The text of a config, if it loads.
fn read(path: &Path) -> Result<Draft> {
    let source = files::read_source(path)?;
    files::load_without_warnings(source.clone(), path)?;
    Ok(Draft::parse(source)?)
}

/// Fails unless the config has this name, and knows it by tokens.
fn token_ids(
    draft: &Draft,
    Target { name, config }: &Target,
    holders: Holders,
) -> Result<Vec<String>> {
    let noun = noun(holders);
    let holder = draft.holders(holders).into_iter().find(|holder| holder.name == *name);
    let holder = holder.with_context(|| {
        let (config, name) = (shown(config), printable(name));
        format!("{config} has no {noun} \"{name}\": `toolweir {noun} list` shows those that it has")
    })?;
    let key = holder.known_by;
    ensure!(
        holder.takes_tokens(),
        "{name} is known by its {key}, and has no token: edit the config"
    );
    Ok(holder.token_ids)
}

fn noun(holders: Holders) -> &'static str {
    if holders == Holders::Grants { "grant" } else { "admin" }
}
