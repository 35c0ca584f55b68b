//! Policies for well-known servers, to copy and to extend. Each comes with its tests.

use super::ToolList;

/// One ready policy.
#[derive(Debug)]
#[non_exhaustive]
pub struct ReadyPolicy {
    /// Its name, which is that of its files without `.yaml` and `.test.yaml`.
    pub name: &'static str,
    /// The repository of the server that it was written for.
    pub server: &'static str,
    /// The text of the policy.
    pub policy: &'static str,
    /// The text of its tests.
    pub tests: &'static str,
    /// Tools that, all together, only this server has.
    signature: &'static str,
}

macro_rules! ready {
    ($name:literal, $server:literal, $signature:literal) => {
        ReadyPolicy {
            name: $name,
            server: $server,
            policy: include_str!(concat!($name, ".yaml")),
            tests: include_str!(concat!($name, ".test.yaml")),
            signature: $signature,
        }
    };
}

/// Every ready policy, by name.
pub const ALL: &[ReadyPolicy] = &[
    ready!(
        "filesystem",
        "modelcontextprotocol/servers",
        "read_multiple_files directory_tree list_allowed_directories"
    ),
    ready!("freqtrade", "kukapay/freqtrade-mcp", "fetch_bot_status fetch_whitelist place_trade"),
    ready!(
        "github",
        "github/github-mcp-server",
        "get_file_contents pull_request_read list_commits"
    ),
    ready!("kis", "soyjefu/kis-mcp", "domestic_stock overseas_stock etfetn"),
    ready!(
        "kiwoom",
        "kwonsw812/kiwoom-mcp",
        "get_deposit_detail get_unfilled_orders place_buy_order"
    ),
    ready!(
        "pineforge",
        "pineforge-4pass/pineforge-backtest-mcp",
        "transpile_pine backtest_pine backtest_pine_grid"
    ),
    ready!(
        "quantconnect",
        "QuantConnect/mcp-server",
        "create_compile read_backtest read_lean_versions"
    ),
];

/// The ready policy of this name.
pub fn find(name: &str) -> Option<&'static ReadyPolicy> {
    ALL.iter().find(|ready| ready.name.eq_ignore_ascii_case(name))
}

/// The ready policy for the server that gave this list.
pub(super) fn fitting(list: &ToolList) -> Option<&'static ReadyPolicy> {
    ALL.iter().find(|ready| ready.signature.split(' ').all(|name| list.get(name).is_some()))
}
