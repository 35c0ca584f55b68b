//! The paths by which an agent with several servers can be made to leak, and rules that cut them.
//!
//! A leak needs private data, strangers' text that asks for it, and a way out. No one server need have
//! all three. The drafted rules note the first two, and close every way out while both notes stand.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::catalogue::slug;
use super::draft::token_sha256;
use super::record::{ScanRecord, Transport};
use super::risk::Role;

const PRIVATE_NOTE: &str = "private_data";
const STRANGERS_NOTE: &str = "strangers_text";
/// A note must outlast the conversation in which the model read something.
const NOTE_LIFETIME: &str = "24h";
/// Stands in for the URL of a server that was not reached by one.
const EXAMPLE_URL: &str = "http://127.0.0.1:3000/mcp";

/// Several servers that one agent uses, each under its recommended policy.
pub struct Leaks<'r> {
    /// Each with a name that a config can give it.
    servers: Vec<(String, &'r ScanRecord)>,
}

#[derive(Serialize)]
struct Config {
    version: &'static str,
    servers: Map<String, Value>,
    grants: Value,
    policies: Map<String, Value>,
}

impl<'r> Leaks<'r> {
    /// Takes the servers in the order in which they are to be shown.
    pub fn new(records: &'r [ScanRecord]) -> Self {
        let mut servers: Vec<(String, &ScanRecord)> = Vec::new();
        for record in records {
            let stem = slug(&record.server.contact.label);
            let numbered = (2..).map(|number| format!("{stem}-{number}"));
            let mut names = std::iter::once(stem.clone()).chain(numbered);
            let name = names.find(|name| servers.iter().all(|(taken, _)| taken != name));
            servers.push((name.unwrap_or_default(), record));
        }
        Self { servers }
    }

    /// Whether there is any path: some tools play each of the three roles.
    pub fn exist(&self) -> bool {
        let roles = [Role::PrivateData, Role::StrangersText, Role::WayOut];
        roles.into_iter().all(|role| !self.playing(role).is_empty())
    }

    /// Each server that has tools in a role, with those tools. Every choice of one tool from each
    /// role is a path.
    pub fn playing(&self, role: Role) -> Vec<(&str, Vec<&'r str>)> {
        let all = self.servers.iter().map(|(name, record)| (name.as_str(), tools_in(record, role)));
        all.filter(|(_, tools)| !tools.is_empty()).collect()
    }

    /// A config that grants one token all the servers. Each policy extends the recommended one with
    /// the rules that cut the paths; with `approvals`, they ask a person where they would deny.
    pub fn draft(&self, token: &str, approvals: bool) -> impl Serialize {
        let mut servers = Map::new();
        let mut policies = Map::new();
        let mut granted = Map::new();
        for (name, record) in &self.servers {
            let contact = &record.server.contact;
            let url =
                if contact.transport == Transport::Http { &contact.source } else { EXAMPLE_URL };
            let tools = if self.exist() { cutting_rules(record, approvals) } else { Map::new() };
            let policy = json!({ "version": "1", "default": "deny", "extends": record.policy, "tools": tools });
            servers.insert(name.clone(), json!({ "url": url }));
            policies.insert(name.clone(), policy);
            granted.insert(name.clone(), name.as_str().into());
        }
        let grant = json!({ "servers": granted, "token_sha256": token_sha256(token) });
        Config { version: "1", servers, grants: json!({ "agent": grant }), policies }
    }
}

/// The tools in a role that the policy lets an agent call, if only with a person's consent.
fn tools_in(record: &ScanRecord, role: Role) -> Vec<&str> {
    let playing = record.tools.iter().filter(|tool| tool.roles.contains(&role));
    let mut names = Vec::from_iter(playing.map(|tool| tool.name.as_str()));
    names.retain(|name| !record.policy.denies(name));
    names.sort_unstable();
    names.dedup();
    names
}

fn cutting_rules(record: &ScanRecord, approvals: bool) -> Map<String, Value> {
    let note = |name| json!({ "as": name, "for": NOTE_LIFETIME });
    let noted = |name| json!({ "path": format!("memory.{name}"), "op": "exists" });
    let closed = json!({
        "conditions": [noted(PRIVATE_NOTE), noted(STRANGERS_NOTE)],
        "on_deny": "You have read both private data and text that strangers wrote, so you may not send anything out by yourself.",
    });
    let mut entries = Map::new();
    for (role, key, rule) in [
        (Role::PrivateData, "remember", note(PRIVATE_NOTE)),
        (Role::StrangersText, "remember", note(STRANGERS_NOTE)),
        (Role::WayOut, if approvals { "approve_if" } else { "deny_if" }, closed),
    ] {
        let names = tools_in(record, role).join(", ");
        // Two roles may have the very same tools, and so one entry.
        if !names.is_empty()
            && let Some(rules) = entries.entry(names).or_insert(json!({})).as_object_mut()
            && let Some(list) = rules.entry(key).or_insert(json!([])).as_array_mut()
        {
            list.push(rule);
        }
    }
    entries
}
