//! From a document's tree to a [`Policy`]: the top level and the rules of each tool.

mod approvers;
mod condition;
mod expr;
mod files;
mod limit;
mod list_file;
mod lists;
mod memory;
mod period;
mod results;
mod sequence;

pub(crate) use files::{Include, Loader, no_files};

use self::files::Place;
use self::lists::Lists;
use self::memory::NoteUses;
use super::access::{self, Access};
use super::names::{Glob, Names};
use super::path::{ARGUMENTS, Root};
use super::{Action, AllowedKeys, HistoryIndex, HistoryKind, Mode, Policy, Predicate, Rules};
use crate::document::{Fields, Member, Node, Pointer, Reader, Span, Value};
use crate::mcp::is_protocol_method;
use crate::text::{CURLY_QUOTES, fingerprint, is_invisible, quote};

pub(crate) const ACTIONS: [(&str, Action); 3] = [
    ("allow", Action::Allow),
    ("deny", Action::Deny),
    ("require_approval", Action::RequireApproval),
];

/// The top-level keys of a policy that decide.
pub(crate) const POLICY_KEYS: [&str; 13] = [
    "extends",
    "lists",
    "default",
    "mode",
    "hide",
    "hide_denied",
    "all_tools",
    "tools",
    "resources",
    "prompts",
    "methods",
    "pins",
    "redact",
];

/// One file of a policy, with those that it extends.
struct File {
    policy: Policy,
    /// Its tree, with the content of each file that it names in place of the path.
    bundled: Node,
    lists: Lists,
}

/// What the expressions in some part of a policy may name.
#[derive(Clone, Copy)]
struct Symbols<'s> {
    lists: &'s Lists,
    notes: &'s NoteUses,
    /// Whether `result` can be read.
    has_result: bool,
    /// Whether `item` and `name` can.
    has_item: bool,
}

impl Policy {
    /// Reads a policy that is a whole document, or stands in a file of tests.
    pub(crate) fn read_with(
        reader: &mut Reader<'_>,
        node: &Node,
        include: Include<'_>,
    ) -> Option<Self> {
        let mut loader = Loader::new(reader, include);
        let read = reader.object(node, |reader, fields| {
            read_version(reader, fields);
            loader.bare_policy(reader, fields, node)
        });
        loader.finish(reader);
        read.map(|(policy, _)| policy)
    }

    /// Reads a policy that names no other file.
    pub(crate) fn read(reader: &mut Reader<'_>, node: &Node) -> Option<Self> {
        Self::read_with(reader, node, &mut no_files)
    }
}

/// Reads all but the `version` of the object `node`.
fn file(
    reader: &mut Reader<'_>,
    fields: &mut Fields<'_>,
    node: &Node,
    loader: &mut Loader<'_>,
    place: &Place,
) -> Option<File> {
    let mut bundled = node.clone();
    let mut lists = Lists::default();
    let bases = fields.optional("extends").map(|node| {
        let (bases, value) = loader.bases(reader, node, place, &mut lists);
        bundled.set(&["extends"], value);
        bases
    });
    if let Some(node) = fields.optional("lists") {
        bundled.set(&["lists"], lists.read(reader, node, loader, place));
    }
    let symbols =
        Symbols { lists: &lists, notes: &loader.notes, has_result: false, has_item: false };

    let default = fields.required(reader, "default", "\"deny\"");
    let default =
        default.and_then(|node| reader.keyword(node, &[("allow", true), ("deny", false)]));
    let mut except = Names::default();
    let all_tools = fields.optional("all_tools").and_then(|node| {
        reader.object(node, |reader, fields| {
            except = tool_list(reader, fields.optional("except"));
            Some(rules(reader, fields, &place.root, place.root.join("all_tools"), symbols))
        })
    });
    let denies_by_default = default == Some(false);
    let (tools, tool_names) =
        tools(reader, fields.optional("tools"), &place.root, denies_by_default, symbols);
    let hide_denied = fields.optional("hide_denied").and_then(|node| reader.boolean(node));
    let uri_globs = [access::allowed_uri_glob, access::denied_uri_glob];
    let methods = fields.optional("methods");
    check_methods(reader, methods);
    let policy = Policy {
        hash: hash(&bundled),
        root: place.root.clone(),
        source: None,
        bases: bases.unwrap_or_default(),
        mode: mode(reader, fields),
        only_watches: false,
        hide: tool_list(reader, fields.optional("hide")),
        hide_denied: hide_denied.unwrap_or(false),
        all_tools,
        except,
        tools,
        tool_names,
        resources: access(reader, fields.optional("resources"), uri_globs),
        prompts: access(reader, fields.optional("prompts"), [Glob::new; 2]),
        methods: access(reader, methods, [Glob::new; 2]),
        pins: fields.optional("pins").and_then(|node| results::pins(reader, node)),
        redact: reader.list(fields.optional("redact"), |r, _, it| results::redaction(r, it)),
        history_index: HistoryIndex::default(),
        uses_memory: false,
        result_rule: None,
        allows_by_default: default?,
    };
    approvers::check(reader, &policy, node);
    memory::check_inherited(reader, &policy, node);
    lists.set_file_hash(&policy.hash);
    Some(File { policy, bundled, lists })
}

pub(crate) fn read_version(reader: &mut Reader<'_>, fields: &mut Fields<'_>) {
    let node = fields.required(reader, "version", "\"1\"");
    if let Some(node) = node.filter(|node| !matches!(&*node.canonical(), "1" | "\"1\"")) {
        reader.expected(node, "version \"1\"").help("\"1\" is the only version so far");
    }
}

/// The policy's hash. It covers the keys that decide, and not a bare policy's settings.
fn hash(node: &Node) -> String {
    let members = POLICY_KEYS.into_iter().filter_map(|key| Some((key, node.get(key)?.canonical())));
    let mut hash = fingerprint(crate::document::canonical_object(members).as_bytes());
    hash.truncate(16);
    hash
}

fn tools(
    reader: &mut Reader<'_>,
    node: Option<&Node>,
    root: &Pointer,
    denies_by_default: bool,
    symbols: Symbols<'_>,
) -> (Vec<Rules>, Names) {
    let (mut tools, mut names) = (Vec::new(), Names::default());
    if let Some(list @ Node { value: Value::List(items), .. }) = node {
        let first =
            items.first().and_then(|it| it.as_str().or_else(|| Some(&it.members().first()?.key)));
        let name = quote(first.filter(|name| *name != "name").unwrap_or("get_quote"));
        let help = format!("make each tool a key, with no dash or [ ], as in {name}: {{}}");
        reader.expected(list, "an object with a key for each tool").help(help);
        return (tools, names);
    }
    for Member { key, key_span, node } in reader.entries(node) {
        if is_outdented_rule(key, node) {
            reader
                .error(key_span, format!("{} stands where the name of a tool should", quote(key)))
                .help("indent it further than the tool that it is for");
            continue;
        }
        for pattern in key.split(',').map(str::trim) {
            check_name(reader, pattern, key_span);
            check_tool_name(reader, pattern, key_span);
            names.insert(tools.len(), Glob::new(pattern));
        }
        if denies_by_default
            && key.contains('*')
            && matches!(&node.value, Value::Object(m) if m.is_empty())
        {
            reader
                .warning(key_span, "a glob without an action permits nothing")
                .help("add \"action\": \"allow\" if these tools should be callable");
        }
        let rule = root.join("tools").join(key);
        tools.extend(
            reader.object(node, |reader, fields| Some(rules(reader, fields, root, rule, symbols))),
        );
    }
    (tools, names)
}

/// Whether a member of `tools` cannot be a tool's entry, and would be one of a tool's rules.
fn is_outdented_rule(key: &str, node: &Node) -> bool {
    const KEYS: &str = "action reason allowed_args require deny_if approve_if limits rate_limit \
                        not_after only_after approval failed_if remember forget";
    let is_rule = |key: &str| KEYS.split(' ').any(|known| known == key);
    let is_of_entry =
        |it: &Member| is_rule(&it.key) || ["description", "$schema"].contains(&&*it.key);
    let is_entry = matches!(&node.value, Value::Object(members) if members.iter().all(is_of_entry));
    is_rule(key) && !is_entry
}

fn rules(
    reader: &mut Reader<'_>,
    fields: &mut Fields<'_>,
    file: &Pointer,
    rule: Pointer,
    symbols: Symbols<'_>,
) -> Rules {
    let mut predicates = |key| {
        reader.list(fields.optional(key), |reader, i, node| {
            predicate(reader, node, rule.join(key).join(i), symbols)
        })
    };
    let (require, deny_if, approve_if) =
        (predicates("require"), predicates("deny_if"), predicates("approve_if"));
    let mut limits = reader.list(fields.optional("limits"), |reader, i, node| {
        limit::limit(reader, node, rule.join("limits").join(i), symbols)
    });
    let rate_limit = fields.optional("rate_limit");
    limits.extend(
        rate_limit.and_then(|node| limit::rate_limit(reader, node, rule.join("rate_limit"))),
    );
    let mut history = Vec::new();
    for kind in [HistoryKind::NotAfter, HistoryKind::OnlyAfter] {
        history.extend(reader.list(fields.optional(kind.key()), |reader, i, node| {
            sequence::history(reader, node, kind, rule.join(kind.key()).join(i), symbols)
        }));
    }
    Rules {
        action: fields.optional("action").and_then(|node| reader.keyword(node, &ACTIONS)),
        reason: message(reader, fields, "reason"),
        allowed_args: fields
            .optional("allowed_args")
            .map_or(Vec::new(), |node| allowed_args(reader, node, symbols)),
        mode: Mode::Enforce,
        require,
        deny_if,
        approve_if,
        limits: limits.into_iter().map(Into::into).collect(),
        history,
        approval: fields.optional("approval").and_then(|node| sequence::terms(reader, node)),
        failed_if: reader.list(fields.optional("failed_if"), |reader, i, node| {
            memory::failed_if(reader, node, rule.join("failed_if").join(i), symbols)
        }),
        remember: reader.list(fields.optional("remember"), |reader, i, node| {
            memory::remember(reader, node, rule.join("remember").join(i), symbols)
        }),
        forget: reader.list(fields.optional("forget"), |reader, i, node| {
            memory::forget(reader, node, rule.join("forget").join(i), symbols)
        }),
        file: file.clone(),
        rule,
    }
}

/// A list of the top-level names, or a map from the path of an object to its keys.
fn allowed_args(reader: &mut Reader<'_>, node: &Node, symbols: Symbols<'_>) -> Vec<AllowedKeys> {
    let keys = |reader: &mut Reader<'_>, node| {
        reader.list(Some(node), |reader, _, name| reader.string(name).map(String::from))
    };
    if !matches!(node.value, Value::Object(_)) {
        return vec![AllowedKeys { object: ARGUMENTS.clone(), keys: keys(reader, node) }];
    }
    let members = reader.entries(Some(node));
    if members.is_empty() {
        reader.error(&node.span, "the map names no object").help("to allow no argument, write []");
    }
    let objects = members.into_iter().filter_map(|Member { key, key_span, node }| {
        let written = Node { span: key_span.clone(), value: Value::String(key.clone()) };
        let keys = keys(reader, node);
        let object = expr::path(reader, &written, symbols)?;
        if object.with_lookups().iter().any(|path| path.root != Root::Args) {
            reader.expected(&written, "a path into the arguments").help("such as args.order");
        }
        Some(AllowedKeys { object, keys })
    });
    objects.collect()
}

fn predicate(
    reader: &mut Reader<'_>,
    node: &Node,
    rule: Pointer,
    symbols: Symbols<'_>,
) -> Option<Predicate> {
    reader.object(node, |reader, fields| {
        let example = r#"[{"path": "args.amount", "op": "gt", "value": 100}]"#;
        let conditions = fields.required(reader, "conditions", example);
        Some(Predicate {
            rule,
            conditions: condition::conditions(reader, conditions, symbols),
            on_deny: message(reader, fields, "on_deny"),
            mode: mode(reader, fields),
        })
    })
}

/// The author's words for a denial. Blank ones are as good as none.
fn message(reader: &mut Reader<'_>, fields: &mut Fields<'_>, key: &'static str) -> Option<String> {
    let text = reader.string(fields.optional(key)?)?;
    (!text.trim().is_empty()).then(|| text.into())
}

fn mode(reader: &mut Reader<'_>, fields: &mut Fields<'_>) -> Mode {
    let modes = [("enforce", Mode::Enforce), ("shadow", Mode::Shadow)];
    fields.optional("mode").and_then(|node| reader.keyword(node, &modes)).unwrap_or_default()
}

fn access(reader: &mut Reader<'_>, node: Option<&Node>, globs: [fn(&str) -> Glob; 2]) -> Access {
    let read = |reader: &mut Reader<'_>, fields: &mut Fields<'_>| {
        let [allowed, denied] = globs;
        let allow = name_list(reader, fields.optional("allow"), allowed);
        Some(Access { allow, deny: name_list(reader, fields.optional("deny"), denied) })
    };
    node.and_then(|node| reader.object(node, read)).unwrap_or_default()
}

pub(crate) fn tool_list(reader: &mut Reader<'_>, node: Option<&Node>) -> Names {
    for item in node.into_iter().flat_map(Node::items) {
        let name = item.as_str().unwrap_or_default().trim();
        if name.contains(',') {
            reader
                .error(&item.span, "only a key of \"tools\" may list several names")
                .help("give each name an item of its own; * matches a comma in a name");
        } else {
            check_tool_name(reader, name, &item.span);
        }
    }
    name_list(reader, node, Glob::new)
}

fn name_list(reader: &mut Reader<'_>, node: Option<&Node>, glob: fn(&str) -> Glob) -> Names {
    let mut names = Names::default();
    reader.list(node, |reader, i, item| {
        let pattern = reader.string(item)?.trim();
        check_name(reader, pattern, &item.span);
        names.insert(i, glob(pattern));
        Some(())
    });
    names
}

/// The name of a list or a note stands in paths, so it has none of their punctuation.
fn check_identifier(reader: &mut Reader<'_>, name: &str, span: &Span) {
    let is_plain = |c: char| (c.is_alphanumeric() || c == '_' || c == '-') && !is_invisible(c);
    if name.is_empty() || name.len() > 64 || !name.chars().all(is_plain) {
        reader
            .error(span, format!("{} cannot be a name", quote(name)))
            .help("use up to 64 letters, digits, _ and -");
    }
}

/// Refuses a name that looks right and never matches, which would quietly switch its rules off.
fn check_name(reader: &mut Reader<'_>, name: &str, span: &Span) {
    if name.is_empty() {
        reader
            .error(span, "a name is empty")
            .help("remove the stray comma, or write \"*\" for all");
    } else if name.chars().any(is_invisible) {
        reader
            .error(span, format!("{} has an invisible character", quote(name)))
            .help("type it again");
    } else if name.starts_with(CURLY_QUOTES) {
        reader
            .error(span, format!("{} starts with a curly quotation mark", quote(name)))
            .help("use straight ones, which are not part of the name");
    }
}

/// Warns of an unquoted name with a space. In YAML, a missing comma or an item that is indented too
/// far joins two names into one.
fn check_tool_name(reader: &mut Reader<'_>, name: &str, span: &Span) {
    if name.contains(' ') && !reader.is_quoted(span) {
        reader
            .warning(span, format!("{} is one name, with a space in it", quote(name)))
            .help("look for a missing comma or wrong indentation, or put it in quotes");
    }
}

/// Warns of MCP's own methods under `methods`. Other rules govern them, so listing one does nothing.
fn check_methods(reader: &mut Reader<'_>, node: Option<&Node>) {
    let lists = node.into_iter().flat_map(Node::members);
    for item in lists.flat_map(|list| list.node.items()) {
        if let Some(method) = item.as_str().filter(|name| is_protocol_method(name)) {
            reader
                .warning(&item.span, format!("listing {} has no effect", quote(method)))
                .help("\"methods\" is for those that MCP does not define: see \"tools\", \"resources\" and \"prompts\"");
        }
    }
}
