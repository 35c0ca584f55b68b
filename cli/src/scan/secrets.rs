//! Keeps what was given to a server in confidence out of records and errors.

use anyhow::{Context, Result};

pub(super) const MASK: &str = "***";
/// Masking a shorter value, such as "1" or "true", would garble messages and protect nothing.
const MIN_SECRET_BYTES: usize = 5;

/// Values that must not be shown.
#[derive(Clone, Default)]
pub(super) struct Secrets(Vec<String>);

impl Secrets {
    /// Adds a value, and each of its parts: a server may echo the token of "Bearer TOKEN" alone.
    pub(super) fn add(&mut self, value: &str) {
        let parts =
            value.split([' ', '=', '&']).filter(|part| !part.eq_ignore_ascii_case("bearer"));
        let last = parts.rev().take(1);
        self.0.extend(
            last.chain([value]).filter(|it| it.len() >= MIN_SECRET_BYTES).map(str::to_owned),
        );
        self.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }

    pub(super) fn mask(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
    }

    /// Fills in `${NAME}`, `${env:NAME}` and `${NAME:-fallback}`, and keeps the values as secrets.
    pub(super) fn expand(&mut self, text: &str) -> Result<String> {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${")
            && let Some((inside, after)) = after.split_once('}')
        {
            let inside = inside.strip_prefix("env:").unwrap_or(inside);
            let (name, fallback) =
                inside.split_once(":-").map_or((inside, None), |(a, b)| (a, Some(b)));
            let value = std::env::var(name).ok().inspect(|value| self.add(value));
            let value = value.or(fallback.map(str::to_owned));
            expanded += before;
            expanded +=
                &value.with_context(|| format!("${{{name}}} is not set in the environment"))?;
            rest = after;
        }
        Ok(expanded + rest)
    }
}

/// Whether a piece of a URL or a command line looks like a key, and not like a word.
pub(super) fn is_opaque(text: &str) -> bool {
    let has = |kind: fn(&u8) -> bool| text.as_bytes().iter().any(kind);
    let is_token = text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_=%".contains(&b));
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    is_token
        && text.len() >= 16
        && (digits > 2 || has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase))
}
