//! A slow evaluator that reads the policy's JSON as it goes, and shares no code with the real one.
//!
//! It counts in `f64` and folds case in ASCII, so it is right only for the small values that
//! [`crate::testing::policies`] makes. The edges of numbers, text and URLs are in the tables.

use serde_json::{Value, json};

use crate::policy::Decision::{self, Allow, Approve, Deny};
use crate::testing::policies::{APPROVERS, HOUR_MS, NEW_YEAR_MS, lists, notes};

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

/// `call` is one of [`crate::testing::policies::call`].
pub(super) fn judge(policy: &Value, name: &str, call: &Value) -> Outcome {
    let deny = |rule: String| (Deny, rule, Vec::new());
    let mut call = call.clone();
    call["lists"] = lists();
    let call = &call;
    let bases = list(&policy["extends"]).iter().map(|base| ("/extends/0", base));
    let files = Vec::from_iter(bases.chain([("", policy)]));
    let is_enforced = |file: &Value| file["mode"] != "shadow";

    let mut entries = Vec::new();
    let mut permit = None;
    let mut misspelt = None;
    for (root, file) in &files {
        let mut keys: Vec<_> = file["tools"].as_object().into_iter().flatten().collect();
        keys.sort_by_key(|(key, _)| key.as_bytes());
        let permits = |(key, rules): &&(&String, &Value)| {
            let is_named =
                lists_literally(key, name) && (is_enforced(file) || rules["action"] != "deny");
            let opens = rules["action"] == "allow" || rules["action"] == "require_approval";
            matches(key, name) && (is_named || opens)
        };
        permit = permit.or(keys.iter().find(permits).map(|(key, _)| format!("{root}/tools/{key}")));
        if !is_enforced(file) {
            continue;
        }

        let is_literal_key = keys.iter().any(|(key, _)| lists_literally(key, name));
        let only_folded = |names: &str| {
            !is_literal_key && !matches(names, name) && matches(&fold(names), &fold(name))
        };
        for (i, hidden) in list(&file["hide"]).iter().enumerate() {
            if matches(text(hidden), name) || only_folded(text(hidden)) {
                return deny(format!("{root}/hide/{i}"));
            }
        }
        let variant = keys.iter().find(|(key, _)| only_folded(key));
        misspelt = misspelt.or(variant.map(|(key, _)| format!("{root}/tools/{key}")));

        let all_tools = &file["all_tools"];
        if !list(&all_tools["except"]).iter().any(|except| matches(text(except), name)) {
            entries.push((format!("{root}/all_tools"), all_tools));
        }
        keys.retain(|(key, _)| matches(key, name));
        entries.extend(keys.iter().map(|(key, rules)| (format!("{root}/tools/{key}"), *rules)));
    }
    let is_closed = files.iter().any(|(_, file)| is_enforced(file) && file["default"] == "deny");
    let Some(permit) = permit.or((!is_closed).then(|| "/default".into())) else {
        return deny("/default".into());
    };
    if let Some(rule) = misspelt {
        return deny(rule);
    }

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
        if !has_only(&rules["allowed_args"], call) {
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
            match amount(limit, call).zip(counters(&limit["per"], call)) {
                Some((amount, counters)) => charges.extend(vec![(rule, amount); counters]),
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

fn has_only(allowed: &Value, call: &Value) -> bool {
    let objects = if allowed.is_array() { json!({"args": allowed}) } else { allowed.clone() };
    objects.as_object().into_iter().flatten().all(|(path, keys)| {
        follow(path, call).into_iter().all(|found| match found {
            Absent => true,
            Is(Value::Object(given)) => given.keys().all(|key| list(keys).contains(&json!(key))),
            _ => false,
        })
    })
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
    if let Some(members) = condition["any"].as_array() {
        return members.iter().map(|one| self::condition(one, call, elements)).max().unwrap();
    } else if condition["all"].is_array() {
        return all(&condition["all"], call, elements);
    } else if condition["op"] == "during" {
        return truth(Some(is_during(&condition["value"], call["now"].as_u64().unwrap())));
    }
    let wanted = match &condition["value_from"] {
        Value::Null => condition["value"].clone(),
        other => match evaluate(other, call, false).remove(0) {
            Is(value) if suits(text(&condition["op"]), &value) => value,
            _ => return Unknown,
        },
    };
    let found = evaluate(&condition["path"], call, false);
    let truths = found.into_iter().map(|found| match (found, &condition["default"]) {
        (Absent, default) if !default.is_null() => test(condition, Is(default.clone()), &wanted),
        (found, _) => test(condition, found, &wanted),
    });
    match elements {
        Elements::Every => truths.min().unwrap_or(True),
        Elements::Some => truths.max().unwrap_or(False),
    }
}

/// Looks for an hour of the last day at which the period started, and has not ended since.
fn is_during(period: &Value, now: u64) -> bool {
    const DAYS: [&str; 7] = ["tue", "wed", "thu", "fri", "sat", "sun", "mon"];
    let hour = |key: &str, usual| {
        period[key].as_str().map_or(usual, |it| it.replace(":00", "").parse().unwrap())
    };
    let (from, to): (i64, i64) = (hour("from", 0), hour("to", 24));
    let behind = if period["zone"] == "UTC" { 0 } else { 5 };
    let now = ((now - NEW_YEAR_MS) / HOUR_MS) as i64 - behind;
    let length = if from < to { to - from } else { to + 24 - from };
    (now - length + 1..=now).filter(|start| start.rem_euclid(24) == from).any(|start| {
        let day = start.div_euclid(24);
        let name = DAYS[day.rem_euclid(7) as usize];
        let is_open = match period["days"][0].as_str() {
            None => true,
            Some("mon-fri") => !["sat", "sun"].contains(&name),
            Some("sat-tue") => ["sat", "sun", "mon", "tue"].contains(&name),
            Some(one) => one == name,
        };
        is_open && !list(&period["except"]).contains(&json!(format!("2030-01-{:02}", day + 1)))
    })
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
        "path_within" | "host_in" => true,
        _ => number(value).is_some(),
    }
}

fn follow(path: &str, call: &Value) -> Vec<Found> {
    if path.starts_with("memory") {
        let Some(key) = (if path == "memory.m" {
            Some(None)
        } else {
            key(follow("args.b", call).remove(0)).map(Some)
        }) else {
            return vec![Unclear];
        };
        let note = notes(call).into_iter().find(|(known, _)| *known == key.as_deref());
        return vec![
            note.map_or(Absent, |(_, it)| if it.is_null() { Unclear } else { Is(it.clone()) }),
        ];
    } else if let Some((outer, inner)) =
        path.strip_suffix(']').and_then(|it| it.split_once("[args"))
    {
        let Some(key) = key(follow(&format!("args{inner}"), call).remove(0)) else {
            return vec![Unclear];
        };
        return match follow(outer, call).remove(0) {
            list @ Is(Value::Array(_)) if key.parse::<usize>().is_ok() => {
                take_step(list, &format!("[{key}]"))
            }
            other => take_step(other, &key),
        };
    }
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

fn key(found: Found) -> Option<String> {
    match found {
        Is(Value::String(text)) => Some(text),
        Is(Value::Number(number)) => Some(number.as_f64()?.to_string()),
        _ => None,
    }
}

/// The values of a path, a product or a form.
fn evaluate(expr: &Value, call: &Value, is_amount: bool) -> Vec<Found> {
    let values = |part: &Value| evaluate(part, call, is_amount);
    let numbers = |parts: &Value| -> Option<Vec<f64>> {
        let each = list(parts).iter().map(|part| numbers_in(values(part)));
        Some(each.collect::<Option<Vec<_>>>()?.concat())
    };
    let found = |number: Option<f64>| number.map_or(Unclear, |number| Is(json!(number + 0.0)));
    let form = ["abs", "max", "min", "sum", "first", "capture"]
        .into_iter()
        .find(|it| expr.get(it).is_some());
    let one = match (expr, form) {
        (Value::String(path), _) => return follow(path, call),
        (_, Some("abs")) => {
            let each = values(&expr["abs"]).into_iter();
            return each.map(|it| found(numbers_in(vec![it]).map(|all| all[0].abs()))).collect();
        }
        (_, Some("capture")) => {
            return values(&expr["from"]).into_iter().map(|from| capture(expr, from)).collect();
        }
        (_, Some("first")) => {
            let mut each = list(&expr["first"]).iter().flat_map(values);
            return vec![each.find(|found| !matches!(found, Absent)).unwrap_or(Absent)];
        }
        (_, Some("max")) => numbers(&expr["max"]).and_then(|all| all.into_iter().reduce(f64::max)),
        (_, Some("min")) => numbers(&expr["min"]).and_then(|all| all.into_iter().reduce(f64::min)),
        (_, Some(_)) => {
            let parts =
                numbers(&expr["sum"]).filter(|all| !is_amount || all.iter().all(|n| *n >= 0.0));
            parts.map(|all| all.iter().sum())
        }
        (Value::Array(_), None) => numbers(expr).map(|all| all.iter().product()),
        (_, None) => expr.as_f64(),
    };
    vec![found(one)]
}

/// `None` unless there is a value, and each is a number.
fn numbers_in(values: Vec<Found>) -> Option<Vec<f64>> {
    let each = values.iter().map(|found| if let Is(value) = found { number(value) } else { None });
    each.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
}

fn capture(form: &Value, from: Found) -> Found {
    let Is(Value::String(from)) = from else { return Unclear };
    let drop = form["drop"].as_str().unwrap_or_default();
    let pattern = regex::Regex::new(text(&form["capture"])).unwrap();
    let kept = |group: &str| String::from_iter(group.chars().filter(|c| !drop.contains(*c)));
    let mut groups = Vec::from_iter(pattern.captures_iter(&from).map(|found| kept(&found[1])));
    groups.dedup();
    if let [group] = groups.as_slice() { Is(json!(group)) } else { Unclear }
}

/// How many counters of a limit the call is charged to, or `None` if it has no key.
fn counters(per: &Value, call: &Value) -> Option<usize> {
    let distinct = |path: &Value| {
        let keys = follow(text(path), call).into_iter().map(|found| match found {
            Is(Value::Array(_) | Value::Object(_)) | Absent | Unclear => None,
            Is(value) => Some(
                number(&value).map_or(fold(value.to_string().trim_matches('"')), |n| n.to_string()),
            ),
        });
        Some(keys.collect::<Option<std::collections::BTreeSet<_>>>()?.len())
            .filter(|count| *count > 0)
    };
    match per {
        Value::Array(paths) => paths.iter().map(distinct).product(),
        Value::String(path) if path != "args" => distinct(per),
        _ => Some(1),
    }
}

fn amount(limit: &Value, call: &Value) -> Option<f64> {
    let factor = |factor: &Value| {
        let values = numbers_in(evaluate(factor, call, true))?;
        values.iter().all(|value| *value > 0.0).then(|| values.iter().sum::<f64>())
    };
    match &limit["increment_from"] {
        Value::Null => Some(limit["increment"].as_f64().unwrap_or(1.0)),
        Value::Array(factors) => factors.iter().map(factor).product(),
        one => factor(one),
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
    if condition["value_from"] == "lists.names" && value.as_str()?.trim() != value.as_str()? {
        return None;
    }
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
