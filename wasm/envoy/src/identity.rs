//! What Envoy itself has verified of a caller. No header is read here: a client writes those.

use std::collections::BTreeMap;

use prost::Message;
use prost_types::value::Kind;
use prost_types::{Struct, Value};

use crate::host;

const JWT_FILTER: &str = "envoy.filters.http.jwt_authn";

/// `envoy.config.core.v3.Metadata`. A part of it is given without types, but the whole is protobuf.
#[derive(Message)]
struct Metadata {
    #[prost(btree_map = "string, message", tag = "1")]
    filter_metadata: BTreeMap<String, Struct>,
}

/// The claims of each JWT that `jwt_authn` has verified, under whichever key a mesh keeps them.
pub(crate) fn claims() -> Vec<String> {
    let bytes = host::property(&["metadata"]).unwrap_or_default();
    let mut metadata = Metadata::decode(bytes.as_slice()).unwrap_or_default().filter_metadata;
    let payloads =
        metadata.remove(JWT_FILTER).unwrap_or_default().fields.into_values().map(to_json);
    payloads.filter(|claims| claims.get("iss").is_some()).map(|claims| claims.to_string()).collect()
}

/// The first URI in the client's certificate. The listener must have refused an untrusted one:
/// `peer_certificate_valid` cannot tell, as it is false on every resumed TLS session too.
pub(crate) fn peer() -> Option<String> {
    String::from_utf8(host::property(&["connection", "uri_san_peer_certificate"])?).ok()
}

fn to_json(value: Value) -> serde_json::Value {
    match value.kind {
        None | Some(Kind::NullValue(_)) => serde_json::Value::Null,
        Some(Kind::BoolValue(value)) => value.into(),
        Some(Kind::NumberValue(number)) => number.into(),
        Some(Kind::StringValue(text)) => text.into(),
        Some(Kind::ListValue(list)) => list.values.into_iter().map(to_json).collect(),
        Some(Kind::StructValue(object)) => {
            object.fields.into_iter().map(|(key, value)| (key, to_json(value))).collect()
        }
    }
}
