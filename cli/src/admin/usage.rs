//! `toolweir usage`

use anyhow::Result;
use serde_json::Value;

use super::{Gateway, cell, cells, items, text};
use crate::Status;
use crate::files::{print, print_json};
use crate::style::{BAD, paint};

/// Show how much of each limit is used.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this grant's own counters
    #[arg(long, value_name = "NAME")]
    grant: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gateway: Gateway,
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    let client = args.gateway.connect()?;
    let grant = args.grant.as_deref().unwrap_or_default();
    let mut gauges = Vec::new();
    let mut after = String::new();
    loop {
        let page = client.get(&["usage"], &[("grant", grant), ("after", &after)])?;
        gauges.extend_from_slice(items(&page, "gauges"));
        after = text(&page, "next");
        if after.is_empty() {
            break;
        }
    }
    match gauges.as_slice() {
        all if args.json => print_json(&all)?,
        [] => print("Nothing is counted.\n")?,
        all => print(&all.iter().map(describe).collect::<String>())?,
    }
    Ok(Status::Fine)
}

fn describe(gauge: &Value) -> String {
    let [counter, used, max, window] =
        ["counter", "used", "max", "window"].map(|key| cell(gauge, key));
    let shadow = if cell(gauge, "shadow") == "true" { " (shadow)" } else { "" };
    let key = gauge.get("key").map(|_| format!(" for {}:", cell(gauge, "key"))).unwrap_or_default();
    let owner = cells(gauge, &["scope", "caller", "whose"]);
    if cell(gauge, "in_force") == "false" {
        return format!("{owner}: {counter}{key} {used} per {window}, with no limit in force\n");
    }
    let is_full = used.parse::<f64>().is_ok_and(|used| max.parse().is_ok_and(|max| used >= max));
    let share = format!("{used} of {max}");
    let share = if is_full { paint(BAD, share) } else { share };
    format!("{owner}: {counter}{key} {share} per {window}{shadow}\n")
}
