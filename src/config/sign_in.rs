//! What a config says to the token broker and the sign-in pages.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{AdminSettings, Config, Issuer, OAuth, Url};

#[derive(Debug, Default)]
pub(crate) struct SignInSettings {
    pub(crate) servers: Vec<OAuthServer>,
    /// The origin of `public_url`, on which the sign-in pages are.
    pub(crate) public_origin: Option<String>,
    pub(crate) issuers: Vec<Issuer>,
}

#[derive(Debug)]
pub(crate) struct OAuthServer {
    pub(crate) name: String,
    /// The account of its logins.
    pub(crate) account: String,
    pub(crate) url: Url,
    pub(crate) oauth: OAuth,
    /// The origins at which its endpoints may be private, or plain HTTP. Another server's is not one.
    pub(crate) private_origins: Vec<String>,
    /// With `per_caller`, how a person proves to be a caller of each of its grants.
    pub(crate) proofs: BTreeMap<String, Proof>,
}

#[derive(Debug)]
pub(crate) enum Proof {
    /// By one of the tokens with these hashes.
    Token(Vec<[u8; 32]>),
    /// By a login at this issuer.
    Issuer(String),
}

impl SignInSettings {
    pub(crate) fn client_secrets(&self) -> impl Iterator<Item = &str> {
        let of_servers = self.servers.iter().map(|server| &server.oauth.client);
        of_servers
            .chain(self.issuers.iter().map(|issuer| &issuer.client))
            .flat_map(|it| it.secrets())
    }
}

impl Config {
    /// Call this again after a change to its servers or its grants.
    pub(crate) fn settle_sign_in(&mut self) {
        let server = |(index, server): (usize, &super::Server)| {
            let oauth = server.oauth.clone()?;
            let grants =
                self.grants.iter().filter(|it| oauth.per_caller && it.server == Some(index));
            let proofs = grants.filter(|grant| grant.spiffe_ids.is_empty()).map(|grant| {
                let issuer = grant.jwt.as_ref().map(|jwt| Proof::Issuer(jwt.issuer.clone()));
                (grant.name.clone(), issuer.unwrap_or_else(|| Proof::Token(grant.tokens.clone())))
            });
            let (account, url, proofs) =
                (server.login_account()?, server.literal_url()?, proofs.collect());
            let own = (!server.must_be_public).then(|| url.normal_origin());
            let private_origins =
                self.settings.allow_private_origins.iter().cloned().chain(own).collect();
            Some(OAuthServer {
                name: server.name.clone(),
                account,
                url,
                oauth,
                private_origins,
                proofs,
            })
        };
        self.admin.sign_in = Arc::new(SignInSettings {
            servers: self.servers.iter().enumerate().filter_map(server).collect(),
            public_origin: self.settings.public_url.as_ref().map(Url::normal_origin),
            issuers: self.issuers.clone(),
        });
    }

    /// The names of the secrets in its OAuth clients, which only a store reads.
    pub(crate) fn client_secrets(&self) -> impl Iterator<Item = &str> {
        self.admin.sign_in.client_secrets()
    }

    /// For a store that several configs share: settings that have only this one's OAuth servers.
    /// Their pages are on whichever port `toolweir login` has, and its user is their one caller.
    #[doc(hidden)]
    pub fn local_sign_in_settings(&mut self, private_origins: &[String]) -> AdminSettings {
        self.settings.public_url = None;
        let more =
            private_origins.iter().filter_map(|it| Some(Url::parse(it).ok()?.normal_origin()));
        self.settings.allow_private_origins.extend(more);
        self.servers.iter_mut().flat_map(|it| &mut it.oauth).for_each(|it| it.per_caller = false);
        self.settle_sign_in();
        AdminSettings { sign_in: self.admin.sign_in.clone(), ..AdminSettings::default() }
    }
}
