//! A server's tools with their risk and a policy for them, as the playground and the console show it.

use serde::Serialize;

use super::record::{ScanRecord, Server};
use super::risk::Assessment;
use super::{Field, Tool, ToolList, ready};

/// It serialises as the npm package's `Scan`.
#[derive(Serialize)]
#[non_exhaustive]
pub struct ScanView<'r> {
    server: &'r Server,
    tools: Vec<ScannedTool<'r>>,
    policy: String,
    is_record: bool,
    ready_policy: Option<&'static str>,
    /// Why the budget that was asked for could not be read.
    pub budget_problem: Option<String>,
}

#[derive(Serialize)]
struct ScannedTool<'r> {
    #[serde(flatten)]
    assessment: &'r Assessment,
    description: &'r str,
    fields: Vec<Field>,
}

impl<'r> ScanView<'r> {
    /// `list` is what the record was made of, unless it was read from an earlier scan.
    pub fn new(record: &'r ScanRecord, list: Option<&'r ToolList>) -> Self {
        let tools = record.tools.iter().enumerate().map(|(index, assessment)| {
            let tool = list.and_then(|list| list.tools.get(index));
            ScannedTool {
                assessment,
                description: tool.map_or("", |tool| &tool.description),
                fields: tool.map(Tool::fields).unwrap_or_default(),
            }
        });
        let ready = record.server.ready_policy.as_deref().and_then(ready::find);
        Self {
            server: &record.server,
            tools: tools.collect(),
            policy: record.policy.to_string(),
            is_record: list.is_none(),
            ready_policy: ready.map(|ready| ready.policy),
            budget_problem: None,
        }
    }
}
