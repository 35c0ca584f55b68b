//! What a tool's JSON Schema says about its arguments.
//!
//! Only what certainly holds is reported: a keyword that is not understood narrows nothing.

use serde_json::Value;

use crate::document::suggest;
use crate::policy::PathStep;

/// References and nullable wrappers are followed this far, which also ends any cycle.
const MAX_INDIRECTIONS: usize = 8;

/// One argument, or a part of one.
pub(super) struct Argument<'a> {
    pub(super) name: &'a str,
    pub(super) required: bool,
    /// Whether the schema may admit `null`.
    pub(super) nullable: bool,
    declared: &'a Value,
    resolved: &'a Value,
}

/// Where a path leads in a schema.
pub(super) enum Reach<'a> {
    /// It is `required` only if each step to it is.
    Argument(Argument<'a>),
    /// With a suggestion.
    Nowhere(String),
    Unknown,
}

pub(super) fn arguments(root: &Value) -> Vec<Argument<'_>> {
    properties(root, root)
}

pub(super) fn follow<'a>(root: &'a Value, steps: &[PathStep]) -> Reach<'a> {
    let (resolved, _) = resolve(root, root);
    let mut at =
        Argument { name: "args", required: true, nullable: false, declared: root, resolved };
    for step in steps {
        let is_open = ["patternProperties", "allOf", "anyOf", "oneOf"]
            .iter()
            .any(|it| at.constraint(it).is_some())
            || at.constraint("additionalProperties").is_some_and(|more| *more != false);
        let next = match (step, at.kind()) {
            (PathStep::Key(key), Some("object") | None) => {
                let mut known = properties(root, at.resolved);
                match known.iter().position(|it| it.name == key) {
                    Some(index) => known.swap_remove(index),
                    None if is_open || at.constraint("properties").is_none() => {
                        return Reach::Unknown;
                    }
                    None => return Reach::Nowhere(suggest(key, known.iter().map(|it| it.name))),
                }
            }
            (PathStep::Each | PathStep::Index(_), Some("array") | None) => {
                let Some(declared) = at.constraint("items") else { return Reach::Unknown };
                let (resolved, nullable) = resolve(root, declared);
                Argument { required: *step == PathStep::Each, nullable, declared, resolved, ..at }
            }
            (PathStep::Lookup(_), _) => return Reach::Unknown,
            (_, Some(kind)) => return Reach::Nowhere(format!("{} has the type {kind}", at.name)),
        };
        at = Argument { required: at.required && next.required, ..next };
    }
    Reach::Argument(at)
}

fn properties<'a>(root: &'a Value, object: &'a Value) -> Vec<Argument<'a>> {
    let required = object.get("required").and_then(Value::as_array);
    let properties = object.get("properties").and_then(Value::as_object);
    properties
        .into_iter()
        .flatten()
        .map(|(name, declared)| {
            let (resolved, nullable) = resolve(root, declared);
            let required = required.is_some_and(|names| names.iter().any(|other| other == name));
            Argument { name, required, nullable, declared, resolved }
        })
        .collect()
}

impl<'a> Argument<'a> {
    /// The one type that it has when it is not null.
    pub(super) fn kind(&self) -> Option<&'a str> {
        match self.resolved.get("type")? {
            Value::Array(kinds) => only(kinds.iter().filter(|kind| *kind != "null"))?.as_str(),
            kind => kind.as_str(),
        }
    }

    /// The values other than null that it is limited to; empty if it is not limited.
    pub(super) fn choices(&self) -> Vec<&'a Value> {
        let mut choices = listed(self.resolved).map(Vec::from_iter).unwrap_or_else(|| {
            let lists: Option<Vec<_>> = branches(self.resolved).iter().map(listed).collect();
            lists.into_iter().flatten().flatten().collect()
        });
        choices.retain(|choice| !choice.is_null());
        choices
    }

    /// Whether it takes any text at all.
    pub(super) fn is_free_text(&self) -> bool {
        matches!(self.kind(), Some("string") | None) && self.choices().is_empty()
    }

    /// The members of an object, or of the objects in a list. `root` is the tool's whole schema.
    pub(super) fn members(&self, root: &'a Value) -> Vec<Argument<'a>> {
        let object = self.constraint("items").map_or(self.resolved, |it| resolve(root, it).0);
        properties(root, object)
    }

    /// A keyword that constrains its value.
    pub(super) fn constraint(&self, keyword: &str) -> Option<&'a Value> {
        self.resolved.get(keyword)
    }

    /// A keyword that only informs, such as `description` or `default`.
    pub(super) fn note(&self, keyword: &str) -> Option<&'a Value> {
        self.declared.get(keyword).or_else(|| self.resolved.get(keyword))
    }
}

/// Looks through local references and "this or null" unions.
fn resolve<'a>(root: &'a Value, mut schema: &'a Value) -> (&'a Value, bool) {
    let mut nullable = false;
    for _ in 0..MAX_INDIRECTIONS {
        nullable |= schema.get("nullable").and_then(Value::as_bool) == Some(true);
        let is_null = |branch: &&Value| branch.get("type").is_some_and(|kind| kind == "null");
        if let Some(reference) = schema.get("$ref").and_then(Value::as_str) {
            let target = reference.strip_prefix('#').and_then(|pointer| root.pointer(pointer));
            schema = target.unwrap_or(&Value::Null);
        } else if let Some(branch) = only(branches(schema).iter().filter(|branch| !is_null(branch)))
        {
            nullable |= branches(schema).len() > 1;
            schema = branch;
        } else {
            return (schema, nullable || admits_null(schema));
        }
    }
    (&Value::Null, true)
}

fn admits_null(schema: &Value) -> bool {
    match (schema.get("type"), listed(schema)) {
        (_, Some(choices)) => choices.contains(&Value::Null),
        (Some(Value::String(kind)), None) => kind == "null",
        (Some(Value::Array(kinds)), None) => kinds.iter().any(|kind| kind == "null"),
        _ => true,
    }
}

fn listed(schema: &Value) -> Option<&[Value]> {
    let constant = schema.get("const").map(std::slice::from_ref);
    constant.or_else(|| Some(schema.get("enum")?.as_array()?.as_slice()))
}

fn branches(schema: &Value) -> &[Value] {
    let union = schema.get("anyOf").or_else(|| schema.get("oneOf"));
    union.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
