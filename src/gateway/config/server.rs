//! The MCP servers behind the gateway, and the credentials that it holds for them.

use super::DEFAULT;
use crate::document::{Fields, Member, Node, Reader};
use crate::text::quote;

/// Headers that say how a message is to be read. The server must get the ones that were judged.
const RESERVED_HEADERS: [&str; 6] =
    ["accept-encoding", "connection", "content-", "host", "mcp-", "transfer-encoding"];

#[derive(Debug, Default)]
pub(crate) struct Server {
    pub(crate) name: String,
    pub(crate) url: Option<Template>,
    /// The Worker's service binding that reaches it.
    pub(crate) service: Option<String>,
    /// With names in lower case.
    pub(crate) headers: Vec<(String, Template)>,
}

pub(super) fn servers(reader: &mut Reader<'_>, node: Option<&Node>) -> Vec<Server> {
    let servers = reader.entries(node).into_iter().map(|Member { key, key_span, node }| {
        let is_plain = |b: u8| b.is_ascii_alphanumeric() || b"-_.".contains(&b);
        if !key.starts_with(|c: char| c.is_ascii_alphanumeric())
            || key.len() > 64
            || !key.bytes().all(is_plain)
        {
            reader
                .error(
                    key_span,
                    format!("{} cannot be a server's name, which stands in a URL", quote(key)),
                )
                .help("use up to 64 ASCII letters, digits and - _ .");
        }
        Server { name: key.clone(), ..reader.object(node, server).unwrap_or_default() }
    });
    let servers: Vec<_> = servers.collect();
    if servers.is_empty() {
        vec![Server { name: DEFAULT.into(), ..Server::default() }]
    } else {
        servers
    }
}

fn server(reader: &mut Reader<'_>, fields: &mut Fields<'_>) -> Option<Server> {
    let url = fields.optional("url").and_then(|node| {
        let template = Template::read(reader, node)?;
        if let Some(Err(flaw)) = template.literal().map(Url::parse) {
            reader
                .error(&node.span, format!("the URL {flaw}"))
                .help("such as \"https://broker.example/mcp\"");
        }
        Some(template)
    });
    let service = fields.optional("service").and_then(|node| {
        let name = reader.string(node)?;
        if !is_identifier(name) {
            reader.expected(node, "the name of a service binding").help("such as \"BROKER\"");
        }
        Some(name.into())
    });
    let mut headers = Vec::<(String, Template)>::new();
    for member in
        fields.optional("headers").and_then(|node| reader.members(node)).unwrap_or_default()
    {
        let name = member.key.to_ascii_lowercase();
        let is_token = |b: u8| b.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&b);
        let is_reserved =
            |word: &&str| name == *word || word.ends_with('-') && name.starts_with(word);
        let flaw = match () {
            () if name.is_empty() || !name.bytes().all(is_token) => Some("is not a header's name"),
            () if RESERVED_HEADERS.iter().any(is_reserved) => {
                Some("belongs to the protocol, and cannot be set")
            }
            () if headers.iter().any(|(earlier, _)| *earlier == name) => Some("is repeated"),
            () => None,
        };
        if let Some(flaw) = flaw {
            reader
                .error(&member.key_span, format!("{} {flaw}", quote(&member.key)))
                .help("remove or rename it");
        }
        let Some(value) = Template::read(reader, &member.node) else { continue };
        if value.literal().is_some()
            && ["authorization", "key", "token"].iter().any(|word| name.ends_with(word))
        {
            reader
                .warning(&member.node.span, "this looks like a credential in plain text")
                .help("write ${NAME}, and set NAME in the host's environment");
        }
        headers.push((name, value));
    }
    Some(Server { name: String::new(), url, service, headers })
}

impl Server {
    /// The names of the secrets in its headers.
    pub(crate) fn header_secrets(&self) -> impl Iterator<Item = &str> {
        self.headers.iter().flat_map(|(_, value)| value.secrets())
    }
}

/// Text in which `${NAME}` stands for a secret.
#[derive(Debug)]
pub(crate) struct Template {
    /// Text and names by turns, starting and ending with text.
    parts: Vec<String>,
}

impl Template {
    /// The value is never quoted in an error: it may be a credential.
    fn read(reader: &mut Reader<'_>, node: &Node) -> Option<Self> {
        let template =
            node.as_str().filter(|text| !text.contains(char::is_control)).and_then(Self::parse);
        if template.is_none() {
            reader
                .error(&node.span, "expected text on one line, in which each ${ starts a ${NAME}")
                .help("put it in quotes; a secret's name has letters, digits and _");
        }
        template
    }

    fn parse(text: &str) -> Option<Self> {
        let mut pieces = text.split("${");
        let mut parts = vec![pieces.next()?.to_owned()];
        for piece in pieces {
            let (name, after) = piece.split_once('}').filter(|(name, _)| is_identifier(name))?;
            parts.extend([name.to_owned(), after.to_owned()]);
        }
        Some(Self { parts })
    }

    /// The text, if it has no secret in it.
    pub(crate) fn literal(&self) -> Option<&str> {
        self.parts.first().filter(|_| self.parts.len() == 1).map(String::as_str)
    }

    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().skip(1).step_by(2).map(String::as_str)
    }

    pub(crate) fn fill(&self, mut secret: impl FnMut(&str) -> String) -> String {
        let parts = self.parts.iter().enumerate();
        parts.map(|(i, part)| if i % 2 == 0 { part.clone() } else { secret(part) }).collect()
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}

/// An http(s) URL, cut into the parts that a host needs.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) struct Url {
    pub(crate) is_https: bool,
    /// The host, and the port if one is written.
    pub(crate) authority: String,
    /// An IPv6 address is without its brackets.
    pub(crate) host: String,
    pub(crate) port: u16,
    /// It starts with a slash.
    pub(crate) path: String,
    pub(crate) query: Option<String>,
}

impl Url {
    /// The error says what is wrong, without quoting the URL, which may hold a secret.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        let (is_https, rest) = match text.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (true, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (false, rest),
            _ => return Err("must start with http:// or https://"),
        };
        if !rest.bytes().all(|b| b.is_ascii_graphic() && !b"\\\"#<>".contains(&b)) {
            return Err(
                "has a space, a fragment or another character that must be percent-encoded",
            );
        }
        let (rest, query) =
            rest.split_once('?').map_or((rest, None), |(rest, query)| (rest, Some(query.into())));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        if authority.contains('@') {
            return Err("has a user or a password, which belong in \"headers\"");
        }
        let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
            Some((host, port)) => {
                (host, port.parse().ok().filter(|port| *port > 0).ok_or("has no valid port")?)
            }
            None => (authority, if is_https { 443 } else { 80 }),
        };
        let ipv6 = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let is_valid = match ipv6 {
            Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
            None => {
                !host.is_empty()
                    && host.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
            }
        };
        let (authority, host, path) =
            (authority.into(), ipv6.unwrap_or(host).into(), format!("/{path}"));
        is_valid
            .then_some(Self { is_https, authority, host, port, path, query })
            .ok_or("has no valid host")
    }

    pub(crate) fn origin(&self) -> String {
        format!("{}://{}", if self.is_https { "https" } else { "http" }, self.authority)
    }
}
