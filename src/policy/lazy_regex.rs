//! A condition's regular expression. Compiled, one takes about 10 KB, so a config that has thousands
//! keeps only the first ones, and compiles each other again when a call needs it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use regex::{Regex, RegexBuilder};

/// How many stay compiled from their loading, so that no call waits for one of a usual config.
const MAX_KEPT: usize = 500;
static KEPT: AtomicUsize = AtomicUsize::new(0);

#[derive(Debug)]
pub(crate) struct LazyRegex {
    pattern: String,
    ignores_case: bool,
    compiled: OnceLock<Option<Regex>>,
    is_kept: bool,
}

impl LazyRegex {
    /// It always compiles the pattern, so that a bad one is found as the config loads.
    pub(crate) fn new(pattern: String, ignores_case: bool) -> Result<Self, regex::Error> {
        let regex = compile(&pattern, ignores_case)?;
        let count = |kept| (kept < MAX_KEPT).then_some(kept + 1);
        let is_kept = KEPT.fetch_update(Ordering::Relaxed, Ordering::Relaxed, count).is_ok();
        let compiled = if is_kept { Some(regex).into() } else { OnceLock::new() };
        Ok(Self { pattern, ignores_case, compiled, is_kept })
    }

    #[cfg(feature = "authoring")]
    pub(crate) fn as_str(&self) -> &str {
        &self.pattern
    }

    /// Gives nothing if it no longer compiles.
    pub(crate) fn is_match(&self, text: &str) -> Option<bool> {
        let regex = self.compiled.get_or_init(|| compile(&self.pattern, self.ignores_case).ok());
        Some(regex.as_ref()?.is_match(text))
    }
}

impl Drop for LazyRegex {
    fn drop(&mut self) {
        KEPT.fetch_sub(self.is_kept.into(), Ordering::Relaxed);
    }
}

fn compile(pattern: &str, ignores_case: bool) -> Result<Regex, regex::Error> {
    RegexBuilder::new(pattern).case_insensitive(ignores_case).build()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_that_is_not_kept_matches_as_one_that_is() {
        let all = Vec::from_iter(
            (0..=MAX_KEPT).map(|n| LazyRegex::new(format!("^a{n}$"), true).unwrap()),
        );
        assert!(all.iter().any(|regex| regex.compiled.get().is_none()));
        for (n, regex) in all.iter().enumerate() {
            assert_eq!(
                [format!("A{n}"), "b".into()].map(|it| regex.is_match(&it)),
                [Some(true), Some(false)]
            );
        }
        assert!(LazyRegex::new("(".into(), false).is_err());
    }
}
