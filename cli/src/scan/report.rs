//! A record as a terminal table, as Markdown and as JSON. A server's text stays text in all three.

use std::collections::BTreeMap;

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use toolweir::authoring::catalogue::Entry;
use toolweir::authoring::record::{Authentication, ScanRecord, Server, Transport};
use toolweir::authoring::risk::{Assessment, Category, Operations, Severity};
use toolweir::{printable, printable_json};
use unicode_width::UnicodeWidthStr;

use crate::style::count;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
/// A longer name pushes its own row out of line, and not every row.
const MAX_NAME_WIDTH: usize = 44;

#[derive(clap::Args)]
#[group(multiple = false)]
pub(crate) struct FormatArgs {
    /// Print JSON; for many servers, one record a line
    #[arg(long)]
    json: bool,
    /// Print Markdown
    #[arg(long)]
    markdown: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Terminal,
    Markdown,
    Json,
}

impl FormatArgs {
    pub(crate) fn choice(&self) -> Format {
        match (self.json, self.markdown) {
            (true, _) => Format::Json,
            (_, true) => Format::Markdown,
            _ => Format::Terminal,
        }
    }
}

/// The whole record of one server.
pub(crate) fn full(record: &ScanRecord, format: Format) -> String {
    match format {
        Format::Terminal => terminal(record),
        Format::Markdown => markdown(record),
        Format::Json => json(record),
    }
}

/// What comes before the entries of many servers.
pub(crate) fn catalogue_heading(format: Format) -> String {
    match format {
        Format::Terminal => format!("{BOLD}GRADE  TOOLS  CRITICAL  FLAGGED  SERVER{BOLD:#}\n"),
        Format::Markdown => {
            table_head(&["Grade", "Tools", "Critical", "Flagged", "Server", "Source"])
        }
        Format::Json => String::new(),
    }
}

/// One server among many, as a row under [`catalogue_heading`].
pub(crate) fn entry(entry: &Entry, format: Format) -> String {
    let Entry { name, label, source, grade, tools, critical, flagged, .. } = entry;
    let name = if name == label { label.clone() } else { format!("{label}: {name}") };
    if format == Format::Markdown {
        let name = escape(&name);
        let source = escape(source);
        return format!("| {grade} | {tools} | {critical} | {flagged} | {name} | {source} |\n");
    }
    let name = printable(&name);
    let source = printable(source);
    format!("{grade:<5}  {tools:>5}  {critical:>8}  {flagged:>7}  {name}  {DIM}{source}{DIM:#}\n")
}

/// A server among many that could not be scanned.
pub(super) fn failed_entry(target: &str, error: &str, format: Format) -> String {
    match format {
        Format::Terminal => String::new(),
        Format::Markdown => format!("| failed | | | | {} | {} |\n", escape(target), escape(error)),
        Format::Json => json_line(&serde_json::json!({ "target": target, "error": error })),
    }
}

pub(crate) fn json(value: &impl Serialize) -> String {
    printable_json(&serde_json::to_string_pretty(value).unwrap_or_default()).into_owned() + "\n"
}

pub(crate) fn json_line(value: &impl Serialize) -> String {
    printable_json(&serde_json::to_string(value).unwrap_or_default()).into_owned() + "\n"
}

/// How many tools there are of each category: "3 Read, 1 Write".
pub(crate) fn category_counts(tools: &[Assessment]) -> String {
    use Category::{Destructive, Execute, Financial, Other, Read, Write};
    let counts =
        [Read, Write, Execute, Destructive, Financial, Other].into_iter().filter_map(|category| {
            let count = tools.iter().filter(|tool| tool.category == category).count();
            (count > 0).then(|| format!("{count} {category}"))
        });
    if tools.is_empty() { "none".to_owned() } else { counts.collect::<Vec<_>>().join(", ") }
}

/// Every flag and note of a record, each under its heading.
pub(crate) fn warnings(record: &ScanRecord) -> Vec<(&'static str, String)> {
    let mut flags: Vec<_> =
        record.server.flags.iter().map(|flag| format!("the server: {flag}")).collect();
    for tool in &record.tools {
        flags.extend(tool.flags.iter().map(|flag| format!("{}: {flag}", tool.name)));
    }
    let notes = record.server.notes.iter().map(|note| ("Note", note.clone()));
    let ready = record.server.ready_policy.iter().map(|name| {
        ("Ready policy", format!("one was written for this server: `toolweir policies {name}`"))
    });
    flags.into_iter().map(|flag| ("Flag", flag)).chain(notes).chain(ready).collect()
}

fn terminal(record: &ScanRecord) -> String {
    let mut out = String::new();
    for (heading, value) in facts(record) {
        out += &format!("{BOLD}{heading:<16}{BOLD:#}{}\n", printable(&value));
    }
    let widths = record.tools.iter().map(|tool| printable(&tool.name).width());
    let Some(width) = widths.max().map(|widest| widest.clamp(4, MAX_NAME_WIDTH)) else {
        return out;
    };
    out += &format!("\n{BOLD}{:<width$}  CATEGORY     SEVERITY  WHY{BOLD:#}\n", "TOOL");
    for tool in riskiest_first(record) {
        let name = printable(&tool.name);
        let colour = colour(tool.severity);
        let padding = " ".repeat(width.saturating_sub(name.width()));
        let mut why = tool.reasons.iter().map(|reason| printable(reason));
        let category = tool.category;
        let severity = tool.severity;
        let first = why.next().unwrap_or_default();
        out +=
            &format!("{name}{padding}  {category:<11}  {colour}{severity:<8}{colour:#}  {first}\n");
        let indent = " ".repeat(width + 25);
        out.extend(why.map(|reason| format!("{indent}{reason}\n")));
        out.extend(details(tool).iter().map(|line| format!("{indent}{}\n", printable(line))));
        if !tool.attacks.is_empty() {
            out += &format!("{indent}{DIM}invites: {}{DIM:#}\n", attacks(tool));
        }
    }
    out + "\n`toolweir init` writes the recommended policy; --json and --markdown show it.\n"
}

fn markdown(record: &ScanRecord) -> String {
    let mut out = format!("# {}\n\n", escape(&record.server.name));
    for (heading, value) in facts(record) {
        out += &format!("- **{heading}:** {}\n", escape(&value));
    }
    out += "\n## Tools\n\n";
    out += &table_head(&["Tool", "Category", "Severity", "Why", "Invites"]);
    for tool in riskiest_first(record) {
        let name = escape(&tool.name);
        let why = escape(&[tool.reasons.clone(), details(tool)].concat().join("; "));
        out += &format!(
            "| {name} | {} | {} | {why} | {} |\n",
            tool.category,
            tool.severity,
            attacks(tool)
        );
    }
    // No line of JSON starts with a backtick, so nothing in it can close the fence.
    out + &format!("\n## Recommended policy\n\n```json\n{}```\n", json(&record.policy))
}

fn facts(record: &ScanRecord) -> Vec<(&'static str, String)> {
    let Server { name, version, identity, contact, score, grade, .. } = &record.server;
    let version = version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
    let how = match contact.transport {
        Transport::Http => "Streamable HTTP",
        Transport::Stdio => "stdio",
        _ => "a saved list",
    };
    let protocol = contact.protocol_version.as_ref().map(|it| format!(", protocol {it}"));
    let host = contact.tls_host.as_ref().map(|host| format!("{host} (verified by TLS)"));
    let authentication = match contact.authentication {
        Authentication::OAuth => format!("OAuth, by {}", contact.authorization_servers.join(", ")),
        other => other.to_string(),
    };
    let capabilities = match contact.capabilities.as_slice() {
        [] if contact.transport == Transport::Saved => "unknown".to_owned(),
        [] => "none".to_owned(),
        some => some.join(", "),
    };
    let mut facts = vec![
        ("Server", format!("{name}{version} ({identity})")),
        ("Source", format!("{} ({how}{})", contact.source, protocol.unwrap_or_default())),
        ("Host", host.unwrap_or_else(|| "unverified".to_owned())),
        ("Authentication", authentication),
        ("Capabilities", capabilities),
        ("Tools", category_counts(&record.tools)),
        ("Risk grade", format!("{grade} (score {score} of 100; lower is safer)")),
    ];
    facts.extend(warnings(record));
    facts
}

fn riskiest_first(record: &ScanRecord) -> Vec<&Assessment> {
    let mut tools: Vec<_> = record.tools.iter().collect();
    tools.sort_by_key(|tool| std::cmp::Reverse((tool.severity, tool.category)));
    tools
}

/// What there is to say of a tool beyond its reasons.
fn details(tool: &Assessment) -> Vec<String> {
    let cap = tool.cap.iter().map(|cap| format!("--budget allows {cap}"));
    operations(tool).into_iter().chain(cap).collect()
}

/// A line for each category of a tool's operations, riskiest first. Those that read are only counted.
fn operations(tool: &Assessment) -> Vec<String> {
    let Some(Operations { argument, each, .. }) = &tool.operations else { return Vec::new() };
    let mut by_category = BTreeMap::<_, Vec<_>>::new();
    for operation in each {
        by_category.entry(operation.category).or_default().push(operation.name.as_str());
    }
    let lines = by_category.into_iter().rev().map(|(category, names)| match category {
        Category::Read => format!("{argument}, Read: {}", count(names.len(), "operation")),
        _ => format!("{argument}, {category}: {}", names.join(", ")),
    });
    lines.collect()
}

fn attacks(tool: &Assessment) -> String {
    tool.attacks.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

fn colour(severity: Severity) -> Style {
    match severity {
        Severity::Low => AnsiColor::Green.on_default(),
        Severity::Medium => AnsiColor::Yellow.on_default(),
        Severity::High => AnsiColor::Red.on_default(),
        Severity::Critical => AnsiColor::Red.on_default().bold(),
    }
}

fn table_head(columns: &[&str]) -> String {
    format!("| {} |\n|{}\n", columns.join(" | "), "---|".repeat(columns.len()))
}

/// Text that Markdown shows as it is: no markup, HTML, image or end of a table's cell.
pub(super) fn escape(text: &str) -> String {
    let text: Vec<char> = printable(text).chars().collect();
    let is_letter =
        |at: Option<usize>| at.and_then(|at| text.get(at)).is_some_and(|c| c.is_alphanumeric());
    let mut escaped = String::new();
    for (at, &c) in text.iter().enumerate() {
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            // Inside a word an underscore is only itself.
            '_' if is_letter(at.checked_sub(1)) && is_letter(Some(at + 1)) => escaped.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}
