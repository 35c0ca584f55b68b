//! The runtime's APIs that the `worker` crate does not bind, or binds at a cost on every call.

use wasm_bindgen::prelude::*;
use worker::js_sys::{Array, Function, JsString, Object, Promise, Uint8Array};
use worker::web_sys::{ReadableStream, RequestInit};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch)]
    pub(crate) fn fetch(url: &str, init: &RequestInit) -> Result<Promise, JsValue>;

    #[wasm_bindgen(js_name = setTimeout)]
    pub(crate) fn set_timeout(callback: &Function, millis: f64, argument: &JsValue) -> f64;
    #[wasm_bindgen(js_name = clearTimeout)]
    pub(crate) fn clear_timeout(id: f64);

    /// A request or its options. The method stays a JavaScript string, which saves decoding it.
    pub(crate) type HasMethod;
    #[wasm_bindgen(method, getter)]
    pub(crate) fn method(this: &HasMethod) -> JsString;
    #[wasm_bindgen(method, setter)]
    pub(crate) fn set_method(this: &HasMethod, method: &JsString);

    /// A promise, and the function that resolves it.
    pub(crate) type Resolvers;
    #[wasm_bindgen(js_namespace = Promise, js_name = withResolvers)]
    pub(crate) fn with_resolvers() -> Resolvers;
    #[wasm_bindgen(method, getter)]
    pub(crate) fn promise(this: &Resolvers) -> Promise;
    #[wasm_bindgen(method, getter)]
    pub(crate) fn resolve(this: &Resolvers) -> Function;
    #[wasm_bindgen(js_namespace = Promise)]
    pub(crate) fn race(promises: &Array) -> Promise;
    /// Lets promises settle unawaited, without a rejection being reported as unhandled.
    #[wasm_bindgen(js_namespace = Promise, js_name = allSettled)]
    pub(crate) fn detach(promises: &Array);

    /// What a stream's reader gives for one read.
    pub(crate) type ReadResult;
    #[wasm_bindgen(method, getter)]
    pub(crate) fn done(this: &ReadResult) -> bool;
    #[wasm_bindgen(method, getter)]
    pub(crate) fn value(this: &ReadResult) -> Option<Uint8Array>;

    #[wasm_bindgen(js_name = ReadableStreamBYOBReader)]
    pub(crate) type ByobReader;
    #[wasm_bindgen(constructor, catch, js_class = ReadableStreamBYOBReader)]
    pub(crate) fn new(stream: &ReadableStream) -> Result<ByobReader, JsValue>;
    #[wasm_bindgen(method, catch)]
    pub(crate) fn read(this: &ByobReader, into: &Uint8Array) -> Result<Promise, JsValue>;

    #[wasm_bindgen(extends = worker::web_sys::TransformStream)]
    pub(crate) type IdentityTransformStream;
    #[wasm_bindgen(constructor)]
    pub(crate) fn new() -> IdentityTransformStream;

    /// A Durable Object's storage.
    pub(crate) type SyncStorage;
    #[wasm_bindgen(method, catch, js_name = transactionSync)]
    pub(crate) fn transaction_sync(
        this: &SyncStorage,
        work: &mut dyn FnMut() -> Result<(), JsValue>,
    ) -> Result<(), JsValue>;

    #[wasm_bindgen(js_namespace = crypto, js_name = getRandomValues)]
    fn fill_randomly(bytes: &mut [u8]);
    #[wasm_bindgen(catch, js_namespace = ["crypto", "subtle"], js_name = importKey)]
    pub(crate) fn import_key(
        format: &str,
        key: &JsValue,
        algorithm: &JsValue,
        is_extractable: bool,
        usages: &Array,
    ) -> Result<Promise, JsValue>;
    #[wasm_bindgen(catch, js_namespace = ["crypto", "subtle"])]
    pub(crate) fn verify(
        algorithm: &JsValue,
        key: &Object,
        signature: &Uint8Array,
        data: &Uint8Array,
    ) -> Result<Promise, JsValue>;
}

pub(crate) fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    fill_randomly(&mut bytes);
    bytes
}
