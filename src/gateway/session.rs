//! Ties a legacy session to its caller. Behind a shared credential, the server cannot.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::Caller;
use crate::seal::MIN_SECRET_BYTES;
use crate::text::{hex, unhex};

const TAG_BYTES: usize = 16;

/// A client sees `ID.TAG`, where the tag is an HMAC of its account and the server's id.
pub(super) struct SessionSigner(Hmac<Sha256>);

impl SessionSigner {
    /// `None` if the secret is short enough to be guessed from a tag.
    pub(super) fn new(secret: &str) -> Option<Self> {
        Hmac::new_from_slice(secret.as_bytes())
            .ok()
            .filter(|_| secret.len() >= MIN_SECRET_BYTES)
            .map(Self)
    }

    pub(super) fn sign(&self, caller: &Caller, id: &str) -> String {
        let tag = self.mac(caller, id).finalize().into_bytes();
        format!("{id}.{}", hex(tag.split_at(TAG_BYTES).0))
    }

    /// The server's own id, if this caller was given `signed`.
    pub(super) fn verify<'s>(&self, caller: &Caller, signed: &'s [u8]) -> Option<&'s str> {
        let (id, tag) = str::from_utf8(signed).ok()?.rsplit_once('.')?;
        self.mac(caller, id).verify_truncated_left(&unhex::<TAG_BYTES>(tag)?).is_ok().then_some(id)
    }

    /// The parts cannot run together, since an account's name has no space.
    fn mac(&self, caller: &Caller, id: &str) -> Hmac<Sha256> {
        self.0
            .clone()
            .chain_update("session ")
            .chain_update(&caller.account)
            .chain_update(" ")
            .chain_update(id)
    }
}
