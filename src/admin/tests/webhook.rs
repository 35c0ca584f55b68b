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
