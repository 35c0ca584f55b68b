//! The `toolweir` command.

mod admin;
mod check;
mod completions;
mod diagnostics;
mod diff;
mod eval;
mod export;
mod files;
mod grant;
mod init;
mod learn;
mod ledger;
mod local;
mod lookup;
mod pin;
mod policies;
mod protect;
mod replay;
mod scan;
mod schema;
mod secret;
mod service;
mod style;
mod test;
mod watcher;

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
    Protect(protect::Args),
    Lookup(lookup::Args),
    Policies(policies::Args),
    Check(check::Args),
    Eval(eval::Args),
    Test(test::Args),
    Diff(diff::Args),
    Replay(replay::Args),
    Learn(learn::Args),
    Pin(pin::Args),
    #[command(subcommand)]
    Grant(grant::Command),
    #[command(subcommand)]
    Admin(admin::add::Command),
    #[command(subcommand)]
    Export(export::Command),
    Run(local::run::Args),
    Accept(local::accept::Args),
    Serve(local::serve::Args),
    Console(local::console::Args),
    Ledger(ledger::Args),
    #[command(subcommand)]
    Approvals(admin::approvals::Command),
    #[command(subcommand)]
    Audit(admin::audit::Command),
    Usage(admin::usage::Args),
    Login(admin::login::Args),
    Apply(admin::live::ApplyArgs),
    Pull(admin::live::PullArgs),
    Versions(admin::live::VersionsArgs),
    Rollback(admin::live::RollbackArgs),
    /// Stop every call of a grant, or to a server, and void its approvals; or list the freezes
    Freeze(admin::freeze::Args),
    /// Lift a freeze
    Unfreeze(admin::freeze::Args),
    Schema(schema::Args),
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
    toolweir_native::child::reap_if_asked();
    ExitCode::from(run(Cli::parse().command).unwrap_or_else(|error| fail(&error)) as u8)
}

fn run(command: Command) -> anyhow::Result<Status> {
    match command {
        Command::Init(args) => init::run(&args),
        Command::Scan(args) => scan::run(&args),
        Command::Protect(args) => protect::run(&args),
        Command::Lookup(args) => lookup::run(&args),
        Command::Policies(args) => policies::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Eval(args) => eval::run(&args),
        Command::Grant(command) => grant::run(&command),
        Command::Export(command) => export::run(&command),
        Command::Run(args) => local::run::run(&args),
        Command::Accept(args) => local::accept::run(&args),
        Command::Serve(args) => local::serve::run(&args),
        Command::Console(args) => local::console::run(&args),
        Command::Ledger(args) => ledger::run(&args),
        Command::Test(args) => test::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Replay(args) => replay::run(&args),
        Command::Learn(args) => learn::run(&args),
        Command::Pin(args) => pin::run(&args),
        Command::Admin(command) => admin::add::run(&command),
        Command::Approvals(command) => admin::approvals::run(&command),
        Command::Audit(command) => admin::audit::run(&command),
        Command::Usage(args) => admin::usage::run(&args),
        Command::Login(args) => admin::login::run(&args),
        Command::Apply(args) => admin::live::apply(&args),
        Command::Pull(args) => admin::live::pull(&args),
        Command::Versions(args) => admin::live::versions(&args),
        Command::Rollback(args) => admin::live::rollback(&args),
        Command::Freeze(args) => admin::freeze::freeze(&args),
        Command::Unfreeze(args) => admin::freeze::unfreeze(&args),
        Command::Schema(args) => schema::run(&args),
        Command::Completions(args) => completions::run(&args, Cli::command()),
    }
}

fn fail(error: &anyhow::Error) -> Status {
    anstream::eprintln!("{}: {error:#}", style::paint(style::BAD, "error"));
    if error.is::<admin::Declined>() { Status::Findings } else { Status::BadInput }
}
