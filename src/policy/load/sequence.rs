//! Loads what ties a call to others: `not_after`, `only_after` and the `approval` block.

use std::sync::Arc;

use super::{Symbols, condition, message, tool_list};
use crate::clock::parse_seconds;
use crate::document::{Node, Pointer, Reader, Value};
use crate::number::Number;
use crate::policy::{ApprovalTerms, History, HistoryKind, Mode};
use crate::text::fingerprint;

const DAY: u32 = 86_400;
const MAX_WAIT_SECONDS: u32 = 300;

pub(super) fn history(
    reader: &mut Reader<'_>,
    node: &Node,
    kind: HistoryKind,
    rule: Pointer,
    symbols: Symbols<'_>,
) -> Option<Arc<History>> {
    reader.object(node, |reader, fields| {
        let tools = fields.required(reader, "tools", "[\"read_private_*\"]");
        let patterns = tool_patterns(reader, tools);
        let within = fields.required(reader, "within", "\"1h\"");
        let within = within.and_then(|node| seconds(reader, node, 1, 366 * DAY));
        let filter = fields.optional("where");
        let actions = [("deny", false), ("require_approval", true)];
        let asks = fields.optional("action").and_then(|node| reader.keyword(node, &actions));
        let earlier_call = condition::conditions(reader, filter, symbols);
        let when = condition::conditions(reader, fields.optional("when"), symbols);
        let on_deny = message(reader, fields, "on_deny");

        let filter = filter.map_or("[]".into(), Node::canonical);
        let event = format!("{} {} {filter}", kind.key(), serde_json::to_string(&patterns).ok()?);
        Some(Arc::new(History {
            rule,
            kind,
            event: fingerprint(event.as_bytes()),
            tools: patterns,
            within: within?,
            earlier_call,
            when,
            asks: asks.unwrap_or(false),
            on_deny,
            mode: Mode::Enforce,
        }))
    })
}

/// The values of an approval's `by`, and whether each means the client's user.
const APPROVAL_BY: [(&str, bool); 2] = [("approver", false), ("user", true)];

pub(super) fn terms(reader: &mut Reader<'_>, node: &Node) -> Option<ApprovalTerms> {
    reader.object(node, |reader, fields| {
        let expires =
            fields.optional("expires").and_then(|node| seconds(reader, node, 1, 30 * DAY));
        let wait =
            fields.optional("wait").and_then(|node| seconds(reader, node, 0, MAX_WAIT_SECONDS));
        let approvers = fields.optional("approvers").map(|node| {
            let mut names =
                reader.list(Some(node), |reader, _, name| reader.name(name).map(String::from));
            if matches!(&node.value, Value::List(items) if items.is_empty()) {
                reader
                    .error(&node.span, "nobody could approve")
                    .help("name someone, or remove the key");
            }
            names.sort_unstable();
            names
        });
        let void_after = tool_patterns(reader, fields.optional("void_after"));
        let by = fields.optional("by");
        let by_user = by.and_then(|node| reader.keyword(node, &APPROVAL_BY)).unwrap_or(false);
        if let Some(node) = by.filter(|_| by_user && approvers.is_some()) {
            reader
                .error(&node.span, "the user is not one of the named approvers")
                .help("remove \"by\", or \"approvers\"");
        }
        Some(ApprovalTerms { expires, wait, approvers, void_after, by_user })
    })
}

/// A non-empty list of names and globs, sorted so that their order never matters.
fn tool_patterns(reader: &mut Reader<'_>, node: Option<&Node>) -> Vec<String> {
    tool_list(reader, node);
    if let Some(node) =
        node.filter(|node| matches!(&node.value, Value::List(items) if items.is_empty()))
    {
        reader.error(&node.span, "the list names no tool").help("add a name or a glob");
    }
    let items = node.into_iter().flat_map(Node::items).filter_map(Node::as_str);
    let mut patterns: Vec<_> = items.map(|pattern| pattern.trim().to_owned()).collect();
    patterns.sort_unstable();
    patterns.dedup();
    patterns
}

pub(super) fn seconds(reader: &mut Reader<'_>, node: &Node, least: u32, most: u32) -> Option<u32> {
    let seconds = match &node.value {
        Value::Number(text) => Number::parse(text).and_then(Number::to_whole),
        _ => node.as_str().and_then(parse_seconds),
    };
    let seconds =
        seconds.and_then(|seconds| seconds.try_into().ok()).filter(|s| (least..=most).contains(s));
    if seconds.is_none() {
        let most = crate::clock::describe_period(most.into());
        reader
            .expected(node, &format!("a length of time from {least} s to {most}"))
            .help("write a number of seconds, 90s, 15m, 12h or 7d");
    }
    seconds
}
