//! Toolweir on one machine: the native hosts, and the state that they keep.

pub(crate) mod accept;
pub(crate) mod accepted;
pub(crate) mod console;
pub(crate) mod run;
pub(crate) mod serve;
pub(crate) mod state;
