//! What may stand at the top of any config, a bare policy included.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::{Otlp, Server, Url, grant, identity};
use crate::document::{Fields, Node, Reader, Value};
use crate::policy::{Names, tool_list};

const MIB: u64 = 1 << 20;

/// The settings of a config.
#[derive(Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The largest request body that is read.
    pub max_body_bytes: usize,
    /// The largest message of a response that is read.
    pub max_response_bytes: usize,
    /// Whether Envoy lets the filter hold a request's headers until its body is judged.
    pub hold_headers: bool,
    /// Where Envoy's filter writes audit lines.
    pub audit_to: AuditSink,
    /// The Envoy cluster that reaches `toolweir ledger`.
    pub ledger_cluster: Option<String>,
    /// How long a host waits for one answer of the ledger.
    pub ledger_timeout: Duration,
    /// How long a client has to send a request's body, from the arrival of its head.
    pub body_timeout: Duration,
    /// Whether calls go on while a gateway cannot learn what is frozen.
    pub(crate) allows_when_freezes_unknown: bool,
    /// The paths of the MCP endpoint, each without a trailing slash, where the host routes
    /// requests itself. `None` takes every path for the endpoint.
    pub(crate) endpoint_paths: Option<Vec<String>>,
    /// Whether the host's route adds a query of its own, and so would drop a client's.
    pub(crate) refuses_query: bool,
    /// The most that all exchanges of one VM hold at once.
    pub(crate) max_buffered_bytes: usize,
    /// The origins of the pages that may call. `None` allows those on loopback.
    pub(crate) allowed_origins: Option<Vec<String>>,
    pub(crate) bypass: Vec<String>,
    /// Where clients reach `/mcp`.
    pub(crate) public_url: Option<Url>,
    /// The index of the server to guard where the path does not name one.
    pub(crate) server: Option<usize>,
    /// The tools whose arguments are recorded.
    pub(crate) audit_values: Names,
    /// Whether the ledger may hold newer policies and grants.
    pub(crate) is_live: bool,
    /// The origins at which a live server or an OAuth endpoint may be private, or be reached by plain HTTP.
    pub(crate) allow_private_origins: Vec<String>,
    pub(crate) otlp: Option<Otlp>,
}

/// Where Envoy's filter writes audit lines.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum AuditSink {
    /// Envoy's own log, which needs no other configuration.
    Log,
    /// The filter state `wasm.toolweir`, for an access log to print.
    FilterState,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_body_bytes: 4 << 20,
            max_response_bytes: 16 << 20,
            hold_headers: false,
            audit_to: AuditSink::Log,
            ledger_cluster: None,
            ledger_timeout: Duration::from_secs(2),
            body_timeout: Duration::from_secs(30),
            allows_when_freezes_unknown: false,
            endpoint_paths: None,
            refuses_query: false,
            max_buffered_bytes: 32 << 20,
            allowed_origins: None,
            bypass: Vec::new(),
            public_url: None,
            server: Some(0),
            audit_values: Names::default(),
            is_live: false,
            allow_private_origins: Vec::new(),
            otlp: None,
        }
    }
}

impl Settings {
    /// Whether it has `otlp` with no `cluster`, without which Envoy cannot export.
    #[doc(hidden)]
    pub fn lacks_otlp_cluster(&self) -> bool {
        self.otlp.as_ref().is_some_and(|otlp| otlp.cluster.is_none())
    }

    pub(super) fn read(
        reader: &mut Reader<'_>,
        fields: &mut Fields<'_>,
        servers: &[Server],
    ) -> Self {
        let usual = Self::default();
        let mut bytes = |key, range, default| {
            let most = fields.optional(key).and_then(|node| within(reader, node, range));
            most.and_then(|most| usize::try_from(most).ok()).unwrap_or(default)
        };
        let max_body_bytes = bytes("max_body_bytes", 256..=256 * MIB, usual.max_body_bytes);
        let max_response_bytes =
            bytes("max_response_bytes", 256..=256 * MIB, usual.max_response_bytes);
        let largest = max_body_bytes.max(max_response_bytes);
        let roomy = usual.max_buffered_bytes.max(largest.saturating_mul(2));
        let max_buffered_bytes = bytes("max_buffered_bytes", largest as u64..=1024 * MIB, roomy);

        let sinks = [("log", AuditSink::Log), ("filter_state", AuditSink::FilterState)];
        let timeout =
            fields.optional("ledger_timeout_ms").and_then(|node| within(reader, node, 10..=60_000));
        let body_timeout = fields
            .optional("body_timeout_ms")
            .and_then(|node| within(reader, node, 100..=3_600_000));
        let names = || servers.iter().map(|server| server.name.as_str());
        let server = fields
            .optional("server")
            .and_then(|node| grant::choose(reader, node, "server", names()));
        let origins = fields.optional("allowed_origins");
        let endpoint_paths =
            fields.optional("endpoint_paths").map(|node| endpoint_paths(reader, node));
        Self {
            max_body_bytes,
            max_response_bytes,
            max_buffered_bytes,
            hold_headers: fields
                .optional("hold_headers")
                .and_then(|node| reader.boolean(node))
                .unwrap_or(false),
            audit_to: fields
                .optional("audit_to")
                .and_then(|node| reader.keyword(node, &sinks))
                .unwrap_or(AuditSink::Log),
            ledger_cluster: fields
                .optional("ledger_cluster")
                .and_then(|node| reader.name(node))
                .map(String::from),
            ledger_timeout: timeout.map_or(usual.ledger_timeout, Duration::from_millis),
            body_timeout: body_timeout.map_or(usual.body_timeout, Duration::from_millis),
            allows_when_freezes_unknown: fields
                .optional("when_freezes_unknown")
                .and_then(|node| reader.keyword(node, &[("deny", false), ("allow", true)]))
                .unwrap_or(false),
            refuses_query: fields
                .optional("refuse_query")
                .and_then(|node| reader.boolean(node))
                .unwrap_or(false),
            allowed_origins: origins
                .map(|node| reader.list(Some(node), |reader, _, item| origin(reader, item))),
            bypass: reader.list(fields.optional("bypass"), |reader, _, item| {
                bypass(reader, item, servers, endpoint_paths.as_deref().unwrap_or_default())
            }),
            endpoint_paths,
            public_url: fields.optional("public_url").and_then(|node| public_url(reader, node)),
            server: server.or((servers.len() == 1).then_some(0)),
            audit_values: audit_values(reader, fields.optional("audit_values")),
            otlp: fields.optional("otlp").and_then(|node| reader.object(node, Otlp::read)),
            is_live: fields.optional("live").and_then(|node| reader.boolean(node)).unwrap_or(false),
            allow_private_origins: reader
                .list(fields.optional("allow_private_origins"), |reader, _, it| origin(reader, it)),
        }
    }
}

fn within(reader: &mut Reader<'_>, node: &Node, range: RangeInclusive<u64>) -> Option<u64> {
    let value = reader.whole(node)?;
    if !range.contains(&value) {
        reader
            .expected(node, &format!("a number from {} to {}", range.start(), range.end()))
            .help("remove the key for its default");
    }
    Some(value)
}

/// An origin as a browser would send it.
fn origin(reader: &mut Reader<'_>, node: &Node) -> Option<String> {
    let text = reader.string(node)?.trim_end_matches('/').to_ascii_lowercase();
    let is_bare = |rest: &str| {
        !rest.is_empty() && rest.bytes().all(|b| b.is_ascii_graphic() && !b"/*?#@".contains(&b))
    };
    if !text.split_once("://").is_some_and(|(_, rest)| is_bare(rest)) {
        reader
            .expected(node, "an origin")
            .help("such as \"https://app.example\", with no path and no *");
        return None;
    }
    Some(Url::parse(&text).map_or(text, |url| url.normal_origin()))
}

fn endpoint_paths(reader: &mut Reader<'_>, node: &Node) -> Vec<String> {
    if node.one_or_many().is_empty() {
        reader.expected(node, "at least one path").help("such as [\"/mcp\"]");
    }
    let paths = node.one_or_many().iter().filter_map(|item| exact_path(reader, item, "/mcp"));
    paths.map(|path| path.strip_suffix('/').unwrap_or(path).into()).collect()
}

fn bypass(
    reader: &mut Reader<'_>,
    node: &Node,
    servers: &[Server],
    endpoint_paths: &[String],
) -> Option<String> {
    let path = exact_path(reader, node, "/healthz")?;
    let paths_of = |server: &Server| {
        let own = server.literal_url();
        ["/mcp".into(), format!("/mcp/{}", server.name)].into_iter().chain(own.map(|url| url.path))
    };
    let is_endpoint = |endpoint: String| {
        endpoint.trim_end_matches('/').eq_ignore_ascii_case(path.trim_end_matches('/'))
    };
    if servers.iter().flat_map(paths_of).chain(endpoint_paths.iter().cloned()).any(is_endpoint) {
        reader
            .error(&node.span, "this is an MCP endpoint: its calls would not be checked")
            .help("to watch without enforcing, set the policy's \"mode\" to \"shadow\"");
    }
    Some(path.into())
}

fn exact_path<'n>(reader: &mut Reader<'_>, node: &'n Node, example: &str) -> Option<&'n str> {
    let path = reader.string(node)?;
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"*?#\\".contains(&byte);
    if !path.starts_with('/') || !path.bytes().all(is_plain) {
        reader
            .expected(node, "an exact path")
            .help(format!("such as \"{example}\", with no * and no query"));
        return None;
    }
    Some(path)
}

fn public_url(reader: &mut Reader<'_>, node: &Node) -> Option<Url> {
    let mut url = identity::secure_url(reader, node)?;
    url.path.truncate(url.path.trim_end_matches('/').len());
    if url.path.is_empty() || url.query.is_some() {
        reader
            .expected(node, "the URL of the MCP endpoint, with no query")
            .help("such as \"https://mcp.example/mcp\"");
    }
    Some(url)
}

fn audit_values(reader: &mut Reader<'_>, node: Option<&Node>) -> Names {
    match node.map(|node| &node.value) {
        Some(Value::Bool(true)) => Names::all(),
        Some(Value::Bool(false)) => Names::default(),
        _ => tool_list(reader, node),
    }
}
