//! The JSON of an example, while it is put together.

use std::collections::BTreeMap;
use std::fmt;

use super::example::Sample;
use crate::policy::PathStep;
use crate::text::json_string;

const MAX_INDEX: usize = 1000;

/// JSON whose numbers keep every digit.
#[derive(Clone)]
pub(super) enum Tree {
    Null,
    Json(String),
    List(Vec<Tree>),
    Object(BTreeMap<String, Tree>),
}

impl Tree {
    pub(super) fn get(&self, steps: &[PathStep]) -> Option<&Self> {
        let Some((step, rest)) = steps.split_first() else { return Some(self) };
        match (self, step) {
            (Self::Object(members), PathStep::Key(key)) => members.get(key),
            (Self::List(items), PathStep::Index(index)) => items.get(*index),
            (Self::List(items), PathStep::Each) => items.first(),
            _ => None,
        }?
        .get(rest)
    }

    pub(super) fn put(&mut self, steps: &[PathStep], sample: &Sample) {
        let Some((step, rest)) = steps.split_first() else {
            // An object or a list that a longer path has built here is kept.
            if let (Self::Null | Self::Json(_), Sample::Json(json)) = (&self, sample) {
                *self = Self::Json(json.clone());
            }
            return;
        };
        match (step, sample) {
            (_, Sample::Absent) if !steps.contains(&PathStep::Each) => {}
            (PathStep::Key(key), Sample::Blocked) if rest.is_empty() => {
                self.put(&[PathStep::Key(format!("{key} "))], &Sample::Json("1".into()));
            }
            (PathStep::Key(key), _) => {
                if !matches!(self, Self::Object(_)) {
                    *self = Self::Object(BTreeMap::new());
                }
                if let Self::Object(members) = self {
                    members.entry(key.clone()).or_insert(Self::Null).put(rest, sample);
                }
            }
            (_, Sample::Blocked) if rest.is_empty() => *self = Self::Json("1".into()),
            (PathStep::Index(index), _) => {
                let items = self.items(MAX_INDEX.min(index.saturating_add(1)));
                items.get_mut(*index).into_iter().for_each(|item| item.put(rest, sample));
            }
            (PathStep::Lookup(_), _) => {}
            (PathStep::Each, _) => {
                let samples = match sample {
                    Sample::Each(samples) => samples.as_slice(),
                    one => std::slice::from_ref(one),
                };
                // An element that is repeated changes no condition's truth.
                for (item, sample) in
                    self.items(samples.len()).iter_mut().zip(samples.iter().cycle())
                {
                    item.put(rest, sample);
                }
            }
        }
    }

    /// Makes this a list of at least that length.
    fn items(&mut self, length: usize) -> &mut [Self] {
        if !matches!(self, Self::List(_)) {
            *self = Self::List(Vec::new());
        }
        let Self::List(items) = self else { return &mut [] };
        items.resize(length.max(items.len()), items.last().cloned().unwrap_or(Self::Null));
        items
    }
}

impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Json(json) => f.write_str(json),
            Self::List(items) => {
                write!(f, "[{}]", Vec::from_iter(items.iter().map(Self::to_string)).join(","))
            }
            Self::Object(members) => {
                let members = members.iter().map(|(k, v)| format!("{}:{v}", json_string(k)));
                write!(f, "{{{}}}", Vec::from_iter(members).join(","))
            }
        }
    }
}
