//! `toolweir protect` with no file: the clients' files on this machine, and how much of each is guarded.

use anyhow::Result;

use super::rewrite;
use super::saved::Saved;
use crate::Status;
use crate::files::{print, shown};
use crate::scan::client;
use crate::style::{STRONG, paint};

pub(super) fn run() -> Result<Status> {
    let mut rows = String::new();
    let mut status = Status::Fine;
    for path in client::usual_paths().iter().filter(|path| path.exists()) {
        let saved = match Saved::read(path) {
            Ok(saved) => saved,
            Err(error) => {
                super::warn(&error.to_string());
                status = Status::Findings;
                continue;
            }
        };
        let entries = saved.file.entries()?;
        if !entries.is_empty() {
            let guarded = entries.iter().filter(|entry| rewrite::is_guarded(entry)).count();
            let share = format!("{guarded} of {}", entries.len());
            rows += &format!("{:<16}{share:<10}{}\n", saved.file.client.name(), shown(path));
        }
    }
    if rows.is_empty() {
        anstream::eprintln!(
            "No MCP servers were found where clients keep them. Name a file: toolweir protect FILE"
        );
    } else {
        print(&format!("{}\n{rows}", paint(STRONG, "CLIENT          GUARDED   FILE")))?;
        anstream::eprintln!("\nTo guard a file's servers: toolweir protect FILE");
    }
    Ok(status)
}
