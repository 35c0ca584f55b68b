//! Loads `limits` and `rate_limit`.

use super::{Symbols, condition, expr, message, mode, period};
use crate::Number;
use crate::clock::{Window, Zone, parse_seconds};
use crate::document::{Fields, Node, Pointer, Reader, Value};
use crate::policy::expr::Expr;
use crate::policy::{Increment, Limit, Mode, Per, Scope};
use crate::text::fingerprint;

const MAX_WINDOW_DAYS: u32 = 3660;

const SCOPES: [(&str, Scope); 5] = [
    ("grant", Scope::Grant),
    ("session", Scope::Session),
    ("policy", Scope::Policy),
    ("server", Scope::Server),
    ("global", Scope::Global),
];

/// When a limit's window starts anew.
#[derive(Clone, Copy)]
enum Reset {
    Rolling,
    Utc,
    In(Zone),
}

pub(super) fn limit(
    reader: &mut Reader<'_>,
    node: &Node,
    rule: Pointer,
    symbols: Symbols<'_>,
) -> Option<Limit> {
    reader.object(node, |reader, fields| {
        let counter =
            fields.required(reader, "counter", "\"orders\"").and_then(|node| reader.name(node));
        let reset = fields.optional("reset").map_or(Reset::Rolling, |node| {
            // Released counters of `utc` keep their keys. A zone that is unknown has been reported.
            period::zone(reader, node)
                .filter(|zone| zone.name() != "UTC")
                .map_or(Reset::Utc, Reset::In)
        });
        let basics = basics(reader, fields, rule, reset);
        let when = condition::conditions(reader, fields.optional("when"), symbols);
        let increment = increment(reader, fields, symbols);
        let per = per(reader, fields, symbols);
        let refund = fields.optional("refund_on_error").and_then(|node| reader.boolean(node));
        let (on_deny, mode) = (message(reader, fields, "on_deny"), mode(reader, fields));
        Some(Limit {
            counter: Some(counter?.into()),
            per,
            when,
            increment: increment?,
            refund_on_error: refund.unwrap_or(false),
            on_deny,
            mode,
            ..basics?
        })
    })
}

pub(super) fn rate_limit(reader: &mut Reader<'_>, node: &Node, rule: Pointer) -> Option<Limit> {
    if let Value::Object(_) = node.value {
        return reader.object(node, |reader, fields| {
            let basics = basics(reader, fields, rule, Reset::Rolling);
            let (on_deny, mode) = (message(reader, fields, "on_deny"), mode(reader, fields));
            Some(Limit { on_deny, mode, ..basics? })
        });
    }
    let parts = node.as_str().and_then(|text| text.split_once('/'));
    let parts =
        parts.and_then(|(max, window)| Some((max.trim().parse::<u64>().ok()?, window.trim())));
    let Some((max, period)) = parts else {
        reader.expected(node, "a rate").help(r#"write "10/minute" or {"max": 10, "window": 60}"#);
        return None;
    };
    let period = Node { span: node.span.clone(), value: Value::String(period.into()) };
    Some(call_count(rule, max.into(), window(reader, &period, Reset::Rolling)?, Scope::default()))
}

/// Reads the keys that `limits` and `rate_limit` share: `window`, `max` and `scope`.
fn basics(
    reader: &mut Reader<'_>,
    fields: &mut Fields<'_>,
    rule: Pointer,
    reset: Reset,
) -> Option<Limit> {
    let window = fields
        .required(reader, "window", "\"minute\"")
        .and_then(|node| window(reader, node, reset));
    let max = fields.required(reader, "max", "10").and_then(|node| {
        let max = reader.number(node)?;
        if max < Number::ZERO {
            reader.expected(node, "zero or more").help("for no limit, remove the limit");
        }
        Some(max)
    });
    let scope = fields.optional("scope").and_then(|node| {
        let scope = reader.keyword(node, &SCOPES)?;
        if scope == Scope::Session {
            reader
                .warning(&node.span, "a session is no security boundary: a client can open another")
                .help("add a limit with the scope \"grant\" beside it");
        }
        Some(scope)
    });
    Some(call_count(rule, max?, window?, scope.unwrap_or_default()))
}

fn call_count(rule: Pointer, max: Number, window: Window, scope: Scope) -> Limit {
    Limit {
        rule,
        counter: None,
        window,
        max,
        scope,
        per: None,
        when: Vec::new(),
        increment: Increment::Fixed(Number::ONE),
        refund_on_error: false,
        on_deny: None,
        mode: Mode::Enforce,
    }
}

fn window(reader: &mut Reader<'_>, node: &Node, reset: Reset) -> Option<Window> {
    let is_month = node.as_str().is_some_and(|text| text.eq_ignore_ascii_case("month"));
    let seconds = match &node.value {
        Value::Number(text) => Number::parse(text).and_then(Number::to_whole),
        _ => node.as_str().and_then(parse_seconds),
    };
    let (expected, help) = match (seconds.map(|s| u32::try_from(s).unwrap_or(u32::MAX)), reset) {
        (_, Reset::Utc) if is_month => return Some(Window::Month),
        (_, Reset::In(zone)) if is_month => return Some(Window::ZonedMonth(zone)),
        (Some(seconds @ (60 | 3_600 | 86_400)), Reset::Utc) => {
            return Some(Window::Calendar(seconds));
        }
        (Some(seconds @ (60 | 3_600 | 86_400)), Reset::In(zone)) => {
            return Some(Window::ZonedCalendar(seconds, zone));
        }
        (_, Reset::Utc | Reset::In(_)) => {
            ("minute, hour, day or month".into(), "for any other window, remove \"reset\"")
        }
        (Some(seconds @ 1..), _) if seconds <= MAX_WINDOW_DAYS * 86_400 => {
            return Some(Window::Rolling(seconds));
        }
        (Some(_), _) => {
            (format!("a window of 1 second to {MAX_WINDOW_DAYS} days"), "a number is seconds")
        }
        _ if is_month => {
            ("a window that rolls".into(), "use \"30d\", or a limit with \"reset\": \"utc\"")
        }
        _ => (
            "a window".into(),
            "write second, minute, hour, day, a number of seconds, 90s, 15m, 12h or 7d",
        ),
    };
    reader.expected(node, &expected).help(help);
    None
}

fn increment(
    reader: &mut Reader<'_>,
    fields: &mut Fields<'_>,
    symbols: Symbols<'_>,
) -> Option<Increment> {
    let (increment, node) = match (fields.optional("increment"), fields.optional("increment_from"))
    {
        (None, None) => return Some(Increment::Fixed(Number::ONE)),
        (Some(node), None) => (Increment::Fixed(reader.number(node)?), node),
        (None, Some(node)) => (Increment::From(expr::amount(reader, node, symbols)?), node),
        (Some(_), Some(node)) => {
            reader
                .error(&node.span, "\"increment\" and \"increment_from\" are both given")
                .help("keep one");
            return None;
        }
    };
    let is_free = match &increment {
        Increment::Fixed(amount) => *amount <= Number::ZERO,
        Increment::From(amount) => {
            if amount.factors().iter().filter(|factor| factor.has_each()).count() > 1 {
                reader
                    .warning(
                        &node.span,
                        "each [*] path is summed first, and the sums are multiplied",
                    )
                    .help("this charges more than the sum of each element's product");
            }
            amount
                .factors()
                .iter()
                .any(|factor| matches!(factor, Expr::Number(n) if *n <= Number::ZERO))
        }
    };
    if is_free {
        reader
            .error(&node.span, "a charge must be above zero")
            .help("use \"when\" to leave calls out");
    }
    Some(increment)
}

fn per(reader: &mut Reader<'_>, fields: &mut Fields<'_>, symbols: Symbols<'_>) -> Option<Per> {
    let (node, except_node) = (fields.optional("per"), fields.optional("per_except"));
    let mut items = Vec::from_iter(node.into_iter().flat_map(Node::one_or_many));
    let is_args = |item: &&Node| item.as_str() == Some("args");
    let is_whole_call = matches!(items.as_slice(), [only] if is_args(only));
    if let Some(except) = except_node.filter(|_| !is_whole_call) {
        reader
            .error(&except.span, "\"per_except\" needs \"per\": \"args\"")
            .help("add that, or remove this");
    }
    let node = node?;
    let mut except = reader.list(except_node, |reader, _, item| {
        let name = reader.name(item)?;
        if let Some(plain) = name.strip_prefix("args.") {
            reader.expected(item, "an argument's name").help(format!("did you mean \"{plain}\"?"));
        }
        Some(name.to_owned())
    });
    // The order in which they are written does not make another counter.
    except.sort_unstable();
    items.sort_by_cached_key(|item| item.canonical());
    let written = Vec::from_iter(items.iter().map(|item| item.canonical()));
    let identity = fingerprint(serde_json::to_string(&(written, &except)).ok()?.as_bytes());
    if is_whole_call {
        return Some(Per { identity, parts: Vec::new(), except });
    }

    let parts = Vec::from_iter(items.iter().filter_map(|item| expr::value(reader, item, symbols)));
    if items.is_empty() || items.iter().any(is_args) {
        reader
            .expected(node, "a path, a list of paths, or \"args\" alone")
            .help("such as args.symbol");
    } else if parts.iter().filter(|part| part.has_each()).count() > 1 {
        reader
            .error(&node.span, "only one path of \"per\" may have a [*]")
            .help("write two limits");
    }
    Some(Per { identity, parts, except })
}
