//! An MCP client's own configuration, and the servers in it.

mod address;
pub(crate) mod document;
mod kind;
mod variables;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

pub(crate) use self::address::{URL_KEYS, required};
use self::document::{Node, Syntax};
pub(crate) use self::kind::{Client, usual_paths};
use super::target::{Address, Target};

/// The keys that lead to a table of servers.
const PLACES: [&[&str]; 5] = [
    &["mcpServers"],
    &["mcp_servers"],
    &["servers"],
    &["mcp", "servers"],
    &["settings", "mcp", "servers"],
];

pub(crate) struct ClientFile {
    pub(crate) path: PathBuf,
    pub(crate) client: Client,
    pub(crate) syntax: Syntax,
    /// The folder of the project or plugin that the whole file belongs to.
    pub(crate) project: Option<PathBuf>,
    pub(crate) text: String,
    root: Node,
}

/// One server in a client's file.
pub(crate) struct Entry<'a> {
    pub(crate) file: &'a ClientFile,
    /// The keys that lead to it, of which the last is its name.
    pub(crate) place: Vec<String>,
    /// Its name, with its project's if the file has several.
    pub(crate) label: String,
    pub(crate) node: &'a Node,
    pub(crate) is_enabled: bool,
    project: Option<&'a Path>,
}

impl ClientFile {
    pub(crate) fn parse(path: &Path, text: &str) -> Result<Self> {
        let path = std::path::absolute(path)?;
        let client = if is_toml(text) { Client::Codex } else { Client::of(&path) };
        let syntax = if client == Client::Codex { Syntax::Toml } else { Syntax::Json };
        let root = document::parse(text, syntax)?;
        let project = kind::project_of(&path).map(Path::to_owned);
        Ok(Self { path, client, syntax, project, text: text.to_owned(), root })
    }

    /// `None` if the text is something else, such as a saved list of tools.
    pub(super) fn recognise(path: &Path, text: &str) -> Result<Option<Self>> {
        let has = |keys: &[&str]| keys.iter().any(|key| text.contains(&format!("\"{key}\"")));
        let is_meant = Client::of(&std::path::absolute(path)?) != Client::Other
            || is_toml(text)
            || has(&["mcpServers", "servers"]);
        if !is_meant && !has(&["command", "url"]) {
            return Ok(None);
        }
        let file = match Self::parse(path, text) {
            Err(_) if !is_meant => return Ok(None),
            parsed => parsed?,
        };
        let is_list = file.root.get("tools").is_some_and(|tools| tools.list().is_some())
            || file.root.get("result").is_some()
            || file.root.list().is_some();
        let has_servers = file.client != Client::Other || !file.tables().is_empty();
        Ok((has_servers && !is_list).then_some(file))
    }

    /// Every server, by name within each table of them.
    pub(crate) fn entries(&self) -> Result<Vec<Entry<'_>>> {
        let mut entries = Vec::new();
        for (keys, table) in self.tables() {
            let own_project = match keys.as_slice() {
                ["projects", folder, _] => Some(*folder),
                _ => None,
            };
            let switched_off = own_project
                .and_then(|folder| self.root.at(&["projects", folder, "disabledMcpServers"]))
                .and_then(Node::list)
                .unwrap_or_default();
            if let Some(path) = table.text() {
                bail!("its servers are in another file, {path}; name that one");
            }
            let servers = table.table().context("its servers must be an object, keyed by name")?;
            // Beside a plugin's servers may stand other keys, such as "$schema".
            let servers = servers.into_iter().filter(|(_, it)| !keys.is_empty() || is_server(it));
            entries.extend(servers.map(|(name, node)| Entry {
                file: self,
                place: keys.iter().chain([&name]).map(|&key| key.to_owned()).collect(),
                label: own_project.map_or(name.to_owned(), |folder| format!("{name} ({folder})")),
                node,
                is_enabled: node.boolean_at("disabled") != Some(true)
                    && node.boolean_at("enabled") != Some(false)
                    && !switched_off.iter().any(|it| it.text() == Some(name)),
                project: own_project.map(Path::new).or(self.project.as_deref()),
            }));
        }
        Ok(entries)
    }

    /// The server that these keys lead to.
    pub(crate) fn entry(&self, place: &[String]) -> Result<Entry<'_>> {
        let found = self.entries()?.into_iter().find(|entry| entry.place == place);
        found.context("it is no longer in the file")
    }

    /// Each table of servers, with the keys that lead to it.
    fn tables(&self) -> Vec<(Vec<&str>, &Node)> {
        let found = PLACES.iter().filter_map(|keys| Some((keys.to_vec(), self.root.at(keys)?)));
        let mut tables: Vec<_> = found.collect();
        // Claude Code keeps each project's private servers in the user's file.
        let projects = self.root.get("projects").and_then(Node::table).unwrap_or_default();
        tables.extend(projects.into_iter().filter_map(|(folder, project)| {
            Some((vec!["projects", folder, "mcpServers"], project.get("mcpServers")?))
        }));
        // A plugin's `.mcp.json` may be nothing but its servers.
        let may_be_bare = matches!(self.client, Client::ClaudeCode | Client::Other)
            && !self.path.ends_with(".claude.json")
            && !self.path.ends_with("plugin.json");
        if tables.is_empty()
            && may_be_bare
            && self.root.members().iter().any(|it| is_server(&it.node))
        {
            tables.push((Vec::new(), &self.root));
        }
        tables
    }
}

impl Entry<'_> {
    pub(crate) fn name(&self) -> &str {
        self.place.last().map_or("", String::as_str)
    }

    /// The server, to be scanned. An entry that cannot be used is one too, and says why.
    pub(crate) fn target(&self) -> Target {
        let unusable = |error| (Address::Unusable(format!("{error:#}")), Vec::new());
        let (address, notes) = self.address().unwrap_or_else(unusable);
        let key = format!("{:?}\0{}", self.file.path, self.label);
        Target { label: self.label.clone(), key, address, notes }
    }
}

fn is_server(node: &Node) -> bool {
    ["command"].iter().chain(&URL_KEYS).any(|key| node.text_at(key).is_some())
}

/// Whether text is Codex's, whatever its file is called.
fn is_toml(text: &str) -> bool {
    text.lines().any(|line| line.trim_start().starts_with("[mcp_servers"))
}
