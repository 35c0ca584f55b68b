//! Compares all that is not a tool's call.

use serde_json::{Value, json};

use super::names::{self, Classes, MISSPELT};
use super::{Direction, EntryBuilder, Evidence, Pair, Side, Witness, calls};
use crate::mcp::{ListKind, ResultFilter};
use crate::policy::{Detector, Mode, Pins, Policy, Redaction};
use crate::text::quote;

/// The changed rows of `resources`, `prompts` and `methods`.
pub(super) fn access(sides: Pair<Side<'_>>) -> [Vec<EntryBuilder>; 3] {
    let files = || sides.both().into_iter().flat_map(|side| side.policy.files());
    let uris = names::of_uris(&Vec::from_iter(files().map(|file| &file.resources)));
    let prompts = names::of_prompts(&Vec::from_iter(files().map(|file| &file.prompts)));
    let methods = names::of_methods(&Vec::from_iter(files().map(|file| &file.methods)));
    [
        rows(sides, &uris, |uri| ("resources/read", json!({"uri": uri.replace('%', "%25")}))),
        rows(sides, &prompts, |name| ("prompts/get", json!({"name": name}))),
        rows(sides, &methods, |method| (method, json!({}))),
    ]
}

fn rows(
    sides: Pair<Side<'_>>,
    classes: &Classes,
    request: fn(&str) -> (&str, Value),
) -> Vec<EntryBuilder> {
    let rows = classes.all.iter().map(|class| {
        let mut row = EntryBuilder::new(&class.label);
        let (method, params) = request(&class.name);
        Witness::of_request(sides, method, &params.to_string())
            .into_iter()
            .for_each(|found| row.show(found));
        row
    });
    let mut rows = EntryBuilder::merge(rows.chain(calls::unexplored(sides, classes)));
    rows.retain(|row| !row.is_unchanged());
    rows
}

pub(super) fn others(sides: Pair<Side<'_>>, tools: &Classes) -> Vec<EntryBuilder> {
    // Every field is named, so that a new key cannot be overlooked here.
    let Policy {
        hash: _,
        bases: _,
        root: _,
        source: _,
        only_watches: _,
        allows_by_default: _,
        mode,
        hide: _,
        hide_denied: _,
        all_tools: _,
        except: _,
        tools: _,
        tool_names: _,
        resources: _,
        prompts: _,
        methods: _,
        pins: _,
        redact: _,
        history_index: _,
        uses_memory: _,
        result_rule: _,
    } = sides.new.policy;
    let mut modes = EntryBuilder::new("mode");
    match (sides.old.policy.mode, mode) {
        (Mode::Enforce, Mode::Enforce) => {}
        (Mode::Enforce, Mode::Shadow) => modes.remark("now shadow: nothing is enforced".into()),
        (Mode::Shadow, Mode::Enforce) => {
            modes.remark("now enforced, with counters that start from zero".into());
        }
        (Mode::Shadow, Mode::Shadow) => {
            modes.remark("both are in shadow mode, and are compared as if enforced".into());
        }
    }
    let mut rows = vec![modes, listing(sides, tools), pins(sides), redaction(sides)];
    rows.retain(|row| !row.is_unchanged());
    rows
}

fn listing(sides: Pair<Side<'_>>, tools: &Classes) -> EntryBuilder {
    let mut row = EntryBuilder::new("tools/list");
    for direction in Direction::BOTH {
        let (strict, lax) = sides.strict_and_lax(direction);
        let shows = |side: Side<'_>, name| {
            side.lets_all_through || side.policy.shows(ListKind::Tools, name)
        };
        let moved = tools.all.iter().filter(|c| shows(lax, &c.name) && !shows(strict, &c.name));
        let mut labels: Vec<_> = moved.map(|class| class.label.as_str()).collect();
        labels.dedup();
        if labels.len() > 1 {
            labels.retain(|label| *label != MISSPELT);
        }
        if !labels.is_empty() {
            let verb = if direction == Direction::Looser { "now listed" } else { "now hidden" };
            row.note(direction, Evidence::Shown, format!("{verb}: {}", labels.join("; ")));
        }
    }
    row
}

fn pins(sides: Pair<Side<'_>>) -> EntryBuilder {
    let mut row = EntryBuilder::new("pins");
    for direction in Direction::BOTH {
        let pins = sides.map(accepted_pins);
        let note = match (pins.strict_and_lax(direction), direction) {
            ((None, _), _) => continue,
            ((Some(_), None), Direction::Looser) => "definitions are no longer checked".into(),
            ((Some(_), None), Direction::Stricter) => {
                "only pinned definitions are now listed".into()
            }
            ((Some(strict), Some(lax)), _) => {
                let moved = lax.0.iter().filter(|(name, hashes)| {
                    !strict.0.get(*name).is_some_and(|own| hashes.iter().all(|it| own.contains(it)))
                });
                let names = Vec::from_iter(moved.map(|(name, _)| name.as_str()));
                if names.is_empty() {
                    continue;
                }
                let verb = if direction == Direction::Looser { "is now" } else { "is no longer" };
                format!("a definition {verb} accepted for: {}", names.join(", "))
            }
        };
        row.note(direction, Evidence::Shown, note);
    }
    row
}

/// The definitions that the pins of every file accept, if any file has pins.
fn accepted_pins(side: Side<'_>) -> Option<Pins> {
    let files = side.policy.enforced_files().filter(|_| !side.lets_all_through);
    let mut all = files.flat_map(|file| &file.pins);
    let mut accepted = all.next()?.0.clone();
    for Pins(also) in all {
        accepted.retain(|name, hashes| {
            hashes.retain(|hash| also.get(name).is_some_and(|theirs| theirs.contains(hash)));
            !hashes.is_empty()
        });
    }
    Some(Pins(accepted))
}

/// An item counts as gone unless the other policy has the very same.
fn redaction(sides: Pair<Side<'_>>) -> EntryBuilder {
    let mut row = EntryBuilder::new("redact");
    let name = |Redaction { detector, regex }: &Redaction| {
        let known = Detector::ALL.iter().find(|(_, known)| Some(*known) == *detector);
        known.map_or(regex.as_str(), |(name, _)| name).to_owned()
    };
    for direction in Direction::BOTH {
        let items = sides.map(|side| {
            let files = side.policy.enforced_files().filter(|_| !side.lets_all_through);
            Vec::from_iter(files.flat_map(|file| &file.redact))
        });
        let (strict, lax) = items.strict_and_lax(direction);
        let verb = if direction == Direction::Looser { "no longer masked" } else { "now masked" };
        for item in
            strict.iter().filter(|it| lax.iter().all(|own| own.regex.as_str() != it.regex.as_str()))
        {
            row.note(direction, Evidence::Shown, format!("{verb}: {}", quote(&name(item))));
        }
    }
    row
}
