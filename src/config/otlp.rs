//! Where spans and metrics are sent.

use super::{Template, Url, server};
use crate::document::{Fields, Reader};

#[derive(Debug, PartialEq)]
pub(crate) struct Otlp {
    /// A base URL, to which `/v1/traces` and `/v1/metrics` are added.
    pub(crate) endpoint: Url,
    pub(crate) headers: Vec<(String, Template)>,
    pub(crate) service_name: String,
    /// The Envoy cluster that reaches the endpoint.
    pub(crate) cluster: Option<String>,
}

impl Otlp {
    #[cfg(feature = "authoring")]
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
        self.headers.iter().flat_map(|(_, value)| value.secrets())
    }

    pub(super) fn read(reader: &mut Reader<'_>, fields: &mut Fields<'_>) -> Option<Self> {
        let node = fields.required(reader, "endpoint", "\"http://127.0.0.1:4318\"");
        let headers = server::headers(reader, fields.optional("headers"), None);
        let mut name = |key| fields.optional(key).and_then(|it| reader.name(it)).map(String::from);
        let (service_name, cluster) =
            (name("service_name").unwrap_or("toolweir".into()), name("cluster"));
        let parsed = Url::parse(reader.string(node?)?).and_then(|url| match url {
            _ if url.query.is_some() => Err("has a query"),
            _ if url.path.trim_end_matches('/').ends_with("/v1/traces") => {
                Err("ends in /v1/traces")
            }
            url => Ok(url),
        });
        let span = &node?.span;
        let failed = |flaw| {
            reader
                .error(span, format!("the URL {flaw}"))
                .help("give the collector's base URL, such as \"http://127.0.0.1:4318\"");
        };
        Some(Self { endpoint: parsed.map_err(failed).ok()?, headers, service_name, cluster })
    }
}
