//! The routes of the admin API, and the role that each needs.

use super::{
    AccessError, Backend, Database, Fault, Request, Response, Settings, TOKEN_VARIABLE, log,
};
use crate::Timestamp;

/// The admin API and the console.
#[derive(Clone, Debug)]
pub struct Api {
    settings: Settings,
}

impl Api {
    /// `token` is the value of [`TOKEN_VARIABLE`]. With no token there and no admin in the
    /// settings, every request is refused.
    pub fn new(mut settings: Settings, token: Option<&str>) -> Result<Self, AccessError> {
        if let Some(token) = token.map(str::trim).filter(|token| !token.is_empty()) {
            settings.add_built_in_admin(token)?;
        }
        Ok(Self { settings })
    }

    /// Whether anyone has a token.
    pub fn is_open(&self) -> bool {
        !self.settings.admins.is_empty()
    }

    /// Answers a request.
    pub async fn handle(&self, backend: &impl Backend, request: Request<'_>) -> Response {
        if !self.is_open() {
            let how = format!("set {TOKEN_VARIABLE}, or name `admins` in the config");
            return Response::error(403, format!("the admin API is closed: {how}"));
        }
        let Some(admin) = request.authorization.and_then(|value| self.settings.identify(value))
        else {
            return Response::error(401, "this needs an admin's token")
                .with("www-authenticate", "Bearer");
        };
        match (request.method, request.path) {
            ("GET", "/admin/api/me") => Response::json(&(admin, &self.settings.names)),
            ("GET", "/admin/api/audit/head") => {
                log::head(backend).await.map_or_else(Response::from, |head| Response::json(&head))
            }
            _ => Response::error(404, "there is no such route"),
        }
    }

    /// Removes some entries that are past the log's retention, and says how many. Call it again
    /// soon if that is not 0.
    pub async fn prune(&self, database: &impl Database, now: Timestamp) -> Result<u64, Fault> {
        match self.settings.retention {
            Some(keep) => log::retire(database, keep, now).await,
            None => Ok(0),
        }
    }
}
