use super::*;

const URL: (&str, &str) = ("TOOLWEIR_WEBHOOK_URL", "https://chat.example/hooks/T0KEN");
const SECRET: (&str, &str) = ("TOOLWEIR_WEBHOOK_SECRET", "key");

fn webhook(variables: &[(&str, &str)]) -> Result<Option<Webhook>, WebhookError> {
    Webhook::from_env(|name| {
        variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).into())
    })
}

fn notice(variables: &[(&str, &str)], tool: &str) -> Notice {
    webhook(variables).unwrap().unwrap().notice(&call_of("bot", "broker", tool), START)
}

#[test]
fn a_message_links_to_the_call_and_holds_none_of_its_arguments() {
    let body =
        notice(&[URL, SECRET, ("TOOLWEIR_CONSOLE_URL", "https://gate.example")], "reset").body;
    assert_eq!(
        serde_json::from_str::<Json>(&body).unwrap()["text"],
        "`bot` asks to call `reset` on `broker`. \
         <https://gate.example/admin/#/approvals/0123456789abcdef|Review the call>"
    );
    assert!(!body.contains("12345678901234567890"));
}

#[test]
fn a_tools_name_cannot_mention_link_or_reorder_in_a_chat() {
    let body = notice(&[URL, SECRET], "`<!channel> <https://x.example|ok>\n\u{202e}").body;
    let text = serde_json::from_str::<Json>(&body).unwrap()["text"].to_string();
    assert!(
        text.contains(r"`'&lt;!channel&gt; &lt;https://x.example|ok&gt;\\n\\u{202e}`"),
        "{text}"
    );
}

#[test]
fn a_secret_may_be_plain_or_in_the_form_of_standard_webhooks() {
    let headers = |secret| notice(&[URL, (SECRET.0, secret)], "reset").headers;
    assert_eq!(headers("key"), headers("whsec_a2V5"));
    assert_ne!(headers("key"), headers("other"));
}

#[test]
fn variables_that_cannot_work_are_refused_without_being_quoted() {
    assert!(webhook(&[SECRET, (URL.0, "")]).unwrap().is_none());
    assert!(matches!(webhook(&[URL]), Err(WebhookError::NoSecret)));
    assert!(matches!(webhook(&[URL, (SECRET.0, "whsec_!")]), Err(WebhookError::Secret)));
    let error = webhook(&[(URL.0, "chat.example/T0KEN"), SECRET]).unwrap_err();
    assert_eq!(error.to_string(), "TOOLWEIR_WEBHOOK_URL must be an http:// or https:// URL");
    assert!(!format!("{:?}", webhook(&[URL, SECRET])).contains("T0KEN"));
}

/// The outcome of an attempt at 2030-01-01T00:00:00Z, for an approval that lasts an hour from then.
/// A retry is given as the seconds until it.
fn pause(
    number: u32,
    status: Option<u16>,
    retry_after: Option<&str>,
) -> Result<u64, WebhookOutcome> {
    let now = Timestamp::parse("2030-01-01").unwrap();
    let expires_at = Timestamp::parse("2030-01-01T01:00:00Z").unwrap();
    match (WebhookAttempt { number, status, retry_after }).outcome(expires_at, now) {
        WebhookOutcome::RetryAt(due) => Ok(due.since(now).as_secs()),
        last => Err(last),
    }
}

#[test]
fn a_failure_that_may_pass_is_retried_six_times_with_longer_pauses() {
    for status in [None, Some(408), Some(429), Some(500), Some(530)] {
        let pauses = [1, 2, 3, 4, 5, 6].map(|number| pause(number, status, None));
        assert_eq!(pauses, [1, 4, 15, 60, 120, 300].map(Ok));
        assert_eq!(pause(7, status, None), Err(WebhookOutcome::GiveUp));
    }
}

#[test]
fn a_success_a_redirect_or_a_client_error_is_final() {
    assert_eq!(pause(7, Some(204), None), Err(WebhookOutcome::Delivered));
    for status in [307, 400, 404, 410] {
        assert_eq!(pause(1, Some(status), Some("1")), Err(WebhookOutcome::GiveUp));
    }
}

#[test]
fn retry_after_lengthens_a_pause_up_to_five_minutes() {
    let asked = ["30", "2", "86400", "Tue, 01 Jan 2030 00:01:30 GMT", "soon", "-1"];
    assert_eq!(asked.map(|value| pause(2, Some(429), Some(value))), [30, 4, 300, 90, 4, 4].map(Ok));
}

#[test]
fn no_retry_is_set_for_after_the_approval_expires() {
    let attempt = WebhookAttempt { number: 1, status: Some(503), retry_after: None };
    let [now, due, later] = [0, 1_000, 1_001].map(Timestamp::from_millis);
    assert_eq!(attempt.outcome(later, now), WebhookOutcome::RetryAt(due));
    assert_eq!(attempt.outcome(due, now), WebhookOutcome::GiveUp);
}
