//! `toolweir learn`

use std::io::{BufRead, BufReader};

use serde_json::json;
use toolweir::authoring::learn::{Learned, Learner, Options};
use toolweir::document::decode;
use wasm_bindgen::prelude::*;

/// The narrowest policy that allows what the bytes of an audit log show as allowed.
#[wasm_bindgen]
pub fn learn(
    log: &[u8],
    grant: Option<String>,
    server: Option<String>,
    headroom: u32,
) -> Result<String, JsError> {
    let mut options = Options::default();
    options.grant = grant;
    options.server = server;
    options.headroom = headroom;
    let mut learner = Learner::new(options);
    for (number, line) in (1_u64..).zip(BufReader::new(decode(log)).lines()) {
        let failed = |cause: String| JsError::new(&format!("line {number}: {cause}"));
        let line = line.map_err(|error| failed(error.to_string()))?;
        if !line.trim().is_empty() {
            learner.push(&line).map_err(|error| failed(error.to_string()))?;
        }
    }
    let Learned { policy, allowed, ignored, sources, left_out, .. } = learner.finish();
    Ok(crate::json(&json!({
        "policy": policy,
        "allowed": allowed,
        "ignored": ignored,
        "sources": sources,
        "left_out": left_out,
    })))
}
