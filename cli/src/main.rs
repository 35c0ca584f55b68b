//! The `toolweir` command.

mod completions;
mod lookup;
mod scan;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// A policy gateway for the Model Context Protocol.
///
/// Exit status: 0 fine or allowed; 1 denied, failed or findings; 2 bad usage or bad input.
#[derive(Parser)]
#[command(name = "toolweir", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Scan(scan::Args),
    Lookup(lookup::Args),
    Completions(completions::Args),
}

/// How a command that ran to its end came out. Bad usage and bad input are errors instead.
enum Status {
    Fine,
    Findings,
}

fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Ok(Status::Fine) => ExitCode::SUCCESS,
        Ok(Status::Findings) => ExitCode::from(1),
        Err(error) => {
            anstream::eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn run(command: Command) -> anyhow::Result<Status> {
    match command {
        Command::Scan(args) => scan::run(&args),
        Command::Lookup(args) => lookup::run(&args),
        Command::Completions(args) => completions::run(&args, Cli::command()),
    }
}
