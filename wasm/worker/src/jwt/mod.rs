//! Verifies the signatures of JWTs, with WebCrypto. Their audience, expiry and claims are for the
//! core to judge.

mod key;
mod key_set;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use key::Algorithm;
use key_set::KeySet;
use serde::Deserialize;
use serde::de::IgnoredAny;
use toolweir::gateway::Issuer;

pub(crate) struct Verifier {
    key_sets: Vec<KeySet>,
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

impl Verifier {
    pub(crate) fn new(issuers: &[Issuer]) -> Self {
        Self { key_sets: issuers.iter().map(KeySet::new).collect() }
    }

    /// The token's claims as its issuer wrote them, if one of that issuer's keys has signed it.
    pub(crate) async fn claims(&self, token: Option<&[u8]>) -> Option<String> {
        let (signed, signature) = str::from_utf8(token?).ok()?.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        let header: Header = serde_json::from_slice(&decode(header)?).ok()?;
        let claims = String::from_utf8(decode(claims)?).ok()?;
        let signature = decode(signature)?;

        let algorithm = Algorithm::named(&header.alg).filter(|_| header.crit.is_none())?;
        let Claims { iss } = serde_json::from_str(&claims).ok()?;
        let key_set = self.key_sets.iter().find(|key_set| key_set.issuer == iss)?;
        for key in key_set.find(algorithm, header.kid.as_deref()).await {
            if key.verifies(algorithm, &signature, signed.as_bytes()).await.unwrap_or(false) {
                return Some(claims);
            }
        }
        None
    }
}

fn decode(base64url: &str) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(base64url).ok()
}
