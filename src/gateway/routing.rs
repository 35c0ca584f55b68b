//! Which server a request is for, and where it is sent.

use std::sync::Arc;

use super::{CompiledConfig, RequestHead, Upstream};
use crate::mcp::{Cause, Refusal};

/// Where a host that routes by path sends a request. It may hold a secret.
#[derive(Clone)]
#[non_exhaustive]
pub struct Target {
    /// The whole URL. It is empty for a server that has a command.
    pub url: String,
    /// The service binding to send it through, in place of the network.
    pub service: Option<String>,
    /// For a host that [runs commands](super::Host::runs_commands): the program to send it to.
    pub command: Option<Arc<Command>>,
    /// Whether the host is to refuse a private address for it, if it can tell on connecting.
    pub must_be_public: bool,
}

/// A program that speaks MCP on its standard input and output. No shell reads it, and it may hold
/// secrets.
#[derive(Clone, Default, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub struct Command {
    /// The name of its server.
    pub server: String,
    /// A path, or a name to look up in `PATH`.
    pub program: String,
    /// The arguments.
    pub args: Vec<String>,
    /// The variables to set.
    pub env: Vec<(String, String)>,
    /// Its working folder, which may be relative to the config's.
    pub cwd: Option<String>,
}

impl CompiledConfig {
    pub(super) fn bypasses(&self, path: &[u8]) -> bool {
        self.settings.bypass.iter().any(|listed| listed.as_bytes() == path)
    }

    /// The server whose MCP endpoint is at this path.
    pub(super) fn route(&self, path: &[u8]) -> Result<&Arc<Upstream>, Refusal> {
        let path = path.strip_suffix(b"/").unwrap_or(path);
        if self.host.routes_by_path {
            let name = (path != b"/mcp").then(|| path.strip_prefix(b"/mcp/").unwrap_or_default());
            return self.upstream(name);
        }
        match &self.settings.endpoint_paths {
            Some(paths) if !paths.iter().any(|known| known.as_bytes() == path) => {
                let message = "No server is here: this path is not in endpoint_paths or bypass.";
                Err(Refusal::new(Cause::UnknownServer, message))
            }
            _ => self.upstream(None),
        }
    }

    /// The server of this name, or without one the server that the config makes the default.
    pub(super) fn upstream(&self, name: Option<&[u8]>) -> Result<&Arc<Upstream>, Refusal> {
        let named =
            |name| self.upstreams.iter().position(|upstream| upstream.name.as_bytes() == name);
        let index = name.map_or(self.settings.server, named);
        index.and_then(|index| self.upstreams.get(index)).ok_or_else(|| {
            Refusal::new(Cause::UnknownServer, "No server is here: use /mcp/ and a server's name.")
        })
    }

    /// Refuses a client's query where the server's URL has one too. To drop either could drop a
    /// `read_only=true`, and to join them would let the client override the operator's.
    pub(super) fn check_query(
        &self,
        head: &RequestHead<'_>,
        upstream: &Upstream,
    ) -> Result<(), Refusal> {
        let has_own = match &upstream.url {
            Some(url) => url.query.is_some(),
            None => self.settings.refuses_query,
        };
        if has_own && head.query.is_some_and(|query| !query.is_empty()) {
            let message = "This URL takes no query, since the server's url has one of its own. \
                           Remove the query, or have it added to the server's url.";
            return Err(Refusal::new(Cause::Query, message));
        }
        Ok(())
    }
}

impl Upstream {
    /// Where a request to the MCP endpoint goes.
    pub(super) fn endpoint_target(&self, head: &RequestHead<'_>) -> Option<Target> {
        let Some(url) = &self.url else {
            let command = Some(self.command.clone()?);
            return Some(Target {
                url: String::new(),
                service: None,
                command,
                must_be_public: false,
            });
        };
        self.target(url.path.as_bytes(), url.query.as_deref().map(str::as_bytes).or(head.query))
    }

    /// Where a request for a path in `bypass` goes.
    pub(super) fn bypass_target(&self, head: &RequestHead<'_>) -> Option<Target> {
        self.target(head.path, head.query)
    }

    fn target(&self, path: &[u8], query: Option<&[u8]>) -> Option<Target> {
        let mut url = self.url.as_ref()?.origin() + &String::from_utf8_lossy(path);
        if let Some(query) = query {
            url.push('?');
            url.push_str(&String::from_utf8_lossy(query));
        }
        let (service, must_be_public) = (self.service.clone(), self.must_be_public);
        Some(Target { url, service, command: None, must_be_public })
    }
}
