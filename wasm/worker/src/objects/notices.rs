//! An account's queue of webhook notices, each for a call that has begun to wait for a person.

use toolweir::Timestamp;
use toolweir::admin::{Notice, Webhook, WebhookAttempt, WebhookOutcome};
use toolweir::ledger::Approval;
use wasm_bindgen::JsCast;
use worker::Result;
use worker::js_sys::{Array, Promise};
use worker::web_sys::{AbortSignal, Response};

use super::storage::{Column, Storage, damaged_row, time_column, to_time};
use crate::timer::{now, within};
use crate::{http, js, log_error};

/// A Worker may have six requests waiting for a response, and the alarm also calls the log.
const NOTICES_AT_ONCE: i64 = 5;

pub(super) fn queue(storage: &Storage, approval: &Approval, now: Timestamp) -> Result<()> {
    // A notice shows no arguments, so they are not stored a second time for it.
    let mut approval = approval.clone();
    approval.arguments.clear();
    let values = vec![serde_json::to_string(&approval)?.into(), time_column(now)];
    storage.run("INSERT INTO notices VALUES (NULL, ?, 0, ?)", values)
}

pub(super) fn next_due(storage: &Storage) -> Result<Option<Timestamp>> {
    Ok(storage.number("SELECT min(due) FROM notices")?.map(to_time))
}

/// Posts some of the notices that are due. With no webhook they are dropped.
pub(super) async fn post_due(storage: &Storage, webhook: Option<&Webhook>) -> Result<()> {
    let select = "SELECT id, approval, failures FROM notices WHERE due <= ? ORDER BY due LIMIT ?";
    let due = storage.rows(select, vec![time_column(now()), NOTICES_AT_ONCE.into()])?;
    let mut posts = Vec::new();
    for row in due {
        let Ok([id, Column::String(approval), Column::Integer(failures)]) = <[_; 3]>::try_from(row)
        else {
            return Err(damaged_row());
        };
        let approval = serde_json::from_str::<Approval>(&approval).ok();
        match webhook.zip(approval.filter(|approval| now() < approval.expires_at)) {
            Some((webhook, approval)) => {
                let response = post(&webhook.notice(&approval, now()));
                posts.push((id, approval, failures as u32 + 1, response));
            }
            None => delete(storage, id)?,
        }
    }
    for (id, approval, number, response) in posts {
        // An error is dropped because it could name the URL, which is a secret.
        let response = async { within(Webhook::TIMEOUT, &response?).await }.await.ok();
        match next_attempt(&approval, number, response.map(JsCast::unchecked_into)) {
            Some(time) => storage.run(
                "UPDATE notices SET failures = failures + 1, due = ? WHERE id = ?",
                vec![time_column(time), id],
            )?,
            None => delete(storage, id)?,
        }
    }
    Ok(())
}

fn delete(storage: &Storage, id: Column) -> Result<()> {
    storage.run("DELETE FROM notices WHERE id = ?", vec![id])
}

fn next_attempt(approval: &Approval, number: u32, response: Option<Response>) -> Option<Timestamp> {
    response.iter().for_each(http::discard);
    let status = response.as_ref().map(Response::status);
    let retry_after = response.and_then(|response| response.headers().get("retry-after").ok()?);
    let attempt = WebhookAttempt { number, status, retry_after: retry_after.as_deref() };
    match attempt.outcome(approval.expires_at, now()) {
        WebhookOutcome::Delivered => None,
        WebhookOutcome::RetryAt(time) => Some(time),
        WebhookOutcome::GiveUp => {
            let cause = status.map_or("it was not answered".into(), |status| {
                format!("it was answered with {status}")
            });
            log_error(
                &format!("the webhook for approval {} was not delivered", approval.id),
                cause,
            );
            None
        }
    }
}

fn post(notice: &Notice) -> Result<Promise> {
    let init = http::request_init(&"POST".into());
    init.set_headers(&http::headers(&notice.headers)?.into());
    init.set_body(&notice.body.as_str().into());
    init.set_signal(Some(&AbortSignal::timeout_with_f64(Webhook::TIMEOUT.as_millis() as f64)));
    let response = js::fetch(&notice.url, &init)?;
    // It may fail before it is awaited, and the runtime must not log that error either.
    js::detach(&Array::of1(&response));
    Ok(response)
}
