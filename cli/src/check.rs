//! `toolweir check`: loads policies and configs, and says what is wrong with them.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use toolweir::authoring::lint::lint;
use toolweir::document::Severity;

use crate::Status;
use crate::files::{Loaded, print, print_json, shown};
use crate::scan::definitions::{self, ContactArgs};
use crate::style::{BAD, GOOD, count, paint};

/// Check policies and configs, and list all that is wrong with them.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Policies or configs, as JSON or YAML; - is standard input
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Also check them against a server's tools: its URL, or a saved tools/list result
    #[arg(long, value_name = "LIST")]
    tools: Option<String>,
    #[command(flatten)]
    contact: ContactArgs,
    /// Exit with status 1 if there is a warning
    #[arg(long)]
    deny_warnings: bool,
    /// Print a JSON object for each file
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    let listing = args
        .tools
        .as_deref()
        .map(|target| definitions::fetch(target, &args.contact))
        .transpose()?;
    let statuses = args.files.iter().map(|path| {
        let mut loaded = match Loaded::from_file(path) {
            Ok(loaded) => loaded,
            Err(error) => return Ok(crate::fail(&error)),
        };
        let lints = loaded.config.iter().flat_map(|it| lint(it, &loaded.sources, listing.as_ref()));
        loaded.diagnostics.extend(lints);
        let Loaded { config, diagnostics, .. } = &loaded;
        let errors = diagnostics.iter().filter(|it| it.severity == Severity::Error).count();
        let warnings = diagnostics.len() - errors;
        if args.json {
            let policies = config.iter().flat_map(|config| config.policies());
            let hashes: serde_json::Map<_, _> =
                policies.map(|(name, policy)| (name.into(), policy.hash().into())).collect();
            let file = path.to_string_lossy();
            let valid = config.is_some();
            print_json(&json!({ "file": file, "valid": valid, "policies": hashes, "diagnostics": diagnostics }))?;
        } else {
            loaded.report();
            let verdict = if errors > 0 { paint(BAD, count(errors, "error")) } else { paint(GOOD, "ok") };
            let also = if warnings > 0 { format!(", {}", count(warnings, "warning")) } else { String::new() };
            print(&format!("{}: {verdict}{also}\n", shown(path)))?;
        }
        Ok(match (errors, warnings) {
            (1.., _) => Status::BadInput,
            (0, 1..) if args.deny_warnings => Status::Findings,
            _ => Status::Fine,
        })
    });
    Ok(statuses.collect::<Result<Vec<_>>>()?.into_iter().max().unwrap_or(Status::Fine))
}
