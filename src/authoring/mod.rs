//! Tools for whoever writes policies: what a server's tools can do, and where a policy might start.

pub mod catalogue;
pub mod diff;
pub mod draft;
pub mod export;
mod form;
pub mod json_schema;
pub mod leaks;
pub mod learn;
pub mod lint;
pub mod offsets;
mod order;
pub mod pins;
pub mod ready;
pub mod recommend;
pub mod record;
pub mod replay;
pub mod risk;
pub mod scan_view;
mod schema;
mod solve;
pub mod suite;
mod tools;

pub use form::Field;
pub use tools::{Annotations, Identity, Tool, ToolList, ToolListError};
