//! Rewrites one server's entry to go through `toolweir run`, and back.
//!
//! Whatever may be a secret (a command, its arguments, a URL, a header's value) stays in the file,
//! as it is written. So the way back needs only the keys that were renamed or added.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::editor::{Editor, quoted};
use crate::scan::client::document::{Member, Node};
use crate::scan::client::{self, ClientFile, Entry, URL_KEYS};

/// Keys with which the client itself signs in to a server.
const SIGN_IN_KEYS: [&str; 6] =
    ["oauth", "oauth_resource", "auth", "authProviderType", "headersHelper", "http_headers_helper"];
/// Codex's keys for headers from the environment. It refuses them on an entry with a command.
const BEARER_KEY: &str = "bearer_token_env_var";
const ENV_HEADERS_KEY: &str = "env_http_headers";

/// The start of the command line of a guarded entry.
pub(super) struct Guard<'a> {
    pub(super) program: &'a str,
    pub(super) policy: &'a str,
    pub(super) state: &'a str,
}

pub(super) struct Rewritten {
    /// The whole file's new text.
    pub(super) text: String,
    /// The options for a remote server's headers.
    pub(super) options: Vec<String>,
    pub(super) reversal: Reversal,
}

/// What it takes to put an entry back. It holds no secret.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Reversal {
    pub(super) place: Vec<String>,
    pub(super) policy: String,
    /// The keys that were added.
    added: Vec<String>,
    /// The keys that lead to each key that was renamed, and how it was written.
    keys: Vec<(Vec<String>, String)>,
    /// Each key whose value was replaced, and how that was written.
    values: Vec<(String, String)>,
}

impl Guard<'_> {
    pub(super) fn words(&self) -> [&str; 6] {
        [self.program, "run", "--policy", self.policy, "--state", self.state]
    }
}

/// Whether an entry already goes through `toolweir run`, also by way of a launcher such as npx.
pub(super) fn is_guarded(entry: &Entry<'_>) -> bool {
    let Some(command) = entry.node.text_at("command") else { return false };
    let words = [vec![command], entry.args().unwrap_or_default()].concat();
    let is_ours = |word: &str| {
        let name = word.rsplit(['/', '\\']).next().unwrap_or(word);
        name.split(['@', '.']).next() == Some("toolweir")
    };
    let has_url = URL_KEYS.iter().any(|key| entry.node.get(key).is_some());
    !has_url
        && (matches!(words.as_slice(), [_, "run", "--policy", _, "--state", ..])
            || words.windows(2).any(|pair| matches!(pair, [word, "run"] if is_ours(word))))
}

/// The policy that a guarded entry names.
pub(super) fn policy_of<'a>(entry: &'a Entry<'_>) -> Option<&'a str> {
    let options = entry.args()?.into_iter().take_while(|&word| word != "--");
    options.skip_while(|&word| word != "--policy").nth(1)
}

/// Guards an entry. The result is read again and undone, so no edit is made that cannot be undone.
pub(super) fn guard(entry: &Entry<'_>, guard: &Guard<'_>) -> Result<Rewritten> {
    refuse_what_would_break(entry, guard)?;
    let mut rewrite = Rewrite {
        entry,
        editor: Editor::new(entry.file),
        reversal: Reversal {
            place: entry.place.clone(),
            policy: guard.policy.to_owned(),
            ..Reversal::default()
        },
    };
    let options = match URL_KEYS.iter().find_map(|key| rewrite.member(key)) {
        Some(url) => rewrite.remote(url, guard)?,
        None => rewrite.local(guard)?,
    };
    let Rewrite { editor, reversal, .. } = rewrite;
    let text = editor.finish()?;
    let is_sound = ClientFile::parse(&entry.file.path, &text).is_ok_and(|file| {
        let Ok(guarded) = file.entry(&entry.place) else { return false };
        let keeps_headers = [guarded.headers_key(), BEARER_KEY, ENV_HEADERS_KEY]
            .iter()
            .any(|key| !options.is_empty() && guarded.node.get(key).is_some());
        is_guarded(&guarded)
            && !keeps_headers
            && unguard(&guarded, &reversal).is_ok_and(|restored| restored == entry.file.text)
    });
    ensure!(is_sound, "its entry is laid out in a way that could not be rewritten and undone");
    Ok(Rewritten { text, options, reversal })
}

/// The file's text with a guarded entry put back, and with any later edit of that entry kept.
pub(super) fn unguard(entry: &Entry<'_>, reversal: &Reversal) -> Result<String> {
    let changed = "its entry has been changed too much to be put back";
    let mut editor = Editor::new(entry.file);
    let command = entry.node.member("command").context(changed)?;
    let args = entry.node.member("args").context(changed)?;
    let words = args.node.list().context(changed)?;
    let marker = words.iter().position(|word| matches!(word.text(), Some("--" | "--url")));
    let Some([marker, server, rest @ ..]) = marker.and_then(|at| words.get(at..)) else {
        bail!(changed)
    };
    editor.replace(&command.node.span, editor.written(&server.span));
    let (last_of_ours, keeps_args) = match marker.text() {
        Some("--url") => (rest.last().unwrap_or(server), false),
        _ => (server, !rest.is_empty()),
    };
    let is_recorded = reversal.added.iter().any(|key| key == "args")
        || reversal.values.iter().any(|(key, _)| key == "args");
    if keeps_args || !is_recorded {
        editor.remove_through(&args.node, last_of_ours);
    }
    let member = |key: &String| entry.node.member(key).filter(|_| key != "args" || !keeps_args);
    for added in reversal.added.iter().filter_map(member) {
        editor.remove_member(entry.node, added);
    }
    for (key, written) in &reversal.values {
        member(key).inspect(|member| editor.replace(&member.node.span, written));
    }
    for (keys, written) in &reversal.keys {
        let renamed = keys.split_last().and_then(|(key, table)| entry.node.at(table)?.member(key));
        renamed.inspect(|member| editor.replace(&member.key_span, written));
    }
    let text = editor.finish()?;
    ClientFile::parse(&entry.file.path, &text).context(changed)?;
    Ok(text)
}

/// The file's text with a guarded entry starting Toolweir from another place.
pub(super) fn repoint(entry: &Entry<'_>, program: &str) -> Result<String> {
    let mut editor = Editor::new(entry.file);
    let command = entry.node.get("command").context("it has no \"command\"")?;
    editor.replace(&command.span, quoted(program));
    editor.finish()
}

fn refuse_what_would_break(entry: &Entry<'_>, guard: &Guard<'_>) -> Result<()> {
    let has = |key: &&str| entry.node.get(key).is_some();
    let client = entry.file.client;
    let addresses: Vec<_> = ["command"].into_iter().chain(URL_KEYS).filter(has).collect();
    if let [first, second, ..] = addresses.as_slice() {
        bail!("it has both \"{first}\" and \"{second}\"; remove the one that it does not use");
    }
    if let Some(key) = SIGN_IN_KEYS.into_iter().find(has).filter(|_| !has(&"command")) {
        bail!("the client signs in to it, as \"{key}\" says, and Toolweir cannot");
    }
    ensure!(!entry.has_command_line(), "its \"command\" holds arguments; move them to \"args\"");
    ensure!(
        entry.node.boolean_at("sandboxEnabled") != Some(true),
        "it runs in a sandbox, where Toolweir could not keep its state"
    );
    ensure!(
        entry.node.at(&["dev", "debug"]).is_none(),
        "the client attaches a debugger to its command, as \"dev\" says"
    );
    ensure!(
        entry.node.text_at("experimental_environment").is_none_or(|place| place == "local"),
        "it runs on another machine"
    );
    if let Some(path) = guard.words().iter().find(|it| it.contains('$') && client.has_variables()) {
        bail!("{} may read the $ in {path} as a variable", client.name());
    }
    Ok(())
}

struct Rewrite<'a> {
    entry: &'a Entry<'a>,
    editor: Editor<'a>,
    reversal: Reversal,
}

impl<'a> Rewrite<'a> {
    /// The command moves to the arguments.
    fn local(&mut self, guard: &Guard<'_>) -> Result<Vec<String>> {
        let command = self.member("command").context("it has no \"command\"")?;
        self.start_through(guard, command, "--", &[])?;
        Ok(Vec::new())
    }

    /// The URL moves to the arguments, and each header becomes a variable of the environment.
    fn remote(&mut self, url: &'a Member, guard: &Guard<'_>) -> Result<Vec<String>> {
        if self.entry.node.member("command").is_some()
            || self.entry.args().is_none_or(|args| !args.is_empty())
        {
            bail!("it has a \"command\" or \"args\" beside its URL; remove them");
        }
        let mut options = self.move_headers()?;
        let (named, variables) = self.name_header_variables()?;
        options.extend(named);
        self.rename(url, &["command"]);
        self.start_through(guard, url, "--url", &options)?;
        if let Some(kind) = self.member("type") {
            self.set(kind, "type", quoted("stdio"));
        }
        // Codex gives a server only the variables that `env_vars` names.
        let passed_on = format!("[{}]", variables.join(", "));
        if let Some(bearer) = self.member(BEARER_KEY) {
            self.rename(bearer, &["env_vars"]);
            self.set(bearer, "env_vars", passed_on);
        } else if !variables.is_empty() {
            self.add(url, "env_vars", &passed_on);
        }
        Ok(options)
    }

    /// Turns the table of headers into `env`, so that no value shows in a list of processes.
    fn move_headers(&mut self) -> Result<Vec<String>> {
        let key = self.entry.headers_key();
        let Some(headers) = self.member(key) else { return Ok(Vec::new()) };
        let names = self.entry.strings(key)?;
        if self.entry.node.member("env").is_some() {
            ensure!(names.is_empty(), "it has an \"env\" beside its URL and headers; remove that");
            return Ok(Vec::new());
        }
        self.rename(headers, &["env"]);
        let mut variables = Vec::new();
        let mut options = Vec::new();
        for header in names.iter().filter_map(|(name, _)| headers.node.member(name)) {
            let name = header.key.to_ascii_uppercase();
            let mut variable =
                format!("MCP_HEADER_{name}").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            while variables.contains(&variable) {
                variable.push('_');
            }
            self.rename(header, &["env", &variable]);
            options.extend(["--header-env".to_owned(), format!("{}={variable}", header.key)]);
            variables.push(variable);
        }
        Ok(options)
    }

    /// The options for the headers that Codex takes from its environment, and their variables.
    fn name_header_variables(&mut self) -> Result<(Vec<String>, Vec<String>)> {
        let mut options = Vec::new();
        let mut variables = Vec::new();
        if let Some(variable) = self.entry.node.text_at(BEARER_KEY) {
            options.extend(["--header".into(), format!("Authorization: Bearer ${{{variable}}}")]);
            variables.push(quoted(variable));
        }
        for (name, variable) in self.entry.strings(ENV_HEADERS_KEY)? {
            // Codex does without a header whose variable is not set, and `toolweir run` would stop.
            client::required(variable)?;
            options.extend(["--header-env".into(), format!("{name}={variable}")]);
            variables.push(quoted(variable));
        }
        if let Some(table) = self.member(ENV_HEADERS_KEY) {
            self.rename(table, &["former_env_http_headers"]);
        }
        Ok((options, variables))
    }

    /// Makes Toolweir the command. `server`, the old command or URL, follows `marker` in `args`.
    fn start_through(
        &mut self,
        guard: &Guard<'_>,
        server: &Member,
        marker: &str,
        options: &[String],
    ) -> Result<()> {
        let [program, own_options @ ..] = guard.words();
        let mut words: Vec<_> = own_options.into_iter().chain([marker]).map(quoted).collect();
        words.push(self.editor.written(&server.node.span).to_owned());
        words.extend(options.iter().map(|option| quoted(option)));
        self.editor.replace(&server.node.span, quoted(program));
        let list = format!("[{}]", words.join(", "));
        match (self.entry.node.member("args"), self.entry.node.get("args").map(Node::list)) {
            (None, _) => self.add(server, "args", &list),
            (Some(null), None) => self.set(null, "args", list),
            (Some(args), Some(Some(_))) => self.editor.prepend(&args.node, &words),
            _ => bail!("\"args\" must be a list of strings"),
        }
        Ok(())
    }

    /// The entry's member with this key, unless its value is null.
    fn member(&self, key: &str) -> Option<&'a Member> {
        self.entry.node.get(key).and(self.entry.node.member(key))
    }

    /// `keys` lead from the entry to the member once it is renamed.
    fn rename(&mut self, member: &Member, keys: &[&str]) {
        let written = self.editor.written(&member.key_span).to_owned();
        self.reversal.keys.push((keys.iter().map(|&key| key.to_owned()).collect(), written));
        let key = self.editor.key(keys.last().unwrap_or(&""));
        self.editor.replace(&member.key_span, key);
    }

    /// The old value is recorded, so it must not be a secret.
    fn set(&mut self, member: &Member, key: &str, value: String) {
        let written = self.editor.written(&member.node.span).to_owned();
        self.reversal.values.push((key.to_owned(), written));
        self.editor.replace(&member.node.span, value);
    }

    fn add(&mut self, after: &Member, key: &str, value: &str) {
        self.reversal.added.push(key.to_owned());
        self.editor.add_member(self.entry.node, after, key, value);
    }
}
