//! `toolweir schema`

use anyhow::Result;
use toolweir::authoring::json_schema;

use crate::Status;
use crate::files::print;

/// Print the JSON Schema of a policy or a config, for an editor.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(default_value = "policy")]
    of: Document,
}

#[derive(Clone, clap::ValueEnum)]
enum Document {
    Policy,
    Config,
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    let schema = match args.of {
        Document::Policy => json_schema::policy(),
        Document::Config => json_schema::config(),
    };
    print(&format!("{schema:#}\n"))?;
    Ok(Status::Fine)
}
