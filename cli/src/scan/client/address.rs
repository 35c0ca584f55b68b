//! From a server's entry to the command that its client would start, or the URL it would call.

use std::collections::BTreeMap;
use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use toolweir::document::decode;

use super::document::Node;
use super::variables::Variables;
use super::{Client, Entry};
use crate::scan::http::Endpoint;
use crate::scan::secrets::{self, MASK};
use crate::scan::stdio::Program;
use crate::scan::target::Address;

/// Where an entry may have its URL. Gemini CLI takes `httpUrl` before `url`.
pub(crate) const URL_KEYS: [&str; 3] = ["httpUrl", "url", "serverUrl"];

type Strings = BTreeMap<String, String>;

impl Entry<'_> {
    /// Where the server is, and a note for each value that had to be made up.
    pub(super) fn address(&self) -> Result<(Address, Vec<String>)> {
        let mut variables = Variables::new(self);
        let url = URL_KEYS.into_iter().find_map(|key| self.node.text_at(key));
        let prefers_url = self.file.client == Client::Gemini
            || self.node.text_at("type").is_some_and(|kind| kind.contains("http") || kind == "sse");
        let address = match (self.node.text_at("command"), url) {
            (Some(command), url) if url.is_none() || !prefers_url => {
                Address::Stdio(self.program(command, &mut variables)?.into())
            }
            (_, Some(url)) => Address::Http(self.endpoint(url, &mut variables)?.into()),
            _ => bail!("it has neither a \"command\" nor a \"url\""),
        };
        Ok((address, variables.notes))
    }

    /// Whether `command` holds arguments too, which only Cursor allows.
    pub(crate) fn has_command_line(&self) -> bool {
        let command = self.node.text_at("command").unwrap_or_default();
        self.file.client == Client::Cursor
            && command.contains(' ')
            && Variables::new(self).expand_exactly(command).is_ok_and(|it| !Path::new(&it).exists())
    }

    fn program(&self, command: &str, variables: &mut Variables<'_>) -> Result<Program> {
        let words = match self.has_command_line() {
            true => shlex::split(command).context("the command has an unclosed quote")?,
            false => vec![command.to_owned()],
        };
        let (command, own_args) = words.split_first().context("the command is empty")?;
        let command = variables.expand_exactly(command)?;
        let args = self.args().context("\"args\" must be a list of strings")?;
        let args = own_args.iter().map(String::as_str).chain(args).map(|arg| variables.expand(arg));
        let args = args.collect::<Result<_>>()?;
        let env = self.environment(variables)?;
        let cwd = self.path_at("cwd", variables)?.or(self.project.map(PathBuf::from));
        if let Some(cwd) = &cwd {
            ensure!(cwd.is_dir(), "its folder, {}, does not exist", cwd.display());
        }
        Ok(Program::configured(command, args, env, cwd, variables.secrets.clone()))
    }

    /// The arguments as they are written; `None` if they are not a list of strings.
    pub(crate) fn args(&self) -> Option<Vec<&str>> {
        self.node.get("args").map_or(Some(&[][..]), Node::list)?.iter().map(Node::word).collect()
    }

    fn environment(&self, variables: &mut Variables<'_>) -> Result<Strings> {
        let mut environment = match self.path_at("envFile", variables)? {
            Some(path) => read_env_file(&path)
                .with_context(|| format!("cannot read its \"envFile\", {}", path.display()))?,
            None => Strings::new(),
        };
        // Codex passes on the variables that `env_vars` names, as a string or as `{ name = ... }`.
        let passed_on = self.node.get("env_vars").and_then(Node::list).unwrap_or_default();
        for name in passed_on.iter().filter_map(|it| it.text().or(it.text_at("name"))) {
            environment.extend(env::var(name).map(|value| (name.to_owned(), value)));
        }
        for (name, value) in self.strings("env")? {
            let mut value = variables.expand(value)?;
            // VS Code adds an entry's PATH to its own.
            if (self.file.client, name) == (Client::VsCode, "PATH") {
                let separator = if cfg!(windows) { ';' } else { ':' };
                value = format!("{}{separator}{value}", env::var("PATH").unwrap_or_default());
            }
            environment.insert(name.to_owned(), value);
        }
        Ok(environment)
    }

    fn endpoint(&self, url: &str, variables: &mut Variables<'_>) -> Result<Endpoint> {
        ensure!(
            self.node.text_at("type") != Some("sse"),
            "it uses the HTTP+SSE transport of 2024; Toolweir speaks only Streamable HTTP"
        );
        let url = variables.expand_exactly(url)?;
        let mut headers = Strings::new();
        for (name, value) in self.strings(self.headers_key())? {
            headers.insert(name.to_owned(), variables.expand(value)?);
        }
        // Codex names the variables that hold its other headers, and leaves out any that is not set.
        for (name, variable) in self.strings("env_http_headers")? {
            headers.extend(env::var(variable).map(|value| (name.to_owned(), value)));
        }
        if let Some(variable) = self.node.text_at("bearer_token_env_var") {
            headers.insert("Authorization".into(), format!("Bearer {}", required(variable)?));
        }
        Endpoint::configured(&url, &headers, variables.secrets.clone())
    }

    pub(crate) fn headers_key(&self) -> &'static str {
        if self.file.client == Client::Codex { "http_headers" } else { "headers" }
    }

    /// Errors name the key and never the value, which may be a secret.
    pub(crate) fn strings(&self, key: &str) -> Result<Vec<(&str, &str)>> {
        let Some(node) = self.node.get(key) else { return Ok(Vec::new()) };
        let pairs = node.table().and_then(|table| {
            table.into_iter().map(|(name, value)| Some((name, value.word()?))).collect()
        });
        pairs.with_context(|| format!("\"{key}\" must be an object of strings"))
    }

    /// A relative path starts at the project.
    fn path_at(&self, key: &str, variables: &mut Variables<'_>) -> Result<Option<PathBuf>> {
        let path = self.node.text_at(key).map(|it| variables.expand_exactly(it)).transpose()?;
        Ok(path.map(|path| self.project.unwrap_or(Path::new(".")).join(path)))
    }
}

/// The value of the variable that an entry names.
pub(crate) fn required(variable: &str) -> Result<String> {
    // A token is sometimes pasted where its variable's name belongs.
    let shown = if secrets::is_opaque(variable) { MASK } else { variable };
    env::var(variable).map_err(|_| anyhow!("${{{shown}}} is not set in the environment"))
}

fn read_env_file(path: &Path) -> Result<Strings> {
    // Opening a named pipe would wait for ever.
    ensure!(path.metadata()?.is_file(), "it is not a regular file");
    let pairs = dotenvy::from_read_iter(decode(File::open(path)?));
    // The library's error quotes the line.
    pairs
        .collect::<Result<_, _>>()
        .map_err(|_| anyhow!("a line is not NAME=value, or lacks quotes"))
}
