//! Fills in the variables of one server's entry, by the rules of its client.

use std::env;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use anyhow::{Result, bail};

use super::Client::{ClaudeCode, Cursor, Gemini, Other, VsCode};
use super::Entry;
use super::document::Node;
use crate::scan::secrets::Secrets;

/// Stands in for a value that the client would ask for. Most servers list their tools with any key.
const PLACEHOLDER: &str = "toolweir-placeholder";

pub(super) struct Variables<'a> {
    entry: &'a Entry<'a>,
    /// The values that came from the environment.
    pub(super) secrets: Secrets,
    /// What was not known, and what was used in its place.
    pub(super) notes: Vec<String>,
}

/// What a reference stands for.
enum Meaning {
    /// The client leaves it as it is written.
    Itself,
    Plain(String),
    Secret(String),
    Unknown {
        why: String,
        stand_in: Option<String>,
    },
}

impl<'a> Variables<'a> {
    pub(super) fn new(entry: &'a Entry<'a>) -> Self {
        Self { entry, secrets: Secrets::default(), notes: Vec::new() }
    }

    /// For an argument, a header or an `env` value, where a stand-in may take an unknown's place.
    pub(super) fn expand(&mut self, text: &str) -> Result<String> {
        self.fill(text, true)
    }

    /// For a command, a path or a URL, where a stand-in would lead somewhere else.
    pub(super) fn expand_exactly(&mut self, text: &str) -> Result<String> {
        self.fill(text, false)
    }

    fn fill(&mut self, text: &str, takes_stand_in: bool) -> Result<String> {
        let client = self.entry.file.client;
        if !client.has_variables() {
            return Ok(text.to_owned());
        }
        let mut filled = String::new();
        let mut rest = text;
        if matches!(client, VsCode | Cursor)
            && let Some((home, path)) = env::home_dir().zip(text.strip_prefix('~'))
            && (path.is_empty() || path.starts_with(std::path::is_separator))
        {
            (filled, rest) = (home.to_string_lossy().into(), path);
        }
        while let Some((before, after)) = rest.split_once('$') {
            filled += before;
            let Some((inside, written, after)) = reference(after, client == Gemini) else {
                filled.push('$');
                rest = after;
                continue;
            };
            rest = after;
            match self.meaning(inside, &written) {
                Meaning::Itself => filled += &written,
                Meaning::Plain(value) => filled += &value,
                Meaning::Secret(value) => {
                    self.secrets.add(&value);
                    filled += &value;
                }
                Meaning::Unknown { why, stand_in: Some(value) } if takes_stand_in => {
                    let note = format!("{why}, so the scan used \"{value}\"");
                    if !self.notes.contains(&note) {
                        self.notes.push(note);
                    }
                    filled += &value;
                }
                Meaning::Unknown { why, .. } => bail!("{why}"),
            }
        }
        Ok(filled + rest)
    }

    fn meaning(&self, inside: &str, written: &str) -> Meaning {
        let client = self.entry.file.client;
        let (name, fallback) =
            inside.split_once(":-").map_or((inside, None), |(name, rest)| (name, Some(rest)));
        if let Some(value) = self.predefined(name) {
            return Meaning::Plain(value);
        }
        let (name, stand_in) = match (client, name.split_once([':', '.'])) {
            (VsCode | Other, Some(("input" | "config" | "command", id)))
            | (ClaudeCode | Other, Some(("user_config", id))) => return self.asked(id, written),
            (VsCode | Cursor, Some(("env", name))) => (name, Some("")),
            (VsCode | Cursor, _) => return Meaning::Itself,
            // Claude Code sets its own variables, so their text as written would be wrong.
            (ClaudeCode, None) if !name.starts_with("CLAUDE_") => (name, Some(written)),
            (Gemini, _) => (name, Some(written)),
            (_, Some(("env", name))) => (name, None),
            _ => (name, None),
        };
        match (env::var(name), fallback) {
            (Ok(value), _) => Meaning::Secret(value),
            (_, Some(fallback)) => Meaning::Plain(fallback.to_owned()),
            // Programs such as mcp-remote fill in their own arguments from the entry's `env`.
            _ if self.defines(name, written) => Meaning::Itself,
            _ => Meaning::Unknown {
                why: format!("${{{name}}} is not set in the environment"),
                stand_in: stand_in.map(str::to_owned),
            },
        }
    }

    /// Whether the entry's `env` gives this variable a value other than the reference itself.
    fn defines(&self, name: &str, written: &str) -> bool {
        let value = self.entry.node.at(&["env", name]).and_then(Node::word);
        value.is_some_and(|value| !value.contains(written))
    }

    fn predefined(&self, name: &str) -> Option<String> {
        let file = self.entry.file;
        let project = || self.entry.project.map(PathBuf::from).or(env::current_dir().ok());
        // In a workspace of several folders, `${workspaceFolder:NAME}` chooses one.
        let name = if name.starts_with("workspaceFolder:") { "workspaceFolder" } else { name };
        let path = match (file.client, name) {
            (VsCode | Cursor | Other, "workspaceFolder" | "workspaceRoot" | "cwd")
            | (ClaudeCode | Other, "CLAUDE_PROJECT_DIR")
            | (Gemini | Other, "workspacePath") => project()?,
            (VsCode | Cursor | Other, "workspaceFolderBasename") => project()?.file_name()?.into(),
            (VsCode | Cursor | Other, "userHome") => env::home_dir()?,
            (VsCode | Cursor | Gemini | Other, "pathSeparator" | "/") => MAIN_SEPARATOR_STR.into(),
            (ClaudeCode | Other, "CLAUDE_PLUGIN_ROOT") | (Gemini | Other, "extensionPath") => {
                file.project.as_deref().or(file.path.parent()).map(Path::to_owned)?
            }
            _ => return None,
        };
        Some(path.to_string_lossy().into())
    }

    /// A value that the client gets from its user, and keeps where no other program can read it.
    fn asked(&self, id: &str, written: &str) -> Meaning {
        let suffix = id.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let variable = format!("TOOLWEIR_INPUT_{suffix}");
        let root = &self.entry.file.root;
        let inputs = root.get("inputs").or(root.at(&["mcp", "inputs"])).and_then(Node::list);
        let input = inputs.into_iter().flatten().find(|input| input.text_at("id") == Some(id));
        match env::var(&variable).ok().as_deref().or(input.and_then(|it| it.text_at("default"))) {
            Some(value) => Meaning::Secret(value.to_owned()),
            None => Meaning::Unknown {
                why: format!("only the client knows {written}, and {variable} is not set"),
                stand_in: Some(PLACEHOLDER.to_owned()),
            },
        }
    }
}

/// Of the text after a `$`: what the reference names, how it is written, and what follows it.
fn reference(text: &str, may_lack_braces: bool) -> Option<(&str, String, &str)> {
    if let Some((inside, rest)) = text.strip_prefix('{').and_then(|text| text.split_once('}')) {
        return Some((inside, format!("${{{inside}}}"), rest));
    }
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
    let (name, rest) = text.split_at(end);
    (may_lack_braces && !name.is_empty()).then(|| (name, format!("${name}"), rest))
}
