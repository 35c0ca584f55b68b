//! Turns the command line into a list of servers to scan.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use toolweir::authoring::record::{Contact, ScanRecord};
use toolweir::authoring::{ToolList, recommend};
use toolweir::document::Source;
use toolweir::printable;

use super::SourceArgs;
use super::client::ClientFile;
use super::http::Endpoint;
use super::session::MAX_BYTES;
use super::stdio::Program;
use crate::admin::login;

/// One server.
pub(crate) struct Target {
    /// What the user calls it.
    pub(super) label: String,
    /// What tells it from every other server, whatever it calls itself. Only its hash is stored.
    pub(super) key: String,
    pub(crate) address: Address,
    /// What a client would have known and the scan had to make up.
    pub(crate) notes: Vec<String>,
}

pub(crate) enum Address {
    Http(Box<Endpoint>),
    Stdio(Box<Program>),
    /// A saved list.
    File(PathBuf),
    /// A saved list that came from a pipe, and so cannot be read again.
    Read(String),
    /// It cannot be scanned, for this reason, which must not stop the others.
    Unusable(String),
}

/// The servers, and whether they are a catalogue: anything but one server, named directly.
pub(super) fn resolve(args: &SourceArgs) -> Result<(Vec<Target>, bool)> {
    let is_alone = args.targets.len() + usize::from(!args.command.is_empty()) == 1;
    let urls = args.targets.iter().filter(|target| is_url(target)).count();
    ensure!(
        args.headers.is_empty() && !args.login || urls == 1,
        "--header or --login needs exactly one URL among the targets, so that a credential goes to one server"
    );
    let mut targets = Vec::new();
    let mut is_catalogue = !is_alone;
    for text in &args.targets {
        match expand(text, args, is_alone) {
            Ok(Expansion::One(target)) => targets.push(target),
            Ok(Expansion::Many(many)) => {
                is_catalogue = true;
                targets.extend(many);
            }
            Err(error) => {
                // What failed may be a URL or a command line, either of which may hold a secret.
                let shown =
                    if is_url(text) { "URL" } else { text.split(' ').next().unwrap_or(text) };
                let label = if Path::new(text).exists() { text } else { shown };
                targets.push(Target::new(label, text, Address::Unusable(format!("{error:#}"))));
            }
        }
    }
    if let Some(program) = Program::typed(&args.command) {
        targets.push(Target::of_program(program));
    }
    if !args.yes {
        ask_before_starting(&targets)?;
    }
    Ok((targets, is_catalogue))
}

enum Expansion {
    One(Target),
    Many(Vec<Target>),
}

fn expand(text: &str, args: &SourceArgs, is_alone: bool) -> Result<Expansion> {
    if is_url(text) {
        let token = args.login.then(|| login::authorization(text, &args.pages)).transpose()?;
        let headers =
            args.headers.iter().cloned().chain(token.map(|it| format!("Authorization: {it}")));
        let endpoint = Endpoint::typed(text, &Vec::from_iter(headers))?;
        let label = endpoint.host().to_owned();
        let key = endpoint.key();
        return Ok(Expansion::One(Target::new(&label, &key, Address::Http(endpoint.into()))));
    }
    let path = Path::new(text);
    if text == "-" {
        return of_text(Path::new("stdin"), read_text(io::stdin())?, false);
    }
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => saved_lists(path).map(Expansion::Many),
        Ok(found) if is_program(path, &found) => {
            let program = Program::found(std::path::absolute(path)?.to_string_lossy().into_owned());
            Ok(Expansion::One(Target::of_program(program)))
        }
        Ok(found) => of_text(path, read_text(File::open(path)?)?, found.is_file()),
        // Among several targets a word is never started: it is more likely a command left unquoted.
        Err(_) if is_alone && (text.contains(' ') || !text.contains(['/', '.'])) => {
            let words = shlex::split(text).context("the command has an unclosed quote")?;
            let program = Program::typed(&words).context("the target is empty")?;
            Ok(Expansion::One(Target::of_program(program)))
        }
        Err(error) => {
            bail!("{error}; a URL starts with https:// or http://, and a command goes after --")
        }
    }
}

fn is_url(text: &str) -> bool {
    let scheme = text.split_once("://").map(|(scheme, _)| scheme);
    scheme.is_some_and(|scheme| scheme.chars().all(|c| c.is_ascii_alphabetic()))
}

/// Some file systems mark every file executable, so the content must agree.
fn is_program(path: &Path, found: &fs::Metadata) -> bool {
    let mut start = [0; 2];
    found.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && matches!(&start, b"#!" | b"\x7fE" | b"MZ" | b"\xcf\xfa")
}

fn of_text(path: &Path, text: String, can_reread: bool) -> Result<Expansion> {
    if let Some(file) = ClientFile::recognise(path, &text)? {
        let enabled = file.entries()?.into_iter().filter(|entry| entry.is_enabled);
        let targets: Vec<_> = enabled.map(|entry| entry.target()).collect();
        ensure!(!targets.is_empty(), "it has no enabled servers");
        return Ok(Expansion::Many(targets));
    }
    let mut target = Target::of_file(path.to_owned());
    if !can_reread {
        target.key.clone_from(&text);
        target.address = Address::Read(text);
    }
    Ok(Expansion::One(target))
}

/// Files in a folder are only ever read as lists: a folder from elsewhere can start nothing.
fn saved_lists(folder: &Path) -> Result<Vec<Target>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !is_hidden && path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")) {
            paths.push(path);
        }
    }
    ensure!(!paths.is_empty(), "the folder has no .json files");
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(paths.into_iter().map(Target::of_file).collect())
}

/// A command that the user typed is started as typed; one that a file names is shown first.
fn ask_before_starting(targets: &[Target]) -> Result<()> {
    let describe = |target: &Target| match &target.address {
        Address::Stdio(program) if !program.is_typed => {
            Some(format!("  {}\n", printable(&format!("{}: {program}", target.label))))
        }
        _ => None,
    };
    let commands: String = targets.iter().filter_map(describe).collect();
    if commands.is_empty() {
        return Ok(());
    }
    anstream::eprint!("These commands would be started, with your permissions:\n{commands}");
    let agreed = agrees("Start them?")?;
    ensure!(agreed, "nothing was started or scanned; pass --yes to start these commands");
    Ok(())
}

/// Asks the person at the terminal. Without one, the answer is no.
pub(crate) fn agrees(question: &str) -> Result<bool> {
    let mut answer = String::new();
    if io::stdin().is_terminal() {
        anstream::eprint!("{question} [y/N] ");
        io::stdin().read_line(&mut answer)?;
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

fn read_text(from: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    from.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_BYTES, "it is larger than {} MiB", MAX_BYTES >> 20);
    let source = Source::from_bytes("", &bytes)
        .map_err(|_| anyhow!("it is neither UTF-8 nor UTF-16 with a byte order mark"))?;
    Ok(source.text().to_owned())
}

impl Target {
    fn new(label: &str, key: &str, address: Address) -> Self {
        Self { label: label.to_owned(), key: key.to_owned(), address, notes: Vec::new() }
    }

    fn of_file(path: PathBuf) -> Self {
        let label = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let key = format!("{:?}", std::path::absolute(&path).as_ref().unwrap_or(&path));
        Self::new(&label, &key, Address::File(path))
    }

    fn of_program(program: Program) -> Self {
        Self::new(&program.name(), &program.key(), Address::Stdio(program.into()))
    }

    pub(super) fn record(
        &self,
        list: &ToolList,
        contact: Contact,
        options: recommend::Options,
    ) -> ScanRecord {
        let mut record = ScanRecord::new(list, contact, options);
        record.server.notes.extend_from_slice(&self.notes);
        record
    }

    /// What an error calls it.
    pub(super) fn name(&self) -> String {
        match &self.address {
            Address::File(_) => self.source(),
            Address::Http(endpoint) if endpoint.host() == self.label => self.source(),
            _ => self.label.clone(),
        }
    }

    /// Where it is, without any secret.
    pub(super) fn source(&self) -> String {
        match &self.address {
            Address::Http(endpoint) => endpoint.public_url(),
            Address::Stdio(program) => program.name(),
            Address::File(path) => path.display().to_string(),
            Address::Read(_) | Address::Unusable(_) => self.label.clone(),
        }
    }

    pub(super) fn read_saved(&self) -> Result<(ToolList, Contact)> {
        let list = match &self.address {
            Address::File(path) => {
                // Opening a named pipe would wait for ever.
                ensure!(fs::metadata(path)?.is_file(), "it is not a regular file");
                ToolList::parse(&read_text(File::open(path)?)?)?
            }
            Address::Read(text) => ToolList::parse(text)?,
            _ => bail!("it is not a saved list"),
        };
        Ok((
            list,
            Contact { label: self.label.clone(), source: self.source(), ..Contact::default() },
        ))
    }
}
