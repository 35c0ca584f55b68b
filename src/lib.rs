//! Toolweir checks Model Context Protocol messages against a policy.

pub mod admin;
#[cfg(feature = "authoring")]
pub mod authoring;
mod clock;
pub mod document;
pub mod gateway;
pub mod ledger;
mod mcp;
mod number;
pub mod policy;
#[cfg(test)]
mod testing;
mod text;

pub use clock::Timestamp;
pub use number::Number;
pub use text::{printable, printable_json};
