//! Counters for Prometheus. Envoy never forgets one, so no client may add to their labels.
//!
//! A label stands in a name as `.key=value;`, and the bootstrap's `stats_tags` take it out.

use std::collections::BTreeMap;

use toolweir::gateway::Ending;
use toolweir::policy::Decision;

use crate::host;

const MAX_TOOLS: usize = 256;
const OTHER: &str = "other";

const DECISIONS: &str = "toolweir_decisions_total";
const SHADOW_DECISIONS: &str = "toolweir_shadow_decisions_total";
const LOST_RECORDS: &str = "toolweir_audit_records_lost_total";
const UNPINNED: &str = "toolweir_unpinned_tools_total";
const REDACTED: &str = "toolweir_redactions_total";

/// The counters that are defined so far. Envoy keeps an entry for every definition, even of a name
/// that it knows, so none may be defined twice.
#[derive(Default)]
pub(crate) struct Metrics {
    by_tool: BTreeMap<String, Counters>,
    of_servers: Counters,
}

#[derive(Default)]
struct Counters(Vec<Counter>);

struct Counter {
    family: &'static str,
    server: String,
    decision: Option<Decision>,
    id: u32,
}

impl Metrics {
    pub(crate) fn count(&mut self, ending: &Ending) {
        let Some(record) = &ending.record else { return };
        let has_room =
            |tool: &&str| self.by_tool.len() < MAX_TOOLS || self.by_tool.contains_key(*tool);
        let (server, tool) = (
            record.server().unwrap_or(OTHER),
            record.named_tool().filter(has_room).unwrap_or(OTHER),
        );
        let of_tool = match self.by_tool.get_mut(tool) {
            Some(counters) => counters,
            None => self.by_tool.entry(tool.into()).or_default(),
        };
        of_tool.add(DECISIONS, server, Some((record.decision(), tool)), 1);
        if let Some(decision) = record.shadow_decision() {
            of_tool.add(SHADOW_DECISIONS, server, Some((decision, tool)), 1);
        }
        let others = [
            (LOST_RECORDS, ending.lost_records),
            (UNPINNED, record.unpinned().len() as u64),
            (REDACTED, record.redacted() as u64),
        ];
        for (family, amount) in others.into_iter().filter(|(_, amount)| *amount > 0) {
            self.of_servers.add(family, server, None, amount);
        }
    }
}

impl Counters {
    fn add(&mut self, family: &'static str, server: &str, of: Option<(Decision, &str)>, n: u64) {
        let decision = of.map(|(decision, _)| decision);
        let is_it =
            |it: &&Counter| it.decision == decision && it.family == family && it.server == server;
        let id = self.0.iter().find(is_it).map(|it| it.id).or_else(|| {
            let id = host::define_counter(&name(family, server, of))?;
            self.0.push(Counter { family, server: server.into(), decision, id });
            Some(id)
        });
        if let Some(id) = id {
            host::increment_counter(id, n);
        }
    }
}

fn name(family: &str, server: &str, of: Option<(Decision, &str)>) -> String {
    let Some((decision, tool)) = of else { return format!("{family}.server={server};") };
    let label = tool.replace(|c: char| !c.is_ascii_alphanumeric() && !"_-./".contains(c), "_");
    format!("{family}.server={server};.decision={decision};.tool={label};")
}
