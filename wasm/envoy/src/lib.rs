//! Toolweir as a proxy-wasm filter. It carries bytes between Envoy and the core, and holds no rule.
//!
//! Each of Envoy's threads has a [VM](vm), and in it a [`plugin::Plugin`] for each config in use.
//!
//! The filter speaks the proxy-wasm ABI itself, in [`exports`] and [`host`], for two reasons. The
//! Rust SDK panics, and takes Envoy with it, when a host call calls back into the filter. And it can
//! pause a response only in a buffer that Envoy limits, which in a mesh is not ours to size.

mod callout;
mod exports;
mod header_map;
mod host;
mod identity;
mod json_end;
mod metrics;
mod plugin;
mod response;
mod shared_data;
mod stream;
mod vm;

/// With this allocator the filter has 8% less code than with the default, and Envoy starts sooner.
#[cfg(target_family = "wasm")]
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();
