//! The servers in an MCP client's configuration: `mcpServers`, or VS Code's `servers`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::http::Endpoint;
use super::stdio::Program;
use super::target::Address;

/// Each enabled server's name and address; `None` if the text is not a client's configuration.
pub(super) fn servers(text: &str) -> Result<Option<Vec<(String, Address)>>> {
    if !text.contains("\"mcpServers\"") && !text.contains("\"servers\"") {
        return Ok(None);
    }
    // Editors allow comments and trailing commas in these files.
    let config: Value =
        jsonc_parser::parse_to_serde_value(text, &Default::default()).context("not JSON")?;
    let places = ["/mcpServers", "/servers", "/mcp/servers"];
    let found = places.iter().find_map(|place| config.pointer(place));
    let Some(servers) = found.filter(|_| !config.get("tools").is_some_and(Value::is_array)) else {
        return Ok(None);
    };
    let servers = servers.as_object().context("its servers must be an object, keyed by name")?;
    let enabled = servers.iter().filter(|(_, entry)| {
        entry.get("disabled") != Some(&true.into()) && entry.get("enabled") != Some(&false.into())
    });
    let addresses = enabled.map(|(name, entry)| {
        let unusable = |error| Address::Unusable(format!("{error:#}"));
        (name.clone(), address(entry).unwrap_or_else(unusable))
    });
    let addresses: Vec<_> = addresses.collect();
    ensure!(!addresses.is_empty(), "it has no enabled servers");
    Ok(Some(addresses))
}

fn address(entry: &Value) -> Result<Address> {
    let text = |key: &str| entry.get(key).and_then(Value::as_str);
    if let Some(command) = text("command") {
        let args = match entry.get("args") {
            None | Some(Value::Null) => Some(Vec::new()),
            Some(args) => args.as_array().and_then(|args| args.iter().map(scalar).collect()),
        };
        let args = args.context("\"args\" must be a list of strings")?;
        let program = Program::configured(command, &args, &strings(entry, "env")?, text("cwd"))?;
        return Ok(Address::Stdio(program.into()));
    }
    let Some(url) = ["url", "serverUrl", "httpUrl"].into_iter().find_map(text) else {
        bail!("it has neither a \"command\" nor a \"url\"");
    };
    ensure!(
        text("type") != Some("sse"),
        "it uses the HTTP+SSE transport of 2024; Toolweir speaks only Streamable HTTP"
    );
    Ok(Address::Http(Endpoint::configured(url, &strings(entry, "headers")?)?.into()))
}

/// Errors name the key and never the value, which may be a secret.
fn strings(entry: &Value, key: &str) -> Result<BTreeMap<String, String>> {
    let Some(value) = entry.get(key).filter(|value| !value.is_null()) else {
        return Ok(BTreeMap::new());
    };
    let pair = |(name, value): (&String, &Value)| Some((name.clone(), scalar(value)?));
    let pairs = value.as_object().and_then(|members| members.iter().map(pair).collect());
    pairs.with_context(|| format!("\"{key}\" must be an object of strings"))
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
