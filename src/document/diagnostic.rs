//! What is wrong with a file, where, and what to do about it.

use std::fmt;
use std::ops::Range;

use serde::Serialize;

use crate::text::printable;

/// One finding about a file.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Whether the file can still be used.
    pub severity: Severity,
    /// The name of the [`Source`](super::Source).
    pub file: String,
    /// The line, counted from 1.
    pub line: usize,
    /// The character in that line, counted from 1.
    pub column: usize,
    /// Byte offsets into the source's text.
    pub span: Range<usize>,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
}

/// How much a [`Diagnostic`] matters.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The file does not load.
    Error,
    /// The file loads, but may not do what its author thinks.
    Warning,
}

/// Everything that was found in files that did not load: at least one error.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
pub struct Diagnostics(pub(crate) Vec<Diagnostic>);

impl Diagnostic {
    pub(crate) fn help(&mut self, help: impl Into<String>) {
        self.help = Some(help.into());
    }
}

impl Diagnostics {
    /// The message of the first error, without its place.
    pub(crate) fn first_error(&self) -> &str {
        self.iter().find(|it| it.severity == Severity::Error).map_or("", |it| &it.message)
    }

    /// The errors, for a text that was made by an edit, and whose lines nobody has seen.
    #[cfg(feature = "authoring")]
    pub(crate) fn without_places(&self) -> String {
        let errors =
            self.iter().filter(|it| it.severity == Severity::Error).map(|it| match &it.help {
                Some(help) => format!("{} ({help})", it.message),
                None => it.message.clone(),
            });
        Vec::from_iter(errors).join("\n")
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, column, message, .. } = self;
        let severity = match self.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
        };
        write!(f, "{}:{line}:{column}: {severity}: {}", printable(file), printable(message))?;
        self.help.iter().try_for_each(|help| write!(f, " ({})", printable(help)))
    }
}

impl std::ops::Deref for Diagnostics {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Diagnostics {}
