//! One public key of an issuer, in WebCrypto.

use std::cell::RefCell;

use toolweir::gateway::jwt::{self, Token};
use wasm_bindgen::{JsCast, JsValue};
use worker::Result;
use worker::js_sys::{Array, JSON, Object, Reflect};

use crate::js;
use crate::promise::outcome_of;

const MIN_RSA_BITS: f64 = 2048.0;

pub(super) struct Key {
    pub(super) jwk: jwt::Key,
    /// The key in WebCrypto's form, for each algorithm that it has been used with.
    imported: RefCell<Vec<(String, Object)>>,
}

impl Key {
    pub(super) fn new(jwk: jwt::Key) -> Self {
        Self { jwk, imported: RefCell::default() }
    }

    pub(super) async fn has_signed(&self, token: &Token<'_>) -> Result<bool> {
        let Some(parameters) = parameters(&token.algorithm) else { return Ok(false) };
        let parameters = JSON::parse(parameters)?;
        let key = self.import(&token.algorithm, &parameters).await?;
        let signature = token.signature.as_slice().into();
        let verdict = js::verify(&parameters, &key, &signature, &token.signed.into())?;
        Ok(outcome_of(&verdict).await? == JsValue::TRUE)
    }

    async fn import(&self, algorithm: &str, parameters: &JsValue) -> Result<Object> {
        if let Some(key) = self.imported_for(algorithm) {
            return Ok(key);
        }
        let jwk = JSON::parse(&serde_json::to_string(&self.jwk.public)?)?;
        let key = js::import_key("jwk", &jwk, parameters, false, &Array::of1(&"verify".into()))?;
        let key: Object = outcome_of(&key).await?.unchecked_into();
        let bits =
            Reflect::get(&Reflect::get(&key, &"algorithm".into())?, &"modulusLength".into())?;
        if bits.as_f64().is_some_and(|bits| bits < MIN_RSA_BITS) {
            return Err("the RSA key is too short".into());
        }
        if self.imported_for(algorithm).is_none() {
            self.imported.borrow_mut().push((algorithm.into(), key.clone()));
        }
        Ok(key)
    }

    fn imported_for(&self, algorithm: &str) -> Option<Object> {
        let imported = self.imported.borrow();
        imported.iter().find(|(name, _)| name == algorithm).map(|(_, key)| key.clone())
    }
}

/// WebCrypto's parameters for an algorithm, both to import a key and to verify with it, as JSON.
fn parameters(algorithm: &str) -> Option<&'static str> {
    Some(match algorithm {
        "RS256" => r#"{"name":"RSASSA-PKCS1-v1_5","hash":"SHA-256"}"#,
        "RS384" => r#"{"name":"RSASSA-PKCS1-v1_5","hash":"SHA-384"}"#,
        "RS512" => r#"{"name":"RSASSA-PKCS1-v1_5","hash":"SHA-512"}"#,
        "PS256" => r#"{"name":"RSA-PSS","hash":"SHA-256","saltLength":32}"#,
        "PS384" => r#"{"name":"RSA-PSS","hash":"SHA-384","saltLength":48}"#,
        "PS512" => r#"{"name":"RSA-PSS","hash":"SHA-512","saltLength":64}"#,
        "ES256" => r#"{"name":"ECDSA","hash":"SHA-256","namedCurve":"P-256"}"#,
        "ES384" => r#"{"name":"ECDSA","hash":"SHA-384","namedCurve":"P-384"}"#,
        "ES512" => r#"{"name":"ECDSA","hash":"SHA-512","namedCurve":"P-521"}"#,
        "EdDSA" => r#"{"name":"Ed25519"}"#,
        _ => return None,
    })
}
