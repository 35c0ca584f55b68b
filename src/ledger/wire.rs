//! Requests, answers and batches between a gateway and a store in another process.
//!
//! Each is `{"version": 1, "body": ...}`.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Answer, Change, Request};

/// Where a [`Request`] is posted. The response is its [`Answer`].
pub const APPLY_PATH: &str = "/ledger/apply";
/// Where a [`Batch`] is posted. A status of 204 says that it is stored.
pub const AUDIT_PATH: &str = "/ledger/audit";

const VERSION: u32 = 1;

/// Records for the audit log, each a JSON object. A batch may be sent again after a failure: the
/// log keeps one record for each pair of `kind` and `request_id`.
#[derive(Clone, Debug)]
pub struct Batch {
    /// What the queue that it came from knows it by.
    pub(crate) id: u64,
    pub(crate) records: Vec<String>,
}

/// Why bytes are not a message of the ledger's.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WireError {
    /// The sender is a later release.
    #[error("the message has format version {0}, and this release reads only {VERSION}")]
    Version(u32),
    /// Where it stops making sense. The text is not quoted, as it may hold arguments.
    #[error("the message is malformed near byte {0}")]
    Malformed(usize),
    /// An account or a key is not printable ASCII, or is too long.
    #[error("the message names an account or an entry that no gateway would")]
    Name,
}

#[derive(Deserialize, Serialize)]
struct Envelope<T> {
    version: u32,
    body: T,
}

impl Request {
    /// The bytes to send.
    pub fn encode(&self) -> String {
        encode(self)
    }

    /// Reads what [`Self::encode`] wrote.
    pub fn decode(bytes: &[u8]) -> Result<Self, WireError> {
        let request: Self = decode(bytes)?;
        let is_name = |name: &str| {
            (1..=2_048).contains(&name.len()) && name.bytes().all(|b| b.is_ascii_graphic())
        };
        let mut names = request.operation.keys();
        if let Change::RequestApproval(approval) = &request.operation.change {
            names.push(&approval.digest);
        }
        let is_sound = is_name(&request.account) && names.into_iter().all(is_name);
        if is_sound { Ok(request) } else { Err(WireError::Name) }
    }
}

impl Answer {
    /// The bytes to send.
    pub fn encode(&self) -> String {
        encode(self)
    }

    /// Reads what [`Self::encode`] wrote.
    pub fn decode(bytes: &[u8]) -> Result<Self, WireError> {
        decode(bytes)
    }
}

impl Batch {
    /// The records, oldest first.
    pub fn records(&self) -> &[String] {
        &self.records
    }

    /// The bytes to send.
    pub fn encode(&self) -> String {
        format!(r#"{{"version":{VERSION},"body":[{}]}}"#, self.records.join(","))
    }

    /// Reads what [`Self::encode`] wrote.
    pub fn decode(bytes: &[u8]) -> Result<Self, WireError> {
        let records: Vec<Box<RawValue>> = decode(bytes)?;
        Ok(Self {
            id: 0,
            records: records.into_iter().map(|record| Box::<str>::from(record).into()).collect(),
        })
    }
}

fn encode(body: &impl Serialize) -> String {
    serde_json::to_string(&Envelope { version: VERSION, body }).unwrap_or_default()
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, WireError> {
    let malformed = |error: serde_json::Error| WireError::Malformed(error.column());
    match serde_json::from_slice::<Envelope<&RawValue>>(bytes).map_err(malformed)? {
        Envelope { version: VERSION, body } => serde_json::from_str(body.get()).map_err(malformed),
        Envelope { version, .. } => Err(WireError::Version(version)),
    }
}
