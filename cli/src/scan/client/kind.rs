//! The MCP clients that are known by name, and where each keeps its configuration.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use etcetera::base_strategy::{BaseStrategy, choose_native_strategy};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Client {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    VsCode,
    Codex,
    Gemini,
    /// The file's path names no client, so every `${...}` that some client fills in is filled in.
    Other,
}

const VS_CODE_EDITIONS: [&str; 3] = ["Code", "Code - Insiders", "VSCodium"];
/// The folders, in a project or in the home folder, that belong to one client.
const FOLDERS: [(&str, &str, Client); 5] = [
    (".cursor", "mcp.json", Client::Cursor),
    (".vscode", "mcp.json", Client::VsCode),
    (".codex", "config.toml", Client::Codex),
    (".gemini", "settings.json", Client::Gemini),
    (".claude-plugin", "plugin.json", Client::ClaudeCode),
];

impl Client {
    /// The client that reads the file at this absolute path.
    pub(super) fn of(path: &Path) -> Self {
        // Codex is known by its syntax, since a JSON file in its folder is some other program's.
        if let Some(client) = Self::of_folder(path).filter(|&client| client != Self::Codex) {
            return client;
        }
        let is_in_vs_code =
            VS_CODE_EDITIONS.iter().any(|edition| is_under(path, &[edition, "User"]));
        match (path.file_name().and_then(OsStr::to_str), path.extension().and_then(OsStr::to_str)) {
            (Some("claude_desktop_config.json"), _) => Self::ClaudeDesktop,
            (Some(".mcp.json" | ".claude.json"), _) => Self::ClaudeCode,
            (Some("gemini-extension.json"), _) => Self::Gemini,
            (_, Some("toml")) => Self::Codex,
            (_, Some("code-workspace")) => Self::VsCode,
            _ if is_in_vs_code => Self::VsCode,
            _ => Self::Other,
        }
    }

    fn of_folder(path: &Path) -> Option<Self> {
        let folder = path.parent()?.file_name()?;
        FOLDERS.iter().find(|(name, ..)| folder == *name).map(|&(.., client)| client)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::ClaudeDesktop => "Claude Desktop",
            Self::ClaudeCode => "Claude Code",
            Self::Cursor => "Cursor",
            Self::VsCode => "VS Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Other => "the client",
        }
    }

    /// Whether `$` may start a variable in the file's strings.
    pub(crate) fn has_variables(self) -> bool {
        !matches!(self, Self::ClaudeDesktop | Self::Codex)
    }

    /// Whether its servers get its whole environment, and not only a few basics.
    pub(crate) fn shares_environment(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::VsCode)
    }
}

/// The project or plugin that the file at this absolute path belongs to. A user's own has none.
pub(super) fn project_of(path: &Path) -> Option<&Path> {
    let is_at_the_top =
        path.ends_with(".mcp.json") || path.extension().is_some_and(|it| it == "code-workspace");
    let folder = match Client::of_folder(path) {
        Some(_) => path.parent()?.parent()?,
        None => path.parent().filter(|_| is_at_the_top)?,
    };
    Some(folder).filter(|&folder| env::home_dir().is_none_or(|home| home != folder))
}

/// Every path at which a client looks, for this user and for the project in the current folder.
pub(crate) fn usual_paths() -> Vec<PathBuf> {
    let home = env::home_dir();
    let in_home = |name: &str| home.as_ref().map(|home| home.join(name));
    let chosen = |variable| env::var_os(variable).filter(|it| !it.is_empty()).map(PathBuf::from);
    // Desktop apps keep their settings in Application Support on macOS, and not in Preferences.
    let settings = choose_native_strategy()
        .map(|it| if cfg!(target_os = "macos") { it.data_dir() } else { it.config_dir() })
        .ok();
    // Windows gives an app from its Store a private copy of the settings folder.
    let store_settings = chosen("LOCALAPPDATA")
        .filter(|_| cfg!(windows))
        .map(|data| data.join(r"Packages\Claude_pzs8sxrjxfjjc\LocalCache\Roaming"));

    let mut paths = Vec::new();
    for settings in settings.iter().chain(&store_settings) {
        paths.push(settings.join("Claude").join("claude_desktop_config.json"));
    }
    paths.extend(chosen("CLAUDE_CONFIG_DIR").or(home.clone()).map(|it| it.join(".claude.json")));
    paths.extend(in_home(".cursor").map(|it| it.join("mcp.json")));
    for user in settings.iter().flat_map(|it| VS_CODE_EDITIONS.map(|name| it.join(name))) {
        paths.extend(["mcp.json", "settings.json"].map(|name| user.join("User").join(name)));
    }
    paths.extend(chosen("CODEX_HOME").or(in_home(".codex")).map(|it| it.join("config.toml")));
    paths.extend(in_home(".gemini").map(|it| it.join("settings.json")));
    if let Ok(project) = env::current_dir() {
        let own = FOLDERS.map(|(folder, name, _)| project.join(folder).join(name));
        for path in [project.join(".mcp.json")].into_iter().chain(own) {
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
    }
    paths
}

fn is_under(path: &Path, folders: &[&str]) -> bool {
    let folders = PathBuf::from_iter(folders);
    path.ancestors().any(|ancestor| ancestor.ends_with(&folders))
}
