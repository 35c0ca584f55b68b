//! Tools for whoever writes policies: what a server's tools can do, and where a policy might start.

pub mod catalogue;
pub mod draft;
pub mod export;
pub mod recommend;
pub mod record;
pub mod risk;
mod schema;
mod tools;

pub use tools::{Annotations, Identity, Tool, ToolList, ToolListError};
