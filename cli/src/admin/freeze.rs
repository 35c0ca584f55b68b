//! `toolweir freeze` and `toolweir unfreeze`

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{Gateway, cell, cells, items};
use crate::Status;
use crate::files::print;
use crate::style::count;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Every caller of this grant
    #[arg(long, value_name = "NAME", conflicts_with = "server")]
    grant: Option<String>,
    /// Every caller of this server
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Why. Every admin sees it, viewers too, and no agent does
    #[arg(long)]
    reason: Option<String>,
    #[command(flatten)]
    gateway: Gateway,
}

pub(crate) fn freeze(args: &Args) -> Result<Status> {
    if args.grant.is_some() || args.server.is_some() || args.reason.is_some() {
        return change_freeze(args, "freeze", "is frozen");
    }
    let answer = args.gateway.connect()?.get(&["freezes"], &[])?;
    let describe = |it: &Value| {
        format!("{} is frozen: {}\n", subject(it), cells(it, &["since", "by", "reason"]))
    };
    match items(&answer, "freezes") {
        [] => print("Nothing is frozen. Pass --grant or --server to freeze one.\n")?,
        all => print(&all.iter().map(describe).collect::<String>())?,
    }
    Ok(Status::Fine)
}

pub(crate) fn unfreeze(args: &Args) -> Result<Status> {
    change_freeze(args, "unfreeze", "is no longer frozen")
}

fn change_freeze(
    Args { grant, server, reason, gateway }: &Args,
    route: &str,
    state: &str,
) -> Result<Status> {
    ensure!(grant.is_some() || server.is_some(), "pass --grant or --server");
    let done = gateway
        .connect()?
        .post(&[route], &json!({ "grant": grant, "server": server, "reason": reason }))?;
    print(&format!(
        "{} {state}; {} voided.\n",
        subject(&done),
        count(items(&done, "voided").len(), "approval")
    ))?;
    if let Some(warning) = Some(cell(&done, "warning")).filter(|warning| !warning.is_empty()) {
        anstream::eprintln!("warning: {warning}");
    }
    Ok(Status::Fine)
}

fn subject(freeze: &Value) -> String {
    let noun = if freeze.get("grant").is_some() { "grant" } else { "server" };
    format!("The {noun} {}", cell(freeze, noun))
}
