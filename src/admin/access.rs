//! Who may use the admin API, and for what.

use super::{Role, Settings, TOKEN_VARIABLE};
use crate::config::live::SEALING_NEEDS_SECRET;
use crate::config::{Admin, BUILT_IN_ADMIN, token_id};
use crate::text::sha256;

/// Why the admin API cannot be opened with these secrets.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AccessError {
    /// It is also a grant's or an admin's token, so an agent could approve its own calls.
    #[error("{TOKEN_VARIABLE} is also the token of a grant or a named admin; give it its own")]
    Shared,
    /// It has characters that no client could send in a header.
    #[error("{TOKEN_VARIABLE} must be printable ASCII with no spaces")]
    Malformed,
    /// The config is live, and there is nothing to seal credentials with.
    #[error("{SEALING_NEEDS_SECRET}")]
    NoSecret,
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

    /// The admin whose token this is, and the token's id. Hashes are compared, so the time taken
    /// tells nothing of a token.
    pub(super) fn identify(&self, authorization: &str) -> Option<(&Admin, String)> {
        let (scheme, token) = authorization.trim().split_once(' ')?;
        let hash = sha256(token.trim_start().as_bytes());
        let admin = self.admins.iter().find(|admin| admin.tokens.contains(&hash));
        admin
            .filter(|_| scheme.eq_ignore_ascii_case("bearer") && !self.grant_tokens.contains(&hash))
            .map(|admin| (admin, token_id(&hash)))
    }
}
