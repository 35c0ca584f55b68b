//! One policy, ready to judge messages and to be edited.

use toolweir::Timestamp;
use toolweir::authoring::draft::{Draft, Standing};
use toolweir::authoring::offsets::Offsets;
use toolweir::authoring::pins::Listing;
use toolweir::document::Diagnostics;
use toolweir::gateway;
use wasm_bindgen::prelude::*;

use crate::{json, source, without_mark};

#[wasm_bindgen]
pub struct Simulator {
    draft: Draft,
    offsets: Offsets,
    warnings: String,
    gateway: gateway::Simulator,
}

#[wasm_bindgen]
impl Simulator {
    /// Throws the diagnostics, as JSON.
    #[wasm_bindgen(constructor)]
    pub fn new(text: &str, now: f64) -> Result<Self, String> {
        let offsets = Offsets::of(text);
        let failed = |errors: Diagnostics| json(&offsets.problems(&errors));
        let draft = Draft::parse(source(text)).map_err(failed)?;
        let (policy, warnings) = draft.policy().map_err(failed)?;
        let gateway = gateway::Simulator::new(policy, time(now));
        Ok(Self { draft, warnings: json(&offsets.problems(&warnings)), offsets, gateway })
    }

    pub fn warnings(&self) -> String {
        self.warnings.clone()
    }

    pub fn locate(&self, rule: &str) -> String {
        json(&self.draft.locate(rule).map(|bytes| self.offsets.span(&bytes)))
    }

    pub fn tools(&self) -> String {
        json(&Vec::from_iter(self.draft.tools()))
    }

    pub fn standing(&self, tool: &str) -> String {
        json(&Standing::of(self.gateway.policy(), tool))
    }

    /// The edited text and the tool's shelf after it, as a JSON pair.
    pub fn treat(&self, tool: &str, treatment: &str, shelf: &str) -> Result<String, JsError> {
        let treatment = serde_json::from_value(treatment.into())?;
        let mut shelf = serde_json::from_str(shelf)?;
        let draft = self.draft.treat_with(tool, treatment, &mut shelf)?;
        Ok(json(&(draft.text(), shelf)))
    }

    pub fn set_rules(&self, tool: &str, rules: &str) -> Result<String, JsError> {
        Ok(self.draft.set_rules(tool, rules)?.text().into())
    }

    pub fn pin(&self, tools: &str) -> Result<String, JsError> {
        let listing = Listing::parse(&without_mark(tools))?;
        let drift = listing.drift(self.gateway.policy());
        Ok(self.draft.pin(&listing, drift.into_keys())?.text().into())
    }

    pub fn drift(&self, tools: &str) -> Result<Option<String>, JsError> {
        if self.draft.locate("/pins").is_none() {
            return Ok(None);
        }
        let listing = Listing::parse(&without_mark(tools))?;
        Ok(Some(json(&Vec::from_iter(listing.drift(self.gateway.policy())))))
    }

    pub fn restart(&mut self, now: f64) {
        self.gateway.restart(time(now));
    }

    pub fn now(&self) -> f64 {
        self.gateway.now().as_millis() as f64
    }

    pub fn set_time(&mut self, now: f64) {
        self.gateway.set_time(time(now));
    }

    pub fn set_caller(&mut self, id: &str, claims: Option<String>, session: Option<String>) {
        self.gateway.set_caller(id, claims.as_deref());
        self.gateway.set_session(session.as_deref());
    }

    pub fn send(&mut self, body: &str) -> String {
        json(&self.gateway.send(body.as_bytes()))
    }

    pub fn answer(&mut self, body: &str) -> Option<String> {
        self.gateway.answer(body.as_bytes()).map(|bytes| String::from_utf8_lossy(&bytes).into())
    }

    pub fn approvals(&mut self) -> String {
        json(&self.gateway.approvals())
    }

    pub fn approve(&mut self, id: &str) -> bool {
        self.gateway.approve(id)
    }

    pub fn refuse(&mut self, id: &str, reason: Option<String>) -> bool {
        self.gateway.refuse(id, reason.as_deref())
    }

    pub fn notes(&mut self) -> String {
        json(&self.gateway.notes())
    }

    pub fn usage(&mut self) -> String {
        json(&self.gateway.usage())
    }
}

/// From `Date.now()`.
fn time(millis: f64) -> Timestamp {
    Timestamp::from_millis(millis as u64)
}
