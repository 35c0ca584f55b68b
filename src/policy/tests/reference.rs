//! A slow evaluator that reads the policy's JSON as it goes, and shares no code with the real one.
//!
//! It counts in `f64` and folds case in ASCII, so it is right only for the small values that
//! [`crate::testing::policies`] makes. The edges of numbers, text and URLs are in the tables.

use serde_json::{Value, json};

use crate::policy::Decision::{self, Allow, Approve, Deny};
use crate::testing::policies::APPROVERS;

/// In this order "and" is the minimum, and "or" the maximum.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
enum Truth {
    False,
    Unknown,
    True,
}
use Truth::{False, True, Unknown};

/// What a path leads to.
#[derive(Clone)]
enum Found {
    Absent,
    Unclear,
    Is(Value),
}
use Found::{Absent, Is, Unclear};

/// The decision, its rule, and what each limit that applies would be charged.
pub(super) type Outcome = (Decision, String, Vec<(String, f64)>);

/// `call` is `{"args": ..., "caller": {"id": ...}}`.
pub(super) fn judge(policy: &Value, name: &str, call: &Value) -> Outcome {
    let deny = |rule: String| (Deny, rule, Vec::new());
    let mut keys: Vec<_> = policy["tools"].as_object().into_iter().flatten().collect();
    keys.sort_by_key(|(key, _)| key.as_bytes());
    let is_literal_key = keys.iter().any(|(key, _)| lists_literally(key, name));
    let only_folded = |names: &str| {
        !is_literal_key && !matches(names, name) && matches(&fold(names), &fold(name))
    };

    for (i, hidden) in list(&policy["hide"]).iter().enumerate() {
        if matches(text(hidden), name) || only_folded(text(hidden)) {
            return deny(format!("/hide/{i}"));
        }
    }
    let misspelt = keys.iter().find(|(key, _)| only_folded(key)).map(|(key, _)| *key);

    keys.retain(|(key, _)| matches(key, name));
    let permits = |key: &str, rules: &Value| {
        lists_literally(key, name)
            || rules["action"] == "allow"
            || rules["action"] == "require_approval"
    };
    let permit = match keys.iter().find(|(key, rules)| permits(key, rules)) {
        Some((key, _)) => format!("/tools/{key}"),
        None if policy["default"] == "allow" => "/default".into(),
        None => return deny("/default".into()),
    };
    if let Some(key) = misspelt {
        return deny(format!("/tools/{key}"));
    }

    let mut entries = Vec::new();
    let all_tools = &policy["all_tools"];
    if !list(&all_tools["except"]).iter().any(|except| matches(text(except), name)) {
        entries.push(("/all_tools".to_string(), all_tools));
    }
    entries.extend(keys.iter().map(|(key, rules)| (format!("/tools/{key}"), *rules)));
    // The enforced items under one key, from every entry that applies.
    let stage = |key: &str| -> Vec<(String, &Value)> {
        let mut items = Vec::new();
        for (at, rules) in &entries {
            for (i, item) in list(&rules[key]).iter().enumerate() {
                if item["mode"] != "shadow" {
                    items.push((format!("{at}/{key}/{i}"), item));
                }
            }
        }
        items
    };

    for (at, rules) in &entries {
        if rules["action"] == "deny" {
            return deny(format!("{at}/action"));
        }
    }
    for (at, rules) in &entries {
        let mut given = call["args"].as_object().into_iter().flatten();
        if rules["allowed_args"].is_array()
            && given.any(|(key, _)| !list(&rules["allowed_args"]).contains(&json!(key)))
        {
            return deny(format!("{at}/allowed_args"));
        }
    }
    for (rule, predicate) in stage("require") {
        if all(&predicate["conditions"], call, Elements::Every) != True {
            return deny(rule);
        }
    }
    for (rule, predicate) in stage("deny_if") {
        if all(&predicate["conditions"], call, Elements::Some) != False {
            return deny(rule);
        }
    }
    let mut charges = Vec::new();
    for (rule, limit) in stage("limits") {
        if all(&limit["when"], call, Elements::Some) != False {
            match amount(limit, call) {
                Some(amount) => charges.push((rule, amount)),
                None => return deny(rule),
            }
        }
    }
    let may_approve = |name: &str| {
        let mut lists = entries.iter().map(|(_, rules)| &rules["approval"]["approvers"]);
        lists.all(|names| names.is_null() || list(names).contains(&json!(name)))
    };
    let ask = |rule: String| match APPROVERS.into_iter().any(may_approve) {
        true => (Approve, rule, charges.clone()),
        false => deny(rule),
    };
    for (at, rules) in &entries {
        if rules["action"] == "require_approval" {
            return ask(format!("{at}/action"));
        }
        for (rule, predicate) in stage("approve_if") {
            if rule.starts_with(&format!("{at}/"))
                && all(&predicate["conditions"], call, Elements::Some) != False
            {
                return ask(rule);
            }
        }
    }
    (Allow, permit, charges)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn fold(text: &str) -> String {
    text.trim().to_ascii_lowercase()
}

fn lists_literally(names: &str, name: &str) -> bool {
    names.split(',').any(|listed| listed.trim() == name && !listed.contains('*'))
}

fn matches(names: &str, name: &str) -> bool {
    names.split(',').any(|listed| glob(listed.trim().as_bytes(), name.as_bytes()))
}

fn glob(pattern: &[u8], name: &[u8]) -> bool {
    match pattern.split_first() {
        None => name.is_empty(),
        Some((b'*', rest)) => (0..=name.len()).any(|skip| glob(rest, &name[skip..])),
        Some((first, rest)) => name.first() == Some(first) && glob(rest, &name[1..]),
    }
}

#[derive(Clone, Copy)]
enum Elements {
    Every,
    Some,
}

fn all(conditions: &Value, call: &Value, elements: Elements) -> Truth {
    list(conditions).iter().map(|one| condition(one, call, elements)).min().unwrap_or(True)
}

fn condition(condition: &Value, call: &Value, elements: Elements) -> Truth {
    let wanted = match condition["value_from"].as_str().map(|path| follow(path, call).remove(0)) {
        None => condition["value"].clone(),
        Some(Is(value)) if suits(text(&condition["op"]), &value) => value,
        Some(_) => return Unknown,
    };
    let found = match &condition["path"] {
        Value::Array(factors) => vec![product(factors, call)],
        path => follow(text(path), call),
    };
    let truths = found.into_iter().map(|found| match (found, &condition["default"]) {
        (Absent, default) if !default.is_null() => test(condition, Is(default.clone()), &wanted),
        (found, _) => test(condition, found, &wanted),
    });
    match elements {
        Elements::Every => truths.min().unwrap_or(True),
        Elements::Some => truths.max().unwrap_or(False),
    }
}

/// Whether a policy could have given this as the operator's `value`.
fn suits(op: &str, value: &Value) -> bool {
    let all_are = |kind: fn(&Value) -> bool| list(value).iter().all(kind);
    match op {
        "eq" | "neq" | "contains" => value.is_string() || value.is_number() || value.is_boolean(),
        "in" | "not_in" => {
            let kinds = [Value::is_string, Value::is_number, Value::is_boolean];
            !list(value).is_empty() && kinds.into_iter().any(all_are)
        }
        "starts_with" | "ends_with" => value.is_string(),
        _ => number(value).is_some(),
    }
}

fn follow(path: &str, call: &Value) -> Vec<Found> {
    let mut found = vec![Is(call.clone())];
    for step in path.replace('[', ".[").split('.') {
        found = found.into_iter().flat_map(|from| take_step(from, step)).collect();
    }
    found
}

fn take_step(from: Found, step: &str) -> Vec<Found> {
    let found = |value: Option<&Value>| match value {
        None | Some(Value::Null) => Absent,
        Some(value) => Is(value.clone()),
    };
    let index = step.strip_prefix('[').map(|rest| rest.trim_end_matches(']'));
    match (from, index) {
        (Absent, _) => vec![Absent],
        (Is(Value::Array(items)), Some("*")) => items.iter().map(Some).map(found).collect(),
        (Is(Value::Array(items)), Some(i)) => vec![found(items.get(i.parse::<usize>().unwrap()))],
        (Is(Value::Object(members)), None) => {
            let has_lookalike = members.keys().any(|key| key != step && fold(key) == fold(step));
            vec![if has_lookalike { Unclear } else { found(members.get(step)) }]
        }
        _ => vec![Unclear],
    }
}

fn number(value: &Value) -> Option<f64> {
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    let Some(text) = value.as_str() else { return value.as_f64() };
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    (digits(whole) && digits(fraction)).then(|| text.parse().unwrap())
}

fn product(factors: &[Value], call: &Value) -> Found {
    let factor = |factor: &Value| match factor.as_str().map(|path| follow(path, call).remove(0)) {
        None => factor.as_f64(),
        Some(Is(value)) => number(&value),
        Some(Absent | Unclear) => None,
    };
    factors.iter().map(factor).product::<Option<f64>>().map_or(Unclear, |n| Is(json!(n)))
}

fn amount(limit: &Value, call: &Value) -> Option<f64> {
    let factor = |factor: &Value| {
        let Some(path) = factor.as_str() else { return factor.as_f64() };
        let elements = follow(path, call).into_iter().map(|found| match found {
            Is(value) => number(&value).filter(|n| *n > 0.0),
            Absent | Unclear => None,
        });
        elements.sum::<Option<f64>>().filter(|sum| *sum > 0.0)
    };
    match &limit["increment_from"] {
        Value::Null => Some(limit["increment"].as_f64().unwrap_or(1.0)),
        Value::Array(factors) => factors.iter().map(factor).product(),
        path => factor(path),
    }
}

fn test(condition: &Value, found: Found, wanted: &Value) -> Truth {
    let op = text(&condition["op"]);
    let holds = match (op, found) {
        (_, Unclear) | ("neq" | "not_in", Absent) => None,
        ("exists", found) => Some(matches!(found, Is(_)) == (*wanted != false)),
        (_, Absent) => Some(false),
        ("contains", Is(Value::Array(items))) => {
            let each = items.iter().filter(|item| !item.is_null());
            let each = each.map(|item| truth(compare("eq", item, wanted, condition)));
            return each.max().unwrap_or(False);
        }
        (op, Is(value)) => compare(op, &value, wanted, condition),
    };
    truth(holds)
}

fn truth(holds: Option<bool>) -> Truth {
    holds.map_or(Unknown, |holds| if holds { True } else { False })
}

/// `None` if the value is of the wrong type.
fn compare(op: &str, value: &Value, wanted: &Value, condition: &Value) -> Option<bool> {
    let string = |value: &Value| match condition["ignore_case"] == true {
        true => value.as_str().map(str::to_ascii_lowercase),
        false => value.as_str().map(String::from),
    };
    let equals = |wanted: &Value| match wanted {
        Value::Number(_) => Some(number(value)? == number(wanted)?),
        Value::Bool(wanted) => Some(value.as_bool()? == *wanted),
        _ => Some(string(value)? == string(wanted)?),
    };
    let is_listed = || list(wanted).iter().try_fold(false, |any, one| Some(any | equals(one)?));
    Some(match op {
        "eq" => equals(wanted)?,
        "neq" => !equals(wanted)?,
        "in" => is_listed()?,
        "not_in" => !is_listed()?,
        "lt" => number(value)? < number(wanted)?,
        "lte" => number(value)? <= number(wanted)?,
        "gt" => number(value)? > number(wanted)?,
        "gte" => number(value)? >= number(wanted)?,
        "contains" => string(value)?.contains(&string(wanted)?),
        "starts_with" => string(value)?.starts_with(&string(wanted)?),
        "ends_with" => string(value)?.ends_with(&string(wanted)?),
        "regex" => {
            let flags = if condition["ignore_case"] == true { "(?i)" } else { "" };
            regex::Regex::new(&format!("{flags}{}", text(wanted)))
                .unwrap()
                .is_match(value.as_str()?)
        }
        "max_length" => {
            let length = value.as_array().map(Vec::len);
            length.or(value.as_str().map(|text| text.chars().count()))? as f64 <= number(wanted)?
        }
        "path_within" => {
            let directories = wanted.as_array().cloned().unwrap_or(vec![wanted.clone()]);
            let path = string(value)?;
            let each = directories.iter().map(|dir| truth(is_within(&path, &string(dir).unwrap())));
            each.max().filter(|truth| *truth != Unknown)? == True
        }
        "host_in" => {
            let host = host(value.as_str()?)?;
            list(wanted).iter().any(|listed| glob(text(listed).as_bytes(), host.as_bytes()))
        }
        op => panic!("no operator {op}"),
    })
}

fn is_within(path: &str, directory: &str) -> Option<bool> {
    if path.contains(['\\', '\0']) || path.starts_with('~') {
        return None;
    }
    // The first part is the root, a scheme or the working directory, and `..` cannot remove it.
    let resolve = |path: &str| {
        let is_rooted = path.starts_with('/') || path.contains(":/");
        let whole = if is_rooted { path.into() } else { format!("./{path}") };
        let mut given = whole.split('/');
        let mut parts = vec![given.next().unwrap().to_owned()];
        for part in given.filter(|part| !["", "."].contains(part)) {
            match part {
                ".." if parts.len() == 1 => parts[0] += "/..",
                ".." => drop(parts.pop()),
                _ => parts.push(part.into()),
            }
        }
        parts
    };
    let (path, directory) = (resolve(path), resolve(directory));
    (path[0] == directory[0]).then(|| path.starts_with(&directory))
}

fn host(url: &str) -> Option<String> {
    let url = url.to_ascii_lowercase();
    let rest = url.strip_prefix("https://").or(url.strip_prefix("http://"))?;
    let authority = rest.split(['/', '?', '#']).next()?;
    let host = authority.split(':').next()?;
    let is_clear = !url.contains(['\\', ' ']) && !authority.contains(['@', '%']);
    (is_clear && !host.is_empty()).then(|| host.strip_suffix('.').unwrap_or(host).into())
}
