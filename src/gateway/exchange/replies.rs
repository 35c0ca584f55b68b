//! The responses that an exchange writes itself.

use super::request::MessageMeta;
use crate::document::Pointer;
use crate::gateway::Reply;
use crate::mcp::elicitation::Question;
use crate::mcp::{Cause, Refusal, RequestId, reply};
use crate::policy::{HiddenToolReply, Ruling};
use crate::text::{clip, printable};

pub(super) fn refusal(Refusal { cause, message, id }: &Refusal, origin: Option<&str>) -> Reply {
    let body = reply::error(id.as_ref(), cause.code(), message, None);
    let mut reply = Reply::json(cause.status(), body, origin);
    reply.headers.extend(match cause {
        Cause::HttpMethod => Some(("allow", "GET, POST, DELETE".into())),
        Cause::Overloaded => Some(("retry-after", "1".into())),
        _ => None,
    });
    reply
}

/// The JSON-RPC message that denies a request. A tool call gets a failed result, which clients show
/// to the model. If it asked for a task it gets an error, as a result would have to be that task.
pub(super) fn denial(
    ruling: &Ruling,
    message: &MessageMeta,
    approval: Option<&str>,
    notice: Option<&str>,
) -> String {
    let (id, tool) = (message.id.as_ref(), message.tool.as_deref());
    match ruling.hidden_reply.zip(tool) {
        Some((HiddenToolReply::Unnamed, tool)) => {
            return denial(&Ruling::unnamed("tool", tool), message, approval, notice);
        }
        Some((HiddenToolReply::Unknown, tool)) => {
            let text = format!("Unknown tool: {}", printable(&clip(tool, 256)));
            return reply::error(id, reply::INVALID_PARAMS, &text, None);
        }
        None => {}
    }
    let (mut text, meta) = (ruling.message(), meta(ruling, approval));
    text.extend(notice.into_iter().flat_map(|notice| [" ", notice]));
    if tool.is_some() && !message.asks_for_task {
        reply::tool_error(id, &text, &meta)
    } else {
        reply::error(id, reply::DENIED, &text, Some(&meta))
    }
}

/// The result that has the client ask its user, and then send the call again.
pub(super) fn question(question: &Question, ruling: &Ruling, message: &MessageMeta) -> String {
    question.input_required(message.id.as_ref(), &meta(ruling, Some(&question.approval)))
}

fn meta<'a>(ruling: &'a Ruling, approval: Option<&'a str>) -> reply::Meta<'a> {
    reply::Meta {
        decision: ruling.decision.as_str(),
        rule: ruling.rule.as_ref().map(Pointer::as_str),
        retry_after: ruling.retry_after(),
        approval,
    }
}

pub(super) fn upstream_unreachable(id: Option<&RequestId>, origin: Option<&str>) -> Reply {
    bad_gateway(
        "The server did not answer. The request may or may not have reached it.",
        id,
        origin,
    )
}

/// A client that learnt where the server is could go round the gateway. So this tells no more of
/// the `location` than the usual ending of its path.
pub(super) fn redirected(location: &str, id: Option<&RequestId>, origin: Option<&str>) -> Reply {
    let ending = ["/mcp/", "/mcp", "/"].into_iter().find(|ending| location.ends_with(ending));
    let ending = ending.map(|ending| format!(", which ends in \"{ending}\""));
    let text = format!(
        "The server answered with a redirect, and Toolweir follows none. In the gateway's config, \
         set the server's url to the address that it redirects to{}. The audit record has it.",
        ending.unwrap_or_default()
    );
    bad_gateway(&text, id, origin)
}

fn bad_gateway(text: &str, id: Option<&RequestId>, origin: Option<&str>) -> Reply {
    Reply::json(502, reply::error(id, reply::INTERNAL_ERROR, text, None), origin)
}
