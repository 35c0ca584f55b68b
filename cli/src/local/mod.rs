//! Toolweir on one machine.

pub(crate) mod state;
