//! One config in one VM: loading it, and the work that goes on between requests.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use proxy_wasm::hostcalls;
use proxy_wasm::traits::{Context, HttpContext, RootContext};
use proxy_wasm::types::{ContextType, LogLevel};
use toolweir::Timestamp;
use toolweir::document::Source;
use toolweir::gateway::{Config, Gateway, Host};
use toolweir::ledger::Batch;

use crate::callout::{Ledger, Response, Token};
use crate::metrics::Metrics;
use crate::stream::{Filter, Stream};
use crate::{shared_data, system};

const LEDGER_TOKEN: &str = "TOOLWEIR_LEDGER_TOKEN";

const TICK: Duration = Duration::from_millis(100);
const FREEZE_POLL: Duration = Duration::from_secs(1);
/// How long a config that was replaced goes on trying to hand over its audit records.
const DRAIN: Duration = Duration::from_secs(60);

/// What the streams of one config share.
pub(crate) struct Plugin {
    pub(crate) gateway: Arc<Gateway>,
    /// Without one, counters are in shared data.
    pub(crate) ledger: Option<Ledger>,
    /// A new Envoy judges nothing until its first question about freezes is answered, or has failed.
    pub(crate) is_starting: Cell<bool>,
    pub(crate) metrics: RefCell<Metrics>,
    /// The calls that are held for an approval. Only the root has a timer to wake them.
    pub(crate) held: RefCell<Vec<Weak<RefCell<Stream>>>>,
}

pub(crate) struct Root {
    id: u32,
    plugin: Option<Rc<Plugin>>,
    batch: Option<(Token, Batch)>,
    freeze_poll: Option<Token>,
    next_poll: Timestamp,
    /// After a failure, the ledger is left in peace until this time.
    next_batch: Timestamp,
    /// Whether the last poll was answered, so that only a change is logged.
    is_reachable: bool,
    drain_until: Option<Timestamp>,
}

struct Envoy {
    has_ledger: bool,
}

impl Host for Envoy {
    fn secret(&self, name: &str) -> Option<String> {
        system::environment(name)
    }

    fn random(&self) -> u64 {
        system::random()
    }

    fn sees_peers(&self) -> bool {
        true
    }

    fn keeps_approvals(&self) -> bool {
        self.has_ledger
    }

    fn keeps_log(&self) -> bool {
        self.has_ledger
    }
}

impl Plugin {
    fn load(text: &[u8]) -> Result<Self, String> {
        let embedded = embedded_document(text);
        let text = embedded.as_ref().map_or(text, String::as_bytes);
        // Not `Source::from_bytes`, whose decoder for UTF-16 would add its tables to the filter.
        let text = str::from_utf8(text).map_err(|_| "the configuration is not UTF-8")?;
        let source = Source::new("configuration", text);
        let (config, _) = Config::load(&source).map_err(|errors| errors.to_string())?;
        let ledger = config.settings().ledger_cluster.clone().map(|cluster| {
            let token = system::environment(LEDGER_TOKEN).filter(|token| !token.trim().is_empty());
            let token = token.ok_or(format!("the secret {LEDGER_TOKEN} is not set"))?;
            let timeout = config.settings().ledger_timeout;
            Ok::<_, String>(Ledger {
                cluster,
                authorization: format!("Bearer {}", token.trim()),
                timeout,
            })
        });
        let ledger = ledger.transpose()?;
        let gateway = Gateway::new(config, &Envoy { has_ledger: ledger.is_some() })
            .map_err(|error| error.to_string())?;
        let freezes = shared_data::last_freezes();
        let is_starting = Cell::new(ledger.is_some() && freezes.is_none());
        freezes.into_iter().for_each(|freezes| gateway.learn_freezes(freezes));
        Ok(Self {
            gateway,
            ledger,
            is_starting,
            metrics: RefCell::default(),
            held: RefCell::default(),
        })
    }
}

/// A mesh takes a config only as an object, which it rewrites. As `{"document": TEXT}` it is safe.
fn embedded_document(text: &[u8]) -> Option<String> {
    let mut object = serde_json::from_slice::<BTreeMap<String, String>>(text).ok()?;
    object.remove("document").filter(|_| object.is_empty())
}

impl Root {
    pub(crate) fn new(id: u32) -> Self {
        let never = Timestamp::default();
        Self {
            id,
            plugin: None,
            batch: None,
            freeze_poll: None,
            next_poll: never,
            next_batch: never,
            is_reachable: true,
            drain_until: None,
        }
    }

    /// Runs `act` on each held stream, as that stream, and forgets those that are held no longer.
    fn visit_held(&self, plugin: &Plugin, act: impl Fn(&mut Stream)) {
        for stream in plugin.held.take().iter().filter_map(Weak::upgrade) {
            if hostcalls::set_effective_context(stream.borrow().id).is_ok() {
                act(&mut stream.borrow_mut());
            }
            if stream.borrow().is_waiting() {
                plugin.held.borrow_mut().push(Rc::downgrade(&stream));
            }
        }
        let _ = hostcalls::set_effective_context(self.id);
    }

    /// Gives whether any record is still under way.
    fn send_records(&mut self, plugin: &Plugin, now: Timestamp) -> bool {
        let Some(ledger) = plugin.ledger.as_ref().filter(|_| self.batch.is_none()) else {
            return self.batch.is_some();
        };
        let Some(batch) = plugin.gateway.next_batch() else { return false };
        match (now >= self.next_batch).then(|| ledger.send_batch(&batch)).flatten() {
            Some(token) => self.batch = Some((token, batch)),
            None => plugin.gateway.settle_batch(batch, false),
        }
        true
    }

    fn poll_freezes(&mut self, plugin: &Plugin, now: Timestamp) {
        if self.freeze_poll.is_some() || now < self.next_poll {
            return;
        }
        self.next_poll = now.after(FREEZE_POLL);
        self.freeze_poll = plugin
            .ledger
            .as_ref()
            .and_then(|ledger| ledger.send(&plugin.gateway.freeze_request()?));
        if self.freeze_poll.is_none() {
            self.note_reach(plugin, Err(None));
        }
    }

    fn note_reach(&mut self, plugin: &Plugin, result: Result<(), Option<u16>>) {
        plugin.is_starting.set(false);
        let message = match (std::mem::replace(&mut self.is_reachable, result.is_ok()), result) {
            (true, Err(Some(401))) => format!("the ledger refuses {LEDGER_TOKEN}"),
            (true, Err(_)) => "the ledger does not answer: calls that need it are denied".into(),
            (false, Ok(())) => "the ledger answers again".into(),
            _ => return,
        };
        system::log(LogLevel::Warn, &format!("toolweir: {message}"));
    }
}

impl RootContext for Root {
    /// Envoy rejects a config for which this gives `false`, and keeps the one that it has.
    fn on_configure(&mut self, _: usize) -> bool {
        match Plugin::load(&self.get_plugin_configuration().unwrap_or_default()) {
            Ok(plugin) => {
                if plugin.ledger.is_some() {
                    self.set_tick_period(TICK);
                }
                self.plugin = Some(Rc::new(plugin));
                true
            }
            Err(errors) => {
                errors
                    .lines()
                    .for_each(|line| system::log(LogLevel::Error, &format!("toolweir: {line}")));
                false
            }
        }
    }

    fn on_tick(&mut self) {
        let Some(plugin) = self.plugin.clone() else { return };
        let now = system::now();
        self.visit_held(&plugin, |stream| stream.wake(now));
        let is_sending = self.send_records(&plugin, now);
        match self.drain_until {
            None => self.poll_freezes(&plugin, now),
            Some(deadline) if is_sending && now < deadline => {}
            Some(_) => {
                if is_sending {
                    system::log(
                        LogLevel::Error,
                        "toolweir: a replaced config could not hand over its audit records",
                    );
                }
                self.plugin = None;
                self.done();
            }
        }
    }

    fn create_http_context(&self, id: u32) -> Option<Box<dyn HttpContext>> {
        Some(Box::new(Filter::new(id, self.plugin.clone())))
    }

    fn get_type(&self) -> Option<ContextType> {
        Some(ContextType::HttpContext)
    }
}

impl Context for Root {
    fn on_http_call_response(&mut self, token: Token, headers: usize, body_size: usize, _: usize) {
        let Some(plugin) = self.plugin.clone() else { return };
        let response = Response { token, headers, body_size };
        if let Some((_, batch)) = self.batch.take_if(|(sent, _)| *sent == token) {
            let (is_stored, now) = (response.status() == Some(204), system::now());
            plugin.gateway.settle_batch(batch, is_stored);
            self.next_batch = if is_stored { now } else { now.after(FREEZE_POLL) };
            self.send_records(&plugin, now);
        } else if self.freeze_poll.take_if(|sent| *sent == token).is_some() {
            let answer = response.answer();
            self.note_reach(&plugin, answer.as_ref().map(|_| ()).ok_or_else(|| response.status()));
            if let Some(answer) = answer {
                shared_data::keep_freezes(&answer);
                plugin.gateway.learn_freezes(answer);
            }
        } else {
            // The SDK gives a response to whichever context was running when its call was made.
            self.visit_held(&plugin, |stream| stream.on_callout(response));
        }
    }

    /// The config has been replaced, and its last stream has ended.
    fn on_done(&mut self) -> bool {
        let now = system::now();
        let is_sending = self.plugin.clone().is_some_and(|plugin| self.send_records(&plugin, now));
        self.drain_until = is_sending.then(|| now.after(DRAIN));
        !is_sending
    }
}
