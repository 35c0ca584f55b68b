//! Counters for Prometheus. Envoy never forgets one, so no client may add to their labels.
//!
//! A label stands in a name as `.key=value;`, and the bootstrap's `stats_tags` take it out.

use std::collections::BTreeMap;

use proxy_wasm::hostcalls::{define_metric, increment_metric};
use proxy_wasm::types::MetricType;
use toolweir::gateway::Ending;
use toolweir::policy::Decision;

const MAX_TOOLS: usize = 256;
const OTHER: &str = "other";

const DECISIONS: &str = "toolweir_decisions_total";
const SHADOW_DECISIONS: &str = "toolweir_shadow_decisions_total";
const LOST_RECORDS: &str = "toolweir_audit_records_lost_total";
const UNPINNED: &str = "toolweir_unpinned_tools_total";
const REDACTED: &str = "toolweir_redactions_total";

/// The ids of the counters that are defined so far, by tool.
#[derive(Default)]
pub(crate) struct Metrics(BTreeMap<String, Vec<(&'static str, Decision, u32)>>);

impl Metrics {
    pub(crate) fn count(&mut self, ending: &Ending) {
        let Some(record) = &ending.record else { return };
        let has_room = |tool: &&str| self.0.len() < MAX_TOOLS || self.0.contains_key(*tool);
        let (server, tool) = (
            record.server().unwrap_or(OTHER),
            record.named_tool().filter(has_room).unwrap_or(OTHER),
        );
        self.add(DECISIONS, server, record.decision(), tool);
        if let Some(decision) = record.shadow_decision() {
            self.add(SHADOW_DECISIONS, server, decision, tool);
        }
        let others = [
            (LOST_RECORDS, ending.lost_records),
            (UNPINNED, record.unpinned().len() as u64),
            (REDACTED, record.redacted() as u64),
        ];
        for (family, amount) in others.into_iter().filter(|(_, amount)| *amount > 0) {
            add_to(&format!("{family}.server={server};"), amount);
        }
    }

    fn add(&mut self, family: &'static str, server: &str, decision: Decision, tool: &str) {
        let mut defined = self.0.get(tool).into_iter().flatten();
        if let Some((.., id)) = defined.find(|(name, of, _)| (*name, *of) == (family, decision)) {
            let _ = increment_metric(*id, 1);
            return;
        }
        let label = tool.replace(|c: char| !c.is_ascii_alphanumeric() && !"_-./".contains(c), "_");
        if let Some(id) =
            add_to(&format!("{family}.server={server};.decision={decision};.tool={label};"), 1)
        {
            self.0.entry(tool.into()).or_default().push((family, decision, id));
        }
    }
}

fn add_to(name: &str, amount: u64) -> Option<u32> {
    let id = define_metric(MetricType::Counter, name).ok()?;
    increment_metric(id, amount.try_into().ok()?).ok().map(|()| id)
}
