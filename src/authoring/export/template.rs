//! Renders the files in `templates/`.
//!
//! A name that is not defined is an error. Text is always written as a quoted string, unless a
//! template passes it through `indent`, so nothing in a config can become YAML or TOML of its own.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value};

use super::{ExportError, File};
use crate::text::{json_string, printable_json};

/// The text of a file in `templates/`, under the name that it is exported as.
#[derive(Clone, Copy)]
pub(super) struct Template {
    pub(super) name: &'static str,
    pub(super) text: &'static str,
}

macro_rules! template {
    ($name:literal) => {
        $crate::authoring::export::template::Template {
            name: $name,
            text: include_str!(concat!("templates/", $name)),
        }
    };
}
pub(super) use template;

impl Template {
    pub(super) fn file(self, context: Value) -> Result<File, ExportError> {
        Ok(File { path: self.name.into(), text: self.render(context)? })
    }

    pub(super) fn render(self, context: Value) -> Result<String, ExportError> {
        let rendered =
            environment().and_then(|it| it.render_named_str(self.name, self.text, context));
        rendered
            .map_err(|error| ExportError(format!("a template of Toolweir's is faulty: {error}")))
    }
}

fn environment() -> Result<Environment<'static>, Error> {
    let mut syntax = SyntaxConfig::builder();
    syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true);

    let mut environment = Environment::empty();
    environment.set_syntax(syntax.build()?);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_formatter(|out, _, value| Ok(out.write_str(&literal(value)?)?));
    environment.add_filter("indent", indent);
    Ok(environment)
}

/// A value on one line. Text, numbers and lists are written alike in YAML and in TOML.
fn literal(value: &Value) -> Result<String, Error> {
    match (value.kind(), value.as_str()) {
        (_, Some(text)) if value.is_safe() => Ok(text.into()),
        (_, Some(text)) => Ok(printable_json(&json_string(text)).into()),
        (ValueKind::Number, _) => Ok(value.to_string()),
        (ValueKind::Seq, _) => {
            let items = value.try_iter()?.map(|item| literal(&item));
            Ok(format!("[{}]", items.collect::<Result<Vec<_>, _>>()?.join(", ")))
        }
        (ValueKind::Map, _) => {
            let member =
                |key| Ok(format!("{}: {}", literal(&key)?, literal(&value.get_item(&key)?)?));
            let members = value.try_iter()?.map(member).collect::<Result<Vec<_>, Error>>()?;
            Ok(format!("{{ {} }}", members.join(", ")))
        }
        _ => Err(Error::new(ErrorKind::InvalidOperation, "this value cannot be written")),
    }
}

/// Writes text of several lines as it is, with each line after the first indented by `width`.
fn indent(text: &str, width: usize) -> Value {
    Value::from_safe_string(text.trim_end().replace('\n', &format!("\n{:width$}", "")))
}

#[cfg(test)]
mod tests {
    use minijinja::context;

    use super::*;

    fn render(text: &'static str, context: Value) -> Result<String, String> {
        Template { name: "test.yaml", text }.render(context).map_err(|error| error.to_string())
    }

    #[test]
    fn a_name_that_is_undefined_or_none_is_an_error() {
        for text in ["{{ prot }}", "{% if prot %}{% endif %}", "{% for p in prot %}{% endfor %}"] {
            assert!(render(text, context! { port => 1 }).unwrap_err().contains("undefined"));
        }
        assert!(render("{{ port }}", context! { port => None::<u16> }).is_err());
    }

    #[test]
    fn text_stays_text() {
        let context = context! { names => vec!["a: b\n- {{ c }}", "no"] };
        assert_eq!(render("{{ names }}", context).unwrap(), r#"["a: b\n- {{ c }}", "no"]"#);
    }
}
