//! Loads `lists`: named sets of text, written in place or read from a file.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::files::{Loader, Place};
use super::list_file;
use crate::document::{Member, Node, Reader, Value, suggest};
use crate::policy::operator::{Op, Test};
use crate::text::{is_invisible, quote};

pub(super) const MAX_ENTRIES: usize = 100_000;

/// The lists that one file of a policy can name: its own, and those of the files that it extends.
#[derive(Default)]
pub(super) struct Lists {
    by_name: BTreeMap<String, Named>,
    /// Set if an extended file did not load. A name that is missing may then be one of its lists.
    pub(super) is_incomplete: bool,
}

#[derive(Clone)]
struct Named {
    /// `None` if it did not load, which has been reported.
    list: Option<Rc<List>>,
    /// The hash of the file that defines it, once that file has been read to its end.
    file_hash: Option<String>,
}

pub(super) struct List {
    /// Trimmed, and none is blank. There is at least one.
    pub(super) entries: Vec<String>,
    /// What conditions have compiled it to, so that many conditions share one set.
    tests: RefCell<Vec<(Op, Test)>>,
}

impl Lists {
    /// Adds the file's own `lists`, and gives them as a bundle has them: each written in place.
    pub(super) fn read(
        &mut self,
        reader: &mut Reader<'_>,
        node: &Node,
        loader: &mut Loader<'_>,
        place: &Place,
    ) -> Value {
        let mut bundled = node.members().to_vec();
        for Member { key, key_span, node } in reader.entries(Some(node)) {
            super::check_identifier(reader, key, key_span);
            let entries = match node.value {
                Value::Object(_) => from_file(reader, node, loader, place),
                _ => in_place(reader, node),
            };
            let entries = entries.filter(|entries| has_usable_size(reader, node, entries));
            if let Some((member, entries)) =
                bundled.iter_mut().find(|it| it.key == *key).zip(entries.as_ref())
                && matches!(node.value, Value::Object(_))
            {
                let item =
                    |entry: &String| Node { span: 0..0, value: Value::String(entry.clone()) };
                member.node.value = Value::List(entries.iter().map(item).collect());
            }
            let list = entries.map(|entries| List { entries, tests: RefCell::default() }.into());
            if self.by_name.insert(key.clone(), Named { list, file_hash: None }).is_some() {
                reader
                    .error(key_span, format!("an extended file has a list {} too", quote(key)))
                    .help("give this one another name");
            }
        }
        Value::Object(bundled)
    }

    /// Takes in the lists of an extended file. One file that is reached twice defines its lists once.
    pub(super) fn inherit(&mut self, reader: &mut Reader<'_>, node: &Node, base: Self) {
        for (name, named) in base.by_name {
            let known = self.by_name.entry(name.clone()).or_insert_with(|| named.clone());
            if known.file_hash != named.file_hash {
                reader
                    .error(&node.span, format!("two extended files have a list {}", quote(&name)))
                    .help("rename one of them");
            }
        }
    }

    /// Marks the lists that the file itself defines with its hash.
    pub(super) fn set_file_hash(&mut self, hash: &str) {
        for named in self.by_name.values_mut() {
            named.file_hash.get_or_insert_with(|| hash.into());
        }
    }

    /// The list that `node` names.
    pub(super) fn get(&self, reader: &mut Reader<'_>, node: &Node, name: &str) -> Option<&List> {
        let named = self.by_name.get(name);
        if named.is_none() && !self.is_incomplete {
            reader
                .error(&node.span, format!("there is no list called {}", quote(name)))
                .help(suggest(name, self.by_name.keys().map(String::as_str)));
        }
        named?.list.as_deref()
    }

    /// Warns of a list's name in a condition's `value`, where it is only text.
    pub(super) fn warn_of_names(&self, reader: &mut Reader<'_>, value: &Node) {
        for item in value.one_or_many() {
            let name = item.as_str().and_then(|text| text.strip_prefix("lists."));
            if name.is_some_and(|name| self.by_name.contains_key(name)) {
                reader
                    .warning(&item.span, "this is compared as text, and not read as the list")
                    .help("name a list with \"value_from\"");
            }
        }
    }
}

impl List {
    /// The test of an operator against this list, which `node` names.
    pub(super) fn test(
        &self,
        reader: &mut Reader<'_>,
        node: &Node,
        op: Op,
        ignore_case: bool,
    ) -> Option<Test> {
        if !matches!(op, Op::In | Op::NotIn | Op::HostIn | Op::PathWithin) {
            reader
                .error(&node.span, "this operator cannot take a list")
                .help("a list serves in, not_in, host_in and path_within");
            return None;
        }
        let mut tests = self.tests.borrow_mut();
        let is_same = |(known, test): &&(Op, Test)| *known == op && test.ignore_case == ignore_case;
        if let Some((_, test)) = tests.iter().find(is_same) {
            return Some(test.clone());
        }
        let Ok(test) = Test::of_list(op, &self.entries, ignore_case) else {
            let is_unsuitable = |entry: &&[String]| Test::of_list(op, entry, ignore_case).is_err();
            let entry = self.entries.chunks(1).find(is_unsuitable).unwrap_or_default().concat();
            reader
                .error(
                    &node.span,
                    format!("the entry {} does not suit this operator", quote(&entry)),
                )
                .help(format!("it takes {}", op.takes()));
            return None;
        };
        tests.push((op, test.clone()));
        Some(test)
    }
}

fn in_place(reader: &mut Reader<'_>, node: &Node) -> Option<Vec<String>> {
    let Value::List(items) = &node.value else {
        reader
            .expected(node, "a list or a file")
            .help("write [\"A\", \"B\"] or {\"file\": \"a.txt\"}");
        return None;
    };
    let entries = reader.list(Some(node), |reader, _, item| {
        let entry = reader.string(item)?.trim();
        if entry.chars().any(is_invisible) {
            reader
                .error(&item.span, format!("{} has an invisible character", quote(entry)))
                .help("type it again");
        }
        Some(entry)
    });
    let is_whole = entries.len() == items.len();
    is_whole.then(|| entries.into_iter().filter(|it| !it.is_empty()).map(String::from).collect())
}

fn from_file(
    reader: &mut Reader<'_>,
    node: &Node,
    loader: &mut Loader<'_>,
    place: &Place,
) -> Option<Vec<String>> {
    reader.object(node, |reader, fields| {
        let file = fields.required(reader, "file", "\"restricted.csv\"");
        let column = fields.optional("column").map(|node| reader.name(node).zip(Some(node)));
        let (source, _) = loader.open(reader, file?, place, "list")?;
        match column {
            Some(column) => list_file::column(reader, &source, column?),
            None => list_file::lines(reader, &source),
        }
    })
}

fn has_usable_size(reader: &mut Reader<'_>, node: &Node, entries: &[String]) -> bool {
    if entries.is_empty() {
        reader
            .error(&node.span, "the list has no entries")
            .help("an empty list is more often a failed export than a decision: add an entry");
    } else if entries.len() > MAX_ENTRIES {
        reader
            .error(&node.span, format!("the list has more than {MAX_ENTRIES} entries"))
            .help("split it in two");
    }
    (1..=MAX_ENTRIES).contains(&entries.len())
}
