//! Heads and replies, between the runtime's form and the core's.

use toolweir::gateway::{HeaderEdits, Reply};
use wasm_bindgen::prelude::*;
use worker::Result;
use worker::js_sys::{Array, JsString};
use worker::web_sys::{Headers, RequestInit, RequestRedirect, Response, ResponseInit};

use crate::js;

#[wasm_bindgen(module = "/headers.ts")]
extern "C" {
    #[wasm_bindgen(js_name = headerLines)]
    fn header_lines(headers: &Headers) -> String;
}

/// A copy of some headers, with their names in lower case.
#[derive(Default)]
pub(crate) struct HeaderLines(String);

impl HeaderLines {
    pub(crate) fn of(headers: &Headers) -> Self {
        Self(header_lines(headers))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let mut rest = self.0.as_bytes();
        let mut line = move || {
            let (line, after) = rest.split_at_checked(memchr::memchr(b'\n', rest)?)?;
            rest = after.get(1..)?;
            Some(line)
        };
        std::iter::from_fn(move || line().zip(line()))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.iter().find(|(other, _)| *other == name.as_bytes())?.1).ok()
    }
}

/// The path and query of an absolute URL.
pub(crate) fn request_target(url: &str) -> &str {
    // The first two slashes follow the scheme.
    memchr::memchr_iter(b'/', url.as_bytes()).nth(2).and_then(|at| url.get(at..)).unwrap_or("/")
}

/// The options of a request that follows no redirect, which could carry a secret to another origin.
pub(crate) fn request_init(method: &JsString) -> RequestInit {
    let init = RequestInit::new();
    init.unchecked_ref::<js::HasMethod>().set_method(method);
    init.set_redirect(RequestRedirect::Manual);
    init
}

pub(crate) fn headers(pairs: &[(&str, impl AsRef<str>)]) -> Result<Headers> {
    let headers = Headers::new()?;
    pairs.iter().try_for_each(|(name, value)| headers.append(name, value.as_ref()))?;
    Ok(headers)
}

pub(crate) fn edit(headers: &Headers, edits: &HeaderEdits) -> Result<()> {
    for (name, value) in edits.iter() {
        match value {
            Some(value) => headers.set(name, value)?,
            None => headers.delete(name)?,
        }
    }
    Ok(())
}

pub(crate) fn is_empty(edits: &HeaderEdits) -> bool {
    edits.iter().next().is_none()
}

pub(crate) fn response(
    status: u16,
    pairs: &[(&str, impl AsRef<str>)],
    body: &str,
) -> Result<Response> {
    let init = ResponseInit::new();
    init.set_status(status);
    init.set_headers(&headers(pairs)?.into());
    Ok(Response::new_with_opt_str_and_init(Some(body).filter(|body| !body.is_empty()), &init)?)
}

pub(crate) fn reply(reply: &Reply) -> Result<Response> {
    response(reply.status, &reply.headers, &reply.body)
}

pub(crate) fn plain_text(status: u16, text: &str) -> Result<Response> {
    response(status, &[("content-type", "text/plain; charset=utf-8")], text)
}

/// Closes the connection of a response whose body is not wanted.
pub(crate) fn discard(response: &Response) {
    if let Some(body) = response.body() {
        js::detach(&Array::of1(&body.cancel()));
    }
}
