//! The memory store behind the wire format, for the contract suite: a request on each line of
//! standard input, and its answer on a line of standard output.

use std::error::Error;
use std::io;
use std::time::SystemTime;

use toolweir::Timestamp;
use toolweir::ledger::{MemoryStore, Request};

fn main() -> Result<(), Box<dyn Error>> {
    let mut store = MemoryStore::default();
    for line in io::stdin().lines() {
        let request = Request::decode(line?.as_bytes())?;
        let now = Timestamp::default().after(SystemTime::UNIX_EPOCH.elapsed()?);
        println!("{}", store.apply(&request, now).encode());
    }
    Ok(())
}
