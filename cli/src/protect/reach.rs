//! Whether a server could write the files that guard it, judged by its tools and its command line.

use std::fs;
use std::path::{Path, PathBuf};

use toolweir::authoring::record::ScanRecord;
use toolweir::authoring::risk::Category;
use toolweir::authoring::{Tool, ToolList};

use crate::scan::Program;
use crate::scan::target::Address;

/// Arguments that name a file.
const PATH_WORDS: [&str; 6] =
    ["path", "filename", "file_name", "directory", "destination", "folder"];
/// Arguments that are a program to run.
const CODE_WORDS: [&str; 4] = ["command", "cmd", "code", "script"];
/// Arguments which show that a tool's files are in some service, and not on this machine.
const ELSEWHERE_WORDS: [&str; 6] = ["repo", "bucket", "project_id", "projectid", "drive", "branch"];

/// A file or folder whose change would loosen the guard, and what a warning calls it.
pub(super) type Guarded<'a> = (&'a str, &'a Path);

pub(super) fn warning(
    address: &Address,
    list: &ToolList,
    record: &ScanRecord,
    guarded: &[Guarded<'_>],
) -> Option<String> {
    let folders = match address {
        Address::Stdio(program) => named_folders(program),
        Address::Http(endpoint) if endpoint.is_local() => Vec::new(),
        _ => return None,
    };
    let tools = || list.tools.iter().zip(&record.tools);
    let runs =
        tools().find(|(tool, it)| it.category == Category::Execute && takes(tool, &CODE_WORDS));
    let writes = tools().find(|(tool, it)| {
        it.category != Category::Read && takes(tool, &PATH_WORDS) && !takes(tool, &ELSEWHERE_WORDS)
    });
    let is_reached = |path: &Path| {
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        runs.is_some() || folders.is_empty() || folders.iter().any(|it| path.starts_with(it))
    };
    let reached: Vec<_> = guarded.iter().filter(|(_, it)| is_reached(it)).map(|it| it.0).collect();
    let (last, others) = reached.split_last()?;
    let what = if others.is_empty() {
        last.to_string()
    } else {
        format!("{} and {last}", others.join(", "))
    };
    let why = match (runs, writes) {
        (Some((tool, _)), _) => format!("{} runs what it is given", tool.name),
        (_, Some((tool, _))) if folders.is_empty() => {
            format!("{} takes a path, and its entry names no folder", tool.name)
        }
        (_, Some((tool, _))) => {
            format!("{} takes a path, in the folders that its entry names", tool.name)
        }
        (None, None) => return None,
    };
    Some(format!("it may be able to write {what}: {why}. Narrow it, in its entry or its policy"))
}

fn takes(tool: &Tool, words: &[&str]) -> bool {
    let arguments = tool.input_schema.get("properties").and_then(|it| it.as_object());
    let mut names = arguments.into_iter().flatten().map(|(name, _)| name.to_lowercase());
    names.any(|name| words.iter().any(|word| name.trim_end_matches('s').ends_with(word)))
}

/// The folders in a server's arguments, also as `--root=DIR` or in a container's `DIR:/mount`.
fn named_folders(program: &Program) -> Vec<PathBuf> {
    let words = program.args.iter().flat_map(|arg| {
        [arg.as_str()].into_iter().chain(arg.split([',', '='])).chain(arg.split(':').take(1))
    });
    let paths = words.filter(|word| !word.is_empty()).filter_map(|word| {
        let path = match word.strip_prefix('~') {
            Some(rest) => std::env::home_dir()?.join(rest.trim_start_matches(['/', '\\'])),
            None => program.cwd.as_deref().unwrap_or(Path::new(".")).join(word),
        };
        fs::canonicalize(path).ok()
    });
    paths.filter(|path| path.is_dir()).collect()
}
