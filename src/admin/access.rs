//! Who may use the admin API, and for what.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use crate::text::sha256;

/// The environment variable that holds the token of the admin named `admin`.
pub const TOKEN_VARIABLE: &str = "TOOLWEIR_ADMIN_TOKEN";

/// Who the holder of that token is, in the log and in a policy's `approvers`.
pub(crate) const BUILT_IN_ADMIN: &str = "admin";

/// What an admin may do. Each role may do all that the ones before it may.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Sees approvals, the log, usage and freezes.
    Viewer,
    /// Approves and denies calls.
    Approver,
    /// Freezes and unfreezes.
    Admin,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a config says to the admin API. The default is that of no config.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub(crate) admins: Vec<Admin>,
    /// How long the log keeps an entry, if not for ever.
    pub(crate) retention: Option<Duration>,
    /// The names in the config. They are unknown if there is none.
    pub(crate) names: Option<Names>,
    /// The hashes of every grant's tokens.
    pub(crate) grant_tokens: Vec<[u8; 32]>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Admin {
    pub(crate) name: String,
    pub(crate) role: Role,
    #[serde(skip)]
    pub(crate) tokens: Vec<[u8; 32]>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Names {
    pub(crate) servers: Vec<String>,
    pub(crate) grants: Vec<String>,
}

/// Why `TOOLWEIR_ADMIN_TOKEN` cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AccessError {
    /// An agent could approve its own calls.
    #[error("{TOKEN_VARIABLE} is also the token of a grant or a named admin; give it its own")]
    Shared,
    /// No client could send it.
    #[error("{TOKEN_VARIABLE} must be printable ASCII with no spaces")]
    Malformed,
}

impl Settings {
    pub(super) fn add_built_in_admin(&mut self, token: &str) -> Result<(), AccessError> {
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(AccessError::Malformed);
        }
        let hash = sha256(token.as_bytes());
        let mut taken =
            self.admins.iter().flat_map(|admin| &admin.tokens).chain(&self.grant_tokens);
        if taken.any(|other| *other == hash) {
            return Err(AccessError::Shared);
        }
        self.admins.push(Admin {
            name: BUILT_IN_ADMIN.into(),
            role: Role::Admin,
            tokens: vec![hash],
        });
        Ok(())
    }

    /// Hashes are compared, so the time that it takes tells nothing of a token.
    pub(super) fn identify(&self, authorization: &str) -> Option<&Admin> {
        let (scheme, token) = authorization.trim().split_once(' ')?;
        let hash = sha256(token.trim_start().as_bytes());
        let admin = self.admins.iter().find(|admin| admin.tokens.contains(&hash));
        admin
            .filter(|_| scheme.eq_ignore_ascii_case("bearer") && !self.grant_tokens.contains(&hash))
    }
}
