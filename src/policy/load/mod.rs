//! From a document's tree to a [`Policy`]: the top level and the rules of each tool.

mod approvers;
mod condition;
mod limit;
mod results;
mod sequence;

use super::access::{self, Access};
use super::names::{Glob, Names};
use super::{Action, HistoryIndex, HistoryKind, Mode, Policy, Predicate, Rules};
use crate::document::{Fields, Member, Node, Pointer, Reader, Value};
use crate::mcp::is_protocol_method;
use crate::text::{CURLY_QUOTES, fingerprint, is_invisible, quote};

pub(crate) const ACTIONS: [(&str, Action); 3] = [
    ("allow", Action::Allow),
    ("deny", Action::Deny),
    ("require_approval", Action::RequireApproval),
];

impl Policy {
    pub(crate) fn read(reader: &mut Reader<'_>, node: &Node) -> Option<Self> {
        reader.object(node, |reader, fields| {
            read_version(reader, fields);
            Self::read_fields(reader, fields, node)
        })
    }

    /// Reads all but the `version` of the object `node`, which may hold a config's settings too.
    pub(crate) fn read_fields(
        reader: &mut Reader<'_>,
        fields: &mut Fields<'_>,
        node: &Node,
    ) -> Option<Self> {
        let default = fields.required(reader, "default", "\"deny\"");
        let default =
            default.and_then(|node| reader.keyword(node, &[("allow", true), ("deny", false)]));
        let mut except = Names::default();
        let all_tools = fields.optional("all_tools").and_then(|node| {
            reader.object(node, |reader, fields| {
                except = tool_list(reader, fields.optional("except"));
                Some(rules(reader, fields, Pointer::to("all_tools")))
            })
        });
        let (tools, tool_names) = tools(reader, fields.optional("tools"), default == Some(false));
        let mode = mode(reader, fields);
        let hide = tool_list(reader, fields.optional("hide"));
        let hide_denied = fields.optional("hide_denied").and_then(|node| reader.boolean(node));
        let uri_globs = [access::allowed_uri_glob, access::denied_uri_glob];
        let resources = lists(reader, fields.optional("resources"), uri_globs);
        let prompts = lists(reader, fields.optional("prompts"), [Glob::new; 2]);
        let methods = fields.optional("methods");
        check_methods(reader, methods);
        let methods = lists(reader, methods, [Glob::new; 2]);
        let pins = fields.optional("pins").and_then(|node| results::pins(reader, node));
        let redact = reader.list(fields.optional("redact"), |r, _, it| results::redaction(r, it));
        let policy = Self {
            pins,
            redact,
            hash: hash(node),
            history_index: HistoryIndex::new(all_tools.iter().chain(&tools)),
            allows_by_default: default?,
            mode,
            hide,
            hide_denied: hide_denied.unwrap_or(false),
            all_tools,
            except,
            tools,
            tool_names,
            resources,
            prompts,
            methods,
        };
        approvers::check(reader, &policy, node);
        Some(policy)
    }
}

pub(crate) fn read_version(reader: &mut Reader<'_>, fields: &mut Fields<'_>) {
    let node = fields.required(reader, "version", "\"1\"");
    if let Some(node) = node.filter(|node| !matches!(&*node.canonical(), "1" | "\"1\"")) {
        reader.expected(node, "version \"1\"").help("\"1\" is the only version so far");
    }
}

/// The policy's hash. It covers the keys that decide, and not a bare policy's settings.
fn hash(node: &Node) -> String {
    const KEYS: [&str; 11] = [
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
    let members = KEYS.into_iter().filter_map(|key| Some((key, node.get(key)?.canonical())));
    let mut hash = fingerprint(crate::document::canonical_object(members).as_bytes());
    hash.truncate(16);
    hash
}

fn tools(
    reader: &mut Reader<'_>,
    node: Option<&Node>,
    denies_by_default: bool,
) -> (Vec<Rules>, Names) {
    let (mut tools, mut names) = (Vec::new(), Names::default());
    for Member { key, key_span, node } in reader.entries(node) {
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
        let rule = Pointer::to("tools").join(key);
        tools.extend(reader.object(node, |reader, fields| Some(rules(reader, fields, rule))));
    }
    (tools, names)
}

fn rules(reader: &mut Reader<'_>, fields: &mut Fields<'_>, rule: Pointer) -> Rules {
    let mut predicates = |key| {
        reader.list(fields.optional(key), |reader, i, node| {
            predicate(reader, node, rule.join(key).join(i))
        })
    };
    let (require, deny_if, approve_if) =
        (predicates("require"), predicates("deny_if"), predicates("approve_if"));
    let mut limits = reader.list(fields.optional("limits"), |reader, i, node| {
        limit::limit(reader, node, rule.join("limits").join(i))
    });
    let rate_limit = fields.optional("rate_limit");
    limits.extend(
        rate_limit.and_then(|node| limit::rate_limit(reader, node, rule.join("rate_limit"))),
    );
    let mut history = Vec::new();
    for kind in [HistoryKind::NotAfter, HistoryKind::OnlyAfter] {
        history.extend(reader.list(fields.optional(kind.key()), |reader, i, node| {
            sequence::history(reader, node, kind, rule.join(kind.key()).join(i))
        }));
    }
    Rules {
        action: fields.optional("action").and_then(|node| reader.keyword(node, &ACTIONS)),
        reason: message(reader, fields, "reason"),
        allowed_args: fields.optional("allowed_args").map(|node| {
            reader.list(Some(node), |reader, _, name| reader.string(name).map(String::from))
        }),
        require,
        deny_if,
        approve_if,
        limits: limits.into_iter().map(Into::into).collect(),
        history,
        approval: fields.optional("approval").and_then(|node| sequence::terms(reader, node)),
        rule,
    }
}

fn predicate(reader: &mut Reader<'_>, node: &Node, rule: Pointer) -> Option<Predicate> {
    reader.object(node, |reader, fields| {
        let example = r#"[{"path": "args.amount", "op": "gt", "value": 100}]"#;
        let conditions = fields.required(reader, "conditions", example);
        Some(Predicate {
            rule,
            conditions: condition::conditions(reader, conditions),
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

fn lists(reader: &mut Reader<'_>, node: Option<&Node>, globs: [fn(&str) -> Glob; 2]) -> Access {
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

/// Refuses a name that looks right and never matches, which would quietly switch its rules off.
fn check_name(reader: &mut Reader<'_>, name: &str, span: &crate::document::Span) {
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
fn check_tool_name(reader: &mut Reader<'_>, name: &str, span: &crate::document::Span) {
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
