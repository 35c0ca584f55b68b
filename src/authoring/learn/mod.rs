//! Drafts the narrowest policy that allows what an audit log shows to have been allowed.

mod rate;
#[cfg(test)]
mod tests;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::percent_decode_str;

use super::recommend::{can_name, yaml_scalar};
use super::replay::{AuditLine, RecordError, Replay};
use crate::Timestamp;
use crate::config::Config;
use crate::document::Source;
use crate::policy::Decision;
use crate::text::{json_string, printable_json, quote};
use rate::{Arrivals, Peak};
use values::Seen;

const HEAD: &str = "version: \"1\"\ndefault: deny\n";
/// An audit record names this many arguments at most.
const RECORDED_ARGUMENTS: usize = 64;
/// It cuts a name at this many characters.
const RECORDED_CHARACTERS: usize = 256;
/// Methods that no rule governs, or that `methods` does not. An entry that ends in `/` is a prefix.
const STANDARD_METHODS: &str = "
    initialize ping server/discover logging/setLevel completion/complete subscriptions/listen
    tools/ prompts/ resources/ notifications/ tasks/";

/// What to learn from, and how closely.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Only the records of this grant.
    pub grant: Option<String>,
    /// Only the records of this server.
    pub server: Option<String>,
    /// How many percent above the busiest window each limit stands.
    pub headroom: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self { grant: None, server: None, headroom: 50 }
    }
}

/// Takes audit records in their order.
#[derive(Default)]
pub struct Learner {
    options: Options,
    tools: BTreeMap<String, ToolUse>,
    arrivals: Arrivals,
    /// By the policy's key for them: `resources`, `prompts` or `methods`.
    others: BTreeMap<&'static str, BTreeMap<String, OtherUse>>,
    /// Each grant that made an allowed request, with its server.
    sources: BTreeSet<(String, String)>,
    allowed: usize,
    ignored: usize,
}

/// A drafted policy.
#[derive(Debug)]
#[non_exhaustive]
pub struct Learned {
    /// Its text, as YAML.
    pub policy: String,
    /// How many allowed requests it rests on.
    pub allowed: usize,
    /// How many requests were not allowed, and so taught nothing.
    pub ignored: usize,
    /// How many pairs of a grant and a server made the allowed ones.
    pub sources: usize,
    /// What was allowed and is now denied, since no policy can name it alone.
    pub left_out: Vec<String>,
}

#[derive(Default)]
struct ToolUse {
    calls: usize,
    approved: usize,
    /// The calls that have arguments, and whose values were not recorded.
    without_values: usize,
    /// `None` once a record may have left a name out, or cut one.
    names: Option<BTreeSet<String>>,
    values: Seen,
}

struct OtherUse {
    requests: usize,
    /// One record of it, with which to try its rule.
    line: String,
}

impl Learner {
    /// Starts with nothing learnt.
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    /// Takes an audit line, or an entry of the log.
    pub fn push(&mut self, line: &str) -> Result<(), RecordError> {
        let record: AuditLine =
            serde_json::from_str(line).map_err(|error| RecordError(error.to_string()))?;
        let time =
            Timestamp::parse(&record.time).ok_or(RecordError("its time is not one".into()))?;
        let Options { grant, server, .. } = &self.options;
        let is_wanted = record.kind.as_deref().is_none_or(|kind| kind == "decision")
            && (grant.is_none() || *grant == record.grant)
            && (server.is_none() || *server == record.server);
        if !is_wanted {
            return Ok(());
        }
        let is_allowed = record.decision == Some(Decision::Allow);
        if let Some(tool) = &record.tool {
            let caller = record.caller.as_deref().unwrap_or_default();
            self.arrivals.add(caller, tool, time, (!is_allowed).then_some(line));
        }
        if !is_allowed {
            self.ignored += 1;
            return Ok(());
        }
        if let Some(tool) = &record.tool {
            self.tools.entry(tool.clone()).or_default().add(&record);
        } else if let Some((key, name)) = record.other_subject() {
            let first = || OtherUse { requests: 0, line: line.to_owned() };
            self.others.entry(key).or_default().entry(name).or_insert_with(first).requests += 1;
        } else {
            return Ok(());
        }
        self.allowed += 1;
        self.sources.insert((record.grant.unwrap_or_default(), record.server.unwrap_or_default()));
        Ok(())
    }

    /// The policy for all that was pushed.
    pub fn finish(self) -> Learned {
        let mut left_out = Vec::new();
        let mut policy = format!(
            "# Learnt from what an audit log shows as allowed: {}.\n",
            requests(self.allowed)
        );
        policy += HEAD;
        let mut entries = Vec::new();
        for (name, used) in &self.tools {
            if can_name(name) && !may_be_cut(name) {
                entries
                    .push((name.as_str(), format!("  {}:\n{}", yaml_scalar(name), used.rules())));
            } else {
                left_out.push(format!("the tool {}", quote(name)));
            }
        }
        let unlimited = String::from_iter(entries.iter().map(|(_, entry)| entry.as_str()));
        let mut unlimited = replay_under(&format!("tools:\n{unlimited}"));
        let peaks = self.arrivals.peaks(|line| {
            let replayed = unlimited.as_mut().and_then(|replay| replay.push(line).ok()?);
            replayed.is_some_and(|it| it.new == Some(Decision::Allow))
        });
        if !entries.is_empty() {
            policy += "tools:\n";
        }
        for (name, entry) in entries {
            policy += &entry;
            policy += "    limits:\n";
            let own = peaks.get(name).into_iter().flatten();
            policy.extend(own.map(|peak| limit(name, *peak, self.options.headroom)));
        }
        for (key, all) in self.others {
            let mut entries = String::new();
            for (name, OtherUse { requests: count, line }) in all {
                if can_list(key, &name, &line) {
                    entries += &format!("    - {} # {}\n", quoted(&name), requests(count));
                } else {
                    left_out.push(format!("{}, of {key}", quote(&name)));
                }
            }
            if !entries.is_empty() {
                policy += &format!("{key}:\n  allow:\n{entries}");
            }
        }
        let Self { allowed, ignored, sources, .. } = self;
        Learned { policy, allowed, ignored, sources: sources.len(), left_out }
    }
}

impl AuditLine {
    /// The key of the policy that governs a request other than a call, and the name to list there.
    fn other_subject(&self) -> Option<(&'static str, String)> {
        let method = self.method.as_deref()?;
        let is_standard =
            |known: &str| method == known || known.ends_with('/') && method.starts_with(known);
        match (method, &self.target) {
            ("prompts/get", Some(name)) => Some(("prompts", name.clone())),
            ("resources/read" | "resources/subscribe", Some(uri)) => {
                Some(("resources", percent_decode_str(uri).decode_utf8_lossy().into_owned()))
            }
            _ if STANDARD_METHODS.split_whitespace().any(is_standard) => None,
            _ => Some(("methods", method.to_owned())),
        }
    }
}

impl ToolUse {
    fn add(&mut self, record: &AuditLine) {
        let names = record.arguments.as_deref().unwrap_or_default();
        if self.calls == 0 {
            self.names = Some(BTreeSet::new());
        }
        self.calls += 1;
        self.approved += usize::from(record.approval.is_some());
        match &record.values {
            Some(values) => self.values.add(values.get(), 0),
            None if names.is_empty() => self.values.add("{}", 0),
            None => self.without_values += 1,
        }
        if names.len() >= RECORDED_ARGUMENTS || !names.iter().all(|name| values::can_list(name)) {
            self.names = None;
        } else if let Some(known) = &mut self.names {
            known.extend(names.iter().cloned());
        }
    }

    /// The rules under the tool's key but for its limits, each with what it rests on.
    fn rules(&self) -> String {
        let mut yaml = format!("    description: {}\n", calls(self.calls));
        if self.approved > 0 {
            let approved = calls(self.approved);
            yaml += &format!("    action: require_approval # a person approved {approved}\n");
        }
        // A rule on values would judge the calls whose values are not known, too.
        let learnt = (self.without_values == 0).then(|| self.values.rules(self.calls));
        let values::Rules { keys, conditions } = learnt.unwrap_or_default();
        if let Some(names) = &self.names {
            let own = format!("args: {} # {}", list(names), calls(self.calls));
            yaml += "    allowed_args:\n";
            yaml.extend([own].iter().chain(&keys).map(|line| format!("      {line}\n")));
        }
        if self.without_values > 0 {
            yaml += &format!("    # No values were recorded for {}.\n", calls(self.without_values));
        } else if !conditions.is_empty() {
            yaml += "    require:\n";
            yaml.extend(conditions.iter().map(|line| format!("      - conditions: {line}\n")));
        }
        yaml
    }
}

fn limit(tool: &str, Peak { window, seen, replayed }: Peak, headroom: u32) -> String {
    let wanted = (seen as u64 * (100 + u64::from(headroom))).div_ceil(100);
    let max = wanted.max(replayed as u64);
    let raised = (max > wanted).then(|| format!("; {wanted} would do, but fail a replay"));
    format!(
        "      - {{ counter: {}, window: {window}, max: {max} }} # at most {} seen{}\n",
        quoted(tool),
        calls(seen),
        raised.unwrap_or_default()
    )
}

/// A replay under a policy that has only these keys.
fn replay_under(keys: &str) -> Option<Replay> {
    let (config, _) = Config::load(&Source::new("learnt", format!("{HEAD}{keys}"))).ok()?;
    Some(Replay::new(config))
}

/// Whether an entry under `resources`, `prompts` or `methods` would allow this request and no other.
fn can_list(key: &str, name: &str, line: &str) -> bool {
    let replay = replay_under(&format!("{key}: {{ allow: [{}] }}", quoted(name)));
    // A replay skips custom methods, whose names stand in a policy as they are.
    let passes = |mut replay: Replay| {
        replay.push(line).is_ok_and(|it| it.is_none_or(|it| it.new == Some(Decision::Allow)))
    };
    !name.contains('*') && !may_be_cut(name) && replay.is_some_and(passes)
}

fn may_be_cut(name: &str) -> bool {
    name.chars().count() >= RECORDED_CHARACTERS
}

/// Text as a YAML scalar that is safe on a terminal.
fn quoted(text: &str) -> String {
    printable_json(&json_string(text)).into_owned()
}

fn list<'a>(texts: impl IntoIterator<Item = &'a String>) -> String {
    format!("[{}]", Vec::from_iter(texts.into_iter().map(|text| quoted(text))).join(", "))
}

fn calls(count: usize) -> String {
    format!("{count} call{}", if count == 1 { "" } else { "s" })
}

fn requests(count: usize) -> String {
    format!("{count} request{}", if count == 1 { "" } else { "s" })
}
