//! What the requests of one isolate share, made from the config module and the Worker's secrets.

use std::cell::{Cell, OnceCell};
use std::error::Error;
use std::sync::Arc;

use toolweir::admin::{Api, TOKEN_VARIABLE, Webhook};
use toolweir::document::Source;
use toolweir::gateway::{Config, Gateway, Host, Timers};
use wasm_bindgen::prelude::*;
use worker::Env;
use worker::js_sys::Reflect;

use crate::background::Background;
use crate::call::OpenStreams;
use crate::js;
use crate::jwt::Verifier;
use crate::objects::Objects;

thread_local! {
    static CONFIG: Cell<Option<Result<Config, String>>> = const { Cell::new(None) };
    static ISOLATE: OnceCell<&'static Result<Isolate, String>> = const { OnceCell::new() };
}

/// Compiles the config. It is called at start-up, which has far more CPU time than a request has.
#[wasm_bindgen(js_name = loadConfig)]
pub fn load_config(text: String) {
    let loaded = Config::load(&Source::new("config.json", text));
    CONFIG.set(Some(loaded.map(|(config, _)| config).map_err(|error| error.to_string())));
}

pub(crate) struct Isolate {
    pub(crate) env: Env,
    pub(crate) gateway: Arc<Gateway>,
    pub(crate) api: Api,
    pub(crate) webhook: Option<Webhook>,
    pub(crate) verifier: Verifier,
    pub(crate) objects: Objects,
    pub(crate) background: Background,
    pub(crate) streams: OpenStreams,
}

impl Isolate {
    /// The isolate, or why it cannot serve. The first event starts it, as only an event has
    /// secrets and random bits.
    pub(crate) fn get(env: &Env) -> &'static Result<Self, String> {
        let start = || &*Box::leak(Box::new(Self::start(env).map_err(|error| error.to_string())));
        ISOLATE.with(|isolate| *isolate.get_or_init(start))
    }

    fn start(env: &Env) -> Result<Self, Box<dyn Error>> {
        let config = CONFIG.take().ok_or("no config was loaded")??;
        let api = Api::new(config.admin_settings(), variable(env, TOKEN_VARIABLE).as_deref())?;
        let webhook = Webhook::from_env(|name| Some(variable(env, name)?.trim().into()))?;
        let gateway = Gateway::new(config, &WorkerHost { env, has_admin: api.is_open() })?;
        Ok(Self {
            env: env.clone(),
            verifier: Verifier::new(gateway.issuers()),
            objects: Objects::new(env, gateway.settings().ledger_timeout),
            background: Background::default(),
            streams: OpenStreams::default(),
            gateway,
            api,
            webhook,
        })
    }
}

/// `Env::var` throws on a binding that is null, as workerd makes one for an unset variable.
fn variable(env: &Env, name: &str) -> Option<String> {
    Reflect::get(env, &name.into()).ok()?.as_string()
}

struct WorkerHost<'a> {
    env: &'a Env,
    has_admin: bool,
}

impl Host for WorkerHost<'_> {
    fn secret(&self, name: &str) -> Option<String> {
        variable(self.env, name)
    }

    fn random(&self) -> u64 {
        u64::from_le_bytes(js::random_bytes())
    }

    fn routes_by_path(&self) -> bool {
        true
    }

    fn holds_head(&self) -> bool {
        true
    }

    fn keeps_approvals(&self) -> bool {
        true
    }

    /// With no admin nobody could read a log, so none is written.
    fn keeps_log(&self) -> bool {
        self.has_admin
    }

    /// A freeze outlasts the admin who set it.
    fn keeps_freezes(&self) -> bool {
        true
    }

    fn timers(&self) -> Timers {
        Timers::WhileBusy
    }

    fn long_polls(&self) -> bool {
        true
    }
}
