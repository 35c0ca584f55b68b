//! Verifies the signatures of JWTs, with ring. Their audience, expiry and claims are for the core
//! to judge.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::Url;
use reqwest::header::ACCEPT;
use ring::signature::{
    self as algorithms, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm,
};
use toolweir::gateway::Issuer;
use toolweir::gateway::jwt::{self, Key, PublicKey, Token};
use tracing::warn;

use crate::{http, lock};

const MAX_KEY_SET_BYTES: usize = 1 << 20;

pub(super) struct Verifier {
    key_sets: Vec<KeySet>,
}

struct KeySet {
    issuer: String,
    url: String,
    /// With the time at which they were fetched.
    keys: Mutex<Option<(Arc<[Key]>, Instant)>>,
    /// When the next fetch may start. Whoever fetches holds the lock.
    paused_until: tokio::sync::Mutex<Instant>,
}

impl Verifier {
    pub(super) fn new(issuers: &[Issuer]) -> Self {
        let key_set = |issuer: &Issuer| KeySet {
            issuer: issuer.issuer.clone(),
            url: issuer.jwks_url.clone(),
            keys: Mutex::default(),
            paused_until: Instant::now().into(),
        };
        Self { key_sets: issuers.iter().map(key_set).collect() }
    }

    /// The token's claims as its issuer wrote them, if one of that issuer's keys has signed it.
    pub(super) async fn claims(&self, token: Option<&[u8]>) -> Option<String> {
        let token = Token::parse(token.filter(|_| !self.key_sets.is_empty())?)?;
        let key_set = self.key_sets.iter().find(|key_set| key_set.issuer == token.issuer)?;
        let keys = key_set.with_key_for(&token).await?;
        let mut candidates = keys.iter().filter(|key| key.fits(&token)).take(jwt::MAX_CANDIDATES);
        let is_signed = candidates.any(|key| verify(&key.public, &token).is_some());
        is_signed.then(|| token.claims.clone())
    }
}

impl KeySet {
    /// The issuer's keys, if one may have signed the token. If none is known, they are fetched again.
    async fn with_key_for(&self, token: &Token<'_>) -> Option<Arc<[Key]>> {
        if let known @ Some(_) = self.known(token) {
            return known;
        }
        let asked_at = Instant::now();
        let mut paused_until = self.paused_until.lock().await;
        if asked_at >= *paused_until {
            let pause = match self.fetch().await {
                Ok(keys) => {
                    *lock(&self.keys) = Some((keys.into(), Instant::now()));
                    jwt::PAUSE_AFTER_FETCH
                }
                Err(error) => {
                    warn!("the keys of {} cannot be had: {}", self.issuer, error.root_cause());
                    jwt::PAUSE_AFTER_FAILURE
                }
            };
            *paused_until = Instant::now() + pause;
        }
        self.known(token)
    }

    fn known(&self, token: &Token<'_>) -> Option<Arc<[Key]>> {
        let (keys, fetched_at) = lock(&self.keys).clone()?;
        let is_fresh = fetched_at.elapsed() < jwt::MAX_KEY_AGE;
        (is_fresh && keys.iter().any(|key| key.fits(token))).then_some(keys)
    }

    async fn fetch(&self) -> Result<Vec<Key>> {
        let url = Url::parse(&self.url)?;
        let request = http::client(&url)?.get(url).header(ACCEPT, jwt::KEY_SET_TYPES);
        let response = request.timeout(jwt::FETCH_TIMEOUT).send().await?;
        ensure!(response.status() == 200, "the issuer answers {}", response.status());
        let body = http::read_up_to(response, MAX_KEY_SET_BYTES).await?;
        Key::parse_set(&body.context("the issuer's answer is too large")?)
            .map_err(|why| anyhow!(why))
    }
}

/// `Some` if this key has signed the token. ring has no ES512, and no RSA of under 2,048 bits.
fn verify(key: &PublicKey, token: &Token<'_>) -> Option<()> {
    let part = |base64url: &Option<String>| jwt::decode(base64url.as_deref()?);
    let rsa = |parameters| {
        // Some issuers write a sign byte before the modulus.
        let n = Vec::from_iter(part(&key.n)?.into_iter().skip_while(|byte| *byte == 0));
        let key = RsaPublicKeyComponents { n, e: part(&key.e)? };
        key.verify(parameters, token.signed, &token.signature).ok()
    };
    let curve = |algorithm: &'static dyn VerificationAlgorithm, key: Vec<u8>| {
        UnparsedPublicKey::new(algorithm, key).verify(token.signed, &token.signature).ok()
    };
    let uncompressed_point = || Some([vec![4], part(&key.x)?, part(&key.y)?].concat());
    match token.algorithm.as_str() {
        "RS256" => rsa(&algorithms::RSA_PKCS1_2048_8192_SHA256),
        "RS384" => rsa(&algorithms::RSA_PKCS1_2048_8192_SHA384),
        "RS512" => rsa(&algorithms::RSA_PKCS1_2048_8192_SHA512),
        "PS256" => rsa(&algorithms::RSA_PSS_2048_8192_SHA256),
        "PS384" => rsa(&algorithms::RSA_PSS_2048_8192_SHA384),
        "PS512" => rsa(&algorithms::RSA_PSS_2048_8192_SHA512),
        "ES256" => curve(&algorithms::ECDSA_P256_SHA256_FIXED, uncompressed_point()?),
        "ES384" => curve(&algorithms::ECDSA_P384_SHA384_FIXED, uncompressed_point()?),
        "EdDSA" => curve(&algorithms::ED25519, part(&key.x)?),
        _ => None,
    }
}
