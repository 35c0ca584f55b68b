//! `toolweir export`

use toolweir::authoring::export::{EnvoyOptions, Export, WorkerOptions, envoy, worker};
use toolweir::gateway::Config;
use wasm_bindgen::prelude::*;

use crate::{json, source};

/// The policy as plain JSON.
#[wasm_bindgen]
pub fn bundle(policy: &str) -> Result<String, JsError> {
    Ok(Config::load(&source(policy))?.0.bundle())
}

/// The files of an Envoy that is started in their folder.
#[wasm_bindgen]
pub fn export_envoy(
    policy: &str,
    upstream: String,
    port: u16,
    ledger: Option<String>,
) -> Result<String, JsError> {
    let mut options = EnvoyOptions::default();
    options.upstream = Some(upstream);
    options.port = port;
    options.ledgers.extend(ledger);
    Ok(described(&envoy(&Config::load(&source(policy))?.0, &options)?))
}

/// The files of a Worker that are made from its policy.
#[wasm_bindgen]
pub fn export_worker(policy: &str, upstream: String, name: String) -> Result<String, JsError> {
    let mut options = WorkerOptions::default();
    options.upstream = Some(upstream);
    options.name = name;
    Ok(described(&worker(&Config::load(&source(policy))?.0, &options)?))
}

fn described(Export { files, warnings, secrets, .. }: &Export) -> String {
    json(&serde_json::json!({ "files": files, "warnings": warnings, "secrets": secrets }))
}
