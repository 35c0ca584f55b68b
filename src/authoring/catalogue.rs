//! The index of a catalogue: a line about each server, small enough to load whole and search.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::record::{Grade, ScanRecord};
use super::risk::Severity;
use crate::text::{fingerprint, fold, quote};

const VERSION: u32 = 1;
const RECORDS: &str = "records/";

/// What `scan --out` writes as [`Index::FILE`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Index {
    catalogue: u32,
    servers: Vec<Entry>,
}

/// One server of a catalogue.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "CatalogueEntry"))]
#[non_exhaustive]
pub struct Entry {
    /// What it calls itself.
    pub name: String,
    /// What the user calls it.
    pub label: String,
    /// Its URL, program or file.
    pub source: String,
    /// Its risk grade.
    pub grade: Grade,
    /// Its risk score.
    pub score: u8,
    /// How many tools it has.
    pub tools: usize,
    /// How many of them are critical.
    pub critical: usize,
    /// How many have suspect text. The server's own text counts as one more.
    pub flagged: usize,
    /// The path of its [`ScanRecord`], relative to the index.
    pub record: String,
}

/// Why some text is not an index.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum IndexError {
    /// It is not JSON, or is JSON of another shape.
    #[error("not the index of a catalogue: {0}")]
    Shape(#[from] serde_json::Error),
    /// A later Toolweir wrote it.
    #[error("a catalogue of version {0}, and this Toolweir reads version {VERSION}")]
    Version(u32),
    /// An entry points outside the folder of records.
    #[error("not the index of a catalogue: {} is no file in {RECORDS}", quote(.0))]
    Path(String),
}

impl Index {
    /// The name of the index in a catalogue's folder.
    pub const FILE: &str = "index.json";
    /// The folder of the records, beside the index.
    pub const RECORDS: &str = RECORDS;

    /// Reads an index. Every [`Entry::record`] in it is then safe to join to the catalogue's path.
    pub fn parse(text: &str) -> Result<Self, IndexError> {
        #[derive(Deserialize)]
        struct Head {
            catalogue: u32,
        }
        let Head { catalogue } = serde_json::from_str(text)?;
        if catalogue != VERSION {
            return Err(IndexError::Version(catalogue));
        }
        let index: Self = serde_json::from_str(text)?;
        match index.servers.iter().find(|entry| !is_record_path(&entry.record)) {
            Some(entry) => Err(IndexError::Path(entry.record.clone())),
            None => Ok(index),
        }
    }

    /// Every server, in the order of their records' paths.
    pub fn servers(&self) -> &[Entry] {
        &self.servers
    }

    /// Adds servers. One that is there already is replaced.
    pub fn update(&mut self, entries: impl IntoIterator<Item = Entry>) {
        let all = self.servers.drain(..).chain(entries).map(|entry| (entry.record.clone(), entry));
        let latest: BTreeMap<_, _> = all.collect();
        self.servers.extend(latest.into_values());
    }

    /// The servers with this name, label or source, in any letter case; if there are none, those
    /// whose name or label contains it.
    pub fn find(&self, name: &str) -> Vec<&Entry> {
        let wanted = fold(name);
        let is_exact =
            |it: &&Entry| [&it.name, &it.label, &it.source].iter().any(|text| fold(text) == wanted);
        let is_partial =
            |it: &&Entry| [&it.name, &it.label].iter().any(|text| fold(text).contains(&*wanted));
        let exact: Vec<_> = self.servers.iter().filter(is_exact).collect();
        if exact.is_empty() { self.servers.iter().filter(is_partial).collect() } else { exact }
    }
}

impl Default for Index {
    fn default() -> Self {
        Self { catalogue: VERSION, servers: Vec::new() }
    }
}

impl Entry {
    /// Sums up a record. `origin` tells the server from every other, whatever it calls itself, so
    /// that none can take another's place. Only its hash is kept.
    pub fn new(record: &ScanRecord, origin: &str) -> Self {
        let ScanRecord { server, tools, .. } = record;
        let flagged = tools.iter().filter(|tool| !tool.flags.is_empty()).count();
        let (slug, hash) = (slug(&server.contact.label), fingerprint(origin.as_bytes()));
        Self {
            name: server.name.clone(),
            label: server.contact.label.clone(),
            source: server.contact.source.clone(),
            grade: server.grade,
            score: server.score,
            tools: tools.len(),
            critical: tools.iter().filter(|tool| tool.severity == Severity::Critical).count(),
            flagged: flagged + usize::from(!server.flags.is_empty()),
            record: format!("{RECORDS}{slug}-{hash}.json"),
        }
    }
}

/// Any text as at most 40 lower-case ASCII letters, digits and hyphens: safe in a path or a URL.
pub fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    slug.truncate(40);
    if slug.is_empty() { "server".to_owned() } else { slug.trim_end_matches('-').to_owned() }
}

fn is_record_path(path: &str) -> bool {
    let stem = path.strip_prefix(RECORDS).and_then(|file| file.strip_suffix(".json"));
    stem.is_some_and(|stem| stem.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::authoring::ToolList;
    use crate::authoring::record::Contact;

    fn entry(label: &str, origin: &str, tools: &str) -> Entry {
        let contact = Contact { label: label.to_owned(), ..Contact::default() };
        Entry::new(
            &ScanRecord::new(&ToolList::parse(tools).unwrap(), contact, Default::default()),
            origin,
        )
    }

    #[test]
    fn a_second_scan_replaces_a_server_and_keeps_its_namesake() {
        let mut index = Index::default();
        index.update([entry("mail", "one", "[]"), entry("mail", "two", "[]")]);
        index.update([entry("mail", "one", r#"[{"name": "delete_mail"}]"#)]);
        let mut critical: Vec<_> = index.servers().iter().map(|entry| entry.critical).collect();
        critical.sort_unstable();
        assert_eq!(critical, [0, 1]);
    }

    #[test]
    fn a_whole_name_wins_over_a_part_of_one() {
        let mut index = Index::default();
        index.update(["git", "GitHub", "gitlab", "잔고"].map(|label| entry(label, label, "[]")));
        let found = |name| Vec::from_iter(index.find(name).iter().map(|entry| entry.name.as_str()));
        assert_eq!(found("GIT"), ["git"]);
        assert_eq!(found("gi"), ["git", "GitHub", "gitlab"]);
        assert_eq!(found("잔"), ["잔고"]);
        assert_eq!(found("svn"), [""; 0]);
    }

    #[test]
    fn no_label_or_index_leads_outside_the_records() {
        let mut index = Index::default();
        index.update(["../../x", "", "C:\\y", &"z ".repeat(300)].map(|it| entry(it, it, "[]")));
        let text = serde_json::to_string(&index).unwrap();
        assert_eq!(Index::parse(&text).unwrap().servers().len(), 4);
        let tampered = Index::parse(&text.replace("records/x", "records/../x"));
        assert!(matches!(tampered, Err(IndexError::Path(_))));
    }

    #[test]
    fn a_later_version_is_refused_by_number() {
        assert!(matches!(Index::parse(r#"{"catalogue": 2}"#), Err(IndexError::Version(2))));
    }
}
