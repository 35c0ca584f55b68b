//! Adds a grant or an admin to a config, and keeps the rest of its text.

use super::{Draft, EditError};
use crate::document::Value;
use crate::text::{hex, sha256};

/// A grant to add, whose callers authenticate with a token.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NewGrant {
    /// Its name, which audit records show.
    pub name: String,
    /// The name of its server, which a config with one server need not give.
    pub server: Option<String>,
    /// The name of its policy.
    pub policy: String,
    /// The path of that policy, if the config does not have it yet.
    pub policy_path: Option<String>,
    /// When it ends.
    pub expires: Option<String>,
}

/// What a config holds in place of a token.
pub fn token_sha256(token: &str) -> String {
    hex(&sha256(token.as_bytes()))
}

impl Draft {
    /// Adds a grant to a config. Only the token's hash is written.
    pub fn with_grant(&self, grant: &NewGrant, token: &str) -> Result<Self, EditError> {
        let NewGrant { name, server, policy, policy_path, expires } = grant;
        if self.root.get("grants").is_some_and(|grants| grants.get(name).is_some()) {
            return Err(EditError::Taken(name.clone()));
        }
        let mut draft = self.clone();
        let empty = || Value::Object(Vec::new());
        if let Some(path) = policy_path {
            draft.set_if_absent(&[], "policies", empty())?;
            draft.set(&["policies"], policy, path)?;
        }
        draft.set_if_absent(&[], "grants", empty())?;
        draft.set_if_absent(&["grants"], name, empty())?;
        let fields = [
            ("server", server.clone()),
            ("policy", Some(policy.clone())),
            ("token_sha256", Some(token_sha256(token))),
            ("expires", expires.clone()),
        ];
        for (key, value) in fields {
            value.map_or(Ok(()), |value| draft.set(&["grants", name], key, &value))?;
        }
        Ok(draft)
    }

    /// Adds an admin to a config. Only the token's hash is written.
    pub fn with_admin(&self, name: &str, role: &str, token: &str) -> Result<Self, EditError> {
        if self.root.get("admins").is_some_and(|admins| admins.get(name).is_some()) {
            return Err(EditError::Taken(name.into()));
        }
        let mut draft = self.clone();
        draft.set_if_absent(&[], "admins", Value::Object(Vec::new()))?;
        draft.set_if_absent(&["admins"], name, Value::Object(Vec::new()))?;
        draft.set(&["admins", name], "role", role)?;
        draft.set(&["admins", name], "token_sha256", &token_sha256(token))?;
        Ok(draft)
    }
}
