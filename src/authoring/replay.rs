//! Decides recorded calls again, under another policy.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Timestamp;
use crate::config::Grant;
use crate::gateway::{Config, Simulator};
use crate::policy::{Decision, Expr, ForgetRule, Path, PathStep, Root};
use crate::text::{folds_alike, json_string};

/// Takes audit records in their order, and keeps counters from one to the next.
pub struct Replay {
    simulator: Simulator,
    /// By name, each with its server's. With a bare policy there are none, and it decides for all.
    grants: BTreeMap<String, Vec<(String, Arc<Grant>)>>,
    is_bare: bool,
    /// The callers and names of the notes that some call may have changed in a way that the log does
    /// not show. It has no results, and may lack the values of arguments.
    doubtful_notes: BTreeSet<(String, String)>,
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
pub struct RecordError(pub(super) String);

/// The fields of an audit record that `replay` and `learn` read.
#[derive(Deserialize)]
pub(super) struct AuditLine {
    pub kind: Option<String>,
    pub time: String,
    request_id: String,
    pub server: Option<String>,
    pub grant: Option<String>,
    pub caller: Option<String>,
    pub method: Option<String>,
    pub tool: Option<String>,
    pub target: Option<String>,
    pub arguments: Option<Vec<String>>,
    pub values: Option<Box<RawValue>>,
    pub approval: Option<String>,
    pub decision: Option<Decision>,
    cause: Option<String>,
}

impl Replay {
    /// Each record is decided by its grant's policy, or by the config's only one if it is bare.
    pub fn new(config: Config) -> Self {
        let Config { settings, servers, grants: all, bare, .. } = config;
        let (is_bare, first) = (bare.is_some(), Grant::anonymous(bare.unwrap_or_default()));
        let mut grants = BTreeMap::<_, Vec<_>>::new();
        for grant in all {
            let server = grant.server.and_then(|at| servers.get(at)).map(|it| it.name.clone());
            grants
                .entry(grant.name.clone())
                .or_default()
                .push((server.unwrap_or_default(), grant.into()));
        }
        Self {
            simulator: Simulator::start(first, settings, Timestamp::default()),
            grants,
            is_bare,
            doubtful_notes: BTreeSet::new(),
        }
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
        let replayed = Replayed {
            time: record.time.clone(),
            request_id: record.request_id.clone(),
            subject: record.tool.clone().or(record.method.clone()).unwrap_or_default(),
            caller,
            old,
            new: None,
            rule: None,
            missing: Vec::new(),
        };
        let found = match self.grants.get(&grant).map(Vec::as_slice) {
            Some([only]) => Some(only),
            all => all.into_iter().flatten().find(|(name, _)| Some(name) == record.server.as_ref()),
        };
        match found {
            Some((server, grant)) => {
                self.simulator.set_grant(grant.clone());
                self.simulator.set_upstream(server);
            }
            None if self.is_bare => {}
            None => return Ok(Some(Replayed { new: Some(Decision::Refuse), ..replayed })),
        }
        let policy = self.simulator.policy();
        let tool = record.tool.as_deref().unwrap_or_default();
        let entries = if record.tool.is_some() { policy.entries(tool) } else { Vec::new() };
        let is_missing = |path: &&Path| match path.note_name() {
            Some(name) => self.doubtful_notes.contains(&(replayed.caller.clone(), name.into())),
            None => record.lacks(path),
        };
        let paths = entries.iter().flat_map(|rules| rules.deciding_paths());
        let paths = paths
            .chain(policy.history_index.paths(tool).into_iter().filter(|_| !entries.is_empty()));
        let missing = BTreeSet::from_iter(paths.filter(is_missing).map(Path::to_string));
        let mut doubtful = Vec::new();
        for rules in &entries {
            let is_unclear =
                |paths: Vec<&Path>| !missing.is_empty() || paths.iter().any(is_missing);
            let notes =
                rules.remember.iter().filter(|it| it.awaits_success || is_unclear(it.paths()));
            let keys =
                |rule: &&ForgetRule| is_unclear(rule.key.iter().flat_map(Expr::paths).collect());
            let names =
                notes.map(|it| &it.name).chain(rules.forget.iter().filter(keys).map(|it| &it.name));
            doubtful.extend(names.map(|name| (replayed.caller.clone(), name.clone())));
        }
        if !missing.is_empty() {
            self.doubtful_notes.extend(doubtful);
            return Ok(Some(Replayed { missing: missing.into_iter().collect(), ..replayed }));
        }

        self.simulator.set_caller(&replayed.caller, None);
        self.simulator.set_time(time);
        let evaluation = self.simulator.send(body.as_bytes());
        // A call that was approved ran, and would have been charged.
        if let Some(id) = evaluation.approval.filter(|_| record.decision == Some(Decision::Allow)) {
            self.simulator.approve(&id);
            self.simulator.send(body.as_bytes());
        }
        self.doubtful_notes.extend(
            doubtful
                .into_iter()
                .filter(|_| evaluation.decision != Decision::Deny || evaluation.shadow),
        );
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
    /// and [`Self::lacks`] makes sure that no rule reads it.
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

    /// Whether the line lacks the value at a path.
    fn lacks(&self, path: &Path) -> bool {
        match &path.root {
            Root::Args => {
                let is_read = |name: &String| match path.steps.first() {
                    Some(PathStep::Key(key)) => folds_alike(key, name),
                    _ => true,
                };
                self.values.is_none() && self.arguments.iter().flatten().any(is_read)
            }
            Root::Claims => self.caller != self.grant,
            Root::Result | Root::ResultText => true,
            Root::CallerId | Root::Memory(_) | Root::Item | Root::Name => false,
        }
    }
}
