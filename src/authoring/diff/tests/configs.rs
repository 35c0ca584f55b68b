//! Edits of a config outside its policies, and which way each one goes.

use serde_json::{Value, json};

use crate::authoring::diff::{Change, ConfigDiff};
use crate::config::Config;
use crate::document::Source;

fn base() -> Value {
    json!({
        "version": "1",
        "servers": {
            "broker": { "url": "https://broker.example/mcp", "headers": { "x-key": "${KEY}" } },
            "mail": { "url": "https://mail.example/mcp" },
        },
        "policies": {
            "closed": { "default": "deny" },
            "twin": { "default": "deny" },
            "open": { "default": "allow" },
        },
        "issuers": { "https://login.example": { "jwks_url": "https://login.example/keys" } },
        "grants": {
            "bot": {
                "server": "broker", "policy": "closed", "token_sha256": "a".repeat(64), "expires": "2030-01-31",
            },
            "staff": {
                "server": "mail", "policy": "open", "jwt": { "audience": "mcp", "claims": { "groups": "desk" } },
            },
            "pods": { "servers": { "mail": "open" }, "spiffe_id": "spiffe://mesh/ns/a/*" },
        },
        "admins": { "dana": { "role": "approver", "token_sha256": "b".repeat(64) } },
        "audit_values": ["buy", "sell_*"],
        "audit_retention": "90d",
        "hold_headers": true,
    })
}

/// The base config with a value set at a JSON Pointer, or removed if it is null.
fn edited(pointer: &str, value: &Value) -> Value {
    let mut config = base();
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    let parent = config.pointer_mut(parent).unwrap().as_object_mut().unwrap();
    match value {
        Value::Null => parent.remove(key),
        value => parent.insert(key.replace("~1", "/"), value.clone()),
    };
    config
}

fn diff(old: &Value, new: &Value) -> ConfigDiff {
    let load = |it: &Value| Config::load(&Source::new("config.json", it.to_string())).unwrap().0;
    ConfigDiff::between(&load(old), &load(new), None).unwrap()
}

#[test]
fn each_edit_that_loosens_is_stricter_when_undone() {
    let [a, b, c] = ["a", "b", "c"].map(|digit| digit.repeat(64));
    for (pointer, value, row) in [
        ("/admins/eve", json!({ "role": "viewer", "token_sha256": c }), "admin eve"),
        ("/admins/dana/role", json!("admin"), "admin dana"),
        ("/admins/dana/token_sha256", json!([b, c]), "admin dana"),
        (
            "/grants/new",
            json!({ "server": "mail", "policy": "open", "token_sha256": c }),
            "grant new",
        ),
        ("/grants/bot/token_sha256", json!([a, c]), "grant bot"),
        ("/grants/bot/expires", Value::Null, "grant bot"),
        ("/grants/bot/expires", json!("2031-01-01"), "grant bot"),
        ("/grants/bot/policy", json!("open"), "grant bot"),
        ("/grants/staff/jwt/claims", Value::Null, "grant staff"),
        ("/grants/pods/spiffe_id", json!("spiffe://mesh/ns/*"), "grant pods"),
        ("/grants/pods/servers/broker", json!("open"), "grant pods"),
        ("/servers/more", json!({ "url": "https://more.example/mcp" }), "server more"),
        ("/servers/mail/pass_authorization", json!(true), "server mail"),
        ("/audit_values", Value::Null, "setting audit_values"),
        ("/audit_values", json!(["buy", "sell_stock"]), "setting audit_values"),
        ("/audit_retention", json!("30d"), "setting audit_retention"),
        ("/bypass", json!(["/debug"]), "setting bypass"),
        ("/when_freezes_unknown", json!("allow"), "setting when_freezes_unknown"),
        ("/hold_headers", Value::Null, "setting hold_headers"),
    ] {
        let (old, new) = (base(), edited(pointer, &value));
        let (done, undone) = (diff(&old, &new), diff(&new, &old));
        assert_eq!(
            [done.whole.change, undone.whole.change],
            [Change::Looser, Change::Stricter],
            "{pointer}"
        );
        assert_eq!(Vec::from_iter(done.config.iter().map(|entry| &*entry.name)), [row]);
    }
}

#[test]
fn a_change_of_whom_the_gateway_trusts_may_be_looser_either_way_and_shows_no_secret() {
    for (pointer, value) in [
        ("/servers/broker/url", json!("https://evil.example/private?key=private")),
        ("/servers/broker/headers/x-key", json!("private")),
        ("/servers/mail/headers", json!({ "x-key": "private" })),
        ("/servers/mail/service", json!("MAIL")),
        ("/issuers/https:~1~1login.example", json!({ "jwks_url": "https://evil.example/keys" })),
        ("/grants/bot/token_sha256", json!("c".repeat(64))),
        ("/grants/bot/server", json!("mail")),
        ("/grants/staff/jwt/audience", json!("other")),
        ("/allowed_origins", json!(["https://app.example"])),
        ("/ledger_cluster", json!("ledger")),
        ("/server", json!("mail")),
    ] {
        let (old, new) = (base(), edited(pointer, &value));
        for diff in [diff(&old, &new), diff(&new, &old)] {
            assert!(diff.whole.may_be_looser, "{pointer}");
            assert!(!serde_json::to_string(&diff).unwrap().contains("private"), "{pointer}");
        }
    }
}

#[test]
fn another_way_to_write_the_same_config_is_the_same() {
    for (pointer, value) in [
        ("/grants/bot/token_sha256", json!(["A".repeat(64)])),
        ("/grants/bot/expires", json!("2030-01-31T09:00:00+09:00")),
        ("/grants/bot/policy", json!("twin")),
        ("/servers/broker/headers", json!({ "X-Key": "${KEY}" })),
        ("/servers/mail/pass_authorization", json!(false)),
        ("/audit_values", json!(["sell_*", "sell_stock", "buy"])),
        ("/when_freezes_unknown", json!("deny")),
        ("/ledger_timeout_ms", json!(500)),
    ] {
        assert_eq!(diff(&base(), &edited(pointer, &value)).whole.change, Change::Same, "{pointer}");
    }
}

#[test]
fn every_policy_counts_and_so_does_the_loss_of_grants() {
    let several = diff(&base(), &edited("/policies/closed/tools", &json!({ "buy": {} })));
    assert_eq!([several.whole.change, several.policies["closed"].change], [Change::Looser; 2]);

    let bare = json!({ "version": "1", "default": "deny" });
    let granted = json!({
        "version": "1",
        "policies": { "closed": { "default": "deny" } },
        "grants": { "bot": { "policy": "closed", "token_sha256": "a".repeat(64) } },
    });
    assert_eq!(diff(&bare, &granted).whole.change, Change::Stricter);
    assert_eq!(diff(&granted, &bare).whole.change, Change::Looser);
}
