//! Every item that the release's documentation shows, with its type. It only has to compile.
#![allow(clippy::type_complexity, reason = "these are the released signatures")]

use std::error::Error;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::{Deref, Not, Range};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use toolweir::document::{Diagnostic, Diagnostics, Severity, Source};
use toolweir::gateway::{
    AuditSink, Config, Ending, Evaluation, Exchange, Gateway, HeaderEdits, Host, Issuer, Opening,
    Permit, Record, Relay, Reply, RequestHead, ResponsePlan, SECRET_VARIABLE, Settings, SetupError,
    Simulator, Step, Target,
};
use toolweir::ledger::{
    APPLY_PATH, AUDIT_PATH, Account, Answer, Approval, ApprovalState, Batch, Commit, Entry, Freeze,
    Frozen, Gauge, MAX_ENTRIES, MemoryStore, Operation, Request, Snapshot, WireError,
    apply_to_bucket,
};
use toolweir::policy::{ConditionTrace, Decision, Effect, Policy, RuleTrace, Truth};
use toolweir::{Number, Timestamp};

/// Each item has the type beside it.
macro_rules! items {
    ($($item:expr => $type:ty;)*) => { $(const _: $type = $item;)* };
}

/// Each struct has these public fields.
macro_rules! fields {
    ($($struct:ty { $($field:ident: $type:ty),* })*) => {
        $(const _: fn(&$struct) = |value| { $(let _: &$type = &value.$field;)* };)*
    };
}

/// Each type has these traits, and can be shared between threads.
macro_rules! traits {
    ($([$($type:ty),*]: ($($bounds:tt)*);)*) => {
        $(const _: () = {
            const fn check<T: Send + Sync + $($bounds)*>() {}
            $(check::<$type>();)*
        };)*
    };
}

/// Each enum can be matched with these patterns and no others.
macro_rules! variants {
    ($($enum:ty: $pattern:pat,)*) => { $(const _: fn($enum) = |value| match value { $pattern => {} };)* };
}

type Loaded<T> = Result<(T, Vec<Diagnostic>), Diagnostics>;
type Pairs = Vec<(&'static [u8], &'static [u8])>;

items! {
    Timestamp::from_millis(0).as_millis() => u64;
    Timestamp::parse => fn(&str) -> Option<Timestamp>;
    Timestamp::after => fn(Timestamp, Duration) -> Timestamp;
    Timestamp::since => fn(Timestamp, Timestamp) -> Duration;

    Source::MAX_BYTES => usize;
    Source::new => fn(&'static str, String) -> Source;
    Source::from_bytes => fn(String, &[u8]) -> Result<Source, Diagnostics>;
    Source::name => fn(&Source) -> &str;
    Source::text => fn(&Source) -> &str;

    Policy::load => fn(&Source) -> Loaded<Policy>;
    Policy::hash => fn(&Policy) -> &str;
    Decision::as_str => fn(Decision) -> &'static str;

    Config::load => fn(&Source) -> Loaded<Config>;
    Config::load_with => fn(&Source, fn(&str) -> Result<Source, String>) -> Loaded<Config>;
    Config::settings => fn(&Config) -> &Settings;
    |config| config.servers().collect() => fn(&Config) -> Vec<&str>;
    |config| config.policies().collect() => fn(&Config) -> Vec<(&str, &Policy)>;
    |config| config.grants().collect() => fn(&Config) -> Vec<&str>;
    Config::is_bare => fn(&Config) -> bool;
    Config::bundle => fn(&Config) -> String;

    SECRET_VARIABLE => &str;
    Gateway::new => fn(Config, &dyn Host) -> Result<Arc<Gateway>, SetupError>;
    Gateway::begin => fn(&Arc<Gateway>, &RequestHead<'_>, Timestamp) -> (Exchange, Opening);
    Gateway::settings => fn(&Gateway) -> &Settings;
    Gateway::issuers => fn(&Gateway) -> &[Issuer];
    Gateway::reads_peers => fn(&Gateway) -> bool;
    Gateway::bearer_token => for<'h> fn(&Gateway, &'h RequestHead<'_>) -> Option<&'h [u8]>;
    Gateway::next_batch => fn(&Gateway) -> Option<Batch>;
    Gateway::settle_batch => fn(&Gateway, Batch, bool);
    Gateway::freeze_request => fn(&Gateway) -> Option<Request>;
    Gateway::learn_freezes => fn(&Gateway, Answer);

    RequestHead::new => fn(&'static [u8], &'static [u8], Pairs) -> RequestHead<'static>;
    RequestHead::add_claims => fn(&mut RequestHead<'static>, &'static str);
    RequestHead::set_peer => fn(&mut RequestHead<'static>, &'static str);
    |edits| edits.iter().collect() => fn(&HeaderEdits) -> Vec<(&str, Option<&str>)>;

    Exchange::target => fn(&Exchange) -> Option<&Target>;
    Exchange::head_released => fn(&mut Exchange);
    Exchange::buffer => fn(&mut Exchange, usize) -> Result<(), Reply>;
    Exchange::judge => fn(&mut Exchange, &[u8], Timestamp) -> Step;
    Exchange::resume => fn(&mut Exchange, Option<Answer>, Timestamp) -> Step;
    Exchange::reads_response_headers => fn(&Exchange) -> bool;
    Exchange::respond => fn(&mut Exchange, u16, Pairs) -> ResponsePlan;
    Exchange::relay => fn(&mut Exchange, &[u8], bool) -> Relay;
    Exchange::upstream_failed => fn(&mut Exchange) -> Reply;
    Exchange::finish => fn(Exchange, Timestamp) -> Ending;

    Record::decision => fn(&Record) -> Decision;
    Record::shadow_decision => fn(&Record) -> Option<Decision>;
    Record::server => fn(&Record) -> Option<&str>;
    Record::named_tool => fn(&Record) -> Option<&str>;
    Record::unpinned => fn(&Record) -> &[String];
    Record::redacted => fn(&Record) -> usize;
    Record::to_json => fn(&Record) -> String;

    Simulator::new => fn(Policy, Timestamp) -> Simulator;
    Simulator::of => fn(Config, Option<&str>, Timestamp) -> Result<Simulator, SetupError>;
    Simulator::policy => fn(&Simulator) -> &Policy;
    Simulator::caller => fn(&Simulator) -> &str;
    Simulator::set_policy => fn(&mut Simulator, Policy);
    Simulator::set_caller => fn(&mut Simulator, &str, Option<&str>);
    Simulator::set_session => fn(&mut Simulator, Option<&str>);
    Simulator::restart => fn(&mut Simulator, Timestamp);
    Simulator::now => fn(&Simulator) -> Timestamp;
    Simulator::set_time => fn(&mut Simulator, Timestamp);
    Simulator::advance => fn(&mut Simulator, Duration);
    Simulator::send => fn(&mut Simulator, &[u8]) -> Evaluation;
    Simulator::answer => fn(&mut Simulator, &[u8]) -> Option<Vec<u8>>;
    Simulator::approvals => fn(&mut Simulator) -> Vec<Approval>;
    Simulator::approve => fn(&mut Simulator, &str) -> bool;
    Simulator::refuse => fn(&mut Simulator, &str, Option<&str>) -> bool;
    Simulator::usage => fn(&mut Simulator) -> Vec<Gauge>;

    [APPLY_PATH, AUDIT_PATH] => [&str; 2];
    MAX_ENTRIES => usize;
    apply_to_bucket => fn(&[u8], &Request, Timestamp) -> (Answer, Option<Vec<u8>>);
    Request::encode => fn(&Request) -> String;
    Request::decode => fn(&[u8]) -> Result<Request, WireError>;
    Answer::encode => fn(&Answer) -> String;
    Answer::decode => fn(&[u8]) -> Result<Answer, WireError>;
    Batch::records => fn(&Batch) -> &[String];
    Batch::encode => fn(&Batch) -> String;
    Batch::decode => fn(&[u8]) -> Result<Batch, WireError>;
    MemoryStore::apply => fn(&mut MemoryStore, &Request, Timestamp) -> Answer;
    |store| store.accounts().collect() => fn(&MemoryStore) -> Vec<&str>;
    Operation::keys => fn(&Operation) -> Vec<&str>;
    Operation::prefix => fn(&Operation) -> Option<String>;
    Operation::only_reads => fn(&Operation) -> bool;
    Operation::apply => fn(&Operation, &Snapshot, Timestamp) -> (Answer, Commit);
    Snapshot::new => fn(Timestamp, Vec<Entry>, usize) -> Snapshot;
    Snapshot::update => fn(&mut Snapshot, &Commit);
    |key, value, expires| Entry { key, value, expires } => fn(String, Vec<u8>, Timestamp) -> Entry;

    // The variants of the enums that may gain more, and what the others' variants hold.
    [AuditSink::Log, AuditSink::FilterState] => [AuditSink; 2];
    [Effect::Pass, Effect::Skip, Effect::Deny, Effect::Approve] => [Effect; 4];
    || [WireError::Version(0_u32), WireError::Malformed(0_usize), WireError::Name] => fn() -> [WireError; 3];
    [Frozen::Grant, Frozen::Server] => [fn(String) -> Frozen; 2];
    Step::Forward => fn(Permit) -> Step;
}

variants! {
    ApprovalState: ApprovalState::Pending | ApprovalState::Approved | ApprovalState::Refused,
    Decision: Decision::Allow | Decision::Approve | Decision::Deny | Decision::Refuse,
    Frozen: Frozen::Grant(_) | Frozen::Server(_),
    Opening: Opening::Reply(_) | Opening::Bypass(_) | Opening::Inspect(_),
    Severity: Severity::Error | Severity::Warning,
    Step: Step::Forward(_) | Step::Reply(_) | Step::Ledger(_) | Step::Wait(_),
    Truth: Truth::True | Truth::False | Truth::Unknown,
}

fields! {
    Approval {
        id: String, server: String, grant: String, caller: String, tool: String, arguments: String,
        rule: String, reason: String, approvers: Option<Vec<String>>, void_after: Vec<String>,
        asked_at: Timestamp, expires_at: Timestamp, state: ApprovalState,
        decided_by: Option<String>, note: Option<String>
    }
    Commit { time: Timestamp, entries: Vec<Entry>, record: Option<String>, asked: Option<Approval> }
    ConditionTrace { condition: String, truth: Truth, actual: String, expected: Option<&'static str> }
    Diagnostic {
        severity: Severity, file: String, line: usize, column: usize, span: Range<usize>,
        message: String, help: Option<String>
    }
    Ending { record: Option<Record>, requests: Vec<Request>, lost_records: u64 }
    Evaluation {
        decision: Decision, subject: Option<String>, rule: Option<String>, message: Option<String>,
        shadow: bool, retry_after: Option<u64>, approval: Option<String>, reply: Option<String>,
        trace: Vec<RuleTrace>
    }
    Freeze { frozen: Frozen, by: String, reason: Option<String>, since: Timestamp }
    Gauge {
        counter: String, scope: String, whose: Option<String>, window: String, shadow: bool,
        used: Number, max: Number, frees_at: Timestamp
    }
    Issuer { issuer: String, jwks_url: String }
    Relay { bytes: Vec<u8>, requests: Vec<Request> }
    Reply { status: u16, headers: Vec<(&'static str, String)>, body: String }
    Request { account: String, operation: Operation }
    ResponsePlan { edits: HeaderEdits, reads_body: bool }
    RuleTrace {
        rule: String, effect: Effect, shadow: bool, note: Option<String>,
        conditions: Vec<ConditionTrace>
    }
    Settings {
        max_body_bytes: usize, max_response_bytes: usize, hold_headers: bool, audit_to: AuditSink,
        ledger_cluster: Option<String>, ledger_timeout: Duration
    }
    Target { url: String, service: Option<String> }
}

traits! {
    [Ending, Exchange, Opening, Record, ResponsePlan, Simulator, Target]: ();
    [Config, Gateway, Permit, Step, Commit]: (Debug);
    [HeaderEdits, RequestHead<'_>]: (Default);
    [Policy, Relay, Settings]: (Debug + Default);
    [Batch, Issuer, Reply, Source]: (Clone + Debug);
    [MemoryStore]: (Clone + Debug + Default);
    [Snapshot]: (Account + Clone + Debug + Default);
    [Entry]: (Clone + Debug + Eq);
    [SetupError, WireError]: (Error);
    [Diagnostics]: (Clone + Deref<Target = [Diagnostic]> + Eq + Error + Serialize);
    [Evaluation, RuleTrace]: (Clone + Debug + Serialize);
    [ConditionTrace]: (Clone + Debug + Display + Serialize);
    [Diagnostic]: (Clone + Debug + Display + Eq + Serialize);
    [Answer, Gauge, Operation, Request]: (Clone + Debug + DeserializeOwned + Serialize);
    [Approval, Freeze, Frozen]: (Clone + Debug + DeserializeOwned + Eq + Serialize);
    [AuditSink]: (Copy + Debug + Eq);
    [Effect, Severity]: (Copy + Debug + Eq + Serialize);
    [ApprovalState]: (Copy + Debug + DeserializeOwned + Eq + Serialize);
    [Truth]: (Copy + Debug + Eq + From<bool> + From<Option<bool>> + Hash + Not + Serialize);
    [Decision]: (Copy + Debug + DeserializeOwned + Display + Hash + Ord + Serialize);
    [Number, Timestamp]: (Copy + Debug + Default + DeserializeOwned + Display + Ord + Serialize);
    [Number]: (From<u64>);
}

/// A host with only the methods that the release requires.
const _: () = {
    struct Plain;
    impl Host for Plain {
        fn secret(&self, _name: &str) -> Option<String> {
            None
        }

        fn random(&self) -> u64 {
            0
        }
    }
    let _: &dyn Host = &Plain;
};
