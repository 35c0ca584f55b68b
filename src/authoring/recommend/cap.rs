//! Rules that let a Financial tool spend up to a budget.
//!
//! A call's own arguments bound its worth only if it is a limit buy, or names a sum of money. A market
//! order ignores its price, and a sell at a limit of 0.01 is filled at the market's. So a cap lets
//! through only calls of the first kinds, and is not offered for a tool that it cannot fully read.

use std::fmt;
use std::str::FromStr;

use serde_json::{Map, Value};

use super::rules::{Condition, Limit, Predicate, RateLimit, Rules};
use super::{Options, RUNS_A_MINUTE, checks};
use crate::authoring::Tool;
use crate::authoring::order::Term;
use crate::authoring::risk::{Assessment, Category, words};
use crate::authoring::schema::{self, Argument};

/// A name with one of these words places one order or makes one payment.
const SPENDS: &str =
    "order trade buy purchase pay payment transfer refund payout charge withdraw withdrawal donate";
/// With one of these, the call changes an earlier one, repeats, or is worth more than it says.
const UNBOUNDED: &str = "
    sell short close cancel modify replace amend update edit change exit stop set market option
    options future futures perp perpetual margin leverage swap contract recurring subscription
    schedule scheduled standing link batch bulk all";
/// With one of these, a bare amount is in coins or shares.
const NOT_CASH: &str = "crypto coin token tokens btc eth sol stock shares order trade buy";
/// Larger budgets would not survive a JSON reader that uses doubles.
const MAX_BUDGET: u64 = 1_000_000_000_000_000;

/// The most that a caller may spend in any 24 hours: `50000`, or `"500 USD"`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Budget {
    amount: u64,
    currency: Option<[u8; 3]>,
}

/// Text that is not a [`Budget`].
#[derive(Debug, thiserror::Error)]
#[error(
    "a budget is a whole number from 1 to 10^15 with no separators, and then perhaps a currency's three letters: 50000, or \"500 USD\""
)]
#[non_exhaustive]
pub struct BudgetError;

impl FromStr for Budget {
    type Err = BudgetError;

    fn from_str(text: &str) -> Result<Self, BudgetError> {
        let text = text.trim();
        let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let amount = digits.trim_end().parse().ok().filter(|it| (1..=MAX_BUDGET).contains(it));
        let letters = text.strip_prefix(digits).unwrap_or_default().to_ascii_uppercase();
        let currency = (!letters.is_empty()).then(|| letters.as_bytes().try_into());
        Ok(Self {
            amount: amount.ok_or(BudgetError)?,
            currency: currency.transpose().map_err(|_| BudgetError)?,
        })
    }
}

/// How the calls of one tool are held to a budget. Displayed, it says which calls it lets through.
pub(in crate::authoring) struct Cap<'t> {
    arguments: Vec<(Term, Argument<'t>)>,
    /// The terms whose product is a call's worth.
    factors: Vec<Term>,
    /// The terms that must have one value for that to hold, each with the value.
    fixed: Vec<(Term, &'static str)>,
}

impl<'t> Cap<'t> {
    pub(in crate::authoring) fn offer(tool: &'t Tool, assessment: &Assessment) -> Option<Self> {
        let name = words::of_identifier(&tool.name);
        let named =
            |list: &str| list.split_whitespace().any(|it| name.iter().any(|word| word == it));
        let is_plain_order = assessment.category == Category::Financial
            && assessment.flags.is_empty()
            && assessment
                .operations
                .iter()
                .flat_map(|all| &all.each)
                .all(|it| it.category.is_stopped())
            && named(SPENDS)
            && !named(UNBOUNDED);
        let all = schema::arguments(&tool.input_schema);
        let arguments = is_plain_order.then(|| understood(all))??;
        let has = |wanted| arguments.iter().any(|(term, _)| *term == wanted);
        let first = |terms: [Term; 2]| terms.into_iter().find(|term| has(*term));

        let mut fixed = Vec::new();
        let factors = if has(Term::Instrument) {
            if has(Term::Side) {
                fixed.push((Term::Side, "buy"));
            } else if !named("buy purchase") {
                return None;
            }
            match first([Term::Quantity, Term::Amount]).filter(|_| has(Term::Price)) {
                Some(quantity) if has(Term::OrderType) => {
                    fixed.push((Term::OrderType, "limit"));
                    vec![quantity, Term::Price]
                }
                Some(quantity) if named("limit") => vec![quantity, Term::Price],
                _ => vec![has(Term::Cash).then_some(Term::Cash)?],
            }
        } else {
            vec![first([Term::Cash, Term::Amount]).filter(|_| !named(NOT_CASH))?]
        };

        let is_used = |term: &Term| {
            matches!(term, Term::Instrument | Term::Currency | Term::Detail)
                || factors.contains(term)
                || fixed.iter().any(|(other, _)| other == term)
        };
        let (arguments, unused): (Vec<_>, Vec<_>) =
            arguments.into_iter().partition(|(term, _)| is_used(term));
        let cap = Self { arguments, factors, fixed };
        let can_be_met = unused.iter().all(|(_, argument)| !argument.required)
            && cap.fixed.iter().all(|(term, value)| !cap.spellings(*term, value).is_empty());
        can_be_met.then_some(cap)
    }

    /// `None` without a budget, or if the tool takes a currency and the budget has none that it knows.
    pub(super) fn rules(&self, options: Options) -> Option<Rules> {
        let budget = options.budget?;
        let demands = self.demands(budget)?;
        let conditions = |op| {
            demands.iter().map(move |(argument, values)| Condition {
                default: argument.note("default").filter(|it| it.is_string()).cloned(),
                ..Condition::new(&checks::path_of(argument.name), op, values.clone())
            })
        };
        let names = self.arguments.iter().map(|(_, argument)| argument.name.to_owned());
        let mut rules = Rules {
            allowed_args: Some(names.collect()),
            rate_limit: Some(RateLimit::a_minute(RUNS_A_MINUTE)),
            ..Rules::default()
        };
        let only = format!("The budget covers only {self}.");
        if options.approvals {
            let asks = |condition| Predicate::new(vec![condition]).saying(&only);
            rules.approve_if = conditions("not_in").map(asks).collect();
        } else if !demands.is_empty() {
            rules.require.push(Predicate::new(conditions("in").collect()).saying(only));
        }
        let factors = self.factors.iter().filter_map(|term| self.argument(*term));
        rules.limits.push(Limit {
            counter: "budget".to_owned(),
            window: "day".to_owned(),
            max: budget.amount,
            when: conditions("in").filter(|_| options.approvals).collect(),
            increment_from: factors.map(|factor| checks::path_of(factor.name)).collect(),
        });
        Some(rules)
    }

    /// The arguments of a call that spends a whole budget, if the rules for it can be made.
    pub(super) fn example(&self, tool: &Tool, budget: Budget) -> Option<Map<String, Value>> {
        let mut arguments = checks::example(&tool.input_schema);
        for (argument, values) in self.demands(budget)? {
            arguments.insert(argument.name.to_owned(), values.first()?.as_str().into());
        }
        for (term, value) in self.factors.iter().zip([budget.amount, 1]) {
            arguments.insert(self.argument(*term)?.name.to_owned(), value.into());
        }
        Some(arguments)
    }

    /// Each argument that must have one value, with that value's spellings.
    fn demands(&self, budget: Budget) -> Option<Vec<(&Argument<'t>, Vec<String>)>> {
        let mut fixed: Vec<(Term, &str)> = self.fixed.clone();
        if self.argument(Term::Currency).is_some() {
            fixed.push((Term::Currency, str::from_utf8(budget.currency.as_ref()?).ok()?));
        }
        let demand = |(term, value)| {
            let spellings = Some(self.spellings(term, value)).filter(|all| !all.is_empty());
            self.argument(term).zip(spellings)
        };
        fixed.into_iter().map(demand).collect()
    }

    fn argument(&self, wanted: Term) -> Option<&Argument<'t>> {
        self.arguments.iter().find(|(term, _)| *term == wanted).map(|(_, argument)| argument)
    }

    /// The choices of a term that mean a value; for free text, the value in both cases.
    fn spellings(&self, term: Term, value: &str) -> Vec<String> {
        let Some(argument) = self.argument(term) else { return Vec::new() };
        if argument.is_free_text() {
            return vec![value.to_lowercase(), value.to_uppercase()];
        }
        let choices = argument.choices().into_iter().filter_map(Value::as_str);
        choices.filter(|choice| choice.eq_ignore_ascii_case(value)).map(str::to_owned).collect()
    }
}

/// The arguments whose meaning is known. `None` if another is required, or two mean the same.
fn understood(all: Vec<Argument<'_>>) -> Option<Vec<(Term, Argument<'_>)>> {
    let mut known: Vec<(Term, Argument<'_>)> = Vec::new();
    for argument in all {
        let is_simple = !matches!(argument.kind(), Some("object" | "array"))
            && argument.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let may_repeat = |term| matches!(term, Term::Detail | Term::Instrument);
        match Term::of(argument.name).filter(|_| is_simple) {
            Some(term) if may_repeat(term) || known.iter().all(|(other, _)| *other != term) => {
                known.push((term, argument));
            }
            None if !argument.required => {}
            _ => return None,
        }
    }
    Some(known)
}

impl fmt::Display for Cap<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let calls = match (self.argument(Term::Price), self.argument(Term::Instrument)) {
            (Some(_), _) => "limit buys",
            (None, Some(_)) => "buys",
            (None, None) => "payments",
        };
        let currency = self.argument(Term::Currency).map_or("", |_| " in the budget's currency");
        let factors = self.factors.iter().filter_map(|term| Some(self.argument(*term)?.name));
        write!(f, "{calls}{currency}, counted as {}", Vec::from_iter(factors).join(" × "))
    }
}
