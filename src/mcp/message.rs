//! One JSON-RPC message from a client, read so that it can mean only one thing.

use std::borrow::Cow;

use super::json::{self, Json, Kind, Lookalike, Node};
use super::{Cause, Refusal};
use crate::number::Number;
use crate::text::{fold, quote};

/// What the decision needs to know of a message.
pub(crate) struct Message<'j> {
    /// `None` on a notification.
    pub(crate) id: Option<RequestId>,
    /// `None` on the client's answer to a request from the server.
    pub(crate) method: Option<Cow<'j, str>>,
    pub(crate) kind: MessageKind<'j>,
    pub(super) params: Option<Node<'j>>,
}

/// What a message asks of the server, as far as a policy cares.
pub(crate) enum MessageKind<'j> {
    /// Nothing that a policy governs: the handshake, lists, notifications and answers.
    Protocol,
    /// Every caller's tasks, as the server sees one client behind a shared credential.
    TaskList,
    Tool {
        name: Cow<'j, str>,
        arguments: Option<Node<'j>>,
    },
    Resource(Cow<'j, str>),
    Prompt(Cow<'j, str>),
    /// A stream of notifications, among them updates of these resources.
    Listen(Vec<Cow<'j, str>>),
    /// A method that the protocol does not define, or did not yet.
    Other,
}

/// The exact JSON text of an id: a string or a whole number.
#[derive(Clone, Debug)]
pub(crate) struct RequestId(String);

const NOTIFICATIONS: &str = "notifications/";
const TASKS: &str = "tasks/";

type ReadParams = for<'j> fn(Option<Node<'j>>) -> Result<MessageKind<'j>, Refusal>;

const METHODS: &[(&str, ReadParams)] = &[
    ("tools/call", tool_call),
    ("tools/list", protocol),
    ("initialize", protocol),
    ("ping", protocol),
    ("server/discover", protocol),
    ("logging/setLevel", protocol),
    ("prompts/list", protocol),
    ("prompts/get", |params| string(params, "params", "name").map(MessageKind::Prompt)),
    ("resources/list", protocol),
    ("resources/templates/list", protocol),
    ("resources/read", resource),
    ("resources/subscribe", resource),
    ("resources/unsubscribe", protocol),
    ("subscriptions/listen", listen),
    ("completion/complete", completion),
    ("tasks/list", |_| Ok(MessageKind::TaskList)),
];

impl<'j> Message<'j> {
    /// Indexes a request body. [`Self::read`] then borrows from the index.
    pub(crate) fn index(body: &[u8]) -> Result<Json<'_>, Refusal> {
        let not_json = |why: &str| Refusal::new(Cause::NotJson, format!("The body {why}."));
        let text = simdutf8::basic::from_utf8(body).map_err(|_| not_json("is not valid UTF-8"))?;
        if text.is_empty() {
            return Err(Refusal::empty_body());
        } else if text.starts_with('\u{feff}') {
            return Err(not_json("starts with a byte order mark (BOM)"));
        }
        Json::strict(text).map_err(|error| {
            let cause = match error {
                json::Error::RepeatedKey(_) => Cause::Ambiguous,
                _ => Cause::NotJson,
            };
            // Some clients wait for ever unless an error carries their id.
            let id = Json::lenient(text).ok().and_then(|json| RequestId::of(json.root()));
            Refusal { id, ..Refusal::new(cause, format!("The body is refused: {error}.")) }
        })
    }

    pub(crate) fn read(json: &'j Json<'_>) -> Result<Self, Refusal> {
        let root = json.root();
        Self::from_envelope(root).map_err(|refusal| Refusal { id: RequestId::of(root), ..refusal })
    }

    fn from_envelope(root: Node<'j>) -> Result<Self, Refusal> {
        match root.kind() {
            Kind::Object => {}
            Kind::List => return Err(invalid("A batch is refused: send one message at a time.")),
            _ => return Err(invalid("The body must be one JSON object.")),
        }
        let [version, id, method, params, result, error] =
            root.get_each(["jsonrpc", "id", "method", "params", "result", "error"])?;
        if version.and_then(Node::as_str).as_deref() != Some("2.0") {
            return Err(invalid("\"jsonrpc\" must be \"2.0\"."));
        }
        let id = id.map(|id| {
            RequestId::new(id).ok_or_else(|| invalid("\"id\" must be a string or a whole number."))
        });
        let id = id.transpose()?;

        let Some(method) = method else {
            return match (&id, result, error) {
                (Some(_), Some(_), None) | (_, None, Some(_)) => {
                    Ok(Self { id, method: None, kind: MessageKind::Protocol, params: None })
                }
                _ => Err(invalid(
                    "A message needs a \"method\", or an \"id\" and either \"result\" or \"error\".",
                )),
            };
        };
        if result.is_some() || error.is_some() {
            return Err(invalid("\"method\" cannot stand beside \"result\" or \"error\"."));
        }
        let method = method.as_str().ok_or_else(|| invalid("\"method\" must be a string."))?;
        let read_params = params_reader(&method)?;
        match (method.starts_with(NOTIFICATIONS), &id) {
            (true, Some(_)) => Err(invalid("A notification must not have an \"id\".")),
            (false, None) => Err(invalid(format!("{} needs an \"id\".", quote(&method)))),
            _ => Ok(Self { id, kind: read_params(params)?, method: Some(method), params }),
        }
    }

    /// If the request answers an `input_required`, the `requestState` that it echoes.
    pub(crate) fn round(&self) -> Option<Option<Cow<'j, str>>> {
        match self.params?.get_each(["requestState", "inputResponses"]).ok()? {
            [Some(state), _] if state.kind() != Kind::Null => state.as_str().map(Some),
            [_, responses] => responses.map(|_| None),
        }
    }

    /// A member of `params._meta`.
    pub(crate) fn meta(&self, key: &str) -> Option<Node<'j>> {
        self.params?.get("_meta").ok()??.get(key).ok()?
    }

    /// Whether the request asks to be run as a task, and so must be answered with one or an error.
    pub(crate) fn asks_for_task(&self) -> bool {
        let task = self.params.and_then(|params| params.get("task").ok()?);
        task.is_some_and(|task| task.kind() != Kind::Null)
    }

    /// The id that the server's answer will carry, if one is due.
    pub(crate) fn request_id(&self) -> Option<&RequestId> {
        self.id.as_ref().filter(|_| self.method.is_some())
    }
}

/// A regular expression for the folded names that `methods` never sees: the protocol's own.
#[cfg(feature = "authoring")]
pub(crate) fn protocol_methods() -> String {
    let names = Vec::from_iter(METHODS.iter().map(|(name, _)| name.to_ascii_lowercase()));
    format!(r"^\s*(?:(?:{})\s*$|{NOTIFICATIONS}|{TASKS})", names.join("|"))
}

pub(crate) fn is_protocol_method(method: &str) -> bool {
    is_family(method) || is_listed_method(method)
}

/// Whether it is one of the protocol's requests, of which there are few.
pub(crate) fn is_listed_method(method: &str) -> bool {
    METHODS.iter().any(|(name, _)| *name == method)
}

fn is_family(method: &str) -> bool {
    method.starts_with(NOTIFICATIONS) || method.starts_with(TASKS)
}

fn params_reader(method: &str) -> Result<ReadParams, Refusal> {
    if let Some((_, read)) = METHODS.iter().find(|(name, _)| *name == method) {
        return Ok(*read);
    }
    let folded = fold(method);
    if METHODS.iter().any(|(name, _)| name.eq_ignore_ascii_case(&folded))
        || is_family(&folded) && !is_family(method)
    {
        let message = format!("The method {} is a variant of a known one.", quote(method));
        return Err(Refusal::new(Cause::Ambiguous, message));
    }
    Ok(if is_family(method) { protocol } else { |_| Ok(MessageKind::Other) })
}

fn protocol(_: Option<Node<'_>>) -> Result<MessageKind<'_>, Refusal> {
    Ok(MessageKind::Protocol)
}

fn tool_call(params: Option<Node<'_>>) -> Result<MessageKind<'_>, Refusal> {
    let name = string(params, "params", "name")?;
    Ok(MessageKind::Tool {
        name,
        arguments: optional(params, "params", "arguments", Kind::Object)?,
    })
}

fn resource(params: Option<Node<'_>>) -> Result<MessageKind<'_>, Refusal> {
    string(params, "params", "uri").map(MessageKind::Resource)
}

fn listen(params: Option<Node<'_>>) -> Result<MessageKind<'_>, Refusal> {
    let wanted = optional(params, "params", "notifications", Kind::Object)?;
    let uris = optional(wanted, "params.notifications", "resourceSubscriptions", Kind::List)?;
    let uris: Option<_> = uris.into_iter().flat_map(Node::items).map(Node::as_str).collect();
    uris.map(MessageKind::Listen)
        .ok_or_else(|| wrong("params.notifications", "resourceSubscriptions", "a list of strings"))
}

fn completion(params: Option<Node<'_>>) -> Result<MessageKind<'_>, Refusal> {
    let target = optional(params, "params", "ref", Kind::Object)?;
    match &*string(target, "params.ref", "type")? {
        "ref/prompt" => string(target, "params.ref", "name").map(MessageKind::Prompt),
        "ref/resource" => string(target, "params.ref", "uri").map(MessageKind::Resource),
        _ => Err(wrong("params.ref", "type", "\"ref/prompt\" or \"ref/resource\"")),
    }
}

fn string<'j>(parent: Option<Node<'j>>, path: &str, key: &str) -> Result<Cow<'j, str>, Refusal> {
    field(parent, path, key)?.and_then(Node::as_str).ok_or_else(|| wrong(path, key, "a string"))
}

/// An object or a list that may be absent or null.
fn optional<'j>(
    parent: Option<Node<'j>>,
    path: &str,
    key: &str,
    kind: Kind,
) -> Result<Option<Node<'j>>, Refusal> {
    match field(parent, path, key)? {
        Some(node) if node.kind() == kind => Ok(Some(node)),
        Some(node) if node.kind() != Kind::Null => {
            Err(wrong(path, key, if kind == Kind::List { "a list" } else { "an object" }))
        }
        _ => Ok(None),
    }
}

fn field<'j>(parent: Option<Node<'j>>, path: &str, key: &str) -> Result<Option<Node<'j>>, Refusal> {
    match parent.map(|parent| (parent.kind(), parent)) {
        None | Some((Kind::Null, _)) => Ok(None),
        Some((Kind::Object, parent)) => Ok(parent.get(key)?),
        Some(_) => Err(Refusal::new(Cause::InvalidParams, format!("{path} must be an object."))),
    }
}

fn invalid(message: impl Into<String>) -> Refusal {
    Refusal::new(Cause::InvalidMessage, message)
}

fn wrong(path: &str, key: &str, expected: &str) -> Refusal {
    Refusal::new(Cause::InvalidParams, format!("{path}.{key} must be {expected}."))
}

impl From<Lookalike> for Refusal {
    fn from(Lookalike(key): Lookalike) -> Self {
        Self::new(Cause::Ambiguous, format!("The key {key} is a variant of a key of the protocol."))
    }
}

impl RequestId {
    pub(crate) fn new(node: Node<'_>) -> Option<Self> {
        let raw = node.raw();
        let is_whole =
            || !raw.contains(['.', 'e', 'E']) || Number::parse(raw).is_some_and(Number::is_whole);
        (node.kind() == Kind::String || node.kind() == Kind::Number && is_whole())
            .then(|| Self(raw.into()))
    }

    fn of(envelope: Node<'_>) -> Option<Self> {
        Self::new(envelope.get("id").ok()??)
    }

    pub(crate) fn as_json(&self) -> &str {
        &self.0
    }

    /// Whether `other` is this id, however the server spelt it.
    pub(crate) fn is(&self, other: Node<'_>) -> bool {
        let same_number = |ours| Number::parse(other.raw()) == Some(ours);
        self.0 == other.raw()
            || Number::parse(&self.0).is_some_and(same_number)
            || serde_json::from_str::<String>(&self.0)
                .is_ok_and(|ours| other.as_str().is_some_and(|theirs| ours == theirs))
    }
}
