//! `toolweir protect --undo`

use std::path::Path;

use anyhow::{Context, Result};
use toolweir::printable;

use super::rewrite;
use super::saved::{Journal, Saved};
use crate::Status;
use crate::files::{print, shown};
use crate::scan::client::ClientFile;

/// A file's text with its entries put back.
struct Undone {
    text: String,
    /// The labels of those entries.
    restored: Vec<String>,
    /// The entries that still go through Toolweir, and why.
    left: Vec<String>,
}

pub(super) fn run(path: &Path, state: &Path, yes: bool) -> Result<Status> {
    let saved = Saved::read(path)?;
    let planned = undo(&saved.file, &Journal::read(state, &saved)?)?;
    planned.left.iter().for_each(|line| super::warn(line));
    if planned.restored.is_empty() {
        print(&format!("There is nothing to undo in {}.\n", shown(path)))?;
        return Ok(if planned.left.is_empty() { Status::Fine } else { Status::Findings });
    }
    saved.ensure_writable()?;
    let names = planned.restored.iter().map(|label| format!("  {}\n", printable(label)));
    let names = String::from_iter(names);
    print(&format!("In {}, these servers will lose their guard:\n{names}", shown(path)))?;
    super::confirm(yes, "Put their entries back?")?;

    // The client may have written its file while the question stood.
    let _lock = Journal::lock(state)?;
    let saved = Saved::read(path)?;
    let mut journal = Journal::read(state, &saved)?;
    let undone = undo(&saved.file, &journal)?;
    saved.replace(&undone.text)?;
    if undone.left.is_empty() && !journal.reversals.is_empty() {
        journal.reversals.clear();
        journal.save()?;
    }
    let client = saved.file.client.name();
    print(&format!("Done. Their policies and counters are kept. Restart {client}.\n"))?;
    Ok(Status::Fine)
}

fn undo(file: &ClientFile, journal: &Journal) -> Result<Undone> {
    let mut undone = Undone { text: file.text.clone(), restored: Vec::new(), left: Vec::new() };
    for entry in file.entries()?.iter().filter(|entry| rewrite::is_guarded(entry)) {
        let current = ClientFile::parse(&file.path, &undone.text)?;
        let reversal = journal.find(entry).context("`toolweir protect` has no record of it");
        match reversal.and_then(|it| rewrite::unguard(&current.entry(&entry.place)?, it)) {
            Ok(text) => {
                undone.text = text;
                undone.restored.push(entry.label.clone());
            }
            Err(error) => undone.left.push(format!("{} stays as it is: {error:#}", entry.label)),
        }
    }
    Ok(undone)
}
