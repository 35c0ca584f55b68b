//! What the exports for Kubernetes share: their options, the filter's config and the ledger.

use super::envoy::{check_needs_no_ledger, policies_of, secrets_of};
use super::{ExportError, File, guarded_server, render, scalar};
use crate::config::Config;
use crate::config::Server;
use crate::document::Value;
use crate::text::{hex, quote, sha256};

pub(super) const LEDGER_PORT: u16 = 8470;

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

/// What to apply to a cluster, and what to know before doing so.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Manifests {
    /// The files to write.
    pub files: Vec<File>,
    /// Where the policy will mean less in this cluster than it says.
    pub warnings: Vec<String>,
    /// The keys that the proxies' Secret `toolweir` must have.
    pub secrets: Vec<String>,
}

/// A config and options that have been checked against each other.
pub(super) struct Mesh<'a> {
    pub(super) config: &'a Config,
    pub(super) options: &'a MeshOptions,
    pub(super) server: &'a Server,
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
        let server = guarded_server(config, options.server.as_deref())?;
        let mesh = Self { config, options, server };
        if !mesh.has_ledger() {
            check_needs_no_ledger(config, server, "add a ledger with --ledger-image")?;
        }
        Ok(mesh)
    }

    /// A config that names a cluster itself has a ledger that runs elsewhere.
    fn has_ledger(&self) -> bool {
        self.options.ledger_image.is_some() || self.config.settings.ledger_cluster.is_some()
    }

    pub(super) fn secrets(&self) -> Vec<&'a str> {
        secrets_of(self.config, self.server, self.has_ledger())
    }

    /// The secrets, as the `env` of a proxy's container.
    pub(super) fn environment(&self) -> String {
        let variable = |name| render(include_str!("mesh/secret.yaml"), &[("name", &scalar(name))]);
        self.secrets().into_iter().map(variable).collect()
    }

    pub(super) fn host_of(&self, service: &str) -> String {
        format!("{service}.{}.svc.{}", self.options.namespace, self.options.cluster_domain)
    }

    /// The host name of the ledger, if it is exported too.
    pub(super) fn ledger_host(&self) -> Option<String> {
        self.options.ledger_image.is_some().then(|| self.host_of("toolweir-ledger"))
    }

    /// Fills a template with `values`, and with what any manifest may need.
    pub(super) fn render(&self, template: &str, values: &[(&str, &str)]) -> String {
        let MeshOptions { namespace, service, port, image, .. } = self.options;
        let image = format!("oci://{}", image.trim_start_matches("oci://"));
        let shared = [
            ("buffer", &*super::envoy::buffer_bytes(self.config).to_string()),
            ("host", &self.host_of(service)),
            ("image", &scalar(&image)),
            ("name", &format!("toolweir-{service}")),
            ("namespace", &scalar(namespace)),
            ("port", &port.to_string()),
        ];
        render(template, &[values, &shared].concat())
    }

    /// The filter's config. Neither mesh lets it hold headers, or prints its filter state.
    pub(super) fn document(&self, ledger_cluster: Option<&str>) -> String {
        let text = |text: &str| Value::String(text.into());
        let mut settings = vec![("hold_headers", Value::Bool(false)), ("audit_to", text("log"))];
        settings
            .extend((self.config.servers.len() > 1).then(|| ("server", text(&self.server.name))));
        settings.extend(ledger_cluster.map(|name| ("ledger_cluster", text(name))));
        self.config.bundle_with(settings.into_iter().map(|(key, value)| (vec![key], value)))
    }

    /// Adds the ledger and the warnings to a mesh's own files.
    pub(super) fn finish(&self, mut files: Vec<File>) -> Manifests {
        let ledger = self.options.ledger_image.as_deref().map(|image| self.ledger(image));
        files.extend(ledger.map(|text| File { path: "ledger.yaml".into(), text }));
        let warnings = if self.has_ledger() { Vec::new() } else { self.per_replica_warnings() };
        Manifests { files, warnings, secrets: self.secrets().into_iter().map(Into::into).collect() }
    }

    fn ledger(&self, image: &str) -> String {
        let (config, is_sqlite) = (self.config.bundle(), !self.options.has_postgres);
        let for_sqlite = |text: &'static str| if is_sqlite { text } else { "" };
        let (scale, database) = match is_sqlite {
            true => (
                "# SQLite has one writer. With PostgreSQL there may be more.\n\
                 replicas: 1\nstrategy: { type: Recreate }",
                "- { name: TOOLWEIR_LEDGER_DATABASE, value: /data/ledger.db }".into(),
            ),
            false => (
                "replicas: 2",
                render(include_str!("mesh/secret.yaml"), &[("name", "TOOLWEIR_LEDGER_DATABASE")]),
            ),
        };
        let pull_secret = self.options.pull_secret.as_deref().map(scalar);
        let pull_secret = pull_secret.map(|name| format!("imagePullSecrets: [{{ name: {name} }}]"));
        let volume = "- { name: data, persistentVolumeClaim: { claimName: toolweir-ledger } }";
        self.render(
            include_str!("mesh/ledger.yaml"),
            &[
                ("claim", &self.render(for_sqlite(include_str!("mesh/claim.yaml")), &[])),
                ("config", &config),
                ("config_hash", &scalar(&hex(&sha256(config.as_bytes())))),
                ("database", &database),
                ("ledger_image", &scalar(image)),
                ("ledger_port", &LEDGER_PORT.to_string()),
                ("mount", for_sqlite("- { name: data, mountPath: /data }")),
                ("pull_secret", &pull_secret.unwrap_or_default()),
                ("scale", scale),
                ("volume", for_sqlite(volume)),
            ],
        )
    }

    fn per_replica_warnings(&self) -> Vec<String> {
        let mut policies = Vec::from_iter(policies_of(self.config, self.server));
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
            warnings.extend(limit.into_iter().chain(history).map(|(rule, effect)| {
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
