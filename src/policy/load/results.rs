//! Loads the guards on what a server sends: `pins` and `redact`.

use regex::Regex;

use crate::document::{Fields, Node, Reader};
use crate::policy::{Detector, Pins, Redaction};
use crate::text::unhex;

pub(super) fn pins(reader: &mut Reader<'_>, node: &Node) -> Option<Pins> {
    let pins = reader.members(node)?.into_iter().filter_map(|member| {
        let hashes = member.node.one_or_many().iter().map(|item| unhex(item.as_str()?.trim()));
        let hashes = hashes.collect::<Option<Vec<_>>>().filter(|hashes| !hashes.is_empty());
        let is_remark = member.key == "description" && member.node.as_str().is_some();
        if hashes.is_none() && !is_remark {
            reader
                .expected(&member.node, "a SHA-256 as 64 hexadecimal digits, or a list of them")
                .help("`toolweir pin` writes these");
        }
        Some((member.key.clone(), hashes?))
    });
    Some(Pins(pins.collect()))
}

pub(super) fn redaction(reader: &mut Reader<'_>, node: &Node) -> Option<Redaction> {
    reader.object(node, |reader, fields: &mut Fields<'_>| {
        match (fields.optional("detector"), fields.optional("regex")) {
            (Some(name), None) => {
                let detector = reader.keyword(name, &Detector::ALL)?;
                Some(Redaction {
                    detector: Some(detector),
                    regex: compile(reader, name, detector.pattern())?,
                })
            }
            (None, Some(pattern)) => {
                let text = reader.name(pattern)?;
                Some(Redaction { detector: None, regex: compile(reader, pattern, text)? })
            }
            _ => {
                reader
                    .error(&node.span, "this needs either a \"detector\" or a \"regex\"")
                    .help("such as {\"detector\": \"private_key\"}");
                None
            }
        }
    })
}

fn compile(reader: &mut Reader<'_>, node: &Node, pattern: &str) -> Option<Regex> {
    Regex::new(pattern).map_err(|error| super::expr::bad_pattern(reader, node, &error)).ok()
}
