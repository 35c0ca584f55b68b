//! What the fuzz targets share: a host, and plain second readers to check the core against.
//!
//! The targets reach the core through its public API alone, as every real host does.

pub mod host;
pub mod listing;
pub mod tree;
