//! usage: peers POLICY ALLOWED_BODY FORBIDDEN_BODY...
//!
//! From a request's bytes to its decision, beside Cedar and Regorus. Each policy is compiled once.

use cedar_policy::{
    Authorizer, Context, Decision, Entities, EntityId, EntityTypeName, EntityUid, PolicySet,
    Request, RestrictedExpression,
};
use regorus::languages::rego::compiler::Compiler;
use regorus::rvm::vm::RegoVM;
use serde::Deserialize;
use serde_json::{Map, Value};
use toolweir_bench::{NOW, allows, begin, gateway, race, subject};

const CEDAR: &str = r#"
permit (principal, action == Action::"tools/call", resource == Tool::"get_quote");
permit (principal, action == Action::"tools/call", resource == Tool::"place_buy_order")
when { context.order_type == "limit" && ["ACME", "GLBX"].contains(context.symbol) }
unless { context.quantity > 100 };
"#;

const REGO: &str = r#"
package mcp
default allow := false
allow if {
    input.method == "tools/call"
    input.params.name == "get_quote"
}
allow if {
    input.method == "tools/call"
    input.params.name == "place_buy_order"
    args := input.params.arguments
    args.order_type == "limit"
    args.symbol in {"ACME", "GLBX"}
    args.quantity <= 100
}
"#;
const RULE: &str = "data.mcp.allow";
const BATCH: usize = 20;

type Engine = Box<dyn FnMut(&str) -> bool>;

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [policy, allowed, forbidden @ ..] = &arguments[..] else { panic!("see the usage") };
    let gateway = gateway(&serde_json::from_str(policy).unwrap());
    assert!(forbidden.iter().all(|body| !allows(&mut begin(&gateway, ""), body.as_bytes())));

    let ours = subject(BATCH, || begin(&gateway, ""), |it| allows(it, allowed.as_bytes()));
    let whole = subject(
        BATCH,
        || (),
        |()| {
            let mut exchange = begin(&gateway, "");
            allows(&mut exchange, allowed.as_bytes())
                && exchange.finish(NOW).record.is_some_and(|record| !record.to_json().is_empty())
        },
    );
    let mut names = vec!["Toolweir", "Toolweir, with the headers and the audit line"];
    let mut subjects = vec![ours, whole];
    let peers = [
        ("`cedar-policy`", cedar()),
        ("`regorus`, interpreter", regorus_interpreter()),
        ("`regorus`, virtual machine", regorus_machine()),
    ];
    for (name, mut engine) in peers {
        assert!(forbidden.iter().all(|body| !engine(body)), "{name} allows too much");
        names.push(name);
        subjects.push(subject(BATCH, || (), move |()| engine(allowed)));
    }

    let times = race(&mut subjects, 200);
    println!("| Bytes to decision, {} B | µs | over Toolweir |\n|---|---|---|", allowed.len());
    for (name, time) in names.iter().zip(&times) {
        println!("| {name} | {time:.2} | {:.1} |", time / times[0]);
    }
}

/// The context is built from pairs, which spares Cedar its own, slower reading of JSON.
fn cedar() -> Engine {
    #[derive(Deserialize)]
    struct Message<'a> {
        method: &'a str,
        #[serde(borrow)]
        params: Params<'a>,
    }
    #[derive(Deserialize)]
    struct Params<'a> {
        name: &'a str,
        arguments: Map<String, Value>,
    }

    let policies: PolicySet = CEDAR.parse().unwrap();
    let authorizer = Authorizer::new();
    let entities = Entities::empty();
    let caller: EntityUid = r#"Caller::"anonymous""#.parse().unwrap();
    let [action, tool] = ["Action", "Tool"].map(|name| name.parse::<EntityTypeName>().unwrap());
    let uid = |kind: &EntityTypeName, id: &str| {
        EntityUid::from_type_name_and_id(kind.clone(), EntityId::new(id))
    };
    Box::new(move |body| {
        let Message { method, params } = serde_json::from_str(body).unwrap();
        let pairs = params.arguments.into_iter().map(|(key, value)| match value {
            Value::String(text) => (key, RestrictedExpression::new_string(text)),
            number => (key, RestrictedExpression::new_long(number.as_i64().unwrap())),
        });
        let context = Context::from_pairs(pairs).unwrap();
        let action = uid(&action, method);
        let tool = uid(&tool, params.name);
        let request = Request::new(caller.clone(), action, tool, context, None).unwrap();
        authorizer.is_authorized(&request, &policies, &entities).decision() == Decision::Allow
    })
}

fn regorus() -> regorus::Engine {
    let mut engine = regorus::Engine::new();
    engine.add_policy("mcp.rego".into(), REGO.into()).unwrap();
    engine
}

fn regorus_interpreter() -> Engine {
    let mut engine = regorus();
    Box::new(move |body| {
        engine.set_input_json(body).unwrap();
        engine.eval_rule(RULE.into()).unwrap() == true.into()
    })
}

fn regorus_machine() -> Engine {
    let policy = regorus().compile_with_entrypoint(&RULE.into()).unwrap();
    let mut machine = RegoVM::new();
    machine.load_program(Compiler::compile_from_policy(&policy, &[RULE]).unwrap());
    Box::new(move |body| {
        machine.set_input(regorus::Value::from_json_str(body).unwrap());
        machine.execute().unwrap() == true.into()
    })
}
