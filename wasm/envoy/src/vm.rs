//! The plugins and streams of one VM, and the dispatch of Envoy's callbacks to them.
//!
//! A host call that changes a stream may end it, and Envoy then calls back into the filter before
//! that call returns. So a stream only says what to do, as an [`Action`], and the host is called
//! once nothing is borrowed.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use toolweir::Timestamp;
use toolweir::gateway::Reply;

use crate::callout::Response;
use crate::host::{self, Buffer, Direction, Level, Token};
use crate::plugin::{Plugin, Waiter};
use crate::stream::{Begun, Stream};

thread_local! {
    static PLUGINS: RefCell<BTreeMap<u32, Rc<Plugin>>> = RefCell::default();
    static STREAMS: RefCell<BTreeMap<u32, Slot>> = RefCell::default();
}

enum Slot {
    /// Its headers have not come. It has no plugin if no config has loaded.
    New(Option<Rc<Plugin>>),
    /// Its headers wait for the plugin's first word from the ledger, or for a token.
    Parked(Parked),
    Bypassed,
    Open(Open),
}

struct Open {
    stream: Rc<RefCell<Stream>>,
    /// Ticks pass the stream over until then, so that quiet ones cost nothing. A callback resets it.
    quiet_until: Cell<Timestamp>,
}

#[derive(Clone)]
struct Parked {
    plugin: Rc<Plugin>,
    /// Whether the headers were the request's end.
    is_last: bool,
    /// How much of the body Envoy holds, and whether that is all of it.
    body: Option<(usize, bool)>,
    awaits_token: bool,
}

/// What a stream wants of Envoy.
pub(crate) enum Action {
    /// Let the request go on.
    Forward,
    /// Let the response go on.
    Deliver,
    Pause,
    /// Drop all that Envoy holds of the request's body, which is `size` bytes.
    Discard {
        size: usize,
    },
    Reply(Reply),
    /// Put `bytes` in place of this chunk of the response, which has `size` bytes.
    Replace {
        size: usize,
        bytes: Vec<u8>,
        then: Flow,
    },
    Reset,
}

/// What a callback answers.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(crate) enum Flow {
    Continue = 0,
    /// Envoy keeps a chunk in a buffer, and fails the stream if that outgrows its limit.
    Pause = 1,
    /// For a chunk only: Envoy keeps it, and stops reading if that outgrows its limit.
    PauseWithBackpressure = 2,
    /// For a chunk only: Envoy drops it, and keeps the chunks that it has buffered already.
    Discard = 3,
}

pub(crate) fn configure(id: u32, size: usize) -> bool {
    let others: Vec<_> = PLUGINS.with_borrow(|plugins| plugins.values().cloned().collect());
    match Plugin::load(id, &host::read(Buffer::PluginConfiguration, 0, size), &others) {
        Ok(plugin) => {
            PLUGINS.with_borrow_mut(|plugins| plugins.insert(id, plugin.into()));
            true
        }
        Err(errors) => {
            errors.lines().for_each(|line| host::log(Level::Error, &format!("toolweir: {line}")));
            false
        }
    }
}

pub(crate) fn tick(id: u32) {
    let Some(plugin) = plugin(id) else { return };
    let now = host::now();
    plugin.transmit(now);
    plugin.export(now);
    if plugin.has_drained() {
        host::set_tick_period(std::time::Duration::ZERO);
        return host::done();
    }

    let is_starting = plugin.gateway.is_starting();
    let is_due = |slot: &Slot| match slot {
        Slot::Parked(Parked { plugin, awaits_token, .. }) => {
            plugin.id == id && !is_starting && !awaits_token
        }
        Slot::Open(open) => open.is_due(id, now),
        Slot::New(_) | Slot::Bypassed => false,
    };
    let due: Vec<_> = STREAMS.with_borrow(|streams| {
        streams.iter().filter(|(_, slot)| is_due(slot)).map(|(id, _)| *id).collect()
    });
    for stream in due.into_iter().filter(|stream| host::switch_to(*stream)) {
        let action = match parked(stream) {
            Some(parked) => Some(open(stream, parked)),
            None => with_stream(stream, |stream| stream.on_timer(now)),
        };
        action.into_iter().for_each(Action::perform_later);
    }
}

/// Envoy calls this for a plugin once its config is replaced and its last stream has ended. Gives
/// whether the context may go at once.
pub(crate) fn retire_plugin(id: u32) -> bool {
    let Some(plugin) = plugin(id) else { return true };
    let has_heir = PLUGINS.with_borrow(|all| all.values().any(|other| other.succeeds(&plugin)));
    plugin.retire(has_heir)
}

pub(crate) fn delete(context: u32) {
    if STREAMS.with_borrow_mut(|streams| streams.remove(&context)).is_none() {
        PLUGINS.with_borrow_mut(|plugins| plugins.remove(&context));
    }
}

pub(crate) fn create_stream(id: u32, plugin_id: u32) {
    STREAMS.with_borrow_mut(|streams| streams.insert(id, Slot::New(plugin(plugin_id))));
}

pub(crate) fn begin_stream(id: u32, is_last: bool) -> Flow {
    let Some(Slot::New(Some(plugin))) = set_slot(id, Slot::New(None)) else {
        host::reply(503, &[], "Toolweir has no valid configuration.\n");
        return Flow::Pause;
    };
    // A head that cannot be held takes the server's credentials along, so freezes must be known.
    // Under a live config, the version decides who the caller is.
    let parked = Parked { plugin, is_last, body: None, awaits_token: false };
    let gateway = &parked.plugin.gateway;
    if (gateway.is_live() || !gateway.settings().hold_headers) && gateway.is_starting() {
        set_slot(id, Slot::Parked(parked));
        return Flow::Pause;
    }
    open(id, parked).perform()
}

/// A callback for the request's body, of which Envoy holds `size` bytes, or with no `size` for its
/// trailers. Only a bypassed request goes on unjudged.
pub(crate) fn on_request(id: u32, size: Option<usize>, is_last: bool) -> Flow {
    // A body reaches a parked stream only if Envoy holds its head, which then goes with the body.
    if let Some(mut parked) = parked(id) {
        parked.body = Some((size.or(parked.body.map(|(size, _)| size)).unwrap_or(0), is_last));
        set_slot(id, Slot::Parked(parked));
        return Flow::Pause;
    }
    let callback = |stream: &mut Stream| match size {
        Some(size) => stream.on_request_body(size, is_last),
        None => stream.on_request_end(),
    };
    let is_bypassed = || STREAMS.with_borrow(|all| matches!(all.get(&id), Some(Slot::Bypassed)));
    match with_stream(id, callback) {
        Some(action) => action.perform(),
        None if is_bypassed() => Flow::Continue,
        None => Flow::Pause,
    }
}

/// A callback for the response. With no open stream, it is for a bypassed path or is a local reply.
pub(crate) fn on_response(id: u32, callback: impl FnOnce(&mut Stream) -> Action) -> Flow {
    if let Some(action) = with_stream(id, callback) {
        return action.perform();
    }
    if parked(id).is_some() {
        set_slot(id, Slot::New(None));
    }
    let is_open = STREAMS.with_borrow(|all| matches!(all.get(&id), Some(Slot::Open(_))));
    if is_open { Flow::Pause } else { Flow::Continue }
}

pub(crate) fn on_callout(plugin_id: u32, token: Token, response: Response) {
    let Some(plugin) = plugin(plugin_id) else { return };
    match plugin.take_waiter(token) {
        Some(Waiter::Transmit(id)) => plugin.on_delivery(id, response),
        Some(Waiter::Stream(id)) if host::switch_to(id) => {
            let action = with_stream(id, |stream| stream.on_callout(token, response.answer));
            action.into_iter().for_each(Action::perform_later);
        }
        Some(Waiter::Head(id, refresh)) => {
            plugin.gateway.resume_refresh(refresh, response.answer, host::now());
            let parked = parked(id).filter(|_| host::switch_to(id));
            parked.into_iter().for_each(|parked| open(id, parked).perform_later());
        }
        Some(Waiter::Export(export)) => Plugin::on_exported(&export, response.status),
        Some(Waiter::Stream(_)) | None => {}
    }
}

pub(crate) fn end_stream(id: u32) {
    let slot = STREAMS.with_borrow_mut(|streams| streams.remove(&id));
    if let Some(Slot::Open(Open { stream, .. })) = slot
        && let Some(stream) = Rc::into_inner(stream)
    {
        stream.into_inner().finish();
    }
}

/// Opens a stream, and gives it the body that has come while it was parked.
fn open(id: u32, Parked { plugin, is_last, body, awaits_token }: Parked) -> Action {
    let (slot, action) = match Stream::begin(id, plugin, is_last, !awaits_token) {
        Begun::Open(stream, action) => {
            (Slot::Open(Open { stream, quiet_until: Cell::default() }), action)
        }
        Begun::Bypassed => (Slot::Bypassed, Action::Forward),
        Begun::AwaitsToken(plugin) => {
            (Slot::Parked(Parked { plugin, is_last, body, awaits_token: true }), Action::Pause)
        }
    };
    set_slot(id, slot);
    match (action, body) {
        (action @ Action::Reply(_), _) | (action, None) => action,
        (action, Some((size, is_last))) => {
            with_stream(id, |stream| stream.on_request_body(size, is_last)).unwrap_or(action)
        }
    }
}

fn plugin(id: u32) -> Option<Rc<Plugin>> {
    PLUGINS.with_borrow(|plugins| plugins.get(&id).cloned())
}

/// Replaces the slot of a stream that has not ended, and gives the old one.
fn set_slot(id: u32, slot: Slot) -> Option<Slot> {
    STREAMS.with_borrow_mut(|streams| Some(std::mem::replace(streams.get_mut(&id)?, slot)))
}

fn with_stream(id: u32, callback: impl FnOnce(&mut Stream) -> Action) -> Option<Action> {
    let stream = STREAMS.with_borrow(|streams| match streams.get(&id)? {
        Slot::Open(Open { stream, quiet_until }) => {
            quiet_until.take();
            Some(stream.clone())
        }
        _ => None,
    })?;
    let mut stream = stream.try_borrow_mut().ok()?;
    Some(callback(&mut stream))
}

fn parked(id: u32) -> Option<Parked> {
    STREAMS.with_borrow(|streams| match streams.get(&id)? {
        Slot::Parked(parked) => Some(parked.clone()),
        _ => None,
    })
}

impl Open {
    /// Whether it belongs to this plugin, and one of its deadlines has passed.
    fn is_due(&self, plugin: u32, now: Timestamp) -> bool {
        if now < self.quiet_until.get() {
            return false;
        }
        let Ok(stream) = self.stream.try_borrow() else { return false };
        let deadline = stream.deadline().unwrap_or(Timestamp::from_millis(u64::MAX));
        self.quiet_until.set(deadline);
        deadline <= now && stream.plugin_id() == plugin
    }
}

impl Action {
    /// In a callback of the stream's own, which is to give what this gives.
    fn perform(self) -> Flow {
        match self {
            Self::Forward | Self::Deliver => return Flow::Continue,
            Self::Discard { size } => {
                host::write(Buffer::RequestBody, size, &[]);
                return Flow::Discard;
            }
            Self::Replace { size, bytes, then } => {
                host::write(Buffer::ResponseBody, size, &bytes);
                return then;
            }
            Self::Reply(reply) => host::send_reply(&reply),
            Self::Reset => host::reset_stream(),
            Self::Pause => {}
        }
        Flow::Pause
    }

    /// After a callout or a timer, when the stream is paused.
    fn perform_later(self) {
        match self {
            Self::Forward => host::resume(Direction::Request),
            Self::Deliver => host::resume(Direction::Response),
            other => drop(other.perform()),
        }
    }
}
