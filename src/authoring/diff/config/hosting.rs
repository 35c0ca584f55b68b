//! Where calls and credentials go, what is recorded, and the other settings.

use std::time::Duration;

use super::{Direction, EntryBuilder, Evidence, Pair, by_name, uncovered};
use crate::clock::describe_period;
use crate::config::{Config, Settings, Url};
use crate::document::Node;
use crate::text::quote;

/// Servers are compared as they are written, so that a change to any key fails a review. No value
/// is shown but a URL's host and port, since the rest may be a credential.
pub(super) fn servers(configs: Pair<&Config>) -> Vec<EntryBuilder> {
    let servers = by_name(configs.map(|config| {
        config
            .servers()
            .map(move |name| (name, config.document().get("servers").and_then(|it| it.get(name))))
    }));
    let rows = servers.into_iter().map(|(name, Pair { old, new })| {
        let mut row = EntryBuilder::new(&format!("server {name}"));
        match (old, new) {
            (Some(old), Some(new)) => server(&mut row, Pair { old, new }),
            (None, new) => {
                row.looser(format!("is new{}", at(new.flatten().and_then(|it| it.get("url")))))
            }
            (_, None) => row.stricter("is removed"),
        }
        row
    });
    rows.collect()
}

fn server(row: &mut EntryBuilder, nodes: Pair<Option<&Node>>) {
    for (key, values) in members(nodes) {
        match key.as_str() {
            _ if is_same(values) => {}
            "headers" => headers(row, values),
            "url" => {
                row.looser(format!("calls and credentials go to another url{}", at(values.new)))
            }
            "pass_authorization" => {
                let passes = values.map(|node| node.is_some_and(|it| it.canonical() == "true"));
                row.by_order(
                    passes,
                    format!("pass_authorization: {} → {}", passes.old, passes.new),
                );
            }
            _ => row.looser(format!("its {} has changed", quote(&key))),
        }
    }
}

fn headers(row: &mut EntryBuilder, nodes: Pair<Option<&Node>>) {
    for (name, values) in members(nodes).into_iter().filter(|(_, values)| !is_same(*values)) {
        let name = quote(&name);
        match (values.old, values.new) {
            (None, _) => row.looser(format!("now gets the header {name}")),
            (_, Some(_)) => row.looser(format!("gets another value in the header {name}")),
            // A header such as `x-mcp-readonly` holds a server back, and the client may now set it.
            (_, None) => unknown(row, format!("the gateway no longer sets the header {name}")),
        }
    }
}

/// The members of two objects, by their keys in lower case.
fn members(nodes: Pair<Option<&Node>>) -> Vec<(String, Pair<Option<&Node>>)> {
    let members = nodes.map(|node| {
        node.into_iter().flat_map(Node::members).map(|it| (it.key.to_ascii_lowercase(), &it.node))
    });
    by_name(members).into_iter().collect()
}

fn is_same(Pair { old, new }: Pair<Option<&Node>>) -> bool {
    old.map(Node::canonical) == new.map(Node::canonical)
}

fn at(url: Option<&Node>) -> String {
    let url = url.and_then(Node::as_str).and_then(|text| Url::parse(text).ok());
    url.map(|url| format!(", at {}", url.authority)).unwrap_or_default()
}

/// Notes a change that may cut either way.
fn unknown(row: &mut EntryBuilder, note: String) {
    for direction in Direction::BOTH {
        row.note(direction, Evidence::Undecided, note.clone());
    }
}

pub(super) fn settings(configs: Pair<&Config>) -> Vec<EntryBuilder> {
    // Every field is named, so that a new key cannot be overlooked here.
    let Settings {
        max_body_bytes: _,
        max_response_bytes: _,
        max_buffered_bytes: _,
        ledger_timeout: _,
        body_timeout: _,
        hold_headers: _,
        refuses_query: _,
        allows_when_freezes_unknown: _,
        audit_to: _,
        ledger_cluster: _,
        endpoint_paths: _,
        public_url: _,
        server: _,
        allowed_origins: _,
        bypass: _,
        audit_values: _,
        is_live: _,
        allow_private_origins: _,
        otlp: _,
    } = configs.new.settings;
    let settings = configs.map(Config::settings);
    let row = |key: &str| EntryBuilder::new(&format!("setting {key}"));
    let written = |key: &str| {
        let value = |config: &Config| {
            config.document().get(key).map_or("the default".into(), Node::canonical)
        };
        configs.map(value).both().join(" → ")
    };
    let ordered = |key, laxity: fn(&Settings) -> usize| {
        let mut row = row(key);
        row.by_order(settings.map(laxity), written(key));
        row
    };
    let unordered = |key, is_changed: bool| {
        let mut row = row(key);
        if is_changed {
            unknown(&mut row, written(key));
        }
        row
    };
    // These decide how much load a gateway takes, and not which calls it lets through.
    let neutral = |key, is_changed: bool| {
        let mut row = row(key);
        row.notes.extend(is_changed.then(|| written(key)));
        row
    };
    let Pair { old, new } = settings;
    let guarded = configs.map(|it| it.settings.server.and_then(|index| it.servers().nth(index)));
    let is_chosen = configs.both().iter().any(|config| config.document().get("server").is_some());

    let mut bypass = row("bypass");
    let notes = ["is now bypassed", "is no longer bypassed"];
    bypass.by_members(settings.map(|it| &*it.bypass), |path| quote(path), notes);
    let mut private = row("allow_private_origins");
    let notes = ["may now be private", "may no longer be private"];
    private.by_members(settings.map(|it| &*it.allow_private_origins), |it| quote(it), notes);
    // Its headers may hold a credential, so it is not shown.
    let mut otlp = row("otlp");
    if old.otlp != new.otlp {
        unknown(&mut otlp, "traces are exported otherwise".into());
    }
    vec![
        otlp,
        audit_values(row("audit_values"), settings),
        retention(row("audit_retention"), configs.map(|it| it.admin_settings().retention)),
        origins(row("allowed_origins"), settings),
        bypass,
        private,
        ordered("live", |it| it.is_live.into()),
        ordered("max_body_bytes", |it| it.max_body_bytes),
        ordered("hold_headers", |it| (!it.hold_headers).into()),
        ordered("refuse_query", |it| (!it.refuses_query).into()),
        ordered("when_freezes_unknown", |it| it.allows_when_freezes_unknown.into()),
        unordered("audit_to", old.audit_to != new.audit_to),
        unordered("ledger_cluster", old.ledger_cluster != new.ledger_cluster),
        unordered("endpoint_paths", old.endpoint_paths != new.endpoint_paths),
        unordered("public_url", old.public_url != new.public_url),
        unordered("server", is_chosen && guarded.old != guarded.new),
        neutral("max_response_bytes", old.max_response_bytes != new.max_response_bytes),
        neutral("max_buffered_bytes", old.max_buffered_bytes != new.max_buffered_bytes),
        neutral("ledger_timeout_ms", old.ledger_timeout != new.ledger_timeout),
        neutral("body_timeout_ms", old.body_timeout != new.body_timeout),
    ]
}

/// To record less is looser.
fn audit_values(mut row: EntryBuilder, settings: Pair<&Settings>) -> EntryBuilder {
    let Pair { old, new } =
        settings.map(|it| Vec::from_iter(it.audit_values.patterns().map(|it| it.glob.to_string())));
    for tools in uncovered(&old, &new) {
        row.looser(format!("values are no longer recorded for all of {}", quote(tools)));
    }
    for tools in uncovered(&new, &old) {
        row.stricter(format!("values are now recorded for {}, and viewers see them", quote(tools)));
    }
    row
}

fn retention(mut row: EntryBuilder, kept: Pair<Option<Duration>>) -> EntryBuilder {
    let [was, is] =
        kept.map(|it| it.map_or("for ever".into(), |it| describe_period(it.as_secs()))).both();
    let brevity = kept.map(|kept| std::cmp::Reverse(kept.unwrap_or(Duration::MAX)));
    row.by_order(brevity, format!("entries are kept: {was} → {is}"));
    row
}

fn origins(mut row: EntryBuilder, settings: Pair<&Settings>) -> EntryBuilder {
    let origins = settings.map(|it| match &it.allowed_origins {
        Some(origins) => origins.iter().map(|origin| quote(origin)).collect(),
        None => vec!["any page on loopback".to_owned()],
    });
    let notes = ["may now call", "may no longer call"];
    row.by_members(origins.as_ref().map(Vec::as_slice), String::clone, notes);
    row
}
