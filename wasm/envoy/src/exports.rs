//! What Envoy calls: the exports of proxy-wasm 0.2.1. A context is a plugin or one of its streams.
#![allow(unsafe_code, reason = "these names are the ABI")]

use std::mem::MaybeUninit;

use crate::callout::Response;
use crate::host::{self, Level, Token};
use crate::stream::Stream;
use crate::vm::{self, Flow};

#[unsafe(no_mangle)]
extern "C" fn proxy_abi_version_0_2_1() {}

#[unsafe(no_mangle)]
extern "C" fn _initialize() {
    std::panic::set_hook(Box::new(|panic| host::log(Level::Critical, &panic.to_string())));
}

/// Gives Envoy room for bytes that it is about to hand over.
#[unsafe(no_mangle)]
extern "C" fn proxy_on_memory_allocate(size: usize) -> *mut MaybeUninit<u8> {
    Box::into_raw(Box::<[u8]>::new_uninit_slice(size)).cast()
}

/// `plugin` is zero when the new context is itself a plugin.
#[unsafe(no_mangle)]
extern "C" fn proxy_on_context_create(context: u32, plugin: u32) {
    if plugin != 0 {
        vm::create_stream(context, plugin);
    }
}

/// Envoy rejects a config for which this gives `false`, and keeps the one that it has.
#[unsafe(no_mangle)]
extern "C" fn proxy_on_configure(plugin: u32, size: usize) -> bool {
    vm::configure(plugin, size)
}

#[unsafe(no_mangle)]
extern "C" fn proxy_on_tick(plugin: u32) {
    vm::tick(plugin);
}

#[unsafe(no_mangle)]
extern "C" fn proxy_on_request_headers(stream: u32, _count: usize, is_last: bool) -> Flow {
    vm::begin_stream(stream, is_last)
}

/// `size` is that of all the body that Envoy holds.
#[unsafe(no_mangle)]
extern "C" fn proxy_on_request_body(stream: u32, size: usize, is_last: bool) -> Flow {
    vm::on_request(stream, Some(size), is_last)
}

/// With trailers, no chunk of the body says that it is the last.
#[unsafe(no_mangle)]
extern "C" fn proxy_on_request_trailers(stream: u32, _count: usize) -> Flow {
    vm::on_request(stream, None, true)
}

#[unsafe(no_mangle)]
extern "C" fn proxy_on_response_headers(stream: u32, _count: usize, _is_last: bool) -> Flow {
    vm::on_response(stream, Stream::on_response_headers)
}

#[unsafe(no_mangle)]
extern "C" fn proxy_on_response_body(stream: u32, size: usize, is_last: bool) -> Flow {
    vm::on_response(stream, |stream| stream.on_response_body(size, is_last))
}

#[unsafe(no_mangle)]
extern "C" fn proxy_on_response_trailers(stream: u32, _count: usize) -> Flow {
    vm::on_response(stream, Stream::on_response_trailers)
}

#[unsafe(no_mangle)]
extern "C" fn proxy_on_http_call_response(
    plugin: u32,
    token: Token,
    header_count: usize,
    body_size: usize,
    _trailer_count: usize,
) {
    vm::on_callout(plugin, token, Response::read(header_count, body_size));
}

/// Envoy calls this however a stream has ended, just before it writes its access log.
#[unsafe(no_mangle)]
extern "C" fn proxy_on_log(stream: u32) {
    vm::end_stream(stream);
}

/// A plugin gives `false` to have time to send its last audit records.
#[unsafe(no_mangle)]
extern "C" fn proxy_on_done(context: u32) -> bool {
    vm::retire_plugin(context)
}

#[unsafe(no_mangle)]
extern "C" fn proxy_on_delete(context: u32) {
    vm::delete(context);
}
