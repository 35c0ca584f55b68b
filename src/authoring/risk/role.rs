//! The parts that a tool can play when an injected instruction sends private data out.

use serde::{Deserialize, Serialize};

use super::category::Evidence;
use super::lexicon::Class;
use super::{Category, Operations};

/// One of the three things that a leak needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "LeakRole"))]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// It gives the model data that others should not see.
    PrivateData,
    /// It gives the model text that strangers can write.
    StrangersText,
    /// It can carry data to where strangers see it.
    WayOut,
}

pub(super) fn roles(
    evidence: &Evidence<'_>,
    category: Category,
    operations: Option<&Operations>,
    is_sensitive: bool,
) -> Vec<Role> {
    let Evidence { name_words, arguments, .. } = evidence;
    let named = |class: Class| class.find(name_words).is_some();
    let mut each = operations.iter().flat_map(|operations| &operations.each);
    let reads = category == Category::Read || each.any(|it| it.category == Category::Read);
    let changes = category != Category::Read;
    // A pull request is read and written by strangers, as an issue is, and a push publishes.
    let is_shared = named(Class::Untrusted)
        || name_words.iter().any(|word| matches!(word.as_str(), "pull" | "push" | "gist"));
    let has_url = arguments.destination.is_some();
    let runs_code = changes && arguments.code.is_some();
    let is_private = is_sensitive || named(Class::Private) || named(Class::Store);
    let roles = [
        (Role::PrivateData, reads && is_private || runs_code),
        (Role::StrangersText, reads && is_shared || has_url && category != Category::Write),
        (Role::WayOut, has_url || runs_code || changes && (is_shared || named(Class::Outbound))),
    ];
    roles.into_iter().filter_map(|(role, holds)| holds.then_some(role)).collect()
}
