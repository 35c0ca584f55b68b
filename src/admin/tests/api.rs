use super::*;

/// Every route, and the admin with the least role that may use it.
const ROUTES: [(&str, &str, &str); 15] = [
    ("GET", "me", "vera"),
    ("GET", "approvals", "vera"),
    ("GET", "approvals/0123", "vera"),
    ("GET", "audit", "vera"),
    ("GET", "audit/counts", "vera"),
    ("GET", "audit/entries", "vera"),
    ("GET", "audit/head", "vera"),
    ("GET", "audit/tokens", "vera"),
    ("GET", "usage", "vera"),
    ("GET", "freezes", "vera"),
    ("POST", "approvals/0123/approve", "ann"),
    ("POST", "approvals/0123/deny", "ann"),
    ("POST", "approvals/0123/reopen", "ann"),
    ("POST", "freeze", "ada"),
    ("POST", "unfreeze", "ada"),
];

#[test]
fn each_route_is_open_to_its_role_and_those_above() {
    let mut host = Host::new();
    for (method, route, least) in ROUTES {
        let mut status =
            |token| host.send(token, method, &format!("/admin/api/{route}"), "").status;
        assert_eq!(["", "guess", "bot"].map(&mut status), [401; 3], "{route}");
        let mut may = false;
        for token in ["vera", "ann", "ada", "root"] {
            may |= token == least;
            let status = status(token);
            assert!(
                if may { [200, 400, 404].contains(&status) } else { status == 403 },
                "{route} gave {token} {status}"
            );
        }
    }
}

#[test]
fn with_no_token_configured_everything_is_closed() {
    let mut host = Host { api: Api::new(Settings::default(), Some(" ")).unwrap(), ..Host::new() };
    for (token, path) in [("", "/admin/"), ("", "/admin/api/me"), (" ", "/admin/api/me")] {
        let response = host.send(token, "GET", path, "");
        assert_eq!(response.status, 403);
        assert!(response.body.contains("TOOLWEIR_ADMIN_TOKEN"));
    }
}

#[test]
fn a_grants_token_cannot_be_made_an_admins() {
    assert!(matches!(Api::new(settings(), Some("bot")), Err(AccessError::Shared)));

    let mut settings = settings();
    settings.admins[2].tokens.push(sha256(b"bot"));
    let mut host = Host { api: Api::new(settings, None).unwrap(), ..Host::new() };
    assert_eq!(host.call("bot", "GET", "me", "").0, 401);
}

#[test]
fn opening_a_link_decides_nothing() {
    let mut host = Host::new();
    let id = host.ask(call_of("bot", "broker", "reset"));
    assert_eq!(host.call("ada", "GET", &format!("approvals/{id}/approve"), "").0, 405);
    assert_eq!(host.get(&format!("approvals/{id}"))["state"], "pending");
}

#[test]
fn the_console_needs_no_token_and_runs_under_a_strict_policy() {
    let mut host = Host::new();
    let page = host.send("", "GET", "/admin/", "");
    let policy =
        page.headers.iter().find(|(name, _)| *name == "content-security-policy").unwrap().1;
    assert_eq!(page.status, 200);
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
    assert!(host.send("", "GET", "/admin", "").headers.contains(&("location", "admin/")));
    assert_eq!(host.send("", "GET", "/admin/../Cargo.toml", "").status, 404);
    assert_eq!(["/admin", "/admin/x", "/administer", "/"].map(serves), [true, true, false, false]);
}

#[test]
fn a_hosts_url_leads_to_its_admin_path_however_it_is_written() {
    for url in ["http://admin", "http://admin/", "http://admin/admin", "http://admin/admin/"] {
        assert_eq!(base_url(url), "http://admin/admin");
    }
}

#[test]
fn a_decision_is_recorded_once_under_its_admins_name() {
    let mut host = Host::new();
    let id = host.ask(call_of("bot", "mail", "reset"));
    let (status, approval) = host.post("ann", &format!("approvals/{id}/approve"), json!({}));
    assert_eq!((status, &approval["state"]), (200, &json!("approved")));
    assert_eq!(approval["arguments"], r#"{"amount":12345678901234567890.10}"#);

    let again = host.post("ada", &format!("approvals/{id}/approve"), json!({}));
    assert_eq!(again, (409, json!({ "error": "ann has already approved this call" })));
    let (_, taken_back) =
        host.post("root", &format!("approvals/{id}/deny"), json!({ "reason": " Not today. " }));
    assert_eq!(
        (&taken_back["state"], &taken_back["note"]),
        (&json!("refused"), &json!("Not today."))
    );

    let records = &host.get("audit?kind=admin&tool=reset&server=mail")["records"];
    assert_eq!(column(records, "action"), json!(["deny", "approve"]));
    assert_eq!(column(records, "admin"), json!(["admin", "ann"]));
    assert_eq!(column(records, "approval"), json!([id, id]));
}

#[test]
fn a_decision_can_be_taken_back_but_a_denial_only_by_its_author_or_an_admin() {
    let mut host = Host::new();
    let id = host.ask(call_of("bot", "mail", "reset"));
    for (who, verb, status, state) in [
        ("ann", "reopen", 409, "pending"),
        ("ada", "approve", 200, "approved"),
        ("ann", "reopen", 200, "pending"),
        ("ann", "deny", 200, "refused"),
        ("ada", "approve", 409, "refused"),
        ("ann", "reopen", 200, "pending"),
        ("ada", "deny", 200, "refused"),
        ("ann", "reopen", 403, "refused"),
        ("root", "reopen", 200, "pending"),
    ] {
        let (got, _) = host.post(who, &format!("approvals/{id}/{verb}"), json!({ "reason": "x" }));
        let approval = host.get(&format!("approvals/{id}"));
        assert_eq!((got, &approval["state"]), (status, &json!(state)), "{who} {verb}");
    }
    assert_eq!(
        host.get("approvals?brief=true")["approvals"],
        json!([{ "id": id, "state": "pending", "decided_by": null, "note": null }])
    );
    assert_eq!(
        column(&host.get(&format!("audit?approval={id}&after=0"))["records"], "action"),
        json!(["approve", "reopen", "deny", "reopen", "deny", "reopen"])
    );
}

#[test]
fn a_second_freeze_is_logged_and_leaves_the_first_standing() {
    let mut host = Host::new();
    host.post("ada", "freeze", json!({ "grant": "bot", "reason": "It loops." }));
    let first = host.get("freezes");
    host.advance(60);
    let (status, done) =
        host.post("root", "freeze", json!({ "grant": "bot", "reason": "Me too." }));
    assert_eq!(status, 200);
    assert!(done["warning"].as_str().unwrap().starts_with("ada had frozen it already"));
    assert_eq!(host.get("freezes"), first);
    assert_eq!(column(&host.get("audit")["records"], "reason"), json!(["Me too.", "It loops."]));
}

#[test]
fn only_the_approvers_that_the_policy_names_may_decide() {
    let mut host = Host::new();
    let id = host
        .ask(Approval { approvers: Some(vec!["ann".into()]), ..call_of("bot", "broker", "reset") });
    assert_eq!(host.post("root", &format!("approvals/{id}/approve"), json!({})).0, 403);
    assert_eq!(host.entries().len(), 0);
    assert_eq!(host.post("ann", &format!("approvals/{id}/approve"), json!({})).0, 200);
}

#[test]
fn an_expired_approval_is_neither_listed_nor_decided() {
    let mut host = Host::new();
    let id = host.ask(call_of("bot", "broker", "reset"));
    host.advance(3_600);
    assert_eq!(host.get("approvals")["approvals"], json!([]));
    assert_eq!(host.post("ann", &format!("approvals/{id}/approve"), json!({})).0, 404);
}

#[test]
fn freezing_a_grant_voids_its_approvals_at_every_server_and_no_others() {
    for lists_accounts in [true, false] {
        let mut host = Host { lists_accounts, ..Host::new() };
        let [approved, pending, other] = [("bot", "broker"), ("bot", "mail"), ("bot-2", "broker")]
            .map(|(grant, server)| host.ask(call_of(grant, server, "reset")));
        host.post("ann", &format!("approvals/{approved}/approve"), json!({}));

        let (_, done) =
            host.post("ada", "freeze", json!({ "grant": "bot", "reason": "It loops." }));
        assert_eq!(done["voided"], json!([approved, pending]));
        assert_eq!(column(&host.get("approvals")["approvals"], "id"), json!([other]));
        assert_eq!(
            host.get("freezes")["freezes"],
            json!([{ "grant": "bot", "by": "ada", "reason": "It loops.", "since": START.to_string() }])
        );
        let actions = column(&host.get("audit?grant=bot")["records"], "action");
        assert_eq!(actions, json!(["void", "void", "freeze", "approve"]));
    }
}

#[test]
fn a_call_that_slips_in_during_a_freeze_cannot_be_approved_then_or_later() {
    let mut host = Host::new();
    host.post("ada", "freeze", json!({ "server": "broker" }));
    let approve = format!("approvals/{}/approve", host.ask(call_of("bot", "broker", "reset")));
    assert_eq!(host.post("ann", &approve, json!({})).0, 409);
    assert_eq!(host.post("ada", "unfreeze", json!({ "server": "broker" })).0, 200);
    assert_eq!(host.post("ann", &approve, json!({})).0, 404);
    assert_eq!(host.post("ada", "unfreeze", json!({ "server": "broker" })).0, 404);
}

#[test]
fn a_freeze_that_cannot_void_still_holds_and_says_so() {
    let mut host = Host { broken: Some("server/broker"), ..Host::new() };
    let (status, body) = host.post("ada", "freeze", json!({ "server": "broker" }));
    assert_eq!(status, 503);
    assert!(body["error"].as_str().unwrap().starts_with("it is frozen, but"));
    assert_eq!(column(&host.get("freezes")["freezes"], "server"), json!(["broker"]));
}

#[test]
fn a_mistyped_name_is_not_frozen_in_silence() {
    let mut host = Host::new();
    let (status, body) = host.post("ada", "freeze", json!({ "server": "brokre" }));
    assert_eq!(status, 404);
    assert!(body["error"].as_str().unwrap().ends_with(r#"did you mean "broker"?"#));

    host.record("1", json!({ "grant": "newer-than-the-config" }));
    assert_eq!(host.post("ada", "freeze", json!({ "grant": "newer-than-the-config" })).0, 200);

    host.api = Api::new(Settings::default(), Some("root")).unwrap();
    assert!(host.post("root", "freeze", json!({ "server": "brokre" })).1["warning"].is_string());
    assert!(host.post("root", "freeze", json!({ "server": "broker" })).1["warning"].is_null());
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let long = json!({ "grant": "bot", "reason": "é".repeat(501) }).to_string();
    let huge = " ".repeat(MAX_BODY_BYTES + 1);
    for (method, route, body, status, says) in [
        ("POST", "freeze", "", 400, "one `grant` or one `server`"),
        ("POST", "freeze", r#"{"grant":"bot","server":"mail"}"#, 400, "one `grant` or one"),
        ("POST", "freeze", r#"{"grant":""}"#, 400, "1 to 256 bytes"),
        ("POST", "freeze", r#"{"grnat":"bot"}"#, 400, "unknown field `grnat`"),
        ("POST", "freeze", r#"["bot",null,null]"#, 400, "JSON object"),
        ("POST", "freeze", &long, 400, "over 500 characters"),
        ("POST", "freeze", &huge, 413, "16384 bytes"),
        ("GET", "audit?tol=x", "", 400, r#"did you mean "tool"?"#),
        ("GET", "audit?tool=a&tool=b", "", 400, "repeated"),
        ("GET", "audit?tool=%ff", "", 400, "UTF-8"),
        ("GET", "audit?decision=denied", "", 400, "one of allow, deny"),
        ("GET", "audit?since=yesterday", "", 400, "RFC 3339"),
        ("GET", "audit?limit=0", "", 400, "from 1 to 1000"),
        ("GET", "audit/counts?step=0", "", 400, "length of time"),
        ("GET", "audit/counts?step=1s", "", 400, "1000 steps"),
        ("GET", "approvals?state=new", "", 400, "pending, approved or refused"),
    ] {
        let (got, body) = Host::new().call("ada", method, route, body);
        assert!(
            got == status && body["error"].as_str().unwrap().contains(says),
            "{route}: {got} {body}"
        );
    }
}
