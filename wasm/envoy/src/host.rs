//! What the filter asks of Envoy: the imports of proxy-wasm 0.2.1 and of WASI, made safe to call.
//!
//! A failure comes back as `None` or is ignored, and never panics.
#![allow(unsafe_code, reason = "calling the host is unsafe")]

use std::ptr::null_mut;
use std::time::Duration;

use toolweir::Timestamp;
use toolweir::gateway::{HeaderEdits, Reply};

use crate::header_map::HeaderMap;

#[derive(Clone, Copy)]
pub(crate) enum Buffer {
    RequestBody = 0,
    ResponseBody = 1,
    CalloutBody = 4,
    PluginConfiguration = 7,
}

#[derive(Clone, Copy)]
pub(crate) enum Headers {
    Request = 0,
    Response = 2,
    Callout = 6,
}

#[derive(Clone, Copy)]
pub(crate) enum Direction {
    Request = 0,
    Response = 1,
}

#[derive(Clone, Copy)]
pub(crate) enum Level {
    Warn = 3,
    Error = 4,
    Critical = 5,
}

/// Tells which callout a response is for.
pub(crate) type Token = u32;

const OK: u32 = 0;
const NOT_FOUND: u32 = 1;

type In = *const u8;
type Out = *mut *mut u8;

#[link(wasm_import_module = "env")]
unsafe extern "C" {
    safe fn proxy_close_stream(direction: u32) -> u32;
    safe fn proxy_continue_stream(direction: u32) -> u32;
    safe fn proxy_done() -> u32;
    safe fn proxy_get_current_time_nanoseconds(time: &mut u64) -> u32;
    safe fn proxy_increment_metric(id: u32, amount: i64) -> u32;
    safe fn proxy_set_effective_context(id: u32) -> u32;
    safe fn proxy_set_tick_period_milliseconds(period: u32) -> u32;

    // Each `In` is followed by its length, and each `Out` by the place for its length.
    fn proxy_define_metric(kind: u32, name: In, _: usize, id: &mut u32) -> u32;
    fn proxy_get_buffer_bytes(buffer: u32, start: usize, most: usize, _: Out, _: *mut usize)
    -> u32;
    fn proxy_get_header_map_pairs(map: u32, pairs: Out, _: *mut usize) -> u32;
    fn proxy_get_property(path: In, _: usize, value: Out, _: *mut usize) -> u32;
    fn proxy_get_shared_data(key: In, _: usize, value: Out, _: *mut usize, cas: &mut u32) -> u32;
    fn proxy_log(level: u32, message: In, _: usize) -> u32;
    fn proxy_remove_header_map_value(map: u32, name: In, _: usize) -> u32;
    fn proxy_replace_header_map_value(map: u32, name: In, _: usize, value: In, _: usize) -> u32;
    fn proxy_set_buffer_bytes(buffer: u32, start: usize, replaced: usize, _: In, _: usize) -> u32;
    fn proxy_set_property(path: In, _: usize, value: In, _: usize) -> u32;
    fn proxy_set_shared_data(key: In, _: usize, value: In, _: usize, cas: u32) -> u32;
    #[rustfmt::skip]
    fn proxy_http_call(
        cluster: In,
        _: usize,
        headers: In,
        _: usize,
        body: In,
        _: usize,
        trailers: In,
        _: usize,
        timeout_ms: u32,
        token: &mut Token,
    ) -> u32;
    #[rustfmt::skip]
    fn proxy_send_local_response(
        status: u32,
        details: In,
        _: usize,
        body: In,
        _: usize,
        headers: In,
        _: usize,
        grpc: i32,
    ) -> u32;
}

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    safe fn environ_sizes_get(count: &mut usize, bytes: &mut usize) -> u32;
    fn environ_get(pointers: *mut *mut u8, bytes: *mut u8) -> u32;
    fn random_get(bytes: *mut u8, length: usize) -> u32;
}

// SAFETY, for every call below: each pointer comes with the length of the slice that it is taken
// from, and the host keeps none of them after it returns.

pub(crate) fn now() -> Timestamp {
    let mut nanos = 0;
    proxy_get_current_time_nanoseconds(&mut nanos);
    Timestamp::from_millis(nanos / 1_000_000)
}

pub(crate) fn log(level: Level, message: &str) {
    unsafe { proxy_log(level as u32, message.as_ptr(), message.len()) };
}

/// One of the variables that `vm_config.environment_variables` passes in.
pub(crate) fn environment(name: &str) -> Option<String> {
    let (mut count, mut length) = (0, 0);
    (environ_sizes_get(&mut count, &mut length) == OK).then_some(())?;
    let (mut pointers, mut bytes) = (vec![null_mut(); count], vec![0; length]);
    (unsafe { environ_get(pointers.as_mut_ptr(), bytes.as_mut_ptr()) } == OK).then_some(())?;
    let mut variables = bytes.split(|&byte| byte == 0);
    let value = variables
        .find_map(|variable| variable.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
    Some(String::from_utf8_lossy(value).into())
}

pub(crate) fn random() -> u64 {
    let mut bytes = [0; 8];
    unsafe { random_get(bytes.as_mut_ptr(), bytes.len()) };
    u64::from_le_bytes(bytes)
}

pub(crate) fn set_tick_period(period: Duration) {
    proxy_set_tick_period_milliseconds(millis(period));
}

/// Makes the calls that follow act on this stream or plugin. Gives `false` if Envoy has no such one.
pub(crate) fn switch_to(context: u32) -> bool {
    proxy_set_effective_context(context) == OK
}

/// Lets Envoy delete a plugin that had asked for time to finish.
pub(crate) fn done() {
    proxy_done();
}

pub(crate) fn resume(direction: Direction) {
    proxy_continue_stream(direction as u32);
}

pub(crate) fn reset_stream() {
    proxy_close_stream(Direction::Response as u32);
}

pub(crate) fn reply(status: u16, headers: &[(&str, &str)], body: &str) {
    let headers = HeaderMap::encode(headers);
    let (status, no_details, no_grpc_status) = (status.into(), b"".as_ptr(), -1);
    #[rustfmt::skip]
    unsafe {
        proxy_send_local_response(
            status, no_details, 0, body.as_ptr(), body.len(), headers.as_ptr(), headers.len(),
            no_grpc_status,
        )
    };
}

pub(crate) fn send_reply(Reply { status, headers, body, .. }: &Reply) {
    let headers: Vec<_> = headers.iter().map(|(name, value)| (*name, value.as_str())).collect();
    reply(*status, &headers, body);
}

pub(crate) fn headers(map: Headers) -> HeaderMap {
    let pairs =
        receive(|bytes, size| unsafe { proxy_get_header_map_pairs(map as u32, bytes, size) });
    HeaderMap::new(pairs.unwrap_or_default())
}

pub(crate) fn edit_headers(map: Headers, edits: &HeaderEdits) {
    for (name, value) in edits.iter() {
        let (map, name, length) = (map as u32, name.as_ptr(), name.len());
        match value {
            Some(value) => unsafe {
                proxy_replace_header_map_value(map, name, length, value.as_ptr(), value.len())
            },
            None => unsafe { proxy_remove_header_map_value(map, name, length) },
        };
    }
}

/// The bytes of a buffer from `start` up to `end`.
pub(crate) fn read(buffer: Buffer, start: usize, end: usize) -> Vec<u8> {
    let most = end.saturating_sub(start);
    let read =
        |bytes, size| unsafe { proxy_get_buffer_bytes(buffer as u32, start, most, bytes, size) };
    (most > 0).then(|| receive(read).ok()).flatten().unwrap_or_default()
}

/// Replaces a buffer of `size` bytes.
pub(crate) fn write(buffer: Buffer, size: usize, bytes: &[u8]) {
    unsafe { proxy_set_buffer_bytes(buffer as u32, 0, size, bytes.as_ptr(), bytes.len()) };
}

pub(crate) fn property(path: &[&str]) -> Option<Vec<u8>> {
    let path = path.join("\0");
    receive(|bytes, size| unsafe { proxy_get_property(path.as_ptr(), path.len(), bytes, size) })
        .ok()
}

/// Sets the filter state `wasm.NAME`.
pub(crate) fn set_filter_state(name: &str, value: &str) {
    unsafe { proxy_set_property(name.as_ptr(), name.len(), value.as_ptr(), value.len()) };
}

/// The bytes under a key and their version. A key that is absent has no bytes and no version.
pub(crate) fn shared_data(key: &str) -> Option<(Vec<u8>, Option<u32>)> {
    let mut version = 0;
    let read = |bytes, size| unsafe {
        proxy_get_shared_data(key.as_ptr(), key.len(), bytes, size, &mut version)
    };
    match receive(read) {
        Ok(bytes) => Some((bytes, Some(version))),
        Err(status) => (status == NOT_FOUND).then(|| (Vec::new(), None)),
    }
}

/// Gives `false` if the key no longer has this `version`. With none, it is written in any case.
pub(crate) fn set_shared_data(key: &str, value: &[u8], version: Option<u32>) -> bool {
    let cas = version.unwrap_or(0);
    OK == unsafe {
        proxy_set_shared_data(key.as_ptr(), key.len(), value.as_ptr(), value.len(), cas)
    }
}

/// Starts an HTTP request. Gives `None` if it could not be sent at all.
pub(crate) fn callout(
    cluster: &str,
    headers: &[(&str, &str)],
    body: &str,
    timeout: Duration,
) -> Option<Token> {
    let (headers, trailers, mut token) = (HeaderMap::encode(headers), HeaderMap::encode(&[]), 0);
    #[rustfmt::skip]
    let status = unsafe {
        proxy_http_call(
            cluster.as_ptr(), cluster.len(), headers.as_ptr(), headers.len(), body.as_ptr(),
            body.len(), trailers.as_ptr(), trailers.len(), millis(timeout), &mut token,
        )
    };
    (status == OK).then_some(token)
}

pub(crate) fn define_counter(name: &str) -> Option<u32> {
    let (counter, mut id) = (0, 0);
    let status = unsafe { proxy_define_metric(counter, name.as_ptr(), name.len(), &mut id) };
    (status == OK).then_some(id)
}

pub(crate) fn increment_counter(id: u32, amount: u64) {
    proxy_increment_metric(id, amount.try_into().unwrap_or(i64::MAX));
}

/// Takes the bytes that a host call hands over, or its status if it fails.
fn receive(call: impl FnOnce(Out, *mut usize) -> u32) -> Result<Vec<u8>, u32> {
    let (mut bytes, mut length) = (null_mut(), 0);
    match call(&raw mut bytes, &raw mut length) {
        OK if bytes.is_null() => Ok(Vec::new()),
        // SAFETY: the host has filled these bytes, which it got from `proxy_on_memory_allocate` in
        // an allocation of exactly that length, and has no more use for them.
        OK => Ok(unsafe { Vec::from_raw_parts(bytes, length, length) }),
        status => Err(status),
    }
}

fn millis(duration: Duration) -> u32 {
    duration.as_millis().try_into().unwrap_or(u32::MAX)
}
