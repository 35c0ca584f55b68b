//! Verifies the signatures of JWTs, with WebCrypto. Their audience, expiry and claims are for the
//! core to judge.

mod key;
mod key_set;

use key_set::KeySet;
use toolweir::gateway::Issuer;
use toolweir::gateway::jwt::Token;

pub(crate) struct Verifier {
    key_sets: Vec<KeySet>,
}

impl Verifier {
    pub(crate) fn new(issuers: &[Issuer]) -> Self {
        Self { key_sets: issuers.iter().map(KeySet::new).collect() }
    }

    /// The token's claims as its issuer wrote them, if one of that issuer's keys has signed it.
    pub(crate) async fn claims(&self, token: Option<&[u8]>) -> Option<String> {
        let token = Token::parse(token?)?;
        let key_set = self.key_sets.iter().find(|key_set| key_set.issuer == token.issuer)?;
        for key in key_set.find(&token).await {
            if key.has_signed(&token).await.unwrap_or(false) {
                return Some(token.claims);
            }
        }
        None
    }
}
