//! The policy in its editions: as a config for the gateways, and as plain facts for the checks.

use std::sync::Arc;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use toolweir::document::Source;
use toolweir::gateway::{Config, Gateway, Host};

use crate::dice::Dice;
use crate::history::Call;

pub(crate) const CALLERS: [&str; 2] = ["ann", "bob"];
pub(crate) const TOOLS: [&str; 4] = ["scan", "buy", "send", "edit"];
/// In cents. So few that calls often repeat each other.
pub(crate) const AMOUNTS: [u64; 3] = [110, 250, 405];

pub(crate) struct Limit {
    pub(crate) counter: &'static str,
    pub(crate) tools: &'static [&'static str],
    pub(crate) scope: &'static str,
    pub(crate) window: Window,
    /// Whether it adds up amounts, and not calls.
    pub(crate) is_spend: bool,
    pub(crate) is_refunded: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Window {
    Seconds(u64),
    UtcMinute,
}

/// `buy` meets all three kinds of account, so that a later one can refuse what an earlier took.
pub(crate) const LIMITS: [Limit; 4] = [
    Limit {
        counter: "scans",
        tools: &["scan"],
        scope: "grant",
        window: Window::Seconds(10),
        is_spend: false,
        is_refunded: true,
    },
    Limit {
        counter: "spend",
        tools: &["buy"],
        scope: "grant",
        window: Window::Seconds(15),
        is_spend: true,
        is_refunded: true,
    },
    Limit {
        counter: "desk",
        tools: &["buy"],
        scope: "server",
        window: Window::UtcMinute,
        is_spend: true,
        is_refunded: false,
    },
    Limit {
        counter: "load",
        tools: &["scan", "buy"],
        scope: "global",
        window: Window::Seconds(5),
        is_spend: false,
        is_refunded: false,
    },
];

/// What an edit changes. Counters keep their values across it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Edition {
    /// For each of [`LIMITS`], in hundredths.
    pub(crate) maxima: [u64; 4],
    /// A `buy` of more needs a person.
    threshold: u64,
    wait_seconds: u64,
}

struct Replica(u64);

impl Edition {
    pub(crate) fn any(dice: &mut Dice) -> Self {
        Self {
            maxima: [[100, 300], [765, 2_000], [3_000, 9_000], [300, 900]].map(|it| dice.pick(&it)),
            threshold: dice.pick(&[100, 200, 300, 500]),
            wait_seconds: dice.pick(&[0, 3]),
        }
    }

    pub(crate) fn needs_person(&self, call: &Call) -> bool {
        call.tool == "send" || call.tool == "buy" && call.cents > self.threshold
    }

    pub(crate) fn start(&self, random: u64) -> Arc<Gateway> {
        let (config, _) = Config::load(&Source::new("config", self.config().to_string())).unwrap();
        Gateway::new(config, &Replica(random)).unwrap()
    }

    fn config(&self) -> Value {
        let limits = |tool| {
            let all = LIMITS.iter().zip(self.maxima);
            Value::from_iter(all.filter(|(it, _)| it.tools.contains(&tool)).map(limit))
        };
        let is_large = json!({"path": "args.amount", "op": "gt", "value": units(self.threshold)});
        let tools = json!({
            "scan": {"limits": limits("scan")},
            "buy": {
                "limits": limits("buy"),
                "approve_if": [{"conditions": [is_large]}],
                "approval": {"expires": 20, "wait": self.wait_seconds},
            },
            "send": {
                "action": "require_approval",
                "approval": {"expires": 5, "wait": self.wait_seconds, "void_after": ["edit"]},
            },
            "edit": {},
        });
        let grant = |caller| {
            let hash = String::from_iter(Sha256::digest(caller).iter().map(|b| format!("{b:02x}")));
            (caller, json!({"policy": "desk", "token_sha256": hash}))
        };
        json!({
            "version": "1",
            "servers": {"broker": {"url": "http://127.0.0.1/mcp"}},
            "policies": {"desk": {"default": "deny", "tools": tools}},
            "grants": Value::from_iter(CALLERS.map(grant)),
        })
    }
}

impl Window {
    /// Whether a charge made at `then` must still count `now`.
    pub(crate) fn holds(self, then: u64, now: u64) -> bool {
        match self {
            Self::Seconds(seconds) => now < then + seconds * 1_000,
            Self::UtcMinute => now / 60_000 == then / 60_000,
        }
    }
}

impl Host for Replica {
    fn secret(&self, _: &str) -> Option<String> {
        Some("a secret that every replica shares".into())
    }

    fn random(&self) -> u64 {
        self.0
    }

    fn keeps_approvals(&self) -> bool {
        true
    }
}

pub(crate) fn units(hundredths: u64) -> f64 {
    hundredths as f64 / 100.0
}

fn limit((limit, max): (&Limit, u64)) -> Value {
    let Limit { counter, scope, is_refunded, .. } = limit;
    let mut json = json!({"counter": counter, "scope": scope, "max": units(max), "refund_on_error": is_refunded});
    match limit.window {
        Window::Seconds(seconds) => json["window"] = seconds.into(),
        Window::UtcMinute => (json["window"], json["reset"]) = ("minute".into(), "utc".into()),
    }
    if limit.is_spend {
        json["increment_from"] = "args.amount".into();
    }
    json
}
