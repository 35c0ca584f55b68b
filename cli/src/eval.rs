//! `toolweir eval`: decides messages under a policy, and shows how.

use std::io::{BufRead, Read};
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::IgnoredAny;
use toolweir::gateway::{Evaluation, Simulator};
use toolweir::policy::{Decision, Effect, RuleTrace, Truth};
use toolweir::{Timestamp, printable};

use crate::Status;
use crate::files::{self, print, print_json, shown};
use crate::style::{self, BAD, DOUBTFUL, FAINT, GOOD, paint};

/// Decide JSON-RPC messages under a policy. Counters are kept from one message to the next.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A policy, or a config
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// One message, or one on each line; - is standard input
    messages: PathBuf,
    /// Print a JSON object for each message
    #[arg(long)]
    json: bool,
    /// Whose policy to use, if the config has several grants
    #[arg(long, value_name = "NAME")]
    grant: Option<String>,
    /// Whose policy to use, if the grant spans servers [default: the first by name]
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// The value of caller.id
    #[arg(long, value_name = "ID")]
    caller: Option<String>,
    /// The value of caller.claims, as a JSON object
    #[arg(long, value_name = "JSON", value_parser = json_object)]
    claims: Option<String>,
    /// The time of the messages, such as 2030-01-31T18:00:00Z [default: now]
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Timestamp>,
}

#[derive(Serialize)]
struct Line<'e> {
    decision: Decision,
    rule: Option<&'e str>,
    message: Option<&'e str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_after: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    shadow: bool,
}

pub(crate) fn run(args: &Args) -> Result<Status> {
    ensure!(args.policy != *"-" || args.messages != *"-", "only one file can be standard input");
    let config = files::load_config(&args.policy)?;
    let most = config.settings().max_body_bytes;
    let mut simulator = Simulator::of(config, args.grant.as_deref(), args.at.unwrap_or_else(now))?;
    args.server.iter().try_for_each(|server| simulator.set_server(server))?;
    if args.caller.is_some() || args.claims.is_some() {
        let id = args.caller.clone().unwrap_or_else(|| simulator.caller().into());
        simulator.set_caller(&id, args.claims.as_deref());
    }

    let mut messages =
        Messages { input: files::open_text(&args.messages)?, most, ahead: Vec::new() };
    let mut status = Status::Fine;
    let mut number = 0;
    let unreadable = || format!("cannot read {}", shown(&args.messages));
    while let Some(body) = messages.next(number == 0).with_context(unreadable)? {
        number += 1;
        let evaluation = simulator.send(&body);
        let Evaluation { decision, ref rule, ref message, retry_after, shadow, .. } = evaluation;
        if args.json {
            print_json(&Line {
                decision,
                rule: rule.as_deref(),
                message: message.as_deref(),
                retry_after,
                shadow,
            })?;
        } else {
            print(&format!(
                "{}{number}. {}",
                if number > 1 { "\n" } else { "" },
                explain(&evaluation)
            ))?;
        }
        if decision != Decision::Allow {
            status = Status::Findings;
        }
    }
    ensure!(number > 0, "{} holds no message", shown(&args.messages));
    Ok(status)
}

/// The decision, and then each rule that the message met, with the values that it found.
pub(crate) fn explain(evaluation: &Evaluation) -> String {
    let Evaluation { decision, rule, message, subject, shadow, trace, .. } = evaluation;
    let mut head = vec![style::decision(*decision)];
    head.extend(subject.as_deref().map(|subject| printable(subject).into()));
    head.extend(rule.as_deref().map(|rule| paint(FAINT, format_args!("by {}", printable(rule)))));
    head.extend(shadow.then(|| "(shadow mode: not carried out)".into()));
    let mut lines = vec![head.join(" ")];
    lines.extend(message.as_deref().map(|message| format!("   {}", printable(message))));
    lines.extend(trace.iter().flat_map(trace_lines));
    lines.join("\n") + "\n"
}

fn trace_lines(trace: &RuleTrace) -> Vec<String> {
    let effect = match trace.effect {
        Effect::Pass => paint(GOOD, "pass"),
        Effect::Deny => paint(BAD, "deny"),
        Effect::Approve => paint(DOUBTFUL, "ask "),
        _ => paint(FAINT, "skip"),
    };
    let shadow = if trace.shadow { " (shadow)" } else { "" };
    let note =
        trace.note.as_deref().map(|note| format!(": {}", printable(note))).unwrap_or_default();
    let conditions = trace.conditions.iter().map(|condition| {
        let truth = match condition.truth {
            Truth::True => "true",
            Truth::False => "false",
            Truth::Unknown => "unknown",
        };
        format!("          {truth:<8}{}", printable(&condition.to_string()))
    });
    let head = format!("   {effect} {}{shadow}{note}", printable(&trace.rule));
    std::iter::once(head).chain(conditions).collect()
}

/// JSON Lines, or one message over several lines.
struct Messages<R> {
    input: R,
    /// The size limit. Of a longer message, only enough is kept to have it refused.
    most: usize,
    /// Lines that were read to see whether they are one message, last first.
    ahead: Vec<Vec<u8>>,
}

impl<R: BufRead> Messages<R> {
    fn next(&mut self, is_first: bool) -> std::io::Result<Option<Vec<u8>>> {
        let Some(line) = self.ahead.pop().map_or_else(|| self.line(), |line| Ok(Some(line)))?
        else {
            return Ok(None);
        };
        if !is_first {
            return Ok(Some(line));
        }
        let parse = |text: &[u8]| serde_json::from_slice::<IgnoredAny>(text);
        if !parse(&line).is_err_and(|error| error.is_eof()) {
            return Ok(Some(line));
        }
        let mut size = line.len();
        let mut lines = vec![line];
        while size <= self.most
            && let Some(line) = self.line()?
        {
            size += line.len();
            lines.push(line);
        }
        let is_message = |line: &Vec<u8>| line.starts_with(b"{") && parse(line).is_ok();
        let whole = lines.concat();
        if parse(&whole).is_ok() || !lines.iter().any(is_message) {
            std::io::copy(&mut self.input, &mut std::io::sink())?;
            return Ok(Some(whole));
        }
        self.ahead = lines.into_iter().rev().collect();
        Ok(self.ahead.pop())
    }

    /// The next line that is not blank, with its line feed.
    fn line(&mut self) -> std::io::Result<Option<Vec<u8>>> {
        loop {
            let mut line = Vec::new();
            if (&mut self.input).take(self.most as u64 + 2).read_until(b'\n', &mut line)? == 0 {
                return Ok(None);
            }
            if !line.ends_with(b"\n") {
                self.input.skip_until(b'\n')?;
            } else if line.len() > self.most {
                line.truncate(line.trim_ascii_end().len());
            }
            if !line.trim_ascii().is_empty() {
                return Ok(Some(line));
            }
        }
    }
}

pub(crate) fn now() -> Timestamp {
    Timestamp::default().after(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
}

pub(crate) fn time(text: &str) -> Result<Timestamp> {
    Timestamp::parse(text).context("write a date, or a time such as 2030-01-31T18:00:00Z")
}

fn json_object(text: &str) -> Result<String> {
    serde_json::from_str::<serde_json::Map<_, _>>(text)?;
    Ok(text.into())
}
