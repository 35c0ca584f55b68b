//! The rules of a tool with many operations, which allow the harmless ones by name.

use super::rules::{Condition, Limit, Predicate, RateLimit, Rules};
use super::{Options, calls_a_minute, checks};
use crate::authoring::risk::{Category, Operation, Operations};
use crate::authoring::{Tool, schema};

/// `None` if no operation is harmless.
pub(super) fn rules(tool: &Tool, operations: &Operations, options: Options) -> Option<Rules> {
    let Operations { argument, each } = operations;
    let harmless = || each.iter().filter(|it| !it.category.is_stopped());
    let rate = harmless().map(|it| calls_a_minute(it.category)).min()?;
    let allowed = names(harmless());
    let reads = names(each.iter().filter(|it| it.category == Category::Read));

    // A call that names no operation gets the server's default, which may be any of them.
    let arguments = schema::arguments(&tool.input_schema);
    let optional = arguments.iter().find(|it| it.name == argument && !it.required);
    let default = optional.and_then(|optional| {
        let riskiest = each.iter().max_by_key(|it| it.category);
        let assumed = riskiest.filter(|_| allowed.len() == each.len()).map(|it| it.name.as_str());
        optional.note("default").and_then(|default| default.as_str()).or(assumed)
    });
    let condition = |op, names: Vec<&str>| Condition {
        default: default.map(Into::into),
        ..Condition::new(&checks::path_of(argument), op, names)
    };

    let mut rules = Rules::default();
    let doubt = format!("This {argument} is not known to be harmless");
    if options.approvals {
        let predicate = Predicate::new(vec![condition("not_in", allowed)]);
        rules.approve_if.push(predicate.saying(format!("{doubt}, so a person must approve it.")));
    } else {
        let predicate = Predicate::new(vec![condition("in", allowed)]);
        rules.require.push(predicate.saying(format!("{doubt}, so it is not allowed.")));
    }
    if reads.is_empty() {
        rules.rate_limit = Some(RateLimit::a_minute(rate));
    } else if rate < calls_a_minute(Category::Read) {
        rules.limits.push(Limit {
            counter: format!("changes by {}", tool.name),
            window: "minute".to_owned(),
            max: rate.into(),
            when: vec![condition("not_in", reads)],
            ..Limit::default()
        });
    }
    Some(rules)
}

fn names<'a>(operations: impl Iterator<Item = &'a Operation>) -> Vec<&'a str> {
    operations.map(|operation| operation.name.as_str()).collect()
}
