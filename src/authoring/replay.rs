//! Decides recorded calls again, under another policy.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Timestamp;
use crate::config::Grant;
use crate::gateway::{Config, Simulator};
use crate::policy::{Condition, Decision, Glob, Path, PathStep, Policy, Root, Rules};
use crate::text::{folds_alike, json_string};

/// Takes audit records in their order, and keeps counters from one to the next.
pub struct Replay {
    simulator: Simulator,
    /// By name. With a bare policy there are none, and it decides for every grant.
    grants: BTreeMap<String, Arc<Grant>>,
    is_bare: bool,
}

/// One recorded call, and what the new policy makes of it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Replayed {
    /// The record's own.
    pub time: String,
    /// The record's own.
    pub request_id: String,
    /// Who called.
    pub caller: String,
    /// The tool, or else the method.
    pub subject: String,
    /// What was decided. A call that a person approved or refused counts as `approve`.
    pub old: Decision,
    /// What would be, unless that depends on something in `missing`.
    pub new: Option<Decision>,
    /// The new policy's deciding rule.
    pub rule: Option<String>,
    /// The paths that its rules read, and whose values the record lacks.
    pub missing: Vec<String>,
}

/// A line that is not an audit record.
#[derive(Debug, thiserror::Error)]
#[error("not an audit record: {0}")]
pub struct RecordError(String);

#[derive(Deserialize)]
struct AuditLine {
    kind: Option<String>,
    time: String,
    request_id: String,
    grant: Option<String>,
    caller: Option<String>,
    method: Option<String>,
    tool: Option<String>,
    target: Option<String>,
    arguments: Option<Vec<String>>,
    values: Option<Box<RawValue>>,
    approval: Option<String>,
    decision: Option<Decision>,
    cause: Option<String>,
}

impl Replay {
    /// Each record is decided by its grant's policy, or by the config's only one if it is bare.
    pub fn new(config: Config) -> Self {
        let Config { settings, grants, bare, .. } = config;
        let (is_bare, first) = (bare.is_some(), Grant::anonymous(bare.unwrap_or_default()));
        let grants = grants.into_iter().map(|grant| (grant.name.clone(), grant.into())).collect();
        Self { simulator: Simulator::start(first, settings, Timestamp::default()), grants, is_bare }
    }

    /// Takes an audit line, or an entry of the log. `None` if no policy had a say in it.
    pub fn push(&mut self, line: &str) -> Result<Option<Replayed>, RecordError> {
        let record: AuditLine =
            serde_json::from_str(line).map_err(|it| RecordError(it.to_string()))?;
        let time =
            Timestamp::parse(&record.time).ok_or(RecordError("its time is not one".into()))?;
        let Some((body, old)) = record.request().zip(record.decision_by_policy()) else {
            return Ok(None);
        };
        let (grant, caller) =
            (record.grant.clone().unwrap_or_default(), record.caller.clone().unwrap_or_default());
        let mut replayed = Replayed {
            time: record.time.clone(),
            request_id: record.request_id.clone(),
            subject: record.tool.clone().or(record.method.clone()).unwrap_or_default(),
            caller,
            old,
            new: None,
            rule: None,
            missing: Vec::new(),
        };
        match self.grants.get(&grant) {
            Some(grant) => self.simulator.set_grant(grant.clone()),
            None if self.is_bare => {}
            None => return Ok(Some(Replayed { new: Some(Decision::Refuse), ..replayed })),
        }
        replayed.missing = record.missing(self.simulator.policy());
        if !replayed.missing.is_empty() {
            return Ok(Some(replayed));
        }

        self.simulator.set_caller(&replayed.caller, None);
        self.simulator.set_time(time);
        let evaluation = self.simulator.send(body.as_bytes());
        // A call that was approved ran, and would have been charged.
        if let Some(id) = evaluation.approval.filter(|_| record.decision == Some(Decision::Allow)) {
            self.simulator.approve(&id);
            self.simulator.send(body.as_bytes());
        }
        Ok(Some(Replayed { new: Some(evaluation.decision), rule: evaluation.rule, ..replayed }))
    }
}

impl AuditLine {
    fn decision_by_policy(&self) -> Option<Decision> {
        let is_decision = self.kind.as_deref().is_none_or(|kind| kind == "decision");
        match self.decision.filter(|_| is_decision)? {
            Decision::Refuse => None,
            // A freeze, or a ledger that was down.
            Decision::Deny if self.cause.is_some() => None,
            _ if self.approval.is_some() => Some(Decision::Approve),
            decision => Some(decision),
        }
    }

    /// The request that was recorded. An argument whose value was not recorded gets a placeholder,
    /// and [`Self::missing`] makes sure that no rule reads it.
    fn request(&self) -> Option<String> {
        let method = self.method.as_deref()?;
        let params = match (self.tool.as_deref(), self.target.as_deref().map(json_string)) {
            (Some(tool), _) => {
                let names =
                    BTreeMap::from_iter(self.arguments.iter().flatten().map(|name| (name, 0)));
                let arguments = self.values.as_ref().map(|values| values.get().to_owned());
                let arguments = arguments.or_else(|| serde_json::to_string(&names).ok())?;
                format!(r#"{{"name":{},"arguments":{arguments}}}"#, json_string(tool))
            }
            (None, Some(name)) if method == "prompts/get" => format!(r#"{{"name":{name}}}"#),
            (None, Some(uri)) if method.starts_with("resources/") => format!(r#"{{"uri":{uri}}}"#),
            _ => return None,
        };
        Some(format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":{},"params":{params}}}"#,
            json_string(method)
        ))
    }

    fn missing(&self, policy: &Policy) -> Vec<String> {
        let Some((tool, (_, entries))) =
            self.tool.as_ref().and_then(|it| Some((it, policy.permit(it).ok()?)))
        else {
            return Vec::new();
        };
        let mut paths = Vec::from_iter(entries.into_iter().flat_map(Rules::paths));
        let history = policy.all_rules().flat_map(|rules| &rules.history);
        let remembering =
            history.filter(|it| it.tools.iter().any(|glob| Glob::new(glob).matches(tool)));
        paths.extend(remembering.flat_map(|it| &it.earlier_call).flat_map(Condition::paths));

        let is_missing = |path: &&Path| match &path.root {
            Root::Args => {
                let mut sent = self.arguments.iter().flatten();
                let is_read = |name: &String| !matches!(path.steps.first(), Some(PathStep::Key(key)) if !folds_alike(key, name));
                self.values.is_none() && sent.any(is_read)
            }
            Root::Claims => self.caller != self.grant,
            Root::CallerId => false,
        };
        Vec::from_iter(BTreeSet::from_iter(
            paths.into_iter().filter(is_missing).map(Path::to_string),
        ))
    }
}
