//! Toolweir checks Model Context Protocol messages against a policy.
//!
//! This library does no I/O and has no clock. A [`Simulator`](gateway::Simulator) decides messages
//! with its counters in memory:
//!
//! ```
//! use toolweir::Timestamp;
//! use toolweir::document::Source;
//! use toolweir::gateway::Simulator;
//! use toolweir::policy::{Decision, Policy};
//!
//! let text = r#"{"version": "1", "default": "deny", "tools": {"ask": {"rate_limit": "1/hour"}}}"#;
//! let (policy, _warnings) = Policy::load(&Source::new("policy.json", text))?;
//! let mut simulator = Simulator::new(policy, Timestamp::default());
//!
//! let call = br#"{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "ask"}}"#;
//! assert_eq!(simulator.send(call).decision, Decision::Allow);
//! assert_eq!(simulator.send(call).rule.as_deref(), Some("/tools/ask/rate_limit"));
//! # Ok::<(), toolweir::document::Diagnostics>(())
//! ```
//!
//! To guard real traffic from a proxy of your own, see [`gateway`].
//!
//! What these pages show is kept from release to release. What they hide is public only for
//! Toolweir's own command line and hosts, and may change.

#[doc(hidden)]
pub mod admin;
#[cfg(feature = "authoring")]
#[doc(hidden)]
pub mod authoring;
mod clock;
mod config;
pub mod document;
pub mod gateway;
pub mod ledger;
mod mcp;
mod note;
mod number;
pub mod policy;
mod seal;
#[cfg(test)]
mod testing;
mod text;
#[cfg(test)]
mod typescript;

pub use clock::Timestamp;
pub use number::Number;
#[doc(hidden)]
pub use text::{printable, printable_json};
