//! A future for a promise, for the path of every call. `JsFuture` makes two closures each time,
//! and registers them with the garbage collector. Here all promises share one.

use std::cell::RefCell;
use std::future::poll_fn;
use std::task::{Poll, Waker};

use wasm_bindgen::prelude::*;
use worker::js_sys::{Function, Promise};

type Outcome = Result<JsValue, JsValue>;

#[wasm_bindgen]
extern "C" {
    type Callback;
    #[wasm_bindgen(method)]
    fn bind(
        this: &Callback,
        this_argument: Option<bool>,
        slot: usize,
        is_fulfilled: bool,
    ) -> Function;

    type Thenable;
    #[wasm_bindgen(method)]
    fn then(this: &Thenable, fulfilled: &Function, rejected: &Function);
}

enum Slot {
    Waiting(Option<Waker>),
    Settled(Outcome),
}

thread_local! {
    static SLOTS: RefCell<Vec<Slot>> = const { RefCell::new(Vec::new()) };
    static FREE_SLOTS: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
    static CALLBACK: Callback =
        Closure::<dyn Fn(usize, bool, JsValue)>::new(on_settled).into_js_value().unchecked_into();
}

/// What a promise settles to. Its slot is freed only then, which is enough: no task in this crate
/// drops this future once it awaits it.
pub(crate) async fn outcome_of(promise: &Promise) -> Outcome {
    let index = FREE_SLOTS.with_borrow_mut(Vec::pop).unwrap_or_else(|| {
        SLOTS.with_borrow_mut(|slots| {
            slots.push(Slot::Waiting(None));
            slots.len() - 1
        })
    });
    CALLBACK.with(|callback| {
        let [fulfilled, rejected] = [true, false].map(|it| callback.bind(None, index, it));
        promise.unchecked_ref::<Thenable>().then(&fulfilled, &rejected);
    });
    poll_fn(|context| match replace(index, Slot::Waiting(Some(context.waker().clone()))) {
        Some(Slot::Settled(outcome)) => {
            replace(index, Slot::Waiting(None));
            FREE_SLOTS.with_borrow_mut(|free| free.push(index));
            Poll::Ready(outcome)
        }
        _ => Poll::Pending,
    })
    .await
}

fn on_settled(index: usize, is_fulfilled: bool, value: JsValue) {
    let outcome = if is_fulfilled { Ok(value) } else { Err(value) };
    if let Some(Slot::Waiting(Some(waker))) = replace(index, Slot::Settled(outcome)) {
        waker.wake();
    }
}

fn replace(index: usize, slot: Slot) -> Option<Slot> {
    SLOTS.with_borrow_mut(|slots| Some(std::mem::replace(slots.get_mut(index)?, slot)))
}
