//! All of JWT verification that needs no cryptography and no network: reading a token and an
//! issuer's keys, and choosing the keys that may have signed it.
//!
//! A host checks the signature. The gateway then judges the audience, the expiry and the claims.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// Keys are not used past this age, so that a withdrawn key stops working.
pub const MAX_KEY_AGE: Duration = Duration::from_secs(300);
/// Anyone can send a token that names an issuer, so its keys are never fetched soon after the last
/// time.
pub const PAUSE_AFTER_FETCH: Duration = Duration::from_secs(5);
/// The same, after a fetch that failed.
pub const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// How long an issuer has to send its keys.
pub const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
/// The `Accept` header of that request.
pub const KEY_SET_TYPES: &str = "application/json, application/jwk-set+json";
/// A token with no key id is tried against no more keys than this.
pub const MAX_CANDIDATES: usize = 4;

/// A JWT whose signature is still to be checked.
pub struct Token<'t> {
    /// An algorithm of RFC 7518 or RFC 8037 that has a public key, such as `RS256`.
    pub algorithm: String,
    /// Its `iss`.
    pub issuer: String,
    /// The claims as the issuer wrote them.
    pub claims: String,
    /// The bytes that the signature is of.
    pub signed: &'t [u8],
    /// The signature, decoded.
    pub signature: Vec<u8>,
    key_id: Option<String>,
    key_type: KeyType,
}

/// A `kty`, and the `crv` if it has one.
type KeyType = (&'static str, Option<&'static str>);

/// A JSON Web Key (RFC 7517).
#[derive(Deserialize)]
pub struct Key {
    kid: Option<String>,
    alg: Option<String>,
    #[serde(rename = "use")]
    usage: Option<String>,
    key_ops: Option<Vec<String>>,
    /// The private part. If an issuer has published it, anyone can sign.
    d: Option<IgnoredAny>,
    /// What a signature is checked with.
    #[serde(flatten)]
    pub public: PublicKey,
}

/// The members of a key that make up its public part. Each number is in Base64url.
#[derive(Deserialize, Serialize)]
#[expect(missing_docs, reason = "RFC 7518 names them")]
pub struct PublicKey {
    pub kty: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crv: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub n: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub e: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub x: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub y: Option<String>,
}

#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: Option<String>,
    /// Extensions that a verifier must understand. This one understands none.
    crit: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Claims {
    iss: String,
}

impl<'t> Token<'t> {
    /// `None` for what is not a JWT, or is not signed with a private key.
    pub fn parse(token: &'t [u8]) -> Option<Self> {
        let (signed, signature) = str::from_utf8(token).ok()?.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        let Header { alg, kid, crit } = serde_json::from_slice(&decode(header)?).ok()?;
        let claims = String::from_utf8(decode(claims)?).ok()?;
        let Claims { iss } = serde_json::from_str(&claims).ok()?;
        Some(Self {
            key_type: key_type(&alg).filter(|_| crit.is_none())?,
            algorithm: alg,
            issuer: iss,
            claims,
            signed: signed.as_bytes(),
            signature: decode(signature)?,
            key_id: kid,
        })
    }
}

impl Key {
    /// The keys in an issuer's answer. One of a kind that is not known does not spoil the others.
    pub fn parse_set(json: &[u8]) -> Result<Vec<Self>, &'static str> {
        #[derive(Deserialize)]
        struct Set {
            keys: Vec<Box<RawValue>>,
        }
        let set: Set =
            serde_json::from_slice(json).map_err(|_| "the issuer's answer is not a set of keys")?;
        Ok(set.keys.iter().filter_map(|key| serde_json::from_str(key.get()).ok()).collect())
    }

    /// Whether this key may be used to verify the token.
    pub fn fits(&self, Token { algorithm, key_id, key_type: (kty, crv), .. }: &Token<'_>) -> bool {
        self.public.kty == *kty
            && crv.is_none_or(|crv| self.public.crv.as_deref() == Some(crv))
            && (key_id.is_none() || self.kid == *key_id)
            && self.alg.as_ref().is_none_or(|alg| alg == algorithm)
            && self.usage.as_ref().is_none_or(|usage| usage == "sig")
            && self.key_ops.as_ref().is_none_or(|ops| ops.iter().any(|op| op == "verify"))
            && self.d.is_none()
    }
}

/// Decodes a part of a token or of a key.
pub fn decode(base64url: &str) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(base64url).ok()
}

/// Public-key algorithms only, so that no token is checked with a public key as its secret.
fn key_type(algorithm: &str) -> Option<KeyType> {
    Some(match algorithm {
        "RS256" | "RS384" | "RS512" | "PS256" | "PS384" | "PS512" => ("RSA", None),
        "ES256" => ("EC", Some("P-256")),
        "ES384" => ("EC", Some("P-384")),
        "ES512" => ("EC", Some("P-521")),
        "EdDSA" => ("OKP", Some("Ed25519")),
        _ => return None,
    })
}
