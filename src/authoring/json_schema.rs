//! JSON Schemas for editors. The loader is what decides, and a test holds these to its keys.

use serde_json::{Map, Value, json};

use crate::policy::{ACTIONS, Detector, Op, Scope};

/// A key, its schema, and what it means. A key that ends in `!` is required.
type Member = (&'static str, Value, &'static str);

/// The schema of a policy, with the settings that may stand beside it.
pub fn policy() -> Value {
    document("Toolweir policy", [policy_members(), settings()].concat())
}

/// The schema of a config with grants.
pub fn config() -> Value {
    let members = vec![
        (
            "policies",
            map(any_of([text(), defined("policy")])),
            "Policies by name: a path, or the policy itself.",
        ),
        ("issuers", map(issuer()), "Identity providers, by the iss of their tokens."),
        ("grants", map(grant()), "Who may call, by name."),
    ];
    document("Toolweir config", [members, settings()].concat())
}

fn document(title: &str, members: Vec<Member>) -> Value {
    let mut schema =
        object([vec![("version!", version(), "The format's version.")], members].concat());
    let inline =
        object([vec![("version", version(), "The format's version.")], policy_members()].concat());
    let definitions = json!({
        "rules": object(rules()), "predicate": predicate(), "condition": condition(),
        "limit": limit(), "history": history(), "expression": expression(), "note": note(), "policy": inline,
    });
    let head = [
        ("$schema", json!("http://json-schema.org/draft-07/schema#")),
        ("title", json!(title)),
        ("definitions", definitions),
    ];
    schema
        .as_object_mut()
        .into_iter()
        .for_each(|all| all.extend(head.clone().map(|(key, it)| (key.into(), it))));
    schema
}

fn policy_members() -> Vec<Member> {
    let except = ("except", list(text()), "Tools that these rules leave alone.");
    let access = object(vec![
        ("allow", list(text()), "Globs that are allowed."),
        ("deny", list(text()), "Globs that are denied, even if allowed."),
    ]);
    let redaction = object(vec![
        ("detector", words(Detector::ALL.map(|(name, _)| name)), "A kind of secret."),
        ("regex", text(), "A pattern to mask."),
    ]);
    let file = object(vec![
        ("file!", text(), "Its path, relative to this file. It has one entry on each line."),
        ("column", text(), "Read the file as CSV, and take the column with this header."),
    ]);
    vec![
        (
            "extends",
            one_or_many(any_of([text(), defined("policy")])),
            "Policies whose rules apply too, and which this one cannot undo.",
        ),
        ("lists", map(any_of([list(text()), file])), "Lists of text, to be read as lists.NAME."),
        ("default!", words(["allow", "deny"]), "The decision for whatever no rule names."),
        (
            "tools",
            map(defined("rules")),
            "Rules by a tool's name or glob. A key may list several, with commas.",
        ),
        (
            "all_tools",
            object([rules(), vec![except]].concat()),
            "Rules for every call. They permit nothing.",
        ),
        ("hide", list(text()), "Tools to remove from lists, and to deny."),
        ("hide_denied", flag(), "Also hide each tool that can never be called."),
        ("resources", access.clone(), "Resources, by URI."),
        ("prompts", access.clone(), "Prompts, by name."),
        ("methods", access, "Methods that MCP does not define."),
        (
            "pins",
            map(one_or_many(hash())),
            "The hash of each tool's definition. Others are not listed.",
        ),
        ("redact", list(redaction), "What to mask in results."),
        mode(),
    ]
}

fn rules() -> Vec<Member> {
    let rate = object(vec![
        ("max!", number(), "The most calls."),
        ("window!", period(), "In how long."),
        scope(),
        ("on_deny", text(), "What the agent is told."),
        mode(),
    ]);
    let approval = object(vec![
        ("expires", period(), "How long an approval lasts. The default is 1h."),
        ("wait", period(), "How long to hold the call for one. The default is 0."),
        ("by", words(["approver", "user"]), "Who is asked: an admin, or the client's own user."),
        ("approvers", list(text()), "The admins who may give it."),
        ("void_after", list(text()), "Tools whose call by this caller voids it."),
    ]);
    let failure =
        object(vec![("conditions!", list(defined("condition")), "Conditions on result.")]);
    let forget = object(vec![
        ("as!", text(), "The name of the notes."),
        ("key", defined("expression"), "Which of them. The default is all."),
    ]);
    vec![
        ("action", words(ACTIONS.map(|(name, _)| name)), "What to do with every call."),
        ("reason", text(), "What the agent is told of the action."),
        (
            "allowed_args",
            any_of([list(text()), map(list(text()))]),
            "The only top-level arguments that may be sent, or a map from an object's path to its keys.",
        ),
        ("require", list(defined("predicate")), "Predicates that must all be true."),
        (
            "deny_if",
            list(defined("predicate")),
            "Predicates, any of which denies unless it is false.",
        ),
        (
            "approve_if",
            list(defined("predicate")),
            "Predicates, any of which asks a person unless it is false.",
        ),
        ("limits", list(defined("limit")), "Quotas on calls or amounts."),
        (
            "rate_limit",
            any_of([text(), rate]),
            "A limit for each tool on its own, such as \"10/minute\".",
        ),
        ("not_after", list(defined("history")), "Deny if the caller has made such a call."),
        ("only_after", list(defined("history")), "Deny unless the caller has made such a call."),
        ("approval", approval, "The terms of an approval."),
        ("failed_if", list(failure), "Results that count as failures, for refunds and for notes."),
        ("remember", list(defined("note")), "Notes to make of a call, for later rules to read."),
        ("forget", list(forget), "Notes to remove when a call is let through."),
    ]
}

fn predicate() -> Value {
    object(vec![
        ("conditions!", list(defined("condition")), "It is true if all of these are."),
        ("on_deny", text(), "What the agent is told."),
        mode(),
    ])
}

fn condition() -> Value {
    let group = object(vec![
        ("any", list(defined("condition")), "It is true if one of these is."),
        ("all", list(defined("condition")), "It is true if all of these are."),
    ]);
    let period = object(vec![
        ("zone!", text(), "An IANA name, such as America/New_York."),
        (
            "days",
            one_or_many(text()),
            "Names and ranges, such as mon-fri. The default is every day.",
        ),
        ("from", text(), "When it opens, such as 09:30. The default is midnight."),
        ("to", text(), "When it closes. A time before from is on the next day."),
        (
            "except",
            one_or_many(text()),
            "Dates on which it does not open, or a list such as lists.holidays.",
        ),
    ]);
    let value = any_of([json!({"type": ["string", "number", "boolean", "array"]}), period]);
    let comparison = object(vec![
        (
            "path!",
            defined("expression"),
            "Such as args.items[*].price, caller.id or now. A list is a product.",
        ),
        ("op!", words(Op::ALL.map(|(name, _)| name)), "How to compare."),
        ("value", value, "What to compare with."),
        (
            "value_from",
            defined("expression"),
            "A path, a form or lists.NAME to compare with, in place of value.",
        ),
        ("default", json!({}), "Stands in for an absent value, as the server's own default does."),
        ("ignore_case", flag(), "Compare text whatever its letter case."),
    ]);
    any_of([comparison, group])
}

fn expression() -> Value {
    let part = || any_of([json!({"type": "number"}), defined("expression")]);
    let form = object(vec![
        ("abs", part(), "The number without its sign."),
        ("max", list(part()), "The largest of these numbers."),
        ("min", list(part()), "The smallest of these numbers."),
        ("sum", list(part()), "The sum of these numbers."),
        ("first", list(part()), "The first of these that is not absent."),
        ("capture", text(), "A regular expression with one group, whose text is taken."),
        ("from", defined("expression"), "The text that capture searches."),
        ("drop", text(), "Characters to leave out of what is captured, such as a comma."),
    ]);
    any_of([text(), list(part()), form])
}

fn limit() -> Value {
    object(vec![
        ("counter!", text(), "Its name. Limits that name the same counter share it."),
        ("window!", period(), "second, minute, hour, day, or a length such as 15m."),
        ("max!", number(), "The most that a window may hold."),
        scope(),
        (
            "per",
            defined("expression"),
            "One counter for each value of a path, of a list of paths, or of args.",
        ),
        ("per_except", list(text()), "Arguments that per: args leaves out."),
        ("when", list(defined("condition")), "It applies unless these are false."),
        ("increment", number(), "What a call adds. The default is 1."),
        (
            "increment_from",
            defined("expression"),
            "A path to the amount, a form, or a list of them to multiply.",
        ),
        ("reset", text(), "With utc or an IANA zone, windows follow the calendar there."),
        ("refund_on_error", flag(), "Give the charge back if the server answers with an error."),
        ("on_deny", text(), "What the agent is told."),
        mode(),
    ])
}

fn note() -> Value {
    object(vec![
        (
            "as!",
            text(),
            "The name to read it by: memory.NAME, or memory.NAME[PATH] if it has a key.",
        ),
        ("for!", period(), "How long it lasts."),
        ("key", defined("expression"), "One note is kept for each value of this."),
        (
            "each",
            defined("expression"),
            "A list or an object, whose members are read as item and name.",
        ),
        (
            "value",
            any_of([json!({"const": true}), defined("expression")]),
            "What to keep. The default is true.",
        ),
        ("when", list(defined("condition")), "Nothing is noted if these are false."),
        (
            "on",
            words(["call", "success"]),
            "When it is made. The default is success if it reads the result.",
        ),
    ])
}

fn history() -> Value {
    object(vec![
        ("tools!", list(text()), "The tools of the earlier call."),
        ("within!", period(), "How long it counts."),
        ("where", list(defined("condition")), "Conditions on the earlier call."),
        ("when", list(defined("condition")), "Conditions on this call."),
        ("action", words(["deny", "require_approval"]), "What to do. The default is deny."),
        ("on_deny", text(), "What the agent is told."),
    ])
}

fn settings() -> Vec<Member> {
    let server = object(vec![
        ("url", text(), "Its MCP endpoint."),
        ("service", text(), "The Worker's service binding that reaches it."),
        (
            "command",
            text(),
            "The program that `toolweir serve` or `run` starts, in place of a url.",
        ),
        ("args", list(text()), "The command's arguments. ${NAME} is a secret."),
        ("env", map(text()), "Variables to set for the command. ${NAME} is a secret."),
        ("cwd", text(), "The command's folder. The default is the config's."),
        ("headers", map(text()), "Headers to set. ${NAME} is a secret."),
        ("oauth", oauth(), "How the gateway signs in to it."),
        ("pass_authorization", flag(), "Pass each caller's own Authorization on."),
    ]);
    let admin = object(vec![
        ("role!", words(["viewer", "approver", "admin"]), "What this person may do."),
        ("token_sha256!", one_or_many(hash()), "The hash of their token."),
    ]);
    vec![
        ("servers", map(server), "The MCP servers, by name."),
        ("server", text(), "The server at /mcp, if there are several."),
        ("admins", map(admin), "Who may use the admin API, by name."),
        ("otlp", otlp(), "Where to send spans and metrics."),
        ("live", flag(), "Let admins change policies and grants without a deploy."),
        (
            "allow_private_origins",
            list(text()),
            "Origins at which a live server or an OAuth endpoint may be private, or plain http.",
        ),
        ("public_url", text(), "Where clients reach /mcp, for OAuth."),
        ("allowed_origins", list(text()), "Web pages that may call. The default is loopback."),
        ("bypass", list(text()), "Exact paths that pass unchecked."),
        (
            "audit_values",
            any_of([flag(), list(text())]),
            "The tools whose argument values are recorded.",
        ),
        ("audit_retention", text(), "How long the log is kept, such as 90d."),
        ("max_body_bytes", number(), "The largest request."),
        ("max_response_bytes", number(), "The largest message of a response that is read."),
        ("max_buffered_bytes", number(), "The most that one VM holds at once."),
        ("body_timeout_ms", number(), "How long a client has to send a request's body."),
        (
            "when_freezes_unknown",
            words(["deny", "allow"]),
            "What a gateway does with calls until it has learnt what is frozen.",
        ),
        ("endpoint_paths", any_of([text(), list(text())]), "Envoy: the paths of the MCP endpoint."),
        ("refuse_query", flag(), "Envoy: refuse a query, which the route would drop."),
        ("ledger_timeout_ms", number(), "How long to wait for the ledger."),
        ("ledger_cluster", text(), "Envoy: the cluster that reaches the ledger."),
        ("hold_headers", flag(), "Envoy: hold a request's headers until it is judged."),
        ("audit_to", words(["log", "filter_state"]), "Envoy: where audit lines go."),
    ]
}

fn issuer() -> Value {
    object(vec![
        ("jwks_url!", text(), "Where its public keys are."),
        ("scopes", list(text()), "What a client is to ask for."),
        ("client_id", text(), "The gateway's client there, for a caller to prove who it is."),
        ("client_secret", text(), "That client's secret, as ${NAME}."),
    ])
}

fn oauth() -> Value {
    object(vec![
        (
            "grant!",
            words(crate::config::OAUTH_GRANTS.map(|(name, _)| name)),
            "Whose token the server gets.",
        ),
        ("per_caller", flag(), "Give each caller a login of its own."),
        ("scopes", list(text()), "What to ask for. The default is what the server names."),
        ("client_id", text(), "A client that was registered by hand."),
        ("client_secret", text(), "Its secret, as ${NAME}."),
        ("issuer", text(), "The one authorization server to use."),
        ("subject_token", text(), "The JWT to exchange for a caller that has none, as ${NAME}."),
    ])
}

fn otlp() -> Value {
    object(vec![
        ("endpoint!", text(), "The collector's base URL, for OTLP over HTTP."),
        ("headers", map(text()), "Headers to set. ${NAME} is a secret."),
        ("service_name", text(), "The default is toolweir."),
        ("cluster", text(), "Envoy: the cluster that reaches the collector."),
    ])
}

fn grant() -> Value {
    let jwt = object(vec![
        ("issuer", text(), "One of issuers, if there are several."),
        ("audience!", text(), "What aud must be, or have."),
        ("claims", json!({"type": "object"}), "Claims that must have one of these values."),
    ]);
    object(vec![
        ("server", text(), "Its server, if there are several."),
        ("policy", text(), "Its policy."),
        (
            "servers",
            map(text()),
            "In place of server and policy: its policy for each of several servers.",
        ),
        ("token_sha256", one_or_many(hash()), "The hash of its token."),
        ("jwt", jwt, "The JWTs that open it."),
        ("spiffe_id", one_or_many(text()), "The workloads that it is for."),
        ("expires", text(), "When it ends."),
    ])
}

fn mode() -> Member {
    ("mode", words(["enforce", "shadow"]), "In shadow mode it is recorded, and changes nothing.")
}

fn scope() -> Member {
    let scopes = [Scope::Grant, Scope::Session, Scope::Policy, Scope::Server, Scope::Global];
    ("scope", words(scopes.map(Scope::name)), "Who shares the counter. The default is grant.")
}

fn object(members: Vec<Member>) -> Value {
    let required = Vec::from_iter(members.iter().filter_map(|(key, ..)| key.strip_suffix('!')));
    let remarks = [("$schema", text(), "For editors."), ("description", text(), "A remark.")];
    let properties = members.iter().chain(&remarks).map(|(key, schema, description)| {
        let mut schema = schema.as_object().cloned().unwrap_or_default();
        schema.insert("description".into(), json!(description));
        (key.trim_end_matches('!').to_owned(), schema.into())
    });
    let properties = Map::from_iter(properties);
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn defined(name: &str) -> Value {
    json!({"$ref": format!("#/definitions/{name}")})
}

fn map(values: Value) -> Value {
    json!({"type": "object", "properties": {"description": any_of([text(), values.clone()])}, "additionalProperties": values})
}

fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn one_or_many(item: Value) -> Value {
    any_of([item.clone(), list(item)])
}

fn any_of<const N: usize>(schemas: [Value; N]) -> Value {
    json!({"anyOf": schemas.as_slice()})
}

fn words<const N: usize>(words: [&str; N]) -> Value {
    json!({"enum": words.as_slice()})
}

fn period() -> Value {
    json!({"type": ["string", "number"]})
}

fn version() -> Value {
    json!({"enum": ["1", 1]})
}

fn hash() -> Value {
    json!({"type": "string", "pattern": "^[0-9a-fA-F]{64}$"})
}

fn text() -> Value {
    json!({"type": "string"})
}

fn number() -> Value {
    json!({"type": "number", "minimum": 0})
}

fn flag() -> Value {
    json!({"type": "boolean"})
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::document::Source;
    use crate::gateway::Config;
    use crate::testing::KEYS;

    type KeySets = BTreeSet<BTreeSet<String>>;

    /// Documents that between them have each object of the schema, with all of its keys. A
    /// definition is followed once on each way down, which ends recursion.
    fn fill<'s>(
        schema: &'s Value,
        root: &'s Value,
        way: &[&'s str],
        keys: &mut KeySets,
    ) -> Vec<Value> {
        if let Some(Value::String(pointer)) = schema.get("$ref") {
            let target = root.pointer(pointer.trim_start_matches('#')).unwrap();
            let is_new = !way.contains(&pointer.as_str());
            let way = [way, &[pointer]].concat();
            return if is_new { fill(target, root, &way, keys) } else { vec![json!("a")] };
        } else if let Some(Value::Array(branches)) = schema.get("anyOf") {
            return branches.iter().flat_map(|branch| fill(branch, root, way, keys)).collect();
        } else if let Some(items) = schema.get("items") {
            return vec![fill(items, root, way, keys).into()];
        }
        match (schema.get("additionalProperties"), schema.get("properties")) {
            (Some(Value::Bool(false)), Some(Value::Object(properties))) => {
                let own = properties
                    .iter()
                    .filter(|(key, _)| !["$schema", "description"].contains(&key.as_str()));
                keys.insert(own.clone().map(|(key, _)| key.clone()).collect());
                let choices = Vec::from_iter(own.map(|(key, it)| (key, fill(it, root, way, keys))));
                let most = choices.iter().map(|(_, values)| values.len()).max().unwrap();
                let nth = |n: usize| {
                    let mut object: Value = choices
                        .iter()
                        .map(|(key, all)| (*key, all[n % all.len()].clone()))
                        .collect();
                    // Only this operator has an object for its value.
                    if object["value"].get("zone").is_some() {
                        object["op"] = json!("during");
                    }
                    object
                };
                (0..most).map(nth).collect()
            }
            (Some(values), _) => {
                let named = fill(values, root, way, keys).into_iter().enumerate();
                vec![named.map(|(n, value)| (format!("a{n}"), value)).collect()]
            }
            _ => vec![json!("a")],
        }
    }

    #[test]
    fn each_object_has_just_the_keys_that_the_loader_reads() {
        for schema in [policy(), config()] {
            let mut keys = BTreeSet::new();
            KEYS.take();
            for document in fill(&schema, &schema, &[], &mut keys) {
                Config::load(&Source::new("config", document.to_string())).unwrap_err();
            }
            assert_eq!(&KEYS.take() ^ &keys, BTreeSet::new());
        }
    }
}
