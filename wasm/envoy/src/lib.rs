//! Toolweir as a proxy-wasm filter. It carries bytes between Envoy and the core, and holds no rule.
//!
//! Each of Envoy's threads has a VM, and in it a [`plugin::Plugin`] for each config in use.

mod callout;
mod headers;
mod identity;
mod metrics;
mod plugin;
mod shared_data;
mod stream;
mod system;

use proxy_wasm::types::LogLevel;

/// Envoy calls this once in each VM.
#[allow(unsafe_code, reason = "the name is part of the proxy-wasm ABI")]
#[unsafe(no_mangle)]
pub extern "C" fn _initialize() {
    // This also sends a panic's message to Envoy's log.
    proxy_wasm::set_log_level(LogLevel::Warn);
    proxy_wasm::set_root_context(|id| Box::new(plugin::Root::new(id)));
}
