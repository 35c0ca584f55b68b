//! The identities that callers have already: JWTs and SPIFFE ids.

use super::{ClientTemplate, Url, grant};
use crate::document::{Fields, Member, Node, Reader, Value};
use crate::mcp::json::{self, Kind};
use crate::policy::Glob;
use crate::text::quote;

/// An identity provider whose tokens a host verifies.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Issuer {
    /// The `iss` of its tokens.
    pub issuer: String,
    /// Where its public keys are.
    pub jwks_url: String,
    /// What a client is to ask it for.
    pub(crate) scopes: Vec<String>,
    /// The gateway's own client there, by which a person proves to be a caller.
    #[cfg_attr(
        not(feature = "authoring"),
        expect(dead_code, reason = "only a store signs people in")
    )]
    pub(crate) client: ClientTemplate,
}

/// The tokens that a grant takes.
#[derive(Clone, Debug)]
pub(crate) struct JwtMatch {
    pub(crate) issuer: String,
    pub(crate) audience: String,
    claims: Vec<Claim>,
}

#[derive(Clone, Debug, Eq, PartialEq)]
struct Claim {
    path: Vec<String>,
    /// Canonical JSON. The claim must be one of them, or a list that has one.
    values: Vec<String>,
}

pub(super) fn issuers(reader: &mut Reader<'_>, node: Option<&Node>) -> Vec<Issuer> {
    let issuers = reader.entries(node).into_iter().map(|Member { key, node, .. }| {
        let read = reader.object(node, |reader, fields| {
            let url = fields.required(reader, "jwks_url", "\"https://login.example/jwks\"");
            let scopes = reader.list(fields.optional("scopes"), |reader, _, it| scope(reader, it));
            let client = ClientTemplate::read(reader, fields);
            Some((secure_url(reader, url?)?.to_string(), scopes, client))
        });
        // An issuer with errors keeps its name, so that its grants raise no second error.
        let (jwks_url, scopes, client) = read.unwrap_or_default();
        Issuer { issuer: key.clone(), jwks_url, scopes, client }
    });
    issuers.collect()
}

/// Reads a URL that keys or tokens travel to, and warns if it is neither https nor on loopback.
pub(super) fn secure_url(reader: &mut Reader<'_>, node: &Node) -> Option<Url> {
    let url = Url::parse(reader.string(node)?).map_err(|flaw| {
        reader.error(&node.span, format!("the URL {flaw}")).help("write a whole https:// URL");
    });
    let url = url.ok()?;
    if !url.is_https && !url.is_loopback() {
        reader
            .warning(&node.span, "whoever is on the path to this URL can pose as any caller")
            .help("use https, unless a mesh encrypts the connection");
    }
    Some(url)
}

pub(super) fn scope(reader: &mut Reader<'_>, node: &Node) -> Option<String> {
    let scope = reader.name(node)?;
    if !scope.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte)) {
        reader.expected(node, "one OAuth scope").help("give each scope an item of its own");
    }
    Some(scope.into())
}

impl JwtMatch {
    pub(super) fn read(
        reader: &mut Reader<'_>,
        fields: &mut Fields<'_>,
        issuers: &[Issuer],
    ) -> Option<Self> {
        let named = match issuers {
            [_] => fields.optional("issuer"),
            _ => fields.required(reader, "issuer", "one of the keys of \"issuers\""),
        };
        let names = issuers.iter().map(|known| known.issuer.as_str());
        let index = named.map_or(Some(0), |node| grant::choose(reader, node, "issuer", names));
        let audience = fields.required(reader, "audience", "\"https://mcp.example/mcp\"");
        let audience = audience.and_then(|node| reader.name(node));
        let mut claims = Vec::new();
        if let Some(node) = fields.optional("claims") {
            read_claims(reader, node, &[], &mut claims);
        }
        Some(Self {
            issuer: issuers.get(index?)?.issuer.clone(),
            audience: audience?.into(),
            claims,
        })
    }

    /// Whether it takes the token with these claims, whose signature the host has verified.
    pub(crate) fn matches(&self, claims: json::Node<'_>) -> bool {
        let Ok([Some(issuer), Some(audience)]) = claims.get_each(["iss", "aud"]) else {
            return false;
        };
        issuer.as_str().is_some_and(|issuer| issuer == self.issuer)
            && each(audience).any(|it| it.as_str().is_some_and(|it| it == self.audience))
            && self.claims.iter().all(|claim| claim.holds(claims))
    }

    /// Whether every token that `other` takes is one that this takes too.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let is_implied = |ours: &Claim| {
            other.claims.iter().any(|theirs| {
                theirs.path == ours.path && theirs.values.iter().all(|it| ours.values.contains(it))
            })
        };
        (&self.issuer, &self.audience) == (&other.issuer, &other.audience)
            && self.claims.iter().all(is_implied)
    }
}

impl Claim {
    fn holds(&self, claims: json::Node<'_>) -> bool {
        let found = self.path.iter().try_fold(claims, |node, key| node.get(key).ok()?);
        let Some(found) = found else { return false };
        // OAuth writes a list of scopes as one text.
        match found.as_str().filter(|_| self.path == ["scope"] || self.path == ["scp"]) {
            Some(scopes) => {
                scopes.split(' ').any(|it| self.values.contains(&crate::text::json_string(it)))
            }
            None => each(found).any(|it| self.values.contains(&it.canonical())),
        }
    }
}

/// The items of a list, or any other value itself.
fn each(node: json::Node<'_>) -> impl Iterator<Item = json::Node<'_>> {
    Some(node).filter(|node| node.kind() != Kind::List).into_iter().chain(node.items())
}

fn read_claims(reader: &mut Reader<'_>, node: &Node, parent: &[String], claims: &mut Vec<Claim>) {
    for Member { key, node, .. } in reader.members(node).unwrap_or_default() {
        let path = [parent, std::slice::from_ref(key)].concat();
        if !node.members().is_empty() {
            read_claims(reader, node, &path, claims);
            continue;
        }
        let is_scalar = |node: &Node| {
            matches!(node.value, Value::String(_) | Value::Number(_) | Value::Bool(_))
        };
        if node.one_or_many().is_empty() || !node.one_or_many().iter().all(is_scalar) {
            reader
                .expected(node, "a value, or a list of those that will do")
                .help("such as \"groups\": \"analysts\"");
        }
        claims
            .push(Claim { path, values: node.one_or_many().iter().map(Node::canonical).collect() });
    }
}

/// One id or several, in which `*` is any run of characters.
pub(super) fn spiffe_ids(reader: &mut Reader<'_>, node: &Node) -> Vec<String> {
    let ids = node.one_or_many().iter().filter_map(|item| {
        let id = reader.string(item)?;
        let domain = id.strip_prefix("spiffe://").and_then(|rest| Some(rest.split_once('/')?.0));
        if domain.is_none_or(|domain| domain.is_empty() || domain.contains('*')) {
            reader
                .error(&item.span, format!("{} is not a SPIFFE id in one trust domain", quote(id)))
                .help("such as \"spiffe://cluster.local/ns/research/sa/*\"");
        }
        Some(id.into())
    });
    ids.collect()
}

/// Whether some workload certainly has an id in both lists.
pub(super) fn share_an_id(ours: &[String], theirs: &[String]) -> bool {
    // To a glob, the star of another is plain text, which its own star matches.
    let covers = |a: &String, b: &String| Glob::new(a).matches(b);
    ours.iter().any(|a| theirs.iter().any(|b| covers(a, b) || covers(b, a)))
}
