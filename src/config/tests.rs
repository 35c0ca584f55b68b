use serde_json::{Value, json};

use super::*;

const HASH: &str = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08";

fn errors(config: Value) -> String {
    Config::load(&Source::new("c.json", config.to_string())).unwrap_err().to_string()
}

fn with_grant(grant: Value) -> Value {
    json!({
        "version": "1",
        "servers": {"broker": {}, "bank": {}},
        "policies": {"desk": {"default": "deny"}},
        "grants": {"ann": grant},
    })
}

#[test]
fn every_mistake_in_a_grant_is_reported_with_a_suggestion() {
    let errors = errors(with_grant(
        json!({"server": "brokr", "policy": "dsk", "token_sha256": HASH, "expires": "soon"}),
    ));
    for expected in [r#"did you mean "broker"?"#, r#"did you mean "desk"?"#, "expected a time"] {
        assert!(errors.contains(expected), "{errors}");
    }
}

#[test]
fn a_token_that_stands_in_place_of_its_hash_is_not_repeated() {
    let errors = errors(with_grant(
        json!({"server": "bank", "policy": "desk", "token_sha256": "tw_secret"}),
    ));
    assert!(errors.contains("64 hexadecimal digits") && !errors.contains("tw_secret"), "{errors}");
}

#[test]
fn two_grants_cannot_share_a_token() {
    let mut config = with_grant(json!({"server": "bank", "policy": "desk", "token_sha256": HASH}));
    config["grants"]["bob"] =
        json!({"server": "bank", "policy": "desk", "token_sha256": [HASH.to_uppercase()]});
    assert!(errors(config).contains(r#"the grant "ann" has this token too"#));
}

#[test]
fn a_policy_beside_grants_is_not_silently_ignored() {
    let mut config = with_grant(json!({"server": "bank", "policy": "desk", "token_sha256": HASH}));
    config["hide"] = json!(["admin_*"]);
    assert!(errors(config).contains(r#"unknown key "hide""#));
}

#[test]
fn settings_that_would_open_a_hole_are_errors() {
    for (key, value, expected) in [
        ("bypass", json!(["/mcp/"]), "MCP endpoint"),
        ("bypass", json!(["/oauth/*"]), "an exact path"),
        ("allowed_origins", json!(["*"]), "an origin"),
        ("max_buffered_bytes", json!(1000), "a number from 16777216"),
        (
            "servers",
            json!({"a": {"headers": {"Content-Type": "text/plain"}}}),
            "belongs to the protocol",
        ),
        ("servers", json!({"a": {"headers": {"x": "${A"}}}), "${NAME}"),
        ("servers", json!({"a": {"url": "https://me:pw@a.example/"}}), "a user or a password"),
    ] {
        let errors = errors(json!({"version": 1, "default": "deny", key: value}));
        assert!(errors.contains(expected), "{errors}");
    }
}

#[test]
fn a_bundle_loads_alone_as_the_same_policies() {
    let policy = "version: 1\ndefault: deny\ntools:\n  잔고: { rate_limit: { max: 0.1000000000000000000000000001, window: 60 } }";
    let source = Source::new("c.yaml", "version: 1\npolicies: { desk: desk.yaml }");
    let (config, _) = Config::load_with(&source, |path| Ok(Source::new(path, policy))).unwrap();
    let bundle = config.bundle();
    assert!(bundle.is_ascii() && bundle.contains("0.1000000000000000000000000001"), "{bundle}");

    let (bundled, _) = Config::load(&Source::new("bundle", bundle)).unwrap();
    assert_eq!(bundled.policies[0].policy.hash(), config.policies[0].policy.hash());
}

#[test]
fn errors_in_a_policy_name_its_own_file() {
    let source =
        Source::new("c.json", r#"{"version": 1, "policies": {"a": "a.json", "b": "b.json"}}"#);
    let include = |path: &str| match path {
        "a.json" => Ok(Source::new(path, "{\"version\": 1,\n \"default\": \"dney\"}")),
        _ => Err("no such file".into()),
    };
    let errors = Config::load_with(&source, include).unwrap_err().to_string();
    assert!(errors.contains("a.json:2:13: error") && errors.contains("no such file"), "{errors}");
}

#[test]
fn a_private_host_is_known_in_any_spelling() {
    let is_private = |host: &str| Url::parse(&format!("https://{host}/")).unwrap().is_private();
    for host in [
        "localhost",
        "A.LOCALHOST.",
        "db",
        "db.internal",
        "127.0.0.1",
        "10.1.2.3",
        "172.31.0.1",
        "169.254.1.1",
        "100.64.0.1",
        "0.0.0.0",
        "2130706433",
        "0x7f.1",
        "127.1",
        "0177.0.0.1",
        "127.0.0.1.",
        "[::1]",
        "[::]",
        "[::ffff:10.0.0.1]",
        "[fd00::1]",
        "[fe80::1]",
        "[64:ff9b::a00:1]",
        "[2002:7f00:1::]",
    ] {
        assert!(is_private(host), "{host}");
    }
    for host in
        ["broker.example", "172.32.0.1", "1.example", "[2606:4700::1]", "[64:ff9b::101:101]"]
    {
        assert!(!is_private(host), "{host}");
    }
}
