//! The policy file that each server gets.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use toolweir::authoring::catalogue::slug;
use toolweir::authoring::ready;
use toolweir::authoring::record::ScanRecord;
use toolweir::document::Source;

use super::saved::short_hash;
use crate::files::{self, Loaded, shown};
use crate::scan::client::Entry;

/// The name of a server's policy file. No two servers of one file get the same, even where file
/// names ignore case, and it does not depend on their order.
pub(super) fn file_name(entry: &Entry<'_>, all: &[Entry<'_>]) -> String {
    let name = entry.name();
    let is_plain = (1..=40).contains(&name.chars().count())
        && name.chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_')
        && !is_device_on_windows(name);
    let namesakes = all.iter().filter(|other| other.label.to_lowercase() == name.to_lowercase());
    if is_plain && entry.label == name && namesakes.count() == 1 {
        return format!("{name}.yaml");
    }
    format!("{}-{}.yaml", slug(name), short_hash(entry.place.join("\0").as_bytes()))
}

/// Writes a server's policy unless the file exists, and says which policy it has.
pub(super) fn write(path: &Path, record: &ScanRecord) -> Result<String> {
    if path.symlink_metadata().is_ok() {
        ensure_loads(path)?;
        return Ok("the policy that was there".to_owned());
    }
    let (text, origin) = match record.server.ready_policy.as_deref().and_then(ready::find) {
        Some(ready) => (ready.policy.to_owned(), format!("the ready policy \"{}\"", ready.name)),
        None => (record.policy.to_string(), "the recommended policy".to_owned()),
    };
    files::load_without_warnings(Source::new(path.to_string_lossy(), &text), path)?;
    let folder = path.with_file_name("");
    files::create_folder(&folder)?;
    let create = || {
        let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist_noclobber(path).map_err(|error| error.error)
    };
    create().with_context(|| format!("cannot write {}", shown(path)))?;
    Ok(origin)
}

pub(super) fn ensure_loads(path: &Path) -> Result<()> {
    let loads = Loaded::from_file(path)?.config.map(drop);
    loads.ok_or_else(|| anyhow!("its policy does not load: see `toolweir check {}`", shown(path)))
}

fn is_device_on_windows(name: &str) -> bool {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    ["aux", "com", "con", "lpt", "nul", "prn"].iter().any(|it| stem.eq_ignore_ascii_case(it))
}
