//! `toolweir scan` and `toolweir lookup`, on text that is at hand.

use serde_json::json;
use toolweir::authoring::catalogue::Index;
use toolweir::authoring::leaks::Leaks;
use toolweir::authoring::recommend::Budget;
use toolweir::authoring::record::{Contact, ScanRecord};
use toolweir::authoring::risk::Role;
use toolweir::authoring::scan_view::ScanView;
use toolweir::authoring::{ToolList, ToolListError, recommend};
use wasm_bindgen::prelude::*;

use crate::{json, without_mark};

/// Judges a `tools/list` result, or reads the record that an earlier scan made of one. A budget
/// that is blank or cannot be read is left out, so that the policy allows no spending.
#[wasm_bindgen]
pub fn scan(text: &str, label: String, approvals: bool, budget: &str) -> Result<String, JsError> {
    let budget = (!budget.trim().is_empty()).then(|| budget.parse::<Budget>()).transpose();
    let budget_problem = budget.as_ref().err().map(ToString::to_string);
    let mut options = recommend::Options::default();
    options.approvals = approvals;
    options.budget = budget.unwrap_or_default();
    let (record, list) = read_record(text, label, options)?;
    let mut view = ScanView::new(&record, list.as_ref());
    view.budget_problem = budget_problem;
    Ok(json(&view))
}

/// The JSON of a tool list, which may have come in an event stream.
#[wasm_bindgen]
pub fn list_json(text: &str) -> String {
    ToolList::json_in(&without_mark(text)).into()
}

/// The paths by which an agent with all of these servers can be made to leak, and a config that cuts
/// them. Each of `texts` is what [`scan`] reads, and has the label at its index.
#[wasm_bindgen]
pub fn leaks(
    labels: Vec<String>,
    texts: Vec<String>,
    approvals: bool,
    token: &str,
) -> Result<String, JsError> {
    let mut options = recommend::Options::default();
    options.approvals = approvals;
    let records = labels
        .into_iter()
        .zip(texts)
        .map(|(label, text)| Ok(read_record(&text, label, options)?.0));
    let records = records.collect::<Result<Vec<_>, JsError>>()?;
    let leaks = Leaks::new(&records);
    let config = serde_json::to_string_pretty(&leaks.draft(token, approvals))?;
    Ok(json(&json!({
        "exist": leaks.exist(),
        "strangers_text": leaks.playing(Role::StrangersText),
        "private_data": leaks.playing(Role::PrivateData),
        "way_out": leaks.playing(Role::WayOut),
        "config": format!("{}\n", toolweir::printable_json(&config)),
    })))
}

/// The record of a `tools/list` result, with that list; or the record of an earlier scan.
fn read_record(
    text: &str,
    label: String,
    options: recommend::Options,
) -> Result<(ScanRecord, Option<ToolList>), JsError> {
    let text = without_mark(text);
    match ToolList::parse(&text) {
        Ok(list) => {
            let contact = Contact { label, ..Contact::default() };
            Ok((ScanRecord::new(&list, contact, options), Some(list)))
        }
        Err(ToolListError::Record) => {
            let record = serde_json::from_str(&text);
            Ok((record.map_err(|error| JsError::new(&format!("a damaged record: {error}")))?, None))
        }
        Err(error) => Err(error.into()),
    }
}

#[wasm_bindgen]
pub struct Catalogue(Index);

#[wasm_bindgen]
impl Catalogue {
    #[wasm_bindgen(constructor)]
    pub fn new(index: &str) -> Result<Self, JsError> {
        Ok(Self(Index::parse(&without_mark(index))?))
    }

    /// How many servers match, and the first `most` of them.
    pub fn find(&self, name: &str, most: usize) -> String {
        let found = match name {
            "" => self.0.servers().iter().collect(),
            _ => self.0.find(name),
        };
        json(&(found.len(), found.get(..most).unwrap_or(&found)))
    }
}
