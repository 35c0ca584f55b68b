//! Reading what people wrote, and writing files and output.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use toolweir::authoring::draft::Draft;
use toolweir::document::{Diagnostic, Source, decode};
use toolweir::gateway::Config;
use toolweir::printable;

use crate::diagnostics::Excerpts;

/// A config or a policy, as far as it loaded.
pub(crate) struct Loaded {
    /// `None` if any diagnostic is an error.
    pub(crate) config: Option<Config>,
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// Every file that was read, the config's own first.
    pub(crate) sources: Vec<Source>,
}

impl Loaded {
    /// Loads a config that is not, or not yet, what the file at `path` holds.
    pub(crate) fn from_source(source: Source, path: &Path) -> Self {
        let mut included = Vec::new();
        let loaded = Config::load_with(&source, files_beside(path, &mut included));
        let (config, diagnostics) = match loaded {
            Ok((config, warnings)) => (Some(config), warnings),
            Err(errors) => (None, errors.to_vec()),
        };
        Self { config, diagnostics, sources: [vec![source], included].concat() }
    }

    pub(crate) fn from_file(path: &Path) -> Result<Self> {
        Ok(Self::from_source(read_source(path)?, path))
    }

    pub(crate) fn report(&self) {
        anstream::eprint!("{}", Excerpts(&self.diagnostics, &self.sources));
    }

    /// Shows every diagnostic, and fails if the config did not load.
    pub(crate) fn into_config(self) -> Result<Config> {
        self.report();
        let name = self.sources.first().map(Source::name).unwrap_or_default();
        self.config.with_context(|| format!("{} does not load", printable(name)))
    }
}

/// Reads the files that the config at `path` names, and adds each to `included`.
pub(crate) fn files_beside<'a>(
    path: &'a Path,
    included: &'a mut Vec<Source>,
) -> impl FnMut(&str) -> Result<Source, String> + 'a {
    move |name| {
        let source = read_source(&path.with_file_name("").join(name));
        let source = source.map_err(|error| error.root_cause().to_string())?;
        included.push(source.clone());
        Ok(source)
    }
}

pub(crate) fn load_config(path: &Path) -> Result<Config> {
    Loaded::from_file(path)?.into_config()
}

/// Loads a config, and shows its diagnostics only if it fails: warnings are for `check` to show.
pub(crate) fn load_without_warnings(source: Source, path: &Path) -> Result<Config> {
    match Loaded::from_source(source, path) {
        Loaded { config: Some(config), .. } => Ok(config),
        failed => failed.into_config(),
    }
}

/// Writes an edited config or policy, if it loads.
pub(crate) fn save(path: &Path, draft: &Draft) -> Result<()> {
    load_without_warnings(Source::new(path.to_string_lossy(), draft.text()), path)?;
    replace(path, draft.text())
}

/// Locks a file's folder until the result is dropped. Without that, two commands that edit the file
/// at once would each write it without the other's change.
pub(crate) fn lock_folder_of(path: &Path) -> Option<File> {
    let folder = File::open(std::path::absolute(path).ok()?.parent()?).ok()?;
    folder.lock().ok().map(|()| folder)
}

pub(crate) fn read_source(path: &Path) -> Result<Source> {
    // UTF-16 may take twice the bytes of the text that it holds.
    let most = 2 * Source::MAX_BYTES;
    let mut bytes = Vec::new();
    let read = open(path)?.take(most as u64 + 1).read_to_end(&mut bytes);
    read.with_context(|| format!("cannot read {}", shown(path)))?;
    if bytes.len() > most {
        bail!("{} is larger than {} MiB", shown(path), Source::MAX_BYTES >> 20);
    }
    Source::from_bytes(path.to_string_lossy(), &bytes).map_err(|errors| anyhow!("{errors}"))
}

/// A text file as UTF-8, even if it was saved as UTF-16, as by PowerShell's `>`.
pub(crate) fn open_text(path: &Path) -> Result<BufReader<impl Read + use<>>> {
    Ok(BufReader::new(decode(open(path)?)))
}

/// Opens a file, or standard input for `-`.
pub(crate) fn open(path: &Path) -> Result<Box<dyn Read>> {
    if path == "-" {
        return Ok(Box::new(std::io::stdin().lock()));
    }
    Ok(Box::new(File::open(path).with_context(|| format!("cannot read {}", shown(path)))?))
}

/// The lines of a log, without their endings.
pub(crate) fn lines(path: &Path) -> Result<impl Iterator<Item = Result<String>>> {
    const MAX_LINE_BYTES: u64 = 16 << 20;
    let mut input = open_text(path)?;
    let start = input.fill_buf().with_context(|| format!("cannot read {}", shown(path)))?;
    // An export that failed leaves an empty file, which must not pass for a log with no findings.
    anyhow::ensure!(!start.is_empty(), "{} is empty", shown(path));
    let mut next = move || {
        let mut line = String::new();
        let read = (&mut input).take(MAX_LINE_BYTES).read_line(&mut line)? as u64;
        anyhow::ensure!(read < MAX_LINE_BYTES, "the line is over {} MiB", MAX_LINE_BYTES >> 20);
        Ok((read > 0).then(|| line.trim_end_matches(['\r', '\n']).into()))
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}

/// Writes by renaming, so that no reader sees half of a file. A link and its permissions are kept.
pub(crate) fn replace(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let target = if path.is_symlink() { fs::canonicalize(path)? } else { path.into() };
        // `File::create_new` gives the usual permissions, where a temporary file's are private.
        let mut draft = tempfile::Builder::new()
            .make_in(target.with_file_name(""), |path| File::create_new(path))?;
        if let Ok(old) = fs::metadata(&target) {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.write_all(bytes.as_ref())?;
        draft.persist(&target)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", shown(path)))
}

/// Writes a new file to disk and renames it into place, so that even a loss of power leaves the old
/// file or the new one. It is private unless given `permissions`. `check` has the last word.
pub(crate) fn write_durably(
    path: &Path,
    bytes: &[u8],
    permissions: Option<fs::Permissions>,
    check: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let folder = path.with_file_name("");
    create_folder(&folder)?;
    let write = || {
        let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
        draft.write_all(bytes)?;
        permissions.map(|it| draft.as_file().set_permissions(it)).transpose()?;
        draft.as_file().sync_all()?;
        check()?;
        draft.persist(path)?;
        anyhow::Ok(())
    };
    write().with_context(|| format!("cannot write {}", shown(path)))
}

/// Creates these files in a folder, and overwrites none.
pub(crate) fn write_all_or_none(dir: &Path, files: &[(&str, String)]) -> Result<()> {
    create_folder(dir)?;
    let mut created = Vec::new();
    let written = files.iter().try_for_each(|(name, text)| {
        let path = dir.join(name);
        let file = File::create_new(&path).inspect(|_| created.push(path.clone()));
        let written = file.and_then(|mut file| file.write_all(text.as_bytes()));
        written.with_context(|| format!("cannot write {}", path.display()))
    });
    if written.is_err() {
        created.iter().for_each(|path| drop(fs::remove_file(path)));
    }
    written
}

pub(crate) fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", shown(path)))
}

/// A closed pipe is an error here, where `print!` would panic.
pub(crate) fn print(text: &str) -> Result<()> {
    anstream::stdout().write_all(text.as_bytes()).context("cannot write to standard output")
}

/// One line of JSON that is safe on a terminal.
pub(crate) fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(&format!("{}\n", toolweir::printable_json(&serde_json::to_string(value)?)))
}

/// A path as JSON or TOML can hold it.
pub(crate) fn unicode(path: &Path) -> Result<String> {
    let text = path.to_str().with_context(|| format!("{} is not Unicode", shown(path)))?;
    Ok(text.to_owned())
}

pub(crate) fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy()).into()
}
