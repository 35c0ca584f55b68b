//! Loads a policy together with the files that it names: those it extends, and its lists.

use super::lists::Lists;
use super::memory::NoteUses;
use super::{File, read_version};
use crate::document::{Fields, Node, Pointer, Reader, Source, Value};
use crate::policy::location::FilePath;
use crate::policy::path::MAX_NESTING;
use crate::policy::{HistoryIndex, Mode, Policy};
use crate::text::quote;

/// The most files that one policy may extend, at all depths together.
const MAX_BASES: usize = 64;

/// Gives the text at a path that is relative to the first file's folder, or says why it cannot.
pub(crate) type Include<'a> = &'a mut dyn FnMut(&str) -> Result<Source, String>;

/// Loads the policies of one document.
pub(crate) struct Loader<'i> {
    include: Include<'i>,
    /// The names of the files that are being read, outermost first. One that comes twice is a cycle.
    reading: Vec<String>,
    /// How many files the policy that is being read has extended so far.
    bases: usize,
    pub(super) notes: NoteUses,
    /// Set if a file did not load. A note that nothing writes may then be one of its notes.
    is_incomplete: bool,
}

/// Where one file stands in its policy.
#[derive(Clone, Default)]
pub(super) struct Place {
    /// What its rules are reported under: nothing, or such as `/extends/0`.
    pub(super) root: Pointer,
    /// What its own paths are relative to. It is empty, or ends with a slash.
    folder: String,
    depth: usize,
}

/// The [`Include`] of a document that must be complete in itself.
pub(crate) fn no_files(_: &str) -> Result<Source, String> {
    Err("there are no files here; `toolweir export` bundles them".into())
}

impl<'i> Loader<'i> {
    pub(crate) fn new(reader: &Reader<'_>, include: Include<'i>) -> Self {
        Self {
            include,
            reading: vec![resolved(reader.source().name())],
            bases: 0,
            notes: NoteUses::default(),
            is_incomplete: false,
        }
    }

    /// Makes the checks that need every policy of the document.
    pub(crate) fn finish(self, reader: &mut Reader<'_>) {
        if !self.is_incomplete {
            self.notes.check(reader);
        }
    }

    /// A policy of a config: a path, or the policy itself. Gives it as a bundle has it, too.
    pub(crate) fn policy(
        &mut self,
        reader: &mut Reader<'_>,
        node: &Node,
    ) -> Option<(Policy, Node)> {
        self.bases = 0;
        self.file(reader, node, Place::default()).map(|file| (link(file.policy), file.bundled))
    }

    /// A policy whose keys stand in the object `node`, perhaps beside a config's settings.
    pub(crate) fn bare_policy(
        &mut self,
        reader: &mut Reader<'_>,
        fields: &mut Fields<'_>,
        node: &Node,
    ) -> Option<(Policy, Node)> {
        let file = super::file(reader, fields, node, self, &Place::default())?;
        Some((link(file.policy), file.bundled))
    }

    /// Reads `extends`. Gives every file that it reaches, in the order in which their rules apply,
    /// and the key's value as a bundle has it.
    pub(super) fn bases(
        &mut self,
        reader: &mut Reader<'_>,
        node: &Node,
        place: &Place,
        lists: &mut Lists,
    ) -> (Vec<Policy>, Value) {
        let mut policies = Vec::new();
        let mut bundled = Vec::new();
        for (index, item) in node.one_or_many().iter().enumerate() {
            self.bases += 1;
            if place.depth == MAX_NESTING || self.bases > MAX_BASES {
                let most = format!("{MAX_BASES} files, up to {MAX_NESTING} deep");
                reader.error(&item.span, format!("a policy may extend {most}")).help("merge some");
                lists.is_incomplete = true;
                break;
            }
            let root = place.root.join("extends").join(index);
            let inner = Place { root, folder: place.folder.clone(), depth: place.depth + 1 };
            let Some(mut base) = self.file(reader, item, inner) else {
                lists.is_incomplete = true;
                continue;
            };
            lists.inherit(reader, item, base.lists);
            policies.append(&mut base.policy.bases);
            policies.push(base.policy);
            bundled.push(base.bundled);
        }
        (policies, Value::List(bundled))
    }

    /// Reads the file that `node` names. Gives its text, and the folder that it is in.
    pub(super) fn open(
        &mut self,
        reader: &mut Reader<'_>,
        node: &Node,
        place: &Place,
        noun: &str,
    ) -> Option<(Source, String)> {
        let written = reader.name(node)?;
        let is_absolute = std::path::Path::new(written).is_absolute();
        let path = format!("{}{written}", if is_absolute { "" } else { &place.folder });
        let source = (self.include)(&path).map_err(|why| {
            reader
                .error(&node.span, format!("the {noun} {} cannot be read: {why}", quote(written)))
                .help("a path is relative to the file that it stands in");
        });
        Some((source.ok()?, path.trim_end_matches(|c| !std::path::is_separator(c)).into()))
    }

    /// One file of a policy: a path, or an object in its place.
    fn file(&mut self, reader: &mut Reader<'_>, node: &Node, place: Place) -> Option<File> {
        if node.as_str().is_none() {
            return reader.object(node, |reader, fields| {
                if node.get("version").is_some() {
                    read_version(reader, fields);
                }
                super::file(reader, fields, node, self, &place)
            });
        }
        let file = self.included_file(reader, node, place);
        self.is_incomplete |= file.is_none();
        file
    }

    fn included_file(
        &mut self,
        reader: &mut Reader<'_>,
        node: &Node,
        place: Place,
    ) -> Option<File> {
        let (source, folder) = self.open(reader, node, &place, "policy")?;
        let name = resolved(source.name());
        if place.depth > 0 && self.reading.contains(&name) {
            reader
                .error(&node.span, format!("{} extends itself", quote(source.name())))
                .help("files may not extend each other in a cycle");
            return None;
        }
        self.reading.push(name);
        let loaded = source.parse().and_then(|root| {
            let mut reader = Reader::new(&source);
            let file = reader.object(&root, |reader, fields| {
                read_version(reader, fields);
                super::file(reader, fields, &root, self, &Place { folder, ..place })
            });
            reader.finish(file)
        });
        self.reading.pop();
        let (mut file, warnings) = loaded.inspect_err(|errors| reader.include(errors)).ok()?;
        reader.include(&warnings);
        file.policy.source = Some(source.name().into());
        Some(file)
    }
}

/// A file's name without `.` and `..`, so that two ways of writing it compare equal.
fn resolved(name: &str) -> String {
    FilePath::parse(name).map_or(name.into(), |path| path.to_string())
}

/// Makes one policy of a file and those that it extends.
fn link(mut policy: Policy) -> Policy {
    if policy.files().any(|file| file.mode == Mode::Enforce) {
        policy.bases.iter_mut().for_each(Policy::confine_shadow_mode);
        policy.confine_shadow_mode();
    }
    policy.history_index = HistoryIndex::new(policy.all_rules());
    let result_rule = policy.all_rules().find_map(|rules| {
        let notes = rules.remember.iter().filter(|it| it.awaits_success).map(|it| &it.rule);
        notes.chain(rules.failed_if.iter().map(|it| &it.rule)).next().cloned()
    });
    let writes_notes = policy.all_rules().any(|it| it.remember.len() + it.forget.len() > 0);
    policy.uses_memory =
        result_rule.is_some() || writes_notes || policy.notes_read().next().is_some();
    policy.result_rule = result_rule;
    policy
}

impl Policy {
    /// Turns this file's `mode: shadow` into that of each of its rules, since the policy has other
    /// files that must be enforced.
    fn confine_shadow_mode(&mut self) {
        self.only_watches = std::mem::take(&mut self.mode) == Mode::Shadow;
        if self.only_watches {
            self.all_tools.iter_mut().chain(&mut self.tools).for_each(|rules| rules.watch_only());
        }
    }
}
