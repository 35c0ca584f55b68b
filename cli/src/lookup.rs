//! `toolweir lookup`: finds a server in the records that `scan --out` stored.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use toolweir::printable;

use crate::Status;
use crate::files::print;
use crate::scan::report::{self, Format, FormatArgs};
use crate::scan::store::Store;

/// Show a server's record from a catalogue that `scan --out` wrote.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// What the server calls itself, its file's name, its key in mcpServers, or part of one
    name: String,
    /// The catalogue's folder
    #[arg(long = "in", value_name = "DIR", env = "TOOLWEIR_CATALOGUE", default_value = ".")]
    catalogue: PathBuf,
    #[command(flatten)]
    format: FormatArgs,
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    // An error may quote a file that someone else wrote.
    show(args).map_err(|error| anyhow!("{}", printable(&format!("{error:#}"))))
}

fn show(args: &Args) -> Result<Status> {
    let store = Store::open(&args.catalogue);
    let folder = args.catalogue.display();
    let index = store.index()?.with_context(|| {
        format!("there is no catalogue in {folder}; pass --in with the folder of `scan --out`")
    })?;
    let format = args.format.choice();
    match index.find(&args.name).as_slice() {
        [] => {
            anstream::eprintln!("no server in the catalogue matches \"{}\"", printable(&args.name));
            return Ok(Status::Findings);
        }
        [entry] => print(&report::full(&store.record(entry)?, format))?,
        entries if format == Format::Json => {
            entries
                .iter()
                .try_for_each(|entry| print(&report::json_line(&store.record(entry)?)))?;
        }
        entries => {
            print(&report::catalogue_heading(format))?;
            entries.iter().try_for_each(|entry| print(&report::entry(entry, format)))?;
            anstream::eprintln!("{} servers match; name one, or its source", entries.len());
        }
    }
    Ok(Status::Fine)
}
