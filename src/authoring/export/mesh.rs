//! What the exports for Kubernetes share: their options, their checks and the ledger.

use minijinja::{Value, context};

use super::filter::{Filter, Placement};
use super::template::template;
use super::{Export, ExportError, File};
use crate::config::{Config, Url};
use crate::text::{hex, quote, sha256};

pub(super) const LEDGER_PORT: u16 = 8470;

/// The most that Kubernetes allows in a ConfigMap. Any other object has little more.
const MAX_CONFIG_BYTES: usize = 1 << 20;

/// What a config does not say of a cluster.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MeshOptions {
    /// The namespace of the MCP server, and of all that is exported.
    pub namespace: String,
    /// The MCP server's Service.
    pub service: String,
    /// The MCP server's port: its container's for Istio, its Service's for Envoy Gateway.
    pub port: u16,
    /// The filter's OCI image.
    pub image: String,
    /// The Secret with which to pull the images.
    pub pull_secret: Option<String>,
    /// Which of the config's servers to guard.
    pub server: Option<String>,
    /// An image whose entry point is `toolweir`, to run the ledger from.
    pub ledger_image: Option<String>,
    /// Whether the ledger keeps its data in PostgreSQL, and not in SQLite on a volume.
    pub has_postgres: bool,
    /// What the cluster's DNS names end in.
    pub cluster_domain: String,
}

impl MeshOptions {
    /// The options that have no default.
    pub fn new(namespace: &str, service: &str, port: u16, image: &str) -> Self {
        Self {
            namespace: namespace.into(),
            service: service.into(),
            port,
            image: image.into(),
            pull_secret: None,
            server: None,
            ledger_image: None,
            has_postgres: false,
            cluster_domain: "cluster.local".into(),
        }
    }
}

/// A config and options that have been checked against each other.
pub(super) struct Mesh<'a> {
    pub(super) filter: Filter<'a>,
    options: &'a MeshOptions,
}

impl<'a> Mesh<'a> {
    pub(super) fn new(config: &'a Config, options: &'a MeshOptions) -> Result<Self, ExportError> {
        check_label("--namespace", &options.namespace, 63)?;
        // Resources are called toolweir-SERVICE, which must still fit in a label.
        check_label("--service", &options.service, 54)?;
        check_name("--cluster-domain", &options.cluster_domain)?;
        options.pull_secret.iter().try_for_each(|name| check_name("--pull-secret", name))?;
        check_image("--image", options.image.trim_start_matches("oci://"))?;
        options.ledger_image.iter().try_for_each(|image| check_image("--ledger-image", image))?;
        if options.port == 0 {
            return Err(ExportError("--port must be from 1 to 65535".into()));
        }
        // A config that names a cluster itself has a ledger that runs elsewhere.
        let has_ledger = options.ledger_image.is_some() || config.settings.ledger_cluster.is_some();
        let filter = Filter::new(config, options.server.as_deref(), has_ledger)?;
        filter.check_ledger("add a ledger with --ledger-image")?;
        Ok(Self { filter, options })
    }

    /// The host name of the ledger, if it is exported too.
    pub(super) fn ledger_host(&self) -> Option<String> {
        self.options.ledger_image.is_some().then(|| self.host_of("toolweir-ledger"))
    }

    /// The values that any manifest may need.
    pub(super) fn context(&self) -> Value {
        let MeshOptions { namespace, service, port, image, pull_secret, .. } = self.options;
        context! {
            host => self.host_of(service),
            image => format!("oci://{}", image.trim_start_matches("oci://")),
            name => format!("toolweir-{service}"),
            namespace,
            port => *port,
            pull_secret => pull_secret.as_deref(),
            service,
            ..self.filter.context()
        }
    }

    /// The filter's config. Neither mesh lets it hold headers, or prints its filter state.
    pub(super) fn document(
        &self,
        ledger_cluster: Option<&str>,
        otlp_cluster: Option<&str>,
        ledger_paths: &[&str],
        endpoint_paths: &[String],
    ) -> Result<String, ExportError> {
        self.filter.document(&Placement {
            hold_headers: false,
            audit_to: "log",
            ledger_cluster,
            otlp_cluster,
            ledger_paths,
            endpoint_paths,
            adds_query: false,
        })
    }

    /// The collector, unless the config names a cluster for it itself.
    pub(super) fn collector(&self) -> Option<&Url> {
        let otlp = self.filter.config.settings.otlp.as_ref();
        otlp.filter(|otlp| otlp.cluster.is_none()).map(|otlp| &otlp.endpoint)
    }

    /// For an export that cannot route the sign-in pages itself.
    pub(super) fn sign_in_warning(&self) -> Option<String> {
        let warning = "people sign in at /toolweir/oauth/ on the origin of public_url: route that prefix to the ledger";
        (!self.filter.sign_in_pages().is_empty()).then(|| warning.into())
    }

    /// Adds the ledger's manifest and the warnings to a mesh's own files.
    pub(super) fn export(&self, mut files: Vec<File>) -> Result<Export, ExportError> {
        if let Some(image) = &self.options.ledger_image {
            files.push(self.ledger(image)?);
        }
        let config_bytes = self.filter.config.bundle().len();
        let mut warnings = Vec::from_iter(over_limit("bytes", config_bytes, MAX_CONFIG_BYTES));
        if self.options.ledger_image.is_some() {
            let secrets = self.filter.config.client_secrets().map(quote);
            warnings.extend(
                secrets.map(|name| {
                    format!("the ledger needs {name} in the Secret \"toolweir-admin\"")
                }),
            );
        }
        if !self.filter.has_ledger {
            warnings.extend(self.per_replica_warnings());
        }
        Ok(Export { files, warnings, secrets: self.filter.secrets() })
    }

    fn host_of(&self, service: &str) -> String {
        format!("{service}.{}.svc.{}", self.options.namespace, self.options.cluster_domain)
    }

    fn ledger(&self, ledger_image: &str) -> Result<File, ExportError> {
        let config = self.filter.config.bundle();
        template!("ledger.yaml").file(context! {
            config_hash => hex(&sha256(config.as_bytes())),
            config,
            has_postgres => self.options.has_postgres,
            needs_secret => self.filter.config.settings.is_live || self.filter.config.has_oauth(),
            ledger_image,
            ledger_port => LEDGER_PORT,
            ..self.context()
        })
    }

    fn per_replica_warnings(&self) -> Vec<String> {
        let mut policies = Vec::from_iter(self.filter.policies());
        policies.sort_by_key(|named| &named.name);
        policies.dedup_by_key(|named| &named.name);
        let mut warnings = Vec::new();
        for named in policies {
            let rules = || named.policy.all_rules();
            let limit = rules().flat_map(|rules| &rules.limits).next().map(|limit| {
                (&limit.rule, "each replica counts for itself, so N replicas allow N times as much")
            });
            let history = rules().flat_map(|rules| &rules.history).next().map(|history| {
                (&history.rule, "each replica knows only of the calls that it has seen itself")
            });
            let note = rules().flat_map(|rules| &rules.remember).next().map(|note| {
                (&note.rule, "each replica has only the notes that it has made itself")
            });
            warnings.extend(limit.into_iter().chain(history).chain(note).map(|(rule, effect)| {
                format!(
                    "the policy {} keeps state at {}, and without a ledger {effect}: \
                     add one with --ledger-image",
                    quote(&named.name),
                    quote(rule.as_str()),
                )
            }));
        }
        warnings
    }
}

/// A warning if the config has more of something than the platform's resources can hold.
pub(super) fn over_limit(what: &str, count: usize, most: usize) -> Option<String> {
    (count > most).then(|| {
        format!(
            "the config has {count} {what}, and the limit is {most}: the cluster may reject one \
             resource and apply the rest, which can leave the server unguarded"
        )
    })
}

/// The value of `--path`, if it is a path and nothing more.
pub(super) fn given_path(path: &str) -> Result<String, ExportError> {
    let url = Url::parse(&format!("http://server{path}")).ok();
    url.map(|url| url.path).filter(|parsed| parsed == path).ok_or_else(|| {
        ExportError(format!("--path takes a path such as /mcp, not {}", quote(path)))
    })
}

fn check_label(option: &str, label: &str, most: usize) -> Result<(), ExportError> {
    if is_label(label) && label.len() <= most {
        return Ok(());
    }
    Err(ExportError(format!(
        "{option} takes up to {most} of a-z, 0-9 and -, with no - at either end, not {}",
        quote(label)
    )))
}

/// The name of a Kubernetes object, or a domain.
pub(super) fn check_name(option: &str, name: &str) -> Result<(), ExportError> {
    if name.len() <= 253 && name.split('.').all(is_label) {
        return Ok(());
    }
    Err(ExportError(format!("{option} takes a name of a-z, 0-9, - and ., not {}", quote(name))))
}

fn is_label(label: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !label.is_empty() && label.trim_matches('-') == label && label.bytes().all(is_plain)
}

fn check_image(option: &str, image: &str) -> Result<(), ExportError> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./:@".contains(&byte);
    if image.starts_with(|c: char| c.is_ascii_alphanumeric())
        && image.bytes().all(is_plain)
        && !image.contains("://")
    {
        return Ok(());
    }
    Err(ExportError(format!(
        "{option} takes an image in a registry, such as registry.example/toolweir:1, not {}",
        quote(image)
    )))
}
