//! A seeded simulation of gateways that share a ledger, with every fault that they must survive.
//!
//! `SIMULATION_SEEDS=0..5000` runs those seeds in place of the first few.
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test fails by panicking"
)]

mod dice;
mod history;
mod policy;
mod promises;
mod store;
mod world;

use std::ops::Range;

use promises::Tally;
use world::World;

const USUAL_SEEDS: Range<u64> = 0..12;
/// In this run, a further round loses its approval to a retry and is then approved again.
const RARE_SEED: u64 = 114;
const STEPS: u64 = 4_000;

#[test]
fn no_fault_takes_a_counter_past_its_max_or_stretches_an_approval() {
    let mut tally = Tally::default();
    for seed in seeds() {
        let history = World::new(seed).run(STEPS);
        if let Err(breach) = promises::check(&history, &mut tally) {
            panic!("with SIMULATION_SEEDS={seed}..{}, {breach}", seed + 1);
        }
    }
    println!("{tally:#?}");
    assert!(tally.is_thorough(), "the runs never met some case that they are to check");
}

fn seeds() -> Vec<u64> {
    let Ok(text) = std::env::var("SIMULATION_SEEDS") else {
        return USUAL_SEEDS.chain([RARE_SEED]).collect();
    };
    let range = text.split_once("..").and_then(|(a, b)| Some(a.parse().ok()?..b.parse().ok()?));
    range.expect("SIMULATION_SEEDS is a range, such as 0..5000").collect()
}
