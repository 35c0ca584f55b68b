//! One request as a span, by OpenTelemetry's conventions for MCP.

use std::fmt::Write;

use super::TraceContext;
use crate::Timestamp;
use crate::policy::Decision;
use crate::text::push_json_string;

const KIND_SERVER: u8 = 2;
const STATUS_ERROR: u8 = 2;

/// What is exported of an audit record. It has no argument, and no reason, which may quote one.
pub(crate) struct Operation<'r> {
    pub(crate) context: &'r TraceContext,
    pub(crate) start: Timestamp,
    pub(crate) millis: u64,
    pub(crate) request_id: &'r str,
    pub(crate) rpc_id: Option<&'r str>,
    pub(crate) method: Option<&'r str>,
    pub(crate) tool: Option<&'r str>,
    /// The tool, if the policy names it.
    pub(crate) named_tool: Option<&'r str>,
    pub(crate) prompt: Option<&'r str>,
    pub(crate) server: Option<&'r str>,
    pub(crate) grant: Option<&'r str>,
    pub(crate) decision: Decision,
    pub(crate) rule: Option<&'r str>,
    pub(crate) error_type: Option<&'r str>,
}

impl Operation<'_> {
    pub(super) fn write_span(&self, out: &mut String) {
        let TraceContext { trace_id, span_id, parent_id, protocol_version, .. } = self.context;
        let _ =
            write!(out, r#"{{"traceId":"{trace_id}","spanId":"{span_id}","kind":{KIND_SERVER},"#);
        if let Some(parent) = parent_id {
            let _ = write!(out, r#""parentSpanId":"{parent}","#);
        }
        if self.error_type.is_some() {
            let _ = write!(out, r#""status":{{"code":{STATUS_ERROR}}},"#);
        }
        let (start, end) = (self.start.as_millis(), self.start.as_millis() + self.millis);
        let _ = write!(
            out,
            r#""startTimeUnixNano":"{start}000000","endTimeUnixNano":"{end}000000","name":"#
        );
        let method = self.method.unwrap_or("MCP");
        match self.tool.or(self.prompt) {
            Some(target) => push_json_string(out, &format!("{method} {target}")),
            None => push_json_string(out, method),
        }
        out.push_str(r#","attributes":"#);
        write_attributes(
            out,
            [
                ("mcp.method.name", self.method),
                ("mcp.protocol.version", protocol_version.as_deref()),
                ("jsonrpc.request.id", self.rpc_id),
                ("gen_ai.operation.name", self.tool.and(Some("execute_tool"))),
                ("gen_ai.tool.name", self.tool),
                ("gen_ai.prompt.name", self.prompt),
                ("error.type", self.error_type),
                ("toolweir.decision", Some(self.decision.as_str())),
                ("toolweir.rule", self.rule),
                ("toolweir.grant", self.grant),
                ("toolweir.server", self.server),
                ("toolweir.request_id", Some(self.request_id)),
            ],
        );
        out.push('}');
    }
}

/// OTLP's list of attributes, without those that have no value.
pub(super) fn attributes<const N: usize>(pairs: [(&str, Option<&str>); N]) -> String {
    let mut out = String::new();
    write_attributes(&mut out, pairs);
    out
}

fn write_attributes<const N: usize>(out: &mut String, pairs: [(&str, Option<&str>); N]) {
    out.push('[');
    for (index, (key, value)) in
        pairs.into_iter().filter_map(|(key, it)| Some((key, it?))).enumerate()
    {
        out.extend([
            if index == 0 { "" } else { "," },
            r#"{"key":""#,
            key,
            r#"","value":{"stringValue":"#,
        ]);
        push_json_string(out, value);
        out.push_str("}}");
    }
    out.push(']');
}
