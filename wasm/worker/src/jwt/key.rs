//! One public key of an issuer, and the algorithms of RFC 7518 that it may be used with.

use std::cell::RefCell;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use wasm_bindgen::{JsCast, JsValue};
use worker::Result;
use worker::js_sys::{Array, JSON, Object, Reflect};

use crate::js;
use crate::promise::outcome_of;

const MIN_RSA_BITS: f64 = 2048.0;

/// Public-key algorithms only, so that no token is checked with a public key as its secret.
static ALGORITHMS: [Algorithm; 10] = [
    Algorithm::rsa("RS256", r#"{"name":"RSASSA-PKCS1-v1_5","hash":"SHA-256"}"#),
    Algorithm::rsa("RS384", r#"{"name":"RSASSA-PKCS1-v1_5","hash":"SHA-384"}"#),
    Algorithm::rsa("RS512", r#"{"name":"RSASSA-PKCS1-v1_5","hash":"SHA-512"}"#),
    Algorithm::rsa("PS256", r#"{"name":"RSA-PSS","hash":"SHA-256","saltLength":32}"#),
    Algorithm::rsa("PS384", r#"{"name":"RSA-PSS","hash":"SHA-384","saltLength":48}"#),
    Algorithm::rsa("PS512", r#"{"name":"RSA-PSS","hash":"SHA-512","saltLength":64}"#),
    Algorithm::ec("ES256", "P-256", r#"{"name":"ECDSA","hash":"SHA-256","namedCurve":"P-256"}"#),
    Algorithm::ec("ES384", "P-384", r#"{"name":"ECDSA","hash":"SHA-384","namedCurve":"P-384"}"#),
    Algorithm::ec("ES512", "P-521", r#"{"name":"ECDSA","hash":"SHA-512","namedCurve":"P-521"}"#),
    Algorithm {
        name: "EdDSA",
        kty: "OKP",
        crv: Some("Ed25519"),
        parameters: r#"{"name":"Ed25519"}"#,
    },
];

pub(super) struct Algorithm {
    name: &'static str,
    kty: &'static str,
    crv: Option<&'static str>,
    /// For WebCrypto, both to import a key and to verify with it, as JSON.
    parameters: &'static str,
}

/// A JSON Web Key (RFC 7517).
#[derive(Deserialize)]
pub(super) struct Key {
    kid: Option<String>,
    alg: Option<String>,
    #[serde(rename = "use")]
    usage: Option<String>,
    key_ops: Option<Vec<String>>,
    /// The private part. If an issuer has published it, anyone can sign.
    d: Option<IgnoredAny>,
    #[serde(flatten)]
    public: PublicKey,
    /// The key in WebCrypto's form, for each algorithm that it has been used with.
    #[serde(skip)]
    imported: RefCell<Vec<(&'static str, Object)>>,
}

#[derive(Deserialize, Serialize)]
struct PublicKey {
    kty: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    crv: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    n: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    e: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    x: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    y: Option<String>,
}

impl Algorithm {
    pub(super) fn named(name: &str) -> Option<&'static Self> {
        ALGORITHMS.iter().find(|algorithm| algorithm.name == name)
    }

    const fn rsa(name: &'static str, parameters: &'static str) -> Self {
        Self { name, kty: "RSA", crv: None, parameters }
    }

    const fn ec(name: &'static str, crv: &'static str, parameters: &'static str) -> Self {
        Self { name, kty: "EC", crv: Some(crv), parameters }
    }
}

impl Key {
    /// Whether this key may verify a token with this algorithm and key id.
    pub(super) fn fits(&self, algorithm: &Algorithm, kid: Option<&str>) -> bool {
        self.public.kty == algorithm.kty
            && algorithm.crv.is_none_or(|crv| self.public.crv.as_deref() == Some(crv))
            && kid.is_none_or(|kid| self.kid.as_deref() == Some(kid))
            && self.alg.as_ref().is_none_or(|alg| alg == algorithm.name)
            && self.usage.as_ref().is_none_or(|usage| usage == "sig")
            && self.key_ops.as_ref().is_none_or(|ops| ops.iter().any(|op| op == "verify"))
            && self.d.is_none()
    }

    pub(super) async fn verifies(
        &self,
        algorithm: &Algorithm,
        signature: &[u8],
        signed: &[u8],
    ) -> Result<bool> {
        let parameters = JSON::parse(algorithm.parameters)?;
        let key = self.import(algorithm, &parameters).await?;
        let verdict = js::verify(&parameters, &key, &signature.into(), &signed.into())?;
        Ok(outcome_of(&verdict).await? == JsValue::TRUE)
    }

    async fn import(&self, algorithm: &Algorithm, parameters: &JsValue) -> Result<Object> {
        if let Some(key) = self.imported_for(algorithm) {
            return Ok(key);
        }
        let jwk = JSON::parse(&serde_json::to_string(&self.public)?)?;
        let key = js::import_key("jwk", &jwk, parameters, false, &Array::of1(&"verify".into()))?;
        let key: Object = outcome_of(&key).await?.unchecked_into();
        let bits =
            Reflect::get(&Reflect::get(&key, &"algorithm".into())?, &"modulusLength".into())?;
        if bits.as_f64().is_some_and(|bits| bits < MIN_RSA_BITS) {
            return Err("the RSA key is too short".into());
        }
        if self.imported_for(algorithm).is_none() {
            self.imported.borrow_mut().push((algorithm.name, key.clone()));
        }
        Ok(key)
    }

    fn imported_for(&self, algorithm: &Algorithm) -> Option<Object> {
        let imported = self.imported.borrow();
        imported.iter().find(|(name, _)| *name == algorithm.name).map(|(_, key)| key.clone())
    }
}
