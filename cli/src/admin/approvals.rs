//! `toolweir approvals`

use anyhow::Result;
use serde_json::{Value, json};

use super::{Gateway, cell, cells, items};
use crate::Status;
use crate::files::{print, print_json};
use crate::style::{STRONG, paint};

/// See the calls that wait for a person, and decide on them.
#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the calls that are waiting, oldest first
    List(List),
    /// Let the agent send this one call again, once
    Approve(Decision),
    /// Refuse a call, even one that is approved and not used yet
    Deny(Decision),
    /// Take back an approval or a refusal, so that the call waits for a person again
    Reopen(Decision),
}

#[derive(clap::Args)]
pub(crate) struct List {
    /// Also those that are approved or refused, and not yet used or expired
    #[arg(long)]
    all: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gateway: Gateway,
}

#[derive(clap::Args)]
pub(crate) struct Decision {
    /// The approval's id
    id: String,
    /// Why. The agent is told the reason of a refusal
    #[arg(long)]
    reason: Option<String>,
    #[command(flatten)]
    gateway: Gateway,
}

pub(crate) fn run(command: &Command) -> Result<Status> {
    match command {
        Command::List(args) => list(args)?,
        Command::Approve(args) => decide(args, "approve")?,
        Command::Deny(args) => decide(args, "deny")?,
        Command::Reopen(args) => decide(args, "reopen")?,
    }
    Ok(Status::Fine)
}

fn list(args: &List) -> Result<()> {
    let state = if args.all { "" } else { "pending" };
    let answer = args.gateway.connect()?.get(&["approvals"], &[("state", state)])?;
    match items(&answer, "approvals") {
        all if args.json => print_json(&all),
        [] => print("No call is waiting.\n"),
        all => print(&Vec::from_iter(all.iter().map(describe)).join("\n")),
    }
}

fn decide(Decision { id, reason, gateway }: &Decision, verb: &str) -> Result<()> {
    print(&describe(
        &gateway.connect()?.post(&["approvals", id, verb], &json!({ "reason": reason }))?,
    ))
}

fn describe(approval: &Value) -> String {
    let [id, caller, tool, server, arguments, reason, expires] =
        ["id", "caller", "tool", "server", "arguments", "reason", "expires_at"]
            .map(|key| cell(approval, key));
    let id = paint(STRONG, id);
    let state = cells(approval, &["state", "decided_by", "note"]);
    format!(
        "{id} {state}\n  {caller} calls {tool} on {server}\n  {arguments}\n  {reason} It expires at {expires}.\n"
    )
}
