use super::*;
use crate::clock::Window;
use crate::config::Config;
use crate::document::Source;
use crate::ledger::names::CounterName;
use crate::ledger::quota::{Bound, Charge};

fn spend(host: &Host, account: &str, scope: &str, amount: u64) {
    let window = Window::Rolling(60);
    let key =
        CounterName { shadow: false, scope, whose: "", counter: "spend", per: None }.key(window);
    let bound = Bound::AtMost(100.into());
    let charge = Charge::new(key, window, amount.into(), bound);
    host.run(account, Change::Charge(vec![charge]));
}

#[test]
fn usage_shows_every_scope_whether_or_not_the_store_can_list_accounts() {
    for lists_accounts in [true, false] {
        let mut host = Host { lists_accounts, ..Host::new() };
        spend(&host, names::GLOBAL, "global", 1);
        spend(&host, &names::server_account("broker"), "server", 2);
        spend(&host, &names::caller_account("bot-2", None), "grant", 3);
        spend(&host, &names::caller_account("bot", Some("a/b c")), "grant", 4);
        host.record("1", json!({ "caller": "a/b c" }));

        let gauges = &host.get("usage")["gauges"];
        assert_eq!(column(gauges, "used"), json!(["1", "2", "3", "4"]));
        assert_eq!(column(gauges, "whose"), json!([null, "broker", null, null]));
        assert_eq!(column(gauges, "caller"), json!([null, null, "bot-2", "a/b c"]));
        assert_eq!(column(&host.get("usage?grant=bot")["gauges"], "used"), json!(["4"]));
    }
}

#[test]
fn usage_is_paged_by_caller() {
    let mut host = Host::new();
    (0..150).for_each(|n| spend(&host, &names::caller_account(&format!("g{n}"), None), "grant", 1));
    let first = host.get("usage");
    let second = host.get(&format!("usage?after={}", first["next"].as_str().unwrap()));
    assert_eq!([&first, &second].map(|page| page["gauges"].as_array().unwrap().len()), [100, 50]);
    assert!(second["next"].is_null());
}

/// Gives the host a config in which the grant `bot` has these tools, and `other` those.
fn configure(host: &mut Host, own: &Json, others: &Json) {
    let grant = |policy, digit: &str| json!({ "policy": policy, "token_sha256": digit.repeat(64) });
    let config = json!({
        "version": "1",
        "policies": {
            "own": { "default": "allow", "tools": own },
            "others": { "default": "allow", "tools": others },
        },
        "grants": { "bot": grant("own", "a"), "other": grant("others", "b") },
    });
    let (config, _) = Config::load(&Source::new("config.json", config.to_string())).unwrap();
    host.api = Api::new(config.admin_settings(), Some("vera")).unwrap();
}

#[test]
fn a_gauge_shows_the_tightest_limit_in_force() {
    let limit = |max: u64, more: Json| {
        let mut limit = json!({ "counter": "spend", "window": "minute", "max": max });
        limit.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        json!({ "limits": [limit] })
    };
    let plain = |max| limit(max, json!({}));
    let scoped = |max, scope| limit(max, json!({ "scope": scope }));
    let beside = |other: Json| json!({ "buy": plain(50), "sell": other });
    let none = json!({});
    for (scope, own, others, max) in [
        ("grant", json!({ "buy": plain(9) }), &none, Some("9")),
        ("grant", json!({ "buy": plain(900) }), &none, Some("900")),
        ("grant", beside(plain(20)), &none, Some("20")),
        ("grant", beside(limit(1, json!({ "window": "hour" }))), &none, Some("50")),
        ("grant", beside(limit(1, json!({ "mode": "shadow" }))), &none, Some("50")),
        ("grant", beside(limit(1, json!({ "per": "args.symbol" }))), &none, Some("50")),
        ("grant", beside(scoped(1, "global")), &none, Some("50")),
        ("grant", beside(scoped(1, "session")), &none, Some("50")),
        ("grant", json!({ "buy": scoped(7, "session") }), &none, Some("7")),
        ("grant", json!({ "buy": plain(50) }), &json!({ "buy": plain(1) }), Some("50")),
        ("grant", json!({ "spend": { "rate_limit": "3/minute" } }), &none, Some("3")),
        ("grant", json!({ "SP*": { "rate_limit": "4/minute" } }), &none, Some("4")),
        ("grant", json!({ "buy": { "rate_limit": "3/minute" } }), &none, None),
        (
            "global",
            json!({ "buy": scoped(50, "global") }),
            &json!({ "buy": scoped(8, "global") }),
            Some("8"),
        ),
    ] {
        let mut host = Host::new();
        let account = if scope == "global" { names::GLOBAL } else { "caller/bot" };
        spend(&host, account, scope, 10);
        configure(&mut host, &own, others);
        let gauge = &host.get("usage")["gauges"][0];
        let expected = json!([max.unwrap_or("100"), max.is_some()]);
        assert_eq!(json!([gauge["max"], gauge["in_force"]]), expected, "{own}");
    }
}

#[test]
fn with_no_config_a_gauge_learns_a_lower_limit_from_the_first_denial() {
    let mut host = Host::new();
    spend(&host, "caller/bot", "grant", 10);
    let window = Window::Rolling(60);
    let name =
        CounterName { shadow: false, scope: "grant", whose: "", counter: "spend", per: None };
    let denied = Charge::new(name.key(window), window, 1.into(), Bound::AtMost(9.into()));
    host.run("caller/bot", Change::Charge(vec![denied]));
    let gauge = &host.get("usage")["gauges"][0];
    assert_eq!(json!([gauge["used"], gauge["max"], gauge["in_force"]]), json!(["10", "9", null]));
}
