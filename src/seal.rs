//! Seals a credential, so that a store and whoever reads it see only ciphertext.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{Aead, Payload};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// The secret that signs session ids and seals credentials. Every replica must have the same.
pub const SECRET_VARIABLE: &str = "TOOLWEIR_SECRET";
/// The secret before that. What it sealed still opens, and nothing new is sealed with it.
pub(crate) const PREVIOUS_SECRET_VARIABLE: &str = "TOOLWEIR_SECRET_PREVIOUS";
/// A shorter secret could be guessed from what it signs or seals.
pub(crate) const MIN_SECRET_BYTES: usize = 16;

const PREFIX: &str = "sealed:";
const NONCE_BYTES: usize = 24;

/// The keys of the current secret, and then of the previous one.
#[derive(Clone)]
pub(crate) struct Sealer(Vec<Keys>);

#[derive(Clone)]
struct Keys {
    cipher: XChaCha20Poly1305,
    nonces: Hmac<Sha256>,
}

pub(crate) fn is_sealed(text: &str) -> bool {
    text.starts_with(PREFIX)
}

impl Sealer {
    /// Reads the two variables. It gives `None` if the current secret is missing or too short.
    pub(crate) fn new(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let keys = |name| Keys::derive(variable(name)?.trim());
        let current = keys(SECRET_VARIABLE)?;
        Some(Self([current].into_iter().chain(keys(PREVIOUS_SECRET_VARIABLE)).collect()))
    }

    /// The result opens only with the same `context`. The nonce is an HMAC of both arguments, so
    /// sealing a credential again gives the same text, and shows as no change in a diff.
    pub(crate) fn seal(&self, context: &str, plain: &str) -> Option<String> {
        let Keys { cipher, nonces } = self.0.first()?;
        let length = (context.len() as u64).to_be_bytes();
        let mac = nonces.clone().chain_update(length).chain_update(context).chain_update(plain);
        let nonce: [u8; NONCE_BYTES] = *mac.finalize().into_bytes().first_chunk()?;
        let payload = Payload { msg: plain.as_bytes(), aad: context.as_bytes() };
        let sealed = cipher.encrypt(&nonce.into(), payload).ok()?;
        Some(format!("{PREFIX}{}", URL_SAFE_NO_PAD.encode([&nonce[..], &sealed].concat())))
    }

    /// Whether there is a previous secret, whose work is to be sealed again.
    #[cfg(feature = "authoring")]
    pub(crate) fn is_rotating(&self) -> bool {
        self.0.len() > 1
    }

    pub(crate) fn open(&self, context: &str, sealed: &str) -> Option<String> {
        let bytes = URL_SAFE_NO_PAD.decode(sealed.strip_prefix(PREFIX)?).ok()?;
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        let open = |keys: &Keys| {
            keys.cipher.decrypt(&(*nonce).into(), Payload { msg, aad: context.as_bytes() }).ok()
        };
        String::from_utf8(self.0.iter().find_map(open)?).ok()
    }
}

impl Keys {
    fn derive(secret: &str) -> Option<Self> {
        let root = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).ok();
        let root = root.filter(|_| secret.len() >= MIN_SECRET_BYTES)?;
        let key = |purpose: &str| root.clone().chain_update(purpose).finalize().into_bytes();
        Some(Self {
            cipher: XChaCha20Poly1305::new_from_slice(&key("seal key")).ok()?,
            nonces: Hmac::new_from_slice(&key("seal nonce")).ok()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sealer(current: &str, previous: &str) -> Sealer {
        let value = |name: &str| if name == SECRET_VARIABLE { current } else { previous };
        Sealer::new(|name| Some(value(name).repeat(16))).unwrap()
    }

    #[test]
    fn a_credential_opens_only_with_its_context_and_its_secret() {
        let sealed = sealer("a", "").seal("here", "key").unwrap();
        assert_eq!(sealer("a", "").open("here", &sealed).as_deref(), Some("key"));
        assert_eq!(sealer("b", "a").open("here", &sealed).as_deref(), Some("key"));
        assert_eq!(sealer("a", "").open("there", &sealed), None);
        assert_eq!(sealer("b", "c").open("here", &sealed), None);
        assert_eq!(sealer("a", "").open("here", &format!("{sealed}AAAA")), None);
    }
}
