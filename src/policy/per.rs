//! A limit's `per`: which of its counters a call is charged to.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::ControlFlow;

use super::expr::Expr;
use super::path::{Actual, Call};
use crate::mcp::json::{Kind, Node};
use crate::text::{fingerprint, fold, folds_alike, json_string};

/// The most counters of one limit that a call with a `[*]` may be charged to.
const MAX_KEYS_PER_CALL: usize = 100;

/// A longer key is replaced by its fingerprint.
const MAX_KEY_BYTES: usize = 64;

#[derive(Debug)]
pub(crate) struct Per {
    /// A fingerprint of `per` and `per_except`. It is part of each counter's stored key.
    pub(crate) identity: String,
    /// What makes up the key. At most one has a `[*]`. None for `per: args`.
    pub(crate) parts: Vec<Expr>,
    /// `per_except`
    pub(crate) except: Vec<String>,
}

impl Per {
    /// Whether it is `per: args`.
    pub(crate) fn is_whole_call(&self) -> bool {
        self.parts.is_empty()
    }

    /// The keys of the call's counters, of which there is at least one, or what stands in the way.
    pub(crate) fn keys(&self, call: Call<'_>) -> Result<Vec<String>, String> {
        if self.is_whole_call() {
            let members = call.arguments.into_iter().flat_map(Node::members);
            let kept =
                members.filter(|(name, _)| !self.except.iter().any(|it| folds_alike(it, name)));
            return Ok(vec![fingerprint(loose_object(kept).as_bytes())]);
        }
        let mut keys = vec![Vec::new()];
        for part in &self.parts {
            let values = distinct_values(part, call)?;
            let longer = |key: &Vec<String>| {
                Vec::from_iter(
                    values.iter().map(|it| [key.as_slice(), std::slice::from_ref(it)].concat()),
                )
            };
            keys = keys.iter().flat_map(longer).collect();
        }
        Ok(keys.iter().map(|parts| joined(parts)).collect())
    }
}

fn distinct_values(part: &Expr, call: Call<'_>) -> Result<BTreeSet<String>, String> {
    let mut values = BTreeSet::new();
    let mut obstacle = None;
    let _ = part.for_each(call, &mut |actual| {
        obstacle = match loose_text(&actual).map(|text| values.insert(text)) {
            None => Some(format!("{actual} at {part}")),
            Some(_) if values.len() > MAX_KEYS_PER_CALL => {
                Some(format!("over {MAX_KEYS_PER_CALL} different values at {part}"))
            }
            Some(_) => return ControlFlow::Continue(()),
        };
        ControlFlow::Break(())
    });
    match obstacle {
        None if values.is_empty() => Err(format!("an empty list at {part}")),
        None => Ok(values),
        Some(obstacle) => Err(obstacle),
    }
}

fn joined(parts: &[String]) -> String {
    let key = match parts {
        [only] => only.clone(),
        _ => Vec::from_iter(parts.iter().map(|part| json_string(part))).join(", "),
    };
    if key.len() > MAX_KEY_BYTES { fingerprint(key.as_bytes()) } else { key }
}

/// One text for all the spellings that some server might read as the same text, number or boolean.
/// Text is folded, and whatever reads as a number is rounded to a double.
pub(crate) fn loose_text(actual: &Actual<'_>) -> Option<String> {
    let text = match actual {
        Actual::String(text) => fold(text).into_owned(),
        Actual::Inexact(text) => (*text).into(),
        Actual::Bool(_) | Actual::Number(_) | Actual::Rounded(_) => actual.to_string(),
        Actual::Absent | Actual::Blocked(_) | Actual::List(_) | Actual::Object(_) => return None,
    };
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
    // Adding zero turns -0 into 0.
    Some(number.map_or(text, |number| (number + 0.0).to_string()))
}

/// [`loose_text`] for any value. The order of keys means nothing, nor does a member that is `null`.
fn loose_json(node: Node<'_>) -> String {
    match node.kind() {
        Kind::Object => loose_object(node.members()),
        Kind::List => format!("[{}]", Vec::from_iter(node.items().map(loose_json)).join(",")),
        // `joined` shortens a long text, such as the 309 digits of 1e308.
        _ => loose_text(&node.into()).map_or("null".into(), |text| json_string(&joined(&[text]))),
    }
}

fn loose_object<'j>(
    members: impl Iterator<Item = (std::borrow::Cow<'j, str>, Node<'j>)>,
) -> String {
    let members = members.filter(|(_, value)| value.kind() != Kind::Null);
    let members =
        members.map(|(key, value)| format!("{}:{}", json_string(&fold(&key)), loose_json(value)));
    format!("{{{}}}", Vec::from_iter(BTreeSet::from_iter(members)).join(","))
}

/// As it follows "for each".
impl fmt::Display for Per {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.parts.as_slice(), self.except.as_slice()) {
            ([], []) => f.write_str("set of arguments"),
            ([], except) => write!(f, "set of arguments but for {}", except.join(", ")),
            (parts, _) => {
                f.write_str(&Vec::from_iter(parts.iter().map(Expr::to_string)).join(" and "))
            }
        }
    }
}
