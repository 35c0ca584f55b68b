//! Who may use the admin API, and how long its log is kept.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::{Config, Deployed, NamedPolicy, check_name, grant};
use crate::clock::parse_seconds;
use crate::document::{Fields, Member, Node, Reader};

/// The environment variable that holds the token of the admin named `admin`.
pub const ADMIN_TOKEN_VARIABLE: &str = "TOOLWEIR_ADMIN_TOKEN";

/// Who the holder of that token is, in the log and in a policy's `approvers`.
pub(crate) const BUILT_IN_ADMIN: &str = "admin";

/// What an admin may do. Each role may do all that the ones before it may.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Sees approvals, the log, usage and freezes.
    Viewer,
    /// Approves and denies calls.
    Approver,
    /// Freezes and unfreezes, and changes a live config.
    Admin,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a config says to the admin API. The default is that of no config.
#[derive(Clone, Debug, Default)]
pub struct AdminSettings {
    pub(crate) admins: Vec<Admin>,
    /// How long the log keeps an entry, if not for ever.
    pub(crate) retention: Option<Duration>,
    /// The names in the config. They are unknown if there is none.
    pub(crate) names: Option<KnownNames>,
    /// The hashes of every grant's tokens.
    pub(crate) grant_tokens: Vec<[u8; 32]>,
    /// Which policy holds for whom. It is empty if there is no config.
    pub(crate) assignments: Vec<Assignment>,
    /// Set if the config is live.
    pub(crate) live: Option<Arc<Deployed>>,
    #[cfg(feature = "authoring")]
    pub(crate) sign_in: Arc<super::sign_in::SignInSettings>,
}

/// The policy of one grant on one server.
#[derive(Clone, Debug)]
pub(crate) struct Assignment {
    pub(crate) grant: String,
    pub(crate) server: String,
    pub(crate) policy: Arc<NamedPolicy>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(crate) struct Admin {
    pub(crate) name: String,
    pub(crate) role: Role,
    #[serde(skip)]
    pub(crate) tokens: Vec<[u8; 32]>,
}

/// The servers and grants that a config names.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(crate) struct KnownNames {
    pub(crate) servers: Vec<String>,
    pub(crate) grants: Vec<String>,
}

const ROLES: [(&str, Role); 3] =
    [("viewer", Role::Viewer), ("approver", Role::Approver), ("admin", Role::Admin)];

/// Reads `admins` and `audit_retention`. The config's grants must have been read already.
pub(super) fn read(
    reader: &mut Reader<'_>,
    fields: &mut Fields<'_>,
    config: &Config,
) -> AdminSettings {
    let grant_tokens: Vec<_> = config.grants.iter().flat_map(|it| &it.tokens).copied().collect();
    let mut admins = Vec::<Admin>::new();
    for member in reader.entries(fields.optional("admins")) {
        let is_taken = |hash: &[u8; 32]| {
            grant_tokens.contains(hash) || admins.iter().any(|it| it.tokens.contains(hash))
        };
        let admin = admin(reader, member, is_taken);
        admins.extend(admin);
    }
    let anonymous = config.is_bare().then_some(super::ANONYMOUS);
    let names = KnownNames {
        servers: config.servers().map(String::from).collect(),
        grants: config.grants().chain(anonymous).map(String::from).collect(),
    };
    let retention = fields.optional("audit_retention").and_then(|node| retention(reader, node));
    let assignments = assignments(config);
    AdminSettings {
        admins,
        retention,
        names: Some(names),
        grant_tokens,
        assignments,
        ..AdminSettings::default()
    }
}

fn assignments(config: &Config) -> Vec<Assignment> {
    let assign = |grant: &str, server: &str, policy: &Arc<NamedPolicy>| Assignment {
        grant: grant.into(),
        server: server.into(),
        policy: policy.clone(),
    };
    if let Some(policy) = &config.bare {
        return config.servers().map(|server| assign(super::ANONYMOUS, server, policy)).collect();
    }
    let assigned = config.grants.iter().filter_map(|grant| {
        Some(assign(&grant.name, &config.servers.get(grant.server?)?.name, &grant.policy))
    });
    assigned.collect()
}

fn admin(
    reader: &mut Reader<'_>,
    member: &Member,
    is_taken: impl Fn(&[u8; 32]) -> bool,
) -> Option<Admin> {
    check_name(reader, member);
    if member.key == BUILT_IN_ADMIN {
        reader
            .error(&member.key_span, format!("this name is that of {ADMIN_TOKEN_VARIABLE}"))
            .help("use the person's own name");
    }
    reader.object(&member.node, |reader, fields| {
        let role = fields.required(reader, "role", "\"approver\"");
        let role = role.and_then(|node| reader.keyword(node, &ROLES));
        let hashes =
            fields.required(reader, "token_sha256", "the hash that `toolweir admin add` writes");
        let tokens = hashes?.one_or_many().iter().filter_map(|item| {
            let hash = grant::token_hash(reader, item)?;
            if is_taken(&hash) {
                reader
                    .error(&item.span, "a grant or another admin has this token too")
                    .help("give each admin a token of their own");
            }
            Some(hash)
        });
        Some(Admin { tokens: tokens.collect(), name: member.key.clone(), role: role? })
    })
}

/// Reads a number of days. A bare number is refused: as seconds, 90 would delete the log.
fn retention(reader: &mut Reader<'_>, node: &Node) -> Option<Duration> {
    let days = node.as_str().filter(|text| text.ends_with(['d', 'D'])).and_then(parse_seconds);
    let days = days.filter(|seconds| *seconds > 0);
    if days.is_none() {
        reader.expected(node, "a number of days").help("such as \"90d\"");
    }
    days.map(Duration::from_secs)
}
