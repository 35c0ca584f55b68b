//! `toolweir check`, and `toolweir schema`

use toolweir::authoring::offsets::Offsets;
use toolweir::authoring::pins::Listing;
use toolweir::authoring::{self, json_schema};
use toolweir::gateway::Config;
use wasm_bindgen::prelude::*;

use crate::{json, source, without_mark};

/// Every diagnostic about a policy, by itself and against a `tools/list` result.
#[wasm_bindgen]
pub fn lint(policy: &str, tools: Option<String>) -> Result<String, JsError> {
    let listing = tools.map(|text| Listing::parse(&without_mark(&text))).transpose()?;
    let offsets = Offsets::of(policy);
    let source = source(policy);
    Ok(match Config::load(&source) {
        Ok((config, mut warnings)) => {
            warnings.extend(authoring::lint::lint(&config, &[source], listing.as_ref()));
            json(&offsets.problems(&warnings))
        }
        Err(errors) => json(&offsets.problems(&errors)),
    })
}

/// Whether a policy is JSON, and not YAML.
#[wasm_bindgen]
pub fn is_json(policy: &str) -> bool {
    source(policy).is_json()
}

/// The JSON Schema of a policy, without a host's settings, which a simulator does not take.
#[wasm_bindgen]
pub fn policy_schema() -> String {
    let mut schema = json_schema::policy();
    let mut config = json_schema::config();
    let inline = config.pointer_mut("/properties/policies/additionalProperties/anyOf/1/properties");
    if let Some((all, own)) = schema.get_mut("properties").zip(inline) {
        *all = own.take();
    }
    json(&schema)
}
