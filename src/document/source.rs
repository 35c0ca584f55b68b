//! The text of one file: its encoding, its format and its lines.

use std::io::Read;
use std::sync::OnceLock;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Diagnostic, Diagnostics, Node, Severity, Span, SyntaxError, json};

/// The named text of a policy, a config or another file that a person wrote.
#[derive(Clone, Debug)]
pub struct Source {
    name: String,
    text: String,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    /// The largest file that is read.
    pub const MAX_BYTES: usize = 16 << 20;

    /// `name` is what diagnostics call the text, usually its path. A byte order mark, which
    /// `read_to_string` leaves at the start of a file's text, is dropped.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        let mut text: String = text.into();
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        Self { name: name.into(), text, line_starts: OnceLock::new() }
    }

    /// Decodes UTF-8, or UTF-16 with a byte order mark, as PowerShell writes it.
    pub fn from_bytes(name: impl Into<String>, bytes: &[u8]) -> Result<Self, Diagnostics> {
        let mut decoded = Vec::with_capacity(bytes.len());
        // Reading from memory cannot fail.
        let _ = decode(bytes).read_to_end(&mut decoded);
        match String::from_utf8(decoded) {
            Ok(text) => Ok(Self::new(name, text)),
            Err(invalid) => {
                let at = invalid.utf8_error().valid_up_to();
                let source = Self::new(name, String::from_utf8_lossy(invalid.as_bytes()));
                let error = SyntaxError::new(at..at, "the text is not valid Unicode from here");
                Err(source.report(error.help("save the file as UTF-8")))
            }
        }
    }

    /// What diagnostics call this text.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The decoded text, without a byte order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the text is JSON, with or without comments, and so may be in a file of any name.
    #[doc(hidden)]
    pub fn is_json(&self) -> bool {
        json::parse(&self.text).is_ok()
    }

    pub(crate) fn parse(&self) -> Result<Node, Diagnostics> {
        self.tree().map_err(|error| self.report(error))
    }

    /// The content decides the format, because a host's config has no file name.
    fn tree(&self) -> Result<Node, SyntaxError> {
        let content = self.text.trim_start();
        let start = self.text.len() - content.len();
        if self.text.len() > Self::MAX_BYTES {
            let most = Self::MAX_BYTES >> 20;
            return Err(SyntaxError::new(0..0, format!("the file is larger than {most} MiB")));
        }
        if content.starts_with("```") {
            let error = SyntaxError::new(start..start + 3, "the file starts with a code fence");
            return Err(error.help("remove the ``` lines at the top and the bottom"));
        }
        if let Some(at) = self.text.find('\0') {
            let error = SyntaxError::new(at..at + 1, "the file contains a NUL character");
            return Err(error.help("save the file as UTF-8"));
        }
        #[cfg(feature = "yaml")]
        {
            let name = self.name.to_ascii_lowercase();
            if !content.starts_with(['{', '[', '/']) {
                return super::yaml::parse(&self.text);
            } else if name.ends_with(".yaml") || name.ends_with(".yml") {
                // If it is neither, its first key tells which of the two was meant.
                let first = content.trim_start_matches(['{', '[']).trim_start();
                return json::parse(&self.text).or_else(|error| match first.chars().next() {
                    Some(quote) if crate::text::CURLY_QUOTES.contains(&quote) => Err(error),
                    Some('"' | '/') => super::yaml::parse(&self.text).map_err(|_| error),
                    _ => super::yaml::parse(&self.text),
                });
            }
        }
        json::parse(&self.text)
    }

    fn report(&self, error: SyntaxError) -> Diagnostics {
        let mut diagnostic = self.diagnostic(Severity::Error, error.span, error.message);
        diagnostic.help = error.help;
        Diagnostics(vec![diagnostic])
    }

    pub(crate) fn diagnostic(&self, severity: Severity, span: Span, message: String) -> Diagnostic {
        let (line, column) = self.place(span.start);
        Diagnostic { severity, file: self.name.clone(), line, column, span, message, help: None }
    }

    /// The line and the column of an offset, each counted from 1.
    pub(super) fn place(&self, at: usize) -> (usize, usize) {
        let starts = self.line_starts.get_or_init(|| {
            let bytes = self.text.as_bytes();
            let ends = memchr::memchr2_iter(b'\n', b'\r', bytes)
                .filter(|&at| !matches!(bytes.get(at..at + 2), Some(b"\r\n")));
            std::iter::once(0).chain(ends.map(|at| at + 1)).collect()
        });
        let line = starts.partition_point(|&start| start <= at);
        let line_start = starts.get(line.saturating_sub(1)).copied().unwrap_or(0);
        (line, self.text.get(line_start..at).map_or(0, |s| s.chars().count()) + 1)
    }
}

/// Reads a file as UTF-8, without its byte order mark. UTF-16 with a mark is transcoded.
#[doc(hidden)]
pub fn decode<R: Read>(file: R) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file)
}
