//! The `toolweir` command.

mod check;
mod completions;
mod diagnostics;
mod eval;
mod export;
mod files;
mod grant;
mod http;
mod init;
mod ledger;
mod lookup;
mod scan;
mod style;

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
    Init(init::Args),
    Scan(scan::Args),
    Lookup(lookup::Args),
    Check(check::Args),
    Eval(eval::Args),
    #[command(subcommand)]
    Grant(grant::Command),
    #[command(subcommand)]
    Export(export::Command),
    Ledger(ledger::Args),
    Completions(completions::Args),
}

/// How a command came out, from best to worst.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum Status {
    Fine = 0,
    Findings = 1,
    BadInput = 2,
}

fn main() -> ExitCode {
    ExitCode::from(run(Cli::parse().command).unwrap_or_else(|error| fail(&error)) as u8)
}

fn run(command: Command) -> anyhow::Result<Status> {
    match command {
        Command::Init(args) => init::run(&args),
        Command::Scan(args) => scan::run(&args),
        Command::Lookup(args) => lookup::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Eval(args) => eval::run(&args),
        Command::Grant(command) => grant::run(&command),
        Command::Export(command) => export::run(&command),
        Command::Ledger(args) => ledger::run(&args),
        Command::Completions(args) => completions::run(&args, Cli::command()),
    }
}

fn fail(error: &anyhow::Error) -> Status {
    anstream::eprintln!("{}: {error:#}", style::paint(style::BAD, "error"));
    Status::BadInput
}
