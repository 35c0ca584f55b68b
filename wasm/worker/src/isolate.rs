//! What the requests of one isolate share, made from the config module and the Worker's secrets.

use std::cell::{Cell, RefCell};
use std::error::Error;
use std::sync::Arc;

use toolweir::admin::{Api, Gateways, TOKEN_VARIABLE, Webhook};
use toolweir::document::Source;
use toolweir::gateway::{Config, Gateway, Host, Refresh, Target, Timers};
use toolweir::ledger::Request;
use wasm_bindgen::prelude::*;
use worker::Env;
use worker::js_sys::{Promise, Reflect};
use worker::web_sys::RequestInit;
use worker::worker_sys::Fetcher;

use crate::background::Background;
use crate::call::OpenStreams;
use crate::js;
use crate::jwt::Verifier;
use crate::objects::Objects;
use crate::timer::now;

thread_local! {
    static CONFIG_TEXT: RefCell<String> = const { RefCell::new(String::new()) };
    static COMPILED: Cell<Option<Result<Config, String>>> = const { Cell::new(None) };
    /// Usually one. Cloudflare may keep an isolate when only its secrets change.
    static STARTS: RefCell<Vec<Start>> = const { RefCell::new(Vec::new()) };
}

/// Compiles the config. It is called at start-up, which has far more CPU time than a request has.
#[wasm_bindgen(js_name = loadConfig)]
pub fn load_config(text: String) {
    CONFIG_TEXT.set(text);
    COMPILED.set(Some(compile()));
}

fn compile() -> Result<Config, String> {
    let loaded = Config::load(&Source::new("config.json", CONFIG_TEXT.with_borrow(String::clone)));
    loaded.map(|(config, _)| config).map_err(|error| error.to_string())
}

/// What came of starting with one set of secrets.
struct Start {
    secrets: Secrets,
    isolate: &'static Result<Isolate, String>,
}

/// The Worker's variables, and those of them that have been read.
struct Secrets {
    env: Env,
    read: RefCell<Vec<(String, Option<String>)>>,
}

pub(crate) struct Isolate {
    /// The newest, for its service bindings.
    pub(crate) env: RefCell<Env>,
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
        STARTS.with_borrow_mut(|starts| {
            if let Some(start) = starts.iter().find(|start| *start.secrets.env == **env) {
                return start.isolate;
            }
            if let Some(start) = starts.iter_mut().find(|start| start.secrets.are_same_in(env)) {
                start.secrets.env = env.clone();
                if let Ok(isolate) = start.isolate {
                    isolate.env.replace(env.clone());
                }
                return start.isolate;
            }
            let secrets = Secrets { env: env.clone(), read: RefCell::default() };
            let isolate = Self::start(&secrets).map_err(|error| error.to_string());
            let isolate = &*Box::leak(Box::new(isolate));
            starts.push(Start { secrets, isolate });
            isolate
        })
    }

    /// Has the gateway learn its live version, starting with `next`.
    pub(crate) async fn refresh(&self, mut next: Option<(Refresh, Request)>) {
        while let Some((refresh, request)) = next {
            let answer = self.objects.apply_or_log(&request).await;
            next = self.gateway.resume_refresh(refresh, answer, now());
        }
    }

    /// Starts a request to a server, through its service binding if it has one.
    pub(crate) fn fetch(&self, target: &Target, init: &RequestInit) -> worker::Result<Promise> {
        Ok(match &target.service {
            Some(binding) => {
                let service: Fetcher = self.env.borrow().service(binding)?.into_rpc();
                service.fetch_with_str_and_init(&target.url, init)?
            }
            None => js::fetch(&target.url, init)?,
        })
    }

    fn start(secrets: &Secrets) -> Result<Self, Box<dyn Error>> {
        let config = COMPILED.take().unwrap_or_else(compile)?;
        let api = Api::new(config.admin_settings(), secrets.get(TOKEN_VARIABLE).as_deref())?;
        let api = api.with_secrets(|name| secrets.get(name), Gateways::ThisHost)?;
        let webhook = Webhook::from_env(|name| Some(secrets.get(name)?.trim().into()))?;
        let gateway = Gateway::new(config, &WorkerHost { secrets, has_admin: api.is_open() })?;
        Ok(Self {
            env: secrets.env.clone().into(),
            verifier: Verifier::new(gateway.issuers()),
            objects: Objects::new(&secrets.env, gateway.settings().ledger_timeout),
            background: Background::default(),
            streams: OpenStreams::default(),
            gateway,
            api,
            webhook,
        })
    }
}

impl Secrets {
    fn get(&self, name: &str) -> Option<String> {
        let value = variable(&self.env, name);
        self.read.borrow_mut().push((name.into(), value.clone()));
        value
    }

    fn are_same_in(&self, env: &Env) -> bool {
        self.read.borrow().iter().all(|(name, value)| variable(env, name) == *value)
    }
}

/// `Env::var` throws on a binding that is null, as workerd makes one for an unset variable.
fn variable(env: &Env, name: &str) -> Option<String> {
    Reflect::get(env, &name.into()).ok()?.as_string()
}

struct WorkerHost<'a> {
    secrets: &'a Secrets,
    has_admin: bool,
}

impl Host for WorkerHost<'_> {
    fn secret(&self, name: &str) -> Option<String> {
        self.secrets.get(name)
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

    fn asks_users(&self) -> bool {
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
