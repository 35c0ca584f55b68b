//! Who may call which server, under which policy.

use std::collections::HashMap;
use std::sync::Arc;

use super::identity::{self, JwtMatch};
use super::{ANONYMOUS, Config, NamedPolicy, check_name};
use crate::Timestamp;
use crate::document::{Fields, Member, Node, Reader, Value, suggest};
use crate::text::{hex, quote, sha256, unhex};

/// What a grant allows on one server. A grant with `servers` is one of these for each, all of one
/// name, so that its caller has one account.
#[derive(Debug)]
pub(crate) struct Grant {
    pub(crate) name: String,
    /// The index of its server. The grant of a bare policy is for all of them.
    pub(crate) server: Option<usize>,
    pub(crate) policy: Arc<NamedPolicy>,
    /// The SHA-256 of each token. There are several while one is rotated.
    pub(crate) tokens: Vec<[u8; 32]>,
    pub(crate) jwt: Option<JwtMatch>,
    /// The SPIFFE ids that it matches, as globs.
    pub(crate) spiffe_ids: Vec<String>,
    pub(crate) expires: Option<Timestamp>,
}

/// Each grant is checked for overlap with at most so many earlier ones, to keep loading linear.
const MAX_COMPARED: usize = 200;

impl Grant {
    pub(crate) fn anonymous(policy: Arc<NamedPolicy>) -> Self {
        Self {
            name: ANONYMOUS.into(),
            server: None,
            policy,
            tokens: Vec::new(),
            jwt: None,
            spiffe_ids: Vec::new(),
            expires: None,
        }
    }

    /// Whether it is the grant of a bare policy.
    pub(crate) fn is_anonymous(&self) -> bool {
        self.server.is_none()
    }

    /// Whether some caller certainly matches both.
    fn overlaps(&self, other: &Self) -> bool {
        let jwts = self.jwt.as_ref().zip(other.jwt.as_ref());
        self.server == other.server
            && (jwts.is_some_and(|(ours, theirs)| ours.covers(theirs) || theirs.covers(ours))
                || identity::share_an_id(&self.spiffe_ids, &other.spiffe_ids))
    }
}

pub(super) fn grants(reader: &mut Reader<'_>, node: Option<&Node>, config: &Config) -> Vec<Grant> {
    let mut loader = Loader { config, owners: HashMap::new(), no_policy: Arc::default() };
    let mut grants = Vec::<Grant>::new();
    for member in reader.entries(node) {
        check_name(reader, member);
        let own = reader.object(&member.node, |reader, it| loader.grant(reader, it, member));
        for grant in own.into_iter().flatten() {
            let mut earlier =
                grants.iter().rev().take(MAX_COMPARED).filter(|_| grant.tokens.is_empty());
            if let Some(other) = earlier.find(|other| other.overlaps(&grant)) {
                let message =
                    format!("a caller who matches {} too will be denied", quote(&other.name));
                reader
                    .warning(&member.key_span, message)
                    .help("make each identity match one grant");
            }
            grants.push(grant);
        }
    }
    grants
}

struct Loader<'c> {
    config: &'c Config,
    /// The grant of each token so far.
    owners: HashMap<[u8; 32], &'c str>,
    no_policy: Arc<NamedPolicy>,
}

impl<'c> Loader<'c> {
    fn grant(
        &mut self,
        reader: &mut Reader<'_>,
        fields: &mut Fields<'_>,
        member: &'c Member,
    ) -> Option<Vec<Grant>> {
        let places = match fields.optional("servers") {
            Some(node) => self.several_servers(reader, fields, node),
            None => Vec::from_iter(self.one_server(reader, fields, member)),
        };
        let proofs = ["token_sha256", "jwt", "spiffe_id"].map(|key| fields.optional(key));
        if proofs.iter().flatten().count() != 1 {
            reader
                .error(&member.key_span, "a grant needs one of token_sha256, jwt and spiffe_id")
                .help("`toolweir grant add` makes a token and writes its hash");
        }
        let [tokens, jwt, spiffe_ids] = proofs;
        let tokens = tokens.map(|node| self.tokens(reader, node, &member.key));
        let issuers = &self.config.issuers;
        let jwt = jwt.and_then(|node| reader.object(node, |r, it| JwtMatch::read(r, it, issuers)));
        let spiffe_ids = spiffe_ids.map(|node| identity::spiffe_ids(reader, node));
        let expires = fields.optional("expires").and_then(|node| reader.time(node));
        let grants = places.into_iter().map(|(server, policy)| Grant {
            name: member.key.clone(),
            server: Some(server),
            policy,
            tokens: tokens.clone().unwrap_or_default(),
            jwt: jwt.clone(),
            spiffe_ids: spiffe_ids.clone().unwrap_or_default(),
            expires,
        });
        Some(grants.collect())
    }

    /// Reads `server` and `policy`.
    fn one_server(
        &self,
        reader: &mut Reader<'_>,
        fields: &mut Fields<'_>,
        member: &Member,
    ) -> Option<(usize, Arc<NamedPolicy>)> {
        let server = match self.config.servers.len() {
            1 => fields.optional("server"),
            _ => fields.required(reader, "server", "\"broker\""),
        };
        let server =
            server.map_or(Some(0), |node| choose(reader, node, "server", self.config.servers()));
        let policy = match fields.optional("policy") {
            Some(node) => self.policy(reader, node),
            None => {
                reader
                    .warning(&member.key_span, "a grant without a policy denies everything")
                    .help("add \"policy\"");
                Some(self.no_policy.clone())
            }
        };
        server.zip(policy)
    }

    /// Reads `servers`, a map from each server's name to its policy's.
    fn several_servers(
        &self,
        reader: &mut Reader<'_>,
        fields: &mut Fields<'_>,
        node: &Node,
    ) -> Vec<(usize, Arc<NamedPolicy>)> {
        for stray in ["server", "policy"].into_iter().filter_map(|key| fields.optional(key)) {
            reader
                .error(&stray.span, "\"servers\" takes the place of \"server\" and \"policy\"")
                .help("move this into \"servers\", as {\"SERVER\": \"POLICY\"}");
        }
        if matches!(&node.value, Value::Object(members) if members.is_empty()) {
            reader
                .error(&node.span, "the map names no server")
                .help("add {\"SERVER\": \"POLICY\"}");
        }
        let places = reader.entries(Some(node)).into_iter().filter_map(|member| {
            let name =
                Node { span: member.key_span.clone(), value: Value::String(member.key.clone()) };
            choose(reader, &name, "server", self.config.servers())
                .zip(self.policy(reader, &member.node))
        });
        let places = Vec::from_iter(places);
        let policies = places.iter().map(|(_, policy)| policy);
        for (one, other) in policies.clone().flat_map(|a| policies.clone().map(move |b| (a, b))) {
            let note = one.policy.note_that_it_overwrites(&other.policy);
            if let Some(note) = note.filter(|_| one.name != other.name) {
                let [one, note, other] = [&*one.name, note, &*other.name].map(crate::text::quote);
                let message = format!(
                    "{one} could overwrite the note {note}, which {other} makes and a file that {one} extends reads"
                );
                reader.error(&node.span, message).help("give its own notes other names");
            }
        }
        places
    }

    fn policy(&self, reader: &mut Reader<'_>, node: &Node) -> Option<Arc<NamedPolicy>> {
        let policies = &self.config.policies;
        let name = node.as_str().unwrap_or_default();
        let index = policies.binary_search_by(|policy| policy.name.as_str().cmp(name)).ok();
        let index = index.or_else(|| {
            choose(reader, node, "policy", policies.iter().map(|policy| &*policy.name))
        });
        policies.get(index?).cloned()
    }

    fn tokens(&mut self, reader: &mut Reader<'_>, node: &Node, grant: &'c str) -> Vec<[u8; 32]> {
        let items = node.one_or_many();
        if items.is_empty() {
            reader
                .warning(&node.span, "this grant has no token, so nobody can use it")
                .help("add a hash");
        }
        let hashes = items.iter().filter_map(|item| {
            let hash = token_hash(reader, item)?;
            if let Some(owner) = self.owners.insert(hash, grant).filter(|owner| *owner != grant) {
                reader
                    .error(&item.span, format!("the grant {} has this token too", quote(owner)))
                    .help("give each grant a token of its own");
            }
            Some(hash)
        });
        hashes.collect()
    }
}

/// What records and commands call a token: the start of its hash, as a config has it.
pub(crate) fn token_id(hash: &[u8; 32]) -> String {
    format!("sha256:{}", hex(hash.split_at(4).0))
}

/// What the list of revoked tokens has for a token.
pub(crate) fn token_digest(hash: &[u8; 32]) -> String {
    hex(hash.split_at(8).0)
}

/// Reads a token's hash. An error never quotes the value, which may be the token itself.
pub(super) fn token_hash(reader: &mut Reader<'_>, node: &Node) -> Option<[u8; 32]> {
    let flaw = match node.as_str().and_then(|text| unhex(text.trim())) {
        Some(hash) if hash == sha256(b"") || hash == sha256(b"\n") => {
            "this is the hash of an empty token"
        }
        Some(hash) => return Some(hash),
        None => "expected the SHA-256 of a token, as 64 hexadecimal digits in quotes",
    };
    reader.error(&node.span, flaw).help("`toolweir grant add` makes a token and writes its hash");
    None
}

/// The index of the name that `node` gives.
pub(super) fn choose<'n>(
    reader: &mut Reader<'_>,
    node: &Node,
    noun: &str,
    names: impl Iterator<Item = &'n str>,
) -> Option<usize> {
    let (written, names) = (reader.string(node)?, names.collect::<Vec<_>>());
    let index = names.iter().position(|name| *name == written);
    if index.is_none() {
        reader
            .error(&node.span, format!("there is no {noun} called {}", quote(written)))
            .help(suggest(written, names.into_iter()));
    }
    index
}
