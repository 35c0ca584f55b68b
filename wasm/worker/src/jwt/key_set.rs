//! An issuer's keys, fetched from its `jwks_url`. Anyone can send a token that names the issuer, so
//! one request at a time fetches them, and never soon after the last.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use toolweir::Timestamp;
use toolweir::gateway::Issuer;
use toolweir::gateway::jwt::{self, FETCH_TIMEOUT, Token};
use wasm_bindgen::JsCast;
use worker::web_sys::{AbortSignal, Response};
use worker::{Delay, Result};

use super::key::Key;
use crate::timer::{now, within};
use crate::{http, js, log_error};

/// How often a request looks whether another's fetch has ended. It cannot share that request's I/O.
const POLL_INTERVAL: Duration = Duration::from_millis(25);

pub(super) struct KeySet {
    pub(super) issuer: String,
    url: String,
    keys: RefCell<Vec<Rc<Key>>>,
    expires: Cell<Timestamp>,
    /// Until this time, a fetch is under way.
    fetching_until: Cell<Timestamp>,
    paused_until: Cell<Timestamp>,
}

impl KeySet {
    pub(super) fn new(issuer: &Issuer) -> Self {
        Self {
            issuer: issuer.issuer.clone(),
            url: issuer.jwks_url.clone(),
            keys: RefCell::default(),
            expires: Cell::default(),
            fetching_until: Cell::default(),
            paused_until: Cell::default(),
        }
    }

    /// The keys that may have signed a token. If none is known, the set is fetched again.
    pub(super) async fn find(&self, token: &Token<'_>) -> Vec<Rc<Key>> {
        let known = self.known(token);
        if !known.is_empty() {
            return known;
        }
        let others_fetch = self.fetching_until.get();
        if now() < others_fetch {
            while self.fetching_until.get() == others_fetch && now() < others_fetch {
                Delay::from(POLL_INTERVAL).await;
            }
        } else if now() >= self.paused_until.get() {
            self.refresh().await;
        }
        self.known(token)
    }

    fn known(&self, token: &Token<'_>) -> Vec<Rc<Key>> {
        if now() >= self.expires.get() {
            return Vec::new();
        }
        let keys = self.keys.borrow();
        keys.iter().filter(|key| key.jwk.fits(token)).take(jwt::MAX_CANDIDATES).cloned().collect()
    }

    async fn refresh(&self) {
        self.fetching_until.set(now().after(FETCH_TIMEOUT));
        let pause = match self.fetch().await {
            Ok(keys) => {
                self.keys.replace(keys);
                self.expires.set(now().after(jwt::MAX_KEY_AGE));
                jwt::PAUSE_AFTER_FETCH
            }
            Err(error) => {
                log_error(&format!("the keys of {} cannot be had", self.issuer), error);
                jwt::PAUSE_AFTER_FAILURE
            }
        };
        self.paused_until.set(now().after(pause));
        self.fetching_until.take();
    }

    async fn fetch(&self) -> Result<Vec<Rc<Key>>> {
        let init = http::request_init(&"GET".into());
        let accept = [("accept", jwt::KEY_SET_TYPES)];
        init.set_headers(&http::headers(&accept)?.into());
        init.set_signal(Some(&AbortSignal::timeout_with_f64(FETCH_TIMEOUT.as_millis() as f64)));
        let response: Response =
            within(FETCH_TIMEOUT, &js::fetch(&self.url, &init)?).await?.unchecked_into();
        if response.status() != 200 {
            http::discard(&response);
            return Err(format!("the issuer answers {}", response.status()).into());
        }
        let text = within(FETCH_TIMEOUT, &response.text()?).await?.as_string().unwrap_or_default();
        Ok(jwt::Key::parse_set(text.as_bytes())?.into_iter().map(Key::new).map(Rc::new).collect())
    }
}
