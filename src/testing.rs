//! What the property tests share.

pub(crate) mod policies;

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

thread_local! {
    /// The keys that the loaders have asked each kind of object for.
    pub(crate) static KEYS: RefCell<BTreeSet<BTreeSet<String>>> = RefCell::default();
}

pub(crate) fn note_keys(keys: &[&str]) {
    KEYS.with_borrow_mut(|all| all.insert(keys.iter().map(|key| key.to_string()).collect()));
}

/// The same cases on every run.
pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(0x7001_3e12);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

pub(crate) fn any_json() -> impl Strategy<Value = Value> {
    let text = r#"[a-c"\\/\[\]{}:, \n\x01é😀]{0,4}"#;
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f32>().prop_map(Value::from),
        text.prop_map(Value::from),
    ];
    scalar.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text, inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}
