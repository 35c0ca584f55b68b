//! What the arguments of an order or a payment mean, as far as their names tell.

use super::risk::words;

/// The part that an argument plays in an order or a payment.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Term {
    /// What is traded.
    Instrument,
    /// A number of shares or coins.
    Quantity,
    /// The limit price of one.
    Price,
    /// Market, limit, stop and so on.
    OrderType,
    /// Buy or sell.
    Side,
    /// A sum of money.
    Cash,
    /// A quantity if there is an instrument, and otherwise a sum of money.
    Amount,
    Currency,
    /// It says who, where or for how long, and does not change what the call is worth.
    Detail,
}

const INSTRUMENTS: &str = "
    symbol tradingsymbol ticker pair asset coin token instrument stock security isin product market
    contract conid mint";

impl Term {
    /// `None` for a name that is not understood, such as `leverage`.
    pub(super) fn of(name: &str) -> Option<Self> {
        let words = words::of_identifier(name);
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let is_instrument = |word: &str| INSTRUMENTS.split_whitespace().any(|it| it == word);
        Some(match words.as_slice() {
            ["quantity" | "qty" | "shares"] | ["order" | "ord", "quantity" | "qty"] => {
                Self::Quantity
            }
            ["price"] | ["limit" | "order", "price"] => Self::Price,
            ["type" | "ordertype"] | ["order" | "ord" | "price", "type"] => Self::OrderType,
            ["side" | "action"] | ["order", "side"] | ["transaction", "type"] => Self::Side,
            ["notional"] | ["stake" | "cash" | "dollar", "amount"] => Self::Cash,
            ["amount"] => Self::Amount,
            ["currency"] | ["currency", "code"] => Self::Currency,
            [word] | [word, "id" | "code" | "symbol" | "address"] if is_instrument(word) => {
                Self::Instrument
            }
            [
                "account" | "customer" | "recipient" | "payee" | "destination" | "exchange" | "to",
            ]
            | ["note" | "memo" | "description" | "reason" | "reference" | "tif" | "validity"]
            | [
                "account" | "customer" | "recipient" | "payee" | "payment",
                "id" | "no" | "number",
            ]
            | ["from" | "to", "account"]
            | ["client", "order", "id"]
            | ["idempotency", "key"]
            | ["payment", "intent"]
            | ["time", "in", "force"]
            | ["extended", "hours"] => Self::Detail,
            _ => return None,
        })
    }
}
