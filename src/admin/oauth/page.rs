//! The sign-in pages as HTTP and HTML. They have no script.

use std::time::Duration;

use percent_encoding::percent_decode_str;

use super::Failure;
use crate::config::SIGN_IN_PAGES;

pub(super) const LOGIN: &str = SIGN_IN_PAGES[0];
pub(super) const CALLBACK: &str = SIGN_IN_PAGES[1];
pub(super) const CLIENT_DOCUMENT: &str = SIGN_IN_PAGES[2];

const EVERY_PAGE: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    // With `no-referrer`, a browser would send our own form with `Origin: null`.
    ("referrer-policy", "same-origin"),
];

const STYLE: &str = ":root{color-scheme:light dark}\
    body{font:1rem/1.5 system-ui,sans-serif;max-width:32rem;margin:15vh auto;padding:0 1rem;overflow-wrap:anywhere}\
    h1{font-size:1.4rem}input,button{font:inherit;padding:.5rem .75rem}\
    input{display:block;box-sizing:border-box;width:100%;margin:.25rem 0 1rem}";

/// Whether a path is for [`Api::sign_in_page`](crate::admin::Api::sign_in_page).
pub fn is_sign_in_page(path: &str) -> bool {
    SIGN_IN_PAGES.contains(&path)
}

/// A request for a sign-in page.
#[derive(Clone, Copy)]
pub struct PageRequest<'r> {
    /// In upper case.
    pub method: &'r str,
    /// As it was sent.
    pub path: &'r str,
    /// As it was sent, without the `?`.
    pub query: &'r str,
    /// Its `Cookie` headers, with `; ` between.
    pub cookies: &'r str,
    /// Its `Origin` header.
    pub origin: Option<&'r str>,
    /// A host need read only [`MAX_BODY_BYTES`](crate::admin::MAX_BODY_BYTES) of it.
    pub body: &'r [u8],
}

/// What to send back.
#[non_exhaustive]
pub struct Page {
    /// The HTTP status.
    pub status: u16,
    /// The headers, apart from `content-length`.
    pub headers: Vec<(&'static str, String)>,
    /// Always text.
    pub body: String,
}

impl PageRequest<'_> {
    pub(super) fn parameter(&self, name: &str) -> Option<String> {
        field(self.query, name)
    }

    pub(super) fn posted(&self, name: &str) -> Option<String> {
        field(str::from_utf8(self.body).ok()?, name)
    }

    /// Each cookie that may be a sign-in's, with its name.
    pub(super) fn sign_in_cookies(&self) -> impl Iterator<Item = (&str, &str)> {
        let pairs = self.cookies.split(';').filter_map(|pair| pair.trim().split_once('='));
        pairs.filter(|(name, _)| ["http:", "https:"].map(cookie_name).contains(name))
    }
}

/// A field that is repeated counts as a wrong one.
fn field(form: &str, name: &str) -> Option<String> {
    let values = form.split('&').filter_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    let joined =
        values.map(|value| value.replace('+', " ")).reduce(|all, value| all + " " + &value)?;
    Some(percent_decode_str(&joined).decode_utf8_lossy().into())
}

/// No other host of the domain can set a cookie whose name starts with `__Host-`.
pub(super) fn cookie_name(origin: &str) -> &'static str {
    if origin.starts_with("https:") { "__Host-toolweir-sign-in" } else { "toolweir-sign-in" }
}

impl Page {
    pub(super) fn new(status: u16, content_type: &str, body: String) -> Self {
        let headers = EVERY_PAGE.into_iter().chain([("content-type", content_type)]);
        Self { status, headers: headers.map(|(name, value)| (name, value.into())).collect(), body }
    }

    pub(super) fn error(status: u16, why: &str) -> Self {
        let text = format!("<p role=\"alert\">You are not signed in, as {}.</p>", escape(why));
        Self::html(status, "The sign-in failed", &text)
    }

    pub(super) fn signed_in(server: &str) -> Self {
        let text = "<p>You can close this page, and have the agent try again.</p>";
        Self::html(200, &format!("Signed in to {server}"), text)
    }

    /// Asks for a token of the grant, and posts it to the same URL.
    pub(super) fn token_form(server: &str, grant: &str, is_wrong: bool) -> Self {
        let grant = escape(grant);
        let alert =
            if is_wrong { "<p role=\"alert\">That is not a token of this grant.</p>" } else { "" };
        let form = format!(
            "<p>Whoever has the grant <b>{grant}</b> will act as you there. Show that it is yours, with the token \
             in your own client's settings. Do not use a token that somebody has sent you.</p>{alert}\
             <form method=\"post\"><label>Token of {grant}\
             <input name=\"token\" type=\"password\" autocomplete=\"off\" required autofocus></label>\
             <button>Continue</button></form>"
        );
        Self::html(if is_wrong { 403 } else { 200 }, &format!("Sign in to {server}"), &form)
    }

    pub(super) fn redirect(location: String) -> Self {
        let mut page = Self::new(303, "text/plain", String::new());
        page.headers.push(("location", location));
        page
    }

    pub(super) fn with_cookie(mut self, origin: &str, value: &str, life: Duration) -> Self {
        let (name, seconds) = (cookie_name(origin), life.as_secs());
        let secure = if origin.starts_with("https:") { "; Secure" } else { "" };
        let cookie =
            format!("{name}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax{secure}");
        self.headers.push(("set-cookie", cookie));
        self
    }

    fn html(status: u16, title: &str, content: &str) -> Self {
        let title = escape(title);
        let body = format!(
            "<!doctype html><html lang=\"en\"><meta charset=\"utf-8\">\
             <meta name=\"viewport\" content=\"width=device-width\"><title>{title} · Toolweir</title>\
             <style>{STYLE}</style><main><h1>{title}</h1>{content}</main></html>\n"
        );
        Self::new(status, "text/html; charset=utf-8", body)
    }
}

impl From<Failure> for Page {
    fn from(failure: Failure) -> Self {
        Self::error(502, &failure.why)
    }
}

/// For text between tags.
fn escape(text: &str) -> String {
    crate::printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
