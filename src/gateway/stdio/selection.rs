//! Which server, grant and policy of a config one stdio connection is for. Whoever starts the
//! process is its caller, so there is no token.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::config::{
    AdminSettings, Assignment, Config, Grant, NamedPolicy, OAuth, Server, Template, Url,
    resource_of,
};
use crate::document::suggest;
use crate::gateway::SetupError;
use crate::text::quote;

/// What the command line says of a config.
#[derive(Clone, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Selection {
    /// What counters and history go by, unless a grant applies.
    pub name: String,
    /// One of the config's servers. Without it the config is a bare policy, for a server that is
    /// called by `name`.
    pub server: Option<String>,
    /// Which grant applies, if several have that server.
    pub grant: Option<String>,
    /// Whether the command line says how to reach the server, in place of the config.
    pub has_address: bool,
    /// That address, if it is a URL. It is not stored, as it may hold a secret.
    #[serde(skip)]
    pub url: Option<String>,
    /// Whether to sign in to it, even if the config does not say so.
    #[serde(skip)]
    pub signs_in: bool,
}

impl Selection {
    /// It as it is read back from where it is stored.
    pub fn stored(&self) -> Self {
        Self { url: None, signs_in: false, ..self.clone() }
    }

    /// The config with this one server, and this one caller.
    pub fn narrow(&self, mut config: Config) -> Result<Config, SetupError> {
        let fail = |error| SetupError(vec![error]);
        if config.settings.is_live {
            let error = "`toolweir run` follows its file, and not live versions: remove \"live\", \
                or use `toolweir serve`";
            return Err(fail(error.into()));
        }
        let (server, grant) = match &self.server {
            Some(name) => self.in_config(&mut config, name).map_err(fail)?,
            None => self.in_policy(&mut config).map_err(fail)?,
        };
        let has_own = server.url.is_some() || server.command.is_some();
        let address = self.url.as_deref().filter(|_| self.signs_in).map(Url::parse).transpose();
        let address = address.map_err(|flaw| fail(format!("the server's URL {flaw}")))?;
        let asked = address.map(|url| OAuth { owner: resource_of(&url), ..OAuth::default() });
        let oauth = server.oauth.clone().or(asked).filter(|_| self.url.is_some());
        let url = self.url.as_deref().filter(|_| oauth.is_some()).and_then(Template::parse);
        config.servers = vec![match self.has_address {
            true => Server { name: server.name, url, oauth, ..Server::default() },
            false if has_own => server,
            false => return Err(fail("give the server's command after --, or its --url".into())),
        }];
        // Whoever starts the process is its one caller.
        let oauth = config.servers.iter_mut().flat_map(|server| &mut server.oauth);
        oauth.for_each(|oauth| oauth.per_caller = false);
        config.settings.server = Some(0);
        config.bare = Some(grant.policy.clone());
        config.grants = vec![grant];
        Ok(config)
    }

    fn in_policy(&self, config: &mut Config) -> Result<(Server, Grant), String> {
        let bare = config.take_bare_policy();
        let bare = bare.ok_or("this is a config, not a policy: use --config and --name")?;
        // Limits of the scope `policy` go by this name.
        let policy = Arc::new(NamedPolicy { name: self.name.clone(), ..bare });
        let only = config.servers.first().filter(|_| config.servers.len() == 1);
        let oauth = only.and_then(|server| server.oauth.clone());
        Ok((Server { name: self.name.clone(), oauth, ..Server::default() }, self.own_grant(policy)))
    }

    fn in_config(&self, config: &mut Config, name: &str) -> Result<(Server, Grant), String> {
        let index = config.servers().position(|known| known == name).ok_or_else(|| {
            format!(
                "there is no server called {} ({})",
                quote(name),
                suggest(name, config.servers.iter().map(|known| known.name.as_str()))
            )
        })?;
        let grant = match (config.grants.is_empty(), &self.grant) {
            (true, None) => self.own_grant(policy_for(config, name)?),
            _ => self.grant_for(config, index, name)?,
        };
        Ok((config.servers.swap_remove(index), grant))
    }

    fn grant_for(&self, config: &Config, index: usize, server: &str) -> Result<Grant, String> {
        let all = config.grants.iter().filter(|grant| grant.server == Some(index));
        let is_chosen = |grant: &&Grant| self.grant.as_ref().is_none_or(|it| *it == grant.name);
        let [grant] = *Vec::from_iter(all.clone().filter(is_chosen)) else {
            let (server, names) = (quote(server), Vec::from_iter(all.map(|it| quote(&it.name))));
            return Err(match names.is_empty() {
                true => format!("no grant has the server {server}"),
                false => format!("pass --grant with one that has {server}: {}", names.join(", ")),
            });
        };
        let Grant { name, expires, policy, .. } = grant;
        Ok(Grant { name: name.clone(), expires: *expires, ..Grant::anonymous(policy.clone()) })
    }

    fn own_grant(&self, policy: Arc<NamedPolicy>) -> Grant {
        Grant { name: self.name.clone(), ..Grant::anonymous(policy) }
    }
}

/// In a config with no grants: the policy that has the server's name, or else the only one.
fn policy_for(config: &Config, server: &str) -> Result<Arc<NamedPolicy>, String> {
    let only = config.policies.first().filter(|_| config.policies.len() == 1);
    let policy = config.policies.iter().find(|policy| policy.name == server).or(only);
    policy.cloned().ok_or_else(|| format!("add a policy called {}, or a grant", quote(server)))
}

impl AdminSettings {
    /// Makes the server, the caller and the policy of a [narrowed](Selection::narrow) config known
    /// to the admin API of its store.
    #[doc(hidden)]
    pub fn add_connection(&mut self, config: &Config) {
        let names = self.names.get_or_insert_default();
        for (server, grant) in config.servers.iter().zip(&config.grants) {
            for (known, name) in
                [(&mut names.servers, &server.name), (&mut names.grants, &grant.name)]
            {
                if !known.contains(name) {
                    known.push(name.clone());
                }
            }
            let (server, policy) = (server.name.clone(), grant.policy.clone());
            self.assignments.push(Assignment { grant: grant.name.clone(), server, policy });
        }
    }
}
