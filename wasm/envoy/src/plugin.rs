//! One config in one VM: loading it, and carrying its traffic to the ledger.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use toolweir::Timestamp;
use toolweir::document::Source;
use toolweir::gateway::{
    Config, Delivery, Event, Export, Flush, Gateway, Host, Payload, Refresh, Settings, Timers,
    TransmitId,
};
use toolweir::ledger::{Answer, Request};

use crate::callout::{self, Ledger, Response};
use crate::host::{self, Level, Token};
use crate::metrics::Metrics;
use crate::shared_data;

const LEDGER_TOKEN: &str = "TOOLWEIR_LEDGER_TOKEN";

/// Envoy gives a plugin one periodic timer, which stands in for every deadline.
const TICK: Duration = Duration::from_millis(250);
const TICK_WITH_LEDGER: Duration = Duration::from_millis(50);

/// What the streams of one config share.
pub(crate) struct Plugin {
    pub(crate) id: u32,
    pub(crate) gateway: Arc<Gateway>,
    pub(crate) metrics: RefCell<Metrics>,
    /// Without one, counters are in shared data.
    ledger: Option<Ledger>,
    callouts: RefCell<BTreeMap<Token, Waiter>>,
    /// Each with when it is due.
    flushes: RefCell<Vec<(Timestamp, Flush)>>,
    life: Cell<Life>,
}

/// A plugin serves until its config has been replaced and its last stream has ended.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Life {
    Serving,
    /// Another plugin carries on with the running state. This one sends no more.
    HandedOver,
    /// No other plugin has the running state, so this one sends the last audit records.
    Draining,
}

/// Who waits for the response to a callout.
pub(crate) enum Waiter {
    Stream(u32),
    /// A stream whose head is parked until its server's token has come.
    Head(u32, Refresh),
    Transmit(TransmitId),
    Export(Export),
}

/// What came of sending a request to the ledger.
pub(crate) enum Sent {
    /// The response will come with this token.
    Pending(Token),
    /// `None` if it failed.
    Done(Option<Answer>),
}

struct Envoy {
    has_ledger: bool,
    holds_head: bool,
}

impl Host for Envoy {
    fn secret(&self, name: &str) -> Option<String> {
        host::environment(name)
    }

    fn random(&self) -> u64 {
        host::random()
    }

    fn holds_head(&self) -> bool {
        self.holds_head
    }

    fn sees_peers(&self) -> bool {
        true
    }

    fn asks_users(&self) -> bool {
        true
    }

    fn keeps_approvals(&self) -> bool {
        self.has_ledger
    }

    fn keeps_log(&self) -> bool {
        self.has_ledger
    }

    fn timers(&self) -> Timers {
        Timers::Continuous
    }

    fn long_polls(&self) -> bool {
        true
    }
}

impl Plugin {
    /// A config shares its running state with any of the `others` in the VM that has its ledger.
    pub(crate) fn load(id: u32, text: &[u8], others: &[Rc<Self>]) -> Result<Self, String> {
        // Not `Source::from_bytes`, whose decoder for UTF-16 would add its tables to the filter.
        let text = str::from_utf8(text).map_err(|_| "the configuration is not UTF-8")?;
        let source =
            Source::new("configuration", embedded_document(text).as_deref().unwrap_or(text));
        let (config, _) = Config::load(&source).map_err(|errors| errors.to_string())?;
        let ledger = ledger(config.settings())?;
        if config.settings().lacks_otlp_cluster() {
            return Err(
                "otlp needs \"cluster\": the Envoy cluster that reaches the collector".into()
            );
        }
        let envoy =
            Envoy { has_ledger: ledger.is_some(), holds_head: config.settings().hold_headers };

        let sibling = others.iter().find(|other| other.serves_with(config.settings()));
        let gateway = match sibling {
            Some(sibling) => sibling.gateway.reload(config, &envoy),
            None => Gateway::new(config, &envoy),
        };
        let gateway = gateway.map_err(|error| error.to_string())?;
        let new_ledger = ledger.as_ref().filter(|_| sibling.is_none());
        if let Some(freezes) = new_ledger.and_then(|it| shared_data::last_freezes(&it.cluster)) {
            gateway.learn_freezes(freezes);
        }
        gateway.warnings().iter().for_each(warn);
        host::set_tick_period(if ledger.is_some() { TICK_WITH_LEDGER } else { TICK });
        Ok(Self {
            id,
            gateway,
            metrics: RefCell::default(),
            ledger,
            callouts: RefCell::default(),
            flushes: RefCell::default(),
            life: Cell::new(Life::Serving),
        })
    }

    /// Sends a request, to the ledger or to shared data. The response goes to `stream`, if that
    /// is still open.
    pub(crate) fn send(&self, request: &Request, stream: u32, now: Timestamp) -> Sent {
        let Some(ledger) = &self.ledger else {
            return Sent::Done(shared_data::apply(request, now));
        };
        let Some(token) = ledger.send(request) else { return Sent::Done(None) };
        self.callouts.borrow_mut().insert(token, Waiter::Stream(stream));
        Sent::Pending(token)
    }

    /// Asks the ledger for a token that a stream's head needs. Gives whether an answer will come.
    pub(crate) fn ask_for_token(
        &self,
        (refresh, request): (Refresh, Request),
        stream: u32,
    ) -> bool {
        let token = self.ledger.as_ref().and_then(|ledger| ledger.send(&request));
        token
            .inspect(|token| {
                drop(self.callouts.borrow_mut().insert(*token, Waiter::Head(stream, refresh)))
            })
            .is_some()
    }

    pub(crate) fn schedule(&self, flush: Flush, now: Timestamp) {
        self.flushes.borrow_mut().push((now.after(flush.after), flush));
    }

    /// Posts the spans and metrics that are due.
    pub(crate) fn export(&self, now: Timestamp) {
        let due =
            Vec::from_iter(self.flushes.borrow_mut().extract_if(.., |(time, _)| *time <= now));
        for mut export in due.into_iter().flat_map(|(_, flush)| flush.take(now)) {
            let body = std::mem::take(&mut export.body);
            match callout::post_export(&export, &body) {
                Some(token) => {
                    drop(self.callouts.borrow_mut().insert(token, Waiter::Export(export)))
                }
                None => Self::on_exported(&export, None),
            }
        }
    }

    pub(crate) fn on_exported(export: &Export, status: Option<u16>) {
        export.finish(status, host::now()).into_iter().for_each(warn);
    }

    /// Sends whatever the gateway has for the ledger by now.
    pub(crate) fn transmit(&self, now: Timestamp) {
        let is_sending = self.life.get() != Life::HandedOver;
        let Some(ledger) = self.ledger.as_ref().filter(|_| is_sending) else { return };
        while let Some(transmit) = self.gateway.poll_transmit(now) {
            let token = match &transmit.payload {
                Payload::Request(request) => ledger.send(request),
                Payload::Batch(batch) => ledger.send_batch(batch),
            };
            match token {
                Some(token) => {
                    self.callouts.borrow_mut().insert(token, Waiter::Transmit(transmit.id));
                }
                None => {
                    let event = self.gateway.handle_delivery(transmit.id, Delivery::Failed, now);
                    event.into_iter().for_each(warn);
                }
            }
        }
    }

    pub(crate) fn take_waiter(&self, token: Token) -> Option<Waiter> {
        self.callouts.borrow_mut().remove(&token)
    }

    pub(crate) fn on_delivery(&self, id: TransmitId, Response { status, answer }: Response) {
        let freezes = answer.as_ref().filter(|answer| answer.lists_freezes());
        if let Some((ledger, answer)) = self.ledger.as_ref().zip(freezes) {
            shared_data::keep_freezes(&ledger.cluster, answer);
        }
        let delivery = match answer {
            Some(answer) => Delivery::Answered(answer),
            None if status == Some(204) => Delivery::Stored,
            None => Delivery::Failed,
        };
        let now = host::now();
        match self.gateway.handle_delivery(id, delivery, now) {
            Some(Event::LedgerDown) if status == Some(401) => {
                warn(format!("the ledger refuses {LEDGER_TOKEN}"));
            }
            event => event.into_iter().for_each(warn),
        }
        self.transmit(now);
    }

    /// Whether it shares its running state with `other`, and will go on using it.
    pub(crate) fn succeeds(&self, other: &Self) -> bool {
        self.id != other.id && self.serves_with(other.gateway.settings())
    }

    /// Gives whether Envoy may delete the plugin at once.
    pub(crate) fn retire(&self, has_heir: bool) -> bool {
        self.life.set(if has_heir { Life::HandedOver } else { Life::Draining });
        if !has_heir {
            self.gateway.shut_down(host::now());
        }
        self.has_drained()
    }

    /// Whether it is retired and has nothing under way. To delete it would cancel its callouts.
    pub(crate) fn has_drained(&self) -> bool {
        let is_idle = || self.callouts.borrow().is_empty() && self.flushes.borrow().is_empty();
        match self.life.get() {
            Life::Serving => false,
            Life::HandedOver => is_idle(),
            Life::Draining => is_idle() && self.gateway.poll_timeout().is_none(),
        }
    }

    fn serves_with(&self, settings: &Settings) -> bool {
        self.life.get() == Life::Serving
            && self.gateway.settings().ledger_cluster == settings.ledger_cluster
    }
}

fn ledger(settings: &Settings) -> Result<Option<Ledger>, String> {
    let Some(cluster) = settings.ledger_cluster.clone() else { return Ok(None) };
    let token = host::environment(LEDGER_TOKEN).filter(|token| !token.trim().is_empty());
    let token = token.ok_or(format!("the secret {LEDGER_TOKEN} is not set"))?;
    let authorization = format!("Bearer {}", token.trim());
    Ok(Some(Ledger { cluster, authorization, timeout: settings.ledger_timeout }))
}

/// A mesh takes a config only as an object, which it rewrites. As `{"document": TEXT}` it is safe.
fn embedded_document(text: &str) -> Option<String> {
    let mut object = serde_json::from_str::<BTreeMap<String, String>>(text).ok()?;
    object.remove("document").filter(|_| object.is_empty())
}

fn warn(message: impl std::fmt::Display) {
    host::log(Level::Warn, &format!("toolweir: {message}"));
}
