//! Heads and replies, between the runtime's form and the core's.

use toolweir::gateway::{HeaderEdits, Reply};
use worker::Result;
use worker::js_sys::Array;
use worker::web_sys::{Headers, RequestInit, RequestRedirect, Response, ResponseInit};

use crate::js;

/// A copy of some headers, made in one call to the runtime: a line of `name,value` for each.
/// No name can hold a comma, and no value a line feed.
#[derive(Default)]
pub(crate) struct HeaderLines(String);

impl HeaderLines {
    pub(crate) fn of(headers: &Headers) -> Self {
        Self(Array::from(headers).join("\n").into())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.pairs().map(|(name, value)| (name.as_bytes(), value.as_bytes()))
    }

    /// `name` is in lower case.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.pairs().find(|(other, _)| *other == name).map(|(_, value)| value)
    }

    fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.split('\n').filter_map(|line| line.split_once(','))
    }
}

/// The path and query of an absolute URL.
pub(crate) fn request_target(url: &str) -> &str {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    rest.find('/').and_then(|start| rest.get(start..)).unwrap_or("/")
}

/// The options of a request that follows no redirect, which could carry a secret to another origin.
pub(crate) fn request_init(method: &str) -> RequestInit {
    let init = RequestInit::new();
    init.set_method(method);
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
