//! Toolweir checks Model Context Protocol messages against a policy.
