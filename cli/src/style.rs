//! Colours, which `anstream` leaves out unless the output is a terminal.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use toolweir::policy::Decision;

pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(crate) const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();

pub(crate) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub(crate) fn decision(decision: Decision) -> String {
    let style = match decision {
        Decision::Allow => GOOD,
        Decision::Approve => DOUBTFUL,
        Decision::Deny | Decision::Refuse => BAD,
    };
    paint(style, decision)
}

/// `1 error`, `2 errors`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
