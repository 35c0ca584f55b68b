//! `toolweir init`: from a server to a policy, a config with a first grant, and a test file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};
use toolweir::authoring::catalogue::slug;
use toolweir::authoring::draft::token_sha256;
use toolweir::authoring::recommend::starter_tests;
use toolweir::document::Source;
use toolweir::printable;

use crate::Status;
use crate::scan::target::Address;
use crate::scan::{self, Endpoint, SourceArgs, report};
use crate::{files, secret};

const POLICY: &str = "policy.json";
const CONFIG: &str = "toolweir.json";
const TESTS: &str = "policy.test.yaml";
/// The config's name for the policy.
const POLICY_NAME: &str = "recommended";
/// Stands in for the URL of a server that was not reached by one.
const EXAMPLE_URL: &str = "http://127.0.0.1:3000/mcp";

/// Scan one server, and write policy.json, toolweir.json and policy.test.yaml for it.
///
/// The first grant's token is printed once, alone, on standard output. Nothing is overwritten.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// The folder to write to
    #[arg(long, value_name = "DIR", default_value = ".")]
    dir: PathBuf,
    /// The name of the first grant
    #[arg(long, value_name = "NAME", default_value = "agent")]
    grant: String,
    /// The URL at which the gateway will reach the server, if that is not the target
    #[arg(long, value_name = "URL")]
    upstream: Option<String>,
}

#[derive(Serialize)]
struct Config {
    version: &'static str,
    servers: Value,
    policies: Value,
    grants: Value,
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    refuse_to_overwrite(&args.dir)?;
    let upstream = args.upstream.as_deref().map(|url| Endpoint::typed(url, &[]));
    let upstream = upstream.transpose().context("--upstream")?;
    let (target, list, record) = scan::single(&args.source)?;
    let scanned = match &target.address {
        Address::Http(endpoint) => Some(&**endpoint),
        _ => None,
    };
    let name = slug(&record.server.name);
    let mut to_do = Vec::new();
    let server =
        server(&name, upstream.as_ref().or(scanned), scanned, args.source.login, &mut to_do);
    let token = secret::new_token()?;
    let hash = token_sha256(&token);
    let config = Config {
        version: "1",
        servers: json!({ &name: server }),
        policies: json!({ POLICY_NAME: POLICY }),
        grants: json!({ &args.grant: { "server": name, "policy": POLICY_NAME, "token_sha256": hash } }),
    };
    let tests = starter_tests(POLICY, list.tools.iter().zip(&record.tools), args.source.options());
    let policy = record.policy.to_string();
    let config = report::json(&config);
    let included = |_: &str| Ok(Source::new(POLICY, &policy));
    toolweir::gateway::Config::load_with(&Source::new(CONFIG, &config), included)
        .context("the config would not load: check --grant")?;
    files::write_all_or_none(&args.dir, &[(POLICY, policy), (CONFIG, config), (TESTS, tests)])?;

    anstream::eprintln!("Wrote {POLICY}, {CONFIG} and {TESTS} in {}", args.dir.display());
    anstream::eprintln!(
        "Tools: {}. Review the policy before you deploy it.",
        report::category_counts(&record.tools)
    );
    for line in report::warnings(&record).into_iter().map(|(_, line)| line).chain(to_do) {
        anstream::eprintln!("note: {}", printable(&line));
    }
    anstream::eprintln!("The token of the grant \"{}\" is not stored, so keep it now:", args.grant);
    files::print(&format!("{token}\n"))?;
    secret::ensure_in_env_file(&args.dir)?;
    Ok(Status::Fine)
}

/// Checked before the scan, so that nothing is started in vain. Writing checks again.
fn refuse_to_overwrite(dir: &Path) -> Result<()> {
    for path in [POLICY, CONFIG, TESTS].map(|name| dir.join(name)) {
        ensure!(
            path.symlink_metadata().is_err(),
            "{} exists, and init overwrites nothing; move it, or choose another --dir",
            path.display()
        );
    }
    Ok(())
}

/// The config's entry for the server. Each credential becomes a reference to the environment.
fn server(
    name: &str,
    upstream: Option<&Endpoint>,
    scanned: Option<&Endpoint>,
    signs_in: bool,
    to_do: &mut Vec<String>,
) -> Value {
    match upstream {
        None => to_do.push(format!("the gateway needs an HTTP URL: set the server's \"url\" in {CONFIG}")),
        Some(endpoint) if !endpoint.is_public() => to_do.push(format!(
            "parts of the URL that may be secret were left out: check the server's \"url\" in {CONFIG}"
        )),
        Some(_) => {}
    }
    let url = upstream.map_or(EXAMPLE_URL.to_owned(), Endpoint::public_url);
    let mut headers = BTreeMap::new();
    let names = scanned.into_iter().flat_map(Endpoint::header_names);
    for header in names.filter(|name| !(signs_in && name.eq_ignore_ascii_case("authorization"))) {
        let variable = format!("UPSTREAM_{name}_{header}").to_uppercase();
        let variable = variable.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        to_do.push(format!(
            "set {variable} in the gateway's environment to the whole {header} header"
        ));
        headers.insert(header, format!("${{{variable}}}"));
    }
    if signs_in {
        to_do.push(format!("once the gateway runs, sign it in with `toolweir login {name}`"));
    }
    let members = [
        ("url", Some(json!(url))),
        ("headers", (!headers.is_empty()).then(|| json!(headers))),
        ("oauth", signs_in.then(|| json!({ "grant": "authorization_code" }))),
    ];
    members.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}
