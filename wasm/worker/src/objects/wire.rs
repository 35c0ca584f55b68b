//! SQL and its results, as JSON between an isolate and the log's object. Other releases read it too.

use serde_json::Value as Json;
use toolweir::admin::{Row, Statement, Value};
use worker::Result;

/// A statement's text and its values.
pub(super) type Sql = (String, Vec<Json>);

pub(super) fn encode_statement(statement: &Statement) -> Sql {
    (statement.sql.clone(), encode_row(&statement.values))
}

pub(super) fn encode_row(row: &[Value]) -> Vec<Json> {
    let encode = |value: &Value| match value {
        Value::Integer(number) => Json::from(*number),
        Value::Text(text) => Json::from(text.as_str()),
    };
    row.iter().map(encode).collect()
}

pub(super) fn decode_row(row: Vec<Json>) -> Row {
    let decode = |value| match value {
        Json::String(text) => Value::Text(text),
        // The core refuses a negative number as a damaged row.
        other => Value::Integer(other.as_i64().unwrap_or(-1)),
    };
    row.into_iter().map(decode).collect()
}

pub(super) fn decode_rows(json: &str) -> Result<Vec<Row>> {
    Ok(serde_json::from_str::<Vec<_>>(json)?.into_iter().map(decode_row).collect())
}
