//! Tools for whoever writes policies: what a server's tools can do, and where a policy might start.

pub mod catalogue;
pub mod diff;
pub mod draft;
pub mod export;
mod form;
pub mod recommend;
pub mod record;
pub mod risk;
mod schema;
mod solve;
mod tools;

pub use form::Field;
pub use tools::{Annotations, Identity, Tool, ToolList, ToolListError};
