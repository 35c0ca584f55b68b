//! The MCP servers behind the gateway, and the credentials that it holds for them.

use super::{CommandTemplate, DEFAULT, OAuth, Url};
use crate::document::{Fields, Member, Node, Reader};
use crate::seal::is_sealed;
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
    pub(crate) command: Option<CommandTemplate>,
    /// With names in lower case.
    pub(crate) headers: Vec<(String, Template)>,
    /// Each caller's `Authorization` is for the server, and a grant's token is in another header.
    pub(crate) passes_authorization: bool,
    pub(crate) oauth: Option<OAuth>,
    /// Whether a live version added it.
    pub(crate) is_registered: bool,
    /// Whether its name must not lead to a private address.
    pub(crate) must_be_public: bool,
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
        let mut server = reader.object(node, server).unwrap_or_default();
        server.oauth.iter_mut().for_each(|oauth| oauth.owner.clone_from(key));
        Server { name: key.clone(), ..server }
    });
    let servers: Vec<_> = servers.collect();
    if servers.is_empty() {
        vec![Server { name: DEFAULT.into(), ..Server::default() }]
    } else {
        servers
    }
}

fn server(reader: &mut Reader<'_>, fields: &mut Fields<'_>) -> Option<Server> {
    let command = CommandTemplate::read(reader, fields);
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
    let passes = fields.optional("pass_authorization").and_then(|node| reader.boolean(node));
    let passes_authorization = passes.unwrap_or(false);
    let oauth_node = fields.optional("oauth");
    let oauth = oauth_node.and_then(|node| reader.object(node, |r, it| OAuth::read(r, it, node)));
    if let Some(node) = oauth_node {
        let flaw = match &url {
            _ if command.is_some() => Some("a server that has a command"),
            _ if passes_authorization => Some("pass_authorization"),
            Some(url) if url.literal().is_none() => Some("a url that has a ${NAME}"),
            _ => None,
        };
        if let Some(flaw) = flaw {
            reader.error(&node.span, format!("oauth does not go with {flaw}")).help("remove one");
        }
    }
    let sets_authorization =
        oauth_node.and(Some("oauth")).or(passes_authorization.then_some("pass_authorization"));
    let headers = headers(reader, fields.optional("headers"), sets_authorization);
    Some(Server {
        url,
        service,
        command,
        headers,
        passes_authorization,
        oauth,
        ..Server::default()
    })
}

/// Reads headers to set. `authorization_by` is the key that sets `Authorization` already, if any.
pub(super) fn headers(
    reader: &mut Reader<'_>,
    node: Option<&Node>,
    authorization_by: Option<&str>,
) -> Vec<(String, Template)> {
    let mut headers = Vec::<(String, Template)>::new();
    for member in node.and_then(|node| reader.members(node)).unwrap_or_default() {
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
            () if name == "authorization" => match authorization_by {
                Some("oauth") => Some("would replace the token that oauth gets"),
                Some(_) => Some("would replace the one that pass_authorization passes"),
                None => None,
            },
            () => None,
        };
        if let Some(flaw) = flaw {
            reader
                .error(&member.key_span, format!("{} {flaw}", quote(&member.key)))
                .help("remove or rename it");
        }
        let Some(value) = Template::read(reader, &member.node) else { continue };
        if value.literal().is_some_and(|text| !is_sealed(text))
            && ["authorization", "key", "token"].iter().any(|word| name.ends_with(word))
        {
            reader
                .warning(&member.node.span, "this looks like a credential in plain text")
                .help("write ${NAME}, and set NAME in the host's environment");
        }
        headers.push((name, value));
    }
    headers
}

/// Where a caller puts its grant's token.
pub(crate) fn token_header(passes_authorization: bool) -> &'static str {
    if passes_authorization { "Toolweir-Authorization" } else { "Authorization" }
}

impl Server {
    /// Its URL, unless that has a secret in it.
    pub(crate) fn literal_url(&self) -> Option<Url> {
        Url::parse(self.url.as_ref()?.literal()?).ok()
    }

    /// The names of the secrets that a gateway sends to it.
    #[cfg(feature = "authoring")]
    pub(crate) fn header_secrets(&self) -> impl Iterator<Item = &str> {
        let subject_token = self.oauth.iter().flat_map(|oauth| &oauth.subject_token);
        self.headers.iter().map(|(_, value)| value).chain(subject_token).flat_map(Template::secrets)
    }
}

/// Text in which `${NAME}` stands for a secret.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Template {
    /// Text and names by turns, starting and ending with text.
    parts: Vec<String>,
}

impl Template {
    /// Reads a template. An error never quotes the value, which may be a credential.
    pub(super) fn read(reader: &mut Reader<'_>, node: &Node) -> Option<Self> {
        let template =
            node.as_str().filter(|text| !text.contains(char::is_control)).and_then(Self::parse);
        if template.is_none() {
            reader
                .error(&node.span, "expected text on one line, in which each ${ starts a ${NAME}")
                .help("put it in quotes; a secret's name has letters, digits and _");
        }
        template
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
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

    /// The names of its secrets.
    #[cfg(feature = "authoring")]
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().skip(1).step_by(2).map(String::as_str)
    }

    /// The text with each `${NAME}` in it.
    pub(crate) fn written(&self) -> String {
        self.fill(|name| format!("${{{name}}}"))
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
