//! How the gateway signs in to a server that wants OAuth.

use serde::Serialize;

use super::{Server, Template, Url, identity};
use crate::document::{Fields, Node, Reader};
use crate::ledger::names;
use crate::seal::is_sealed;

/// The paths at which a store serves the people who sign in.
pub(crate) const SIGN_IN_PAGES: [&str; 3] =
    ["/toolweir/oauth/login", "/toolweir/oauth/callback", "/toolweir/oauth/client.json"];

/// Whose token a server gets.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub(crate) enum OAuthGrant {
    /// That of a person who has signed in.
    #[default]
    AuthorizationCode,
    /// The gateway's own.
    ClientCredentials,
    /// The caller's JWT, exchanged by RFC 8693.
    TokenExchange,
}

pub(crate) const OAUTH_GRANTS: [(&str, OAuthGrant); 3] = [
    ("authorization_code", OAuthGrant::AuthorizationCode),
    ("client_credentials", OAuthGrant::ClientCredentials),
    ("token_exchange", OAuthGrant::TokenExchange),
];

#[derive(Clone, Debug, Default)]
pub(crate) struct OAuth {
    /// What `toolweir login` calls its server: the name in the file, or else the URL.
    pub(crate) owner: String,
    pub(crate) grant: OAuthGrant,
    pub(crate) per_caller: bool,
    pub(crate) scopes: Vec<String>,
    pub(crate) client: ClientTemplate,
    /// The one authorization server to use.
    pub(crate) issuer: Option<String>,
    /// What is exchanged for a caller that has no JWT.
    pub(crate) subject_token: Option<Template>,
}

/// A client that was registered by hand. With no id, the gateway registers itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct ClientTemplate {
    pub(crate) id: Option<Template>,
    pub(crate) secret: Option<Template>,
}

impl OAuth {
    pub(super) fn read(
        reader: &mut Reader<'_>,
        fields: &mut Fields<'_>,
        node: &Node,
    ) -> Option<Self> {
        let grant = fields.required(reader, "grant", "\"authorization_code\"");
        let per_caller = fields.optional("per_caller");
        let subject_token = fields.optional("subject_token");
        let oauth = Self {
            owner: String::new(),
            per_caller: per_caller.and_then(|node| reader.boolean(node)).unwrap_or(false),
            scopes: reader
                .list(fields.optional("scopes"), |reader, _, it| identity::scope(reader, it)),
            client: ClientTemplate::read(reader, fields),
            issuer: fields.optional("issuer").and_then(|node| {
                identity::secure_url(reader, node).and(node.as_str().map(String::from))
            }),
            subject_token: subject_token.and_then(|node| Template::read(reader, node)),
            grant: reader.keyword(grant?, &OAUTH_GRANTS)?,
        };
        let is = |grant| oauth.grant == grant;
        let misplaced = [
            (
                per_caller.filter(|_| oauth.per_caller && !is(OAuthGrant::AuthorizationCode)),
                "authorization_code",
            ),
            (subject_token.filter(|_| !is(OAuthGrant::TokenExchange)), "token_exchange"),
        ];
        for (node, grant) in misplaced.into_iter().filter_map(|(node, grant)| Some((node?, grant)))
        {
            reader
                .error(&node.span, format!("this is only for the grant {grant}"))
                .help("remove it");
        }
        let lacks = match oauth.grant {
            OAuthGrant::ClientCredentials if oauth.client.secret.is_none() => {
                "client_id and client_secret"
            }
            OAuthGrant::TokenExchange if oauth.client.id.is_none() => "client_id",
            _ => return Some(oauth),
        };
        reader
            .error(&node.span, format!("this grant needs {lacks}"))
            .help("register a client with the authorization server");
        None
    }
}

impl ClientTemplate {
    pub(super) fn read(reader: &mut Reader<'_>, fields: &mut Fields<'_>) -> Self {
        let [id, secret] = ["client_id", "client_secret"].map(|key| fields.optional(key));
        if let (None, Some(secret)) = (id, secret) {
            reader.error(&secret.span, "a client_secret needs its client_id").help("add it");
        }
        let [id, template] = [id, secret].map(|node| Template::read(reader, node?));
        let is_plain =
            template.as_ref().and_then(Template::literal).is_some_and(|it| !is_sealed(it));
        if let Some(secret) = secret.filter(|_| is_plain) {
            reader
                .warning(&secret.span, "this is a credential in plain text")
                .help("write ${NAME}, and set NAME in the environment");
        }
        Self { id, secret: template }
    }
}

#[cfg(feature = "authoring")]
impl ClientTemplate {
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
        self.id.iter().chain(&self.secret).flat_map(Template::secrets)
    }
}

impl Server {
    /// The account that keeps its logins. It has another once anything changes that a login is
    /// given for, so no token goes to another URL, or has wider scopes than the config says.
    pub(crate) fn login_account(&self) -> Option<String> {
        let (oauth, url) = (self.oauth.as_ref()?, self.literal_url()?);
        let (grant, client) = (oauth.grant as u8, oauth.client.id.as_ref().map(Template::written));
        let terms = [
            &oauth.owner,
            &resource_of(&url),
            &oauth.scopes.join(" "),
            &client.unwrap_or_default(),
            &oauth.issuer.clone().unwrap_or_default(),
        ];
        let terms =
            format!("{grant} {} {}", oauth.per_caller, terms.map(String::as_str).join("\n"));
        Some(names::login_account(&terms))
    }
}

/// A server's URL as OAuth names it: with no query, and no slash at its end.
pub(crate) fn resource_of(url: &Url) -> String {
    format!("{}{}", url.normal_origin(), url.path.trim_end_matches('/'))
}
