//! A summary of the values that an argument was seen to have, and the conditions that all of them meet.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;

use super::{calls, list, quoted};
use crate::number::Number;
use crate::text::folds_alike;

/// More texts than this are no short list.
const MAX_CHOICES: usize = 10;
/// A longer text is content, and neither a choice nor a name.
const MAX_TEXT_BYTES: usize = 100;
/// An object with more keys than this is a map, whose keys are data.
const MAX_KEYS: usize = 64;
const MAX_DEPTH: usize = 3;
/// With more digits, a comparison may be unknown because servers round.
const MAX_DIGITS: usize = 15;

/// What was seen at one path. A condition is drawn from one kind only if every value was of it.
#[derive(Default)]
pub(super) struct Seen {
    /// The values other than null.
    count: usize,
    numbers: usize,
    range: Option<(Number, Number)>,
    texts: usize,
    choices: BTreeSet<String>,
    trues: usize,
    falses: usize,
    objects: usize,
    members: BTreeMap<String, Seen>,
}

/// Lines of YAML.
#[derive(Default)]
pub(super) struct Rules {
    /// Entries of `allowed_args`, for inner objects.
    pub(super) keys: Vec<String>,
    /// The conditions of one predicate each.
    pub(super) conditions: Vec<String>,
}

impl Seen {
    pub(super) fn add(&mut self, json: &str, depth: usize) {
        if json == "null" {
            return;
        }
        self.count += 1;
        self.trues += usize::from(json == "true");
        self.falses += usize::from(json == "false");
        if let Ok(text) = serde_json::from_str::<String>(json) {
            self.add_number(&text);
            self.add_text(text);
        } else if let Ok(members) = serde_json::from_str(json) {
            self.add_object(members, depth);
        } else {
            self.add_number(json);
        }
    }

    fn add_number(&mut self, text: &str) {
        // `005930` is a code, and has no place in a range.
        let digits = text.strip_prefix('-').unwrap_or(text);
        let is_code = digits.starts_with('0') && digits != "0" && !digits.starts_with("0.");
        let is_plain = Number::is_numeric(text) && !is_code && digits.len() <= MAX_DIGITS;
        if let Some(number) = Number::parse(text).filter(|_| is_plain) {
            let (low, high) = self.range.unwrap_or((number, number));
            self.range = Some((low.min(number), high.max(number)));
            self.numbers += 1;
        }
    }

    fn add_text(&mut self, text: String) {
        let fits = self.choices.len() < MAX_CHOICES || self.choices.contains(&text);
        if fits && text.len() <= MAX_TEXT_BYTES {
            self.choices.insert(text);
            self.texts += 1;
        }
    }

    fn add_object(&mut self, members: BTreeMap<String, &RawValue>, depth: usize) {
        let new_keys = members.keys().filter(|key| !self.members.contains_key(*key)).count();
        if depth < MAX_DEPTH && self.members.len() + new_keys <= MAX_KEYS {
            for (key, value) in members {
                self.members.entry(key).or_default().add(value.get(), depth + 1);
            }
            self.objects += 1;
        }
    }

    /// The rules for a tool's arguments, which this is the summary of.
    pub(super) fn rules(&self, all_calls: usize) -> Rules {
        let mut rules = Rules::default();
        self.add_rules_of_members("args", all_calls, &mut rules);
        rules
    }

    fn add_rules_of_members(&self, path: &str, all_calls: usize, rules: &mut Rules) {
        for (key, member) in self.members.iter().filter(|_| self.objects == self.count) {
            let is_plain = !key.is_empty()
                && key.len() <= MAX_TEXT_BYTES
                && key.chars().all(|c| c.is_alphanumeric() || c == '_');
            // A path is unknown beside a key that differs from its own only in case.
            let has_twin = self.members.keys().any(|other| other != key && folds_alike(other, key));
            if !is_plain || has_twin || member.count == 0 {
                continue;
            }
            let path = format!("{path}.{key}");
            let basis = calls(member.count);
            let tests = member.tests().into_iter().map(|(op, value, example)| {
                let default = (member.count < all_calls).then(|| format!(", default: {example}"));
                format!(
                    "{{ path: {path}, op: {op}, value: {value}{} }}",
                    default.unwrap_or_default()
                )
            });
            let tests = Vec::from_iter(tests).join(", ");
            if !tests.is_empty() {
                rules.conditions.push(format!("[{tests}] # {basis}"));
            }
            if member.objects == member.count && member.members.keys().all(|key| can_list(key)) {
                rules.keys.push(format!("{path}: {} # {basis}", list(member.members.keys())));
            }
            member.add_rules_of_members(&path, all_calls, rules);
        }
    }

    /// Each operator with its value, and a value that passes it.
    fn tests(&self) -> Vec<(&'static str, String, String)> {
        let bound = |op, value: String| (op, value.clone(), value);
        // Texts that seldom repeat are a sample of many, and no list.
        let is_choice = self.texts == self.count && self.count >= 2 * self.choices.len();
        match (self.range, self.choices.first()) {
            (Some((low, high)), _) if self.numbers == self.count && !is_choice => {
                vec![bound("gte", low.to_string()), bound("lte", high.to_string())]
            }
            (_, Some(first)) if is_choice => vec![("in", list(&self.choices), quoted(first))],
            _ if self.trues == self.count => vec![bound("eq", true.to_string())],
            _ if self.falses == self.count => vec![bound("eq", false.to_string())],
            _ => Vec::new(),
        }
    }
}

/// Whether `allowed_args` can hold this name as it is.
pub(super) fn can_list(name: &str) -> bool {
    !name.is_empty() && name == name.trim() && name.len() <= MAX_TEXT_BYTES
}
