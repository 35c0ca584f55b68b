//! `toolweir grant`, whose `add` makes a token and writes its hash into a config.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use toolweir::authoring::draft::{Draft, Holders, NewGrant};
use toolweir::document::Source;
use toolweir::gateway::Config;
use toolweir::printable;

use crate::admin::tokens;
use crate::files::{self, print, shown};
use crate::style::{STRONG, paint};
use crate::{Status, secret};

const EMPTY_CONFIG: &str = "{\n  \"version\": \"1\",\n  \"policies\": {},\n  \"grants\": {}\n}\n";

/// Manage who may call a server.
#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Add(AddArgs),
    #[command(flatten)]
    Tokens(tokens::Command),
}

/// Add a grant to a config, and print its token once, alone, on standard output.
#[derive(clap::Args)]
pub(crate) struct AddArgs {
    /// What audit records call it
    name: String,
    /// The config, which is created if there is none
    #[arg(long, value_name = "FILE", default_value = "toolweir.json")]
    config: PathBuf,
    /// One of the config's policies, or the path of another [default: the only one]
    #[arg(long, value_name = "NAME|FILE")]
    policy: Option<String>,
    /// One of the config's servers [default: the only one]
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// When the grant ends, such as 2030-01-31
    #[arg(long, value_name = "TIME")]
    expires: Option<String>,
    /// Where clients reach the gateway, for the snippets
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:8080/mcp")]
    url: String,
}

pub(crate) fn run(command: &Command) -> Result<Status> {
    match command {
        Command::Add(args) => add(args),
        Command::Tokens(command) => tokens::run(command, Holders::Grants),
    }
}

fn add(args: &AddArgs) -> Result<Status> {
    let path = &args.config;
    let folder = std::path::absolute(path)?.with_file_name("");
    let _lock = files::lock_folder_of(path);
    let source = match path.try_exists()? {
        true => files::read_source(path)?,
        false => Source::new(path.to_string_lossy(), EMPTY_CONFIG),
    };
    let config = files::load_without_warnings(source.clone(), path)?;
    ensure!(
        !config.is_bare(),
        "{0} is a bare policy, which has no grants. Start a config with: --config toolweir.json --policy {0}",
        shown(path)
    );

    let mut grant = NewGrant::default();
    grant.name = args.name.clone();
    grant.expires = args.expires.clone();
    let (policy_name, policy_path) = policy(args, &config, &folder)?;
    grant.policy = policy_name;
    grant.policy_path = policy_path;
    grant.server.clone_from(&args.server);
    let servers: Vec<_> = config.servers().collect();
    let server = args.server.as_deref().map_or_else(|| only(&servers, "--server"), Ok)?;

    let token = secret::new_token()?;
    let edited = Draft::parse(source)?.with_grant(&grant, &token)?;
    files::save(path, &edited).context("the grant was not added")?;

    anstream::eprintln!(
        "Added the grant \"{}\" to {}. Its token is not stored, so keep it now:\n",
        printable(&args.name),
        shown(path)
    );
    print(&format!("{token}\n"))?;
    anstream::eprintln!("{}", snippets(server, &args.url));
    secret::ensure_in_env_file(&path.with_file_name(""))?;
    Ok(Status::Fine)
}

/// The name of the grant's policy, and its path from the config's folder if the config lacks it.
fn policy(args: &AddArgs, config: &Config, folder: &Path) -> Result<(String, Option<String>)> {
    let names: Vec<_> = config.policies().map(|(name, _)| name).collect();
    let given = args.policy.as_deref().map_or_else(|| only(&names, "--policy"), Ok)?;
    if names.contains(&given) || !Path::new(given).is_file() {
        return Ok((given.into(), None));
    }
    let file = std::path::absolute(given)?;
    let name = file.file_stem().unwrap_or_default().to_string_lossy();
    ensure!(
        !names.contains(&&*name),
        "the config has a policy called {0} already: pass --policy {0}",
        printable(&name)
    );
    let path = pathdiff::diff_paths(&file, folder).unwrap_or(file.clone());
    Ok((name.into(), Some(path.to_string_lossy().into())))
}

fn only<'n>(names: &[&'n str], option: &str) -> Result<&'n str> {
    match names {
        [name] => Ok(name),
        [] => bail!("the config has no policy: pass {option} with the path of one"),
        _ => bail!("pass {option} with one of: {}", printable(&names.join(", "))),
    }
}

/// Settings for common clients. They name the token's variable and not the token, so that they can
/// be committed.
fn snippets(server: &str, url: &str) -> String {
    let quoted = shlex::try_quote(url).unwrap_or_default();
    let entry = |token: &str| json!({ "type": "http", "url": url, "headers": { "Authorization": format!("Bearer {token}") } });
    let clients = [
        (
            "Claude Code",
            format!(
                "claude mcp add --transport http {server} {quoted} --header \"Authorization: Bearer $TOOLWEIR_TOKEN\""
            ),
        ),
        (
            "Codex",
            format!("codex mcp add {server} --url {quoted} --bearer-token-env-var TOOLWEIR_TOKEN"),
        ),
        (
            "Cursor, in .cursor/mcp.json",
            json!({ "mcpServers": { server: entry("${env:TOOLWEIR_TOKEN}") } }).to_string(),
        ),
        (
            "VS Code, in .vscode/mcp.json",
            json!({ "servers": { server: entry("${env:TOOLWEIR_TOKEN}") } }).to_string(),
        ),
    ];
    let clients = clients
        .map(|(client, text)| format!("\n{}\n  {}\n", paint(STRONG, client), printable(&text)));
    format!("\nPut it in TOOLWEIR_TOKEN, and connect a client:\n{}", clients.concat())
}
