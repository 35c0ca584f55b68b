//! A tool's arguments, as a form would ask for them.

use serde::Serialize;
use serde_json::Value;

use super::{Tool, schema};

/// One top-level argument.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Field {
    /// Its key in `arguments`.
    pub name: String,
    /// Its JSON Schema type, if it has just one.
    pub kind: Option<String>,
    /// Whether the schema requires it.
    pub required: bool,
    /// What the schema says of it, or empty.
    pub description: String,
    /// The values that it is limited to, as JSON; empty if it is not limited.
    pub choices: Vec<String>,
    /// A value to start from, as JSON.
    pub example: String,
}

impl Tool {
    /// Its arguments: the required ones in the schema's order, then the others by name.
    pub fn fields(&self) -> Vec<Field> {
        let required = self.input_schema.get("required").and_then(Value::as_array);
        let mut arguments = schema::arguments(&self.input_schema);
        arguments.sort_by_cached_key(|argument| {
            let mut names = required.into_iter().flatten();
            names.position(|name| name == argument.name).unwrap_or(usize::MAX)
        });
        arguments.iter().map(Field::new).collect()
    }
}

impl Field {
    fn new(argument: &schema::Argument<'_>) -> Self {
        let choices: Vec<_> = argument.choices().into_iter().map(Value::to_string).collect();
        let given = argument.note("default").or_else(|| argument.note("examples")?.get(0));
        let plain = match argument.kind() {
            Some("number" | "integer") => "1",
            Some("boolean") => "false",
            Some("array") => "[]",
            Some("object") => "{}",
            _ => "\"example\"",
        };
        let example = given.map(Value::to_string).or_else(|| choices.first().cloned());
        Self {
            name: argument.name.into(),
            kind: argument.kind().map(String::from),
            required: argument.required,
            description: argument.note("description").and_then(Value::as_str).unwrap_or("").into(),
            example: example.unwrap_or(plain.into()),
            choices,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::authoring::ToolList;

    #[test]
    fn required_fields_come_first_and_references_are_followed() {
        let list = r##"[{"name": "buy", "inputSchema": {
            "$defs": {"side": {"type": "string", "enum": ["long", "short"]}},
            "required": ["symbol", "side"],
            "properties": {"count": {"type": ["integer", "null"], "default": 5},
                           "side": {"$ref": "#/$defs/side"}, "symbol": {"type": "string"}}}}]"##;
        let fields = ToolList::parse(list).unwrap().tools[0].fields();
        let seen: Vec<_> = fields.iter().map(|it| (&*it.name, &*it.example)).collect();
        assert_eq!(seen, [("symbol", "\"example\""), ("side", "\"long\""), ("count", "5")]);
        assert_eq!((fields[1].choices.len(), fields[2].kind.as_deref()), (2, Some("integer")));
    }
}
