//! Asking the client's user to approve a call, and reading the answer.

use std::ops::Range;

use serde_json::json;

use super::json::{Kind, Node};
use super::{Message, RequestId, reply};
use crate::text::json_string;

/// Our key in `inputRequests`, and so in the client's `inputResponses`.
const KEY: &str = "toolweir/approval";

/// Our `requestState` is this and an approval's id.
const STATE_PREFIX: &str = "toolweir-approval:";

/// The form's one field. Some clients accept a form that has none without showing it.
const FIELD: &str = "approve";

const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";

/// A request for the user's approval of one call.
#[derive(Clone)]
pub(crate) struct Question {
    /// The id of the pending approval.
    pub(crate) approval: String,
    pub(crate) text: String,
}

/// What the user has said to a [`Question`].
#[derive(Clone)]
pub(crate) struct UserAnswer {
    pub(crate) approval: String,
    pub(crate) is_yes: bool,
}

impl Question {
    /// The result that asks it from MCP 2026-07-28 on.
    pub(crate) fn input_required(&self, id: Option<&RequestId>, meta: &reply::Meta<'_>) -> String {
        let result = json!({
            "resultType": "input_required",
            "inputRequests": { KEY: { "method": "elicitation/create", "params": self.form() } },
            "requestState": format!("{STATE_PREFIX}{}", self.approval),
            "_meta": meta,
        });
        reply::envelope(id, &format!(r#""result":{result}"#))
    }

    /// The request that asks it in earlier versions.
    pub(crate) fn request(&self, id: &str) -> String {
        let (id, form) = (json_string(id), self.form());
        format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"elicitation/create","params":{form}}}"#)
    }

    fn form(&self) -> serde_json::Value {
        let field = json!({ "type": "boolean", "title": "Run this call", "default": false });
        let schema =
            json!({ "type": "object", "properties": { FIELD: field }, "required": [FIELD] });
        json!({ "mode": "form", "message": self.text, "requestedSchema": schema })
    }
}

impl UserAnswer {
    /// The answer in a request that echoes our `requestState`.
    pub(crate) fn in_request(message: &Message<'_>) -> Option<Self> {
        let [state, responses] = message.params?.get_each(ROUND_KEYS).ok()?;
        let approval = state?.as_str()?.strip_prefix(STATE_PREFIX)?.into();
        let result = responses.and_then(|responses| responses.get(KEY).ok()?);
        Some(Self { approval, is_yes: result.is_some_and(is_yes) })
    }
}

pub(super) const ROUND_KEYS: [&str; 2] = ["requestState", "inputResponses"];

/// Whether the result of our elicitation is an explicit yes.
pub(crate) fn is_yes(result: Node<'_>) -> bool {
    let Ok([Some(action), Some(content)]) = result.get_each(["action", "content"]) else {
        return false;
    };
    let is_ticked = content.get(FIELD).ok().flatten().and_then(Node::as_bool) == Some(true);
    is_ticked && action.as_str().as_deref() == Some("accept")
}

/// Whether a client's `capabilities` let it show a form. An empty `elicitation` does.
pub(crate) fn shows_forms(capabilities: Node<'_>) -> bool {
    let modes = capabilities.get("elicitation").ok().flatten();
    let modes = modes.filter(|modes| modes.kind() == Kind::Object);
    matches!(modes.map(|it| it.get_each(["form", "url"])), Some(Ok([Some(_), _] | [_, None])))
}

impl Message<'_> {
    /// Whether this request of MCP 2026-07-28 or later is from a client that can show a form.
    pub(crate) fn client_shows_forms(&self) -> bool {
        self.client_capabilities().is_some_and(shows_forms)
    }

    pub(super) fn client_capabilities(&self) -> Option<Node<'_>> {
        self.meta(CAPABILITIES)
    }

    /// A copy of the message's `body` with spaces over its `requestState` and `inputResponses`.
    /// It has the same length, so a `Content-Length` that has been sent stays true.
    pub(crate) fn without_round(&self, body: &[u8]) -> Vec<u8> {
        let mut body = body.to_vec();
        let Some(params) = self.params else { return body };
        let mut blank = |range: Range<usize>| body.get_mut(range).unwrap_or_default().fill(b' ');
        // Each member but the first is taken to start with the comma that comes before it.
        let (mut start, mut has_kept_one) = (params.range().start + 1, false);
        for (key, value) in params.members() {
            let member = start..value.range().end;
            start = member.end;
            if ROUND_KEYS.contains(&&*key) {
                blank(member);
            } else if !std::mem::replace(&mut has_kept_one, true) {
                let text = params.raw().get(member.start - params.range().start..);
                let before_key = text.and_then(|text| text.find('"')).unwrap_or(0);
                if member.start > params.range().start + 1 {
                    blank(member.start..member.start + before_key);
                }
            }
        }
        body
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn only_the_round_is_blanked_wherever_it_stands(
            members in Just(vec![
                r#""name":"buy""#,
                r#""arguments" : {"requestState":"a, \"b"}"#,
                r#""request\u0053tate":"toolweir-approval:1""#,
                r#""inputResponses": {"k":[1,2]}"#,
            ]).prop_shuffle(),
            comma in prop::sample::select(vec![",", " ,\n\t"]),
        ) {
            let params = members.join(comma);
            let body =
                format!(r#"{{"params":{{ {params} }},"jsonrpc":"2.0","id":1,"method":"tools/call"}}"#);
            let json = Message::index(body.as_bytes()).unwrap();
            let blanked = Message::read(&json).unwrap().without_round(body.as_bytes());

            let mut expected: Value = serde_json::from_str(&body).unwrap();
            expected["params"].as_object_mut().unwrap().retain(|key, _| !ROUND_KEYS.contains(&&**key));
            prop_assert_eq!(serde_json::from_slice::<Value>(&blanked).unwrap(), expected);
            prop_assert!(blanked.iter().zip(body.bytes()).all(|(new, old)| [old, b' '].contains(new)));
            prop_assert_eq!(blanked.len(), body.len());
        }
    }
}
