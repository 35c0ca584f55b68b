//! The routes behind the console's policy editor. They store nothing.

use serde::{Deserialize, Serialize};

use super::{LiveRequest, rejected};
use crate::admin::http::{Query, Reply, read_body};
use crate::admin::{Backend, Response};
use crate::authoring::draft::{Draft, Shelf, Standing, Treatment};
use crate::authoring::offsets::{Offsets, Problem, Span};
use crate::document::Source;
use crate::text::quote;

#[derive(Serialize)]
struct PolicyText {
    text: String,
    /// Where the rule that was asked for stands.
    span: Option<Span>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Check {
    text: String,
    /// The tools whose standings are wanted.
    #[serde(default)]
    tools: Vec<String>,
    /// What to do to the text first.
    edit: Option<ToolEdit>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
enum ToolEdit {
    Treat { tool: String, treatment: Treatment, shelf: Shelf },
    SetRules { tool: String, rules: String },
}

#[derive(Serialize)]
struct Checked<'a> {
    text: &'a str,
    /// The treated tool's, after the edit.
    shelf: Option<Shelf>,
    problems: Vec<Problem<'a>>,
    /// One for each of the tools, unless the policy has errors.
    standings: Option<Vec<Standing>>,
}

impl<B: Backend> LiveRequest<'_, B> {
    pub(super) async fn policy(&self, query: &Query) -> Reply {
        let (draft, name) =
            (self.draft_of(query.get("version")).await?, query.get("name").unwrap_or_default());
        let text = match draft.root().get("default") {
            Some(_) => Some(draft.text().to_owned()),
            None => draft.policy_text(name),
        };
        let missing = || Response::error(404, format!("there is no policy called {}", quote(name)));
        let text = text.ok_or_else(missing)?.replace("\r\n", "\n");
        let place = query.get("rule").and_then(|rule| parse(&text).ok()?.locate(rule));
        let span = place.map(|bytes| Offsets::of(&text).span(&bytes));
        Ok(Response::json(&PolicyText { text, span }))
    }
}

pub(super) fn check(body: &[u8]) -> Reply {
    let Check { mut text, tools, edit } = read_body(body)?;
    let mut treated = None;
    if let Some(edit) = edit {
        let draft = parse(&text).map_err(rejected)?;
        let edited = match edit {
            ToolEdit::Treat { tool, treatment, shelf } => {
                draft.treat_with(&tool, treatment, treated.insert(shelf))
            }
            ToolEdit::SetRules { tool, rules } => draft.set_rules(&tool, &rules),
        };
        text = edited.map_err(rejected)?.text().into();
    }
    let (standings, found) = match parse(&text).and_then(|draft| draft.policy()) {
        Ok((policy, warnings)) => {
            (Some(tools.iter().map(|tool| Standing::of(&policy, tool)).collect()), warnings)
        }
        Err(errors) => (None, errors.to_vec()),
    };
    let problems = Offsets::of(&text).problems(&found);
    Ok(Response::json(&Checked { text: &text, shelf: treated, problems, standings }))
}

/// Under this name, text that starts with `{` may be either JSON or YAML.
fn parse(text: &str) -> Result<Draft, crate::document::Diagnostics> {
    Draft::parse(Source::new("policy.yaml", text))
}
