//! Exact decimal numbers. Nothing here rounds unless its name says so.

use std::fmt;

use rust_decimal::Decimal;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The first number of 29 digits.
const TOO_MANY_DIGITS: u128 = 10_u128.pow(28);

/// A decimal number of at most 28 digits. It is serialised as a string, so that it stays exact.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Decimal", type = "string"))]
pub struct Number(Decimal);

impl Number {
    pub(crate) const ZERO: Self = Self(Decimal::ZERO);
    pub(crate) const ONE: Self = Self(Decimal::ONE);

    /// Reads a JSON number, or gives `None` if 28 digits cannot hold it.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        // WebAssembly has no 128-bit arithmetic, and most numbers need none.
        if let Ok(whole) = text.parse::<u32>()
            && !text.starts_with('+')
        {
            return Some(Self(whole.into()));
        }
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let unsigned = mantissa.strip_prefix('-').unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        if whole.is_empty() {
            return None;
        }

        // Zeros wait until a digit follows them, so that any number of trailing ones is fine.
        let (mut digits, mut zeros) = (0_i128, 0_u32);
        for c in whole.chars().chain(fraction.chars()) {
            match c.to_digit(10)? {
                0 => zeros += u32::from(digits != 0),
                digit => {
                    let shift = 10_i128.checked_pow(std::mem::take(&mut zeros) + 1)?;
                    digits = digits.checked_mul(shift)?.checked_add(digit.into())?;
                }
            }
        }
        if digits == 0 {
            return Some(Self::ZERO);
        }
        let exponent = i64::from(exponent.parse::<i32>().ok()?) + i64::from(zeros)
            - i64::try_from(fraction.len()).ok()?;
        Self::new(if text.starts_with('-') { -digits } else { digits }, exponent)
    }

    /// Whether a string has the one form that counts as a number: `-?digits(.digits)?`.
    pub(crate) fn is_numeric(text: &str) -> bool {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
        unsigned.starts_with(|c: char| c.is_ascii_digit()) && unsigned.splitn(2, '.').all(is_digits)
    }

    /// `digits` × 10^`exponent`.
    fn new(mut digits: i128, mut exponent: i64) -> Option<Self> {
        while exponent < 0 && digits % 10 == 0 {
            digits /= 10;
            exponent += 1;
        }
        if exponent > 0 {
            digits = digits.checked_mul(10_i128.checked_pow(exponent.try_into().ok()?)?)?;
        }
        if digits.unsigned_abs() >= TOO_MANY_DIGITS {
            return None;
        }
        let scale = (-exponent).max(0).try_into().ok()?;
        Decimal::try_from_i128_with_scale(digits, scale).ok().map(Self)
    }

    pub(crate) fn checked_mul(self, other: Self) -> Option<Self> {
        let digits = self.0.mantissa().checked_mul(other.0.mantissa())?;
        Self::new(digits, -i64::from(self.0.scale() + other.0.scale()))
    }

    pub(crate) fn checked_add(self, other: Self) -> Option<Self> {
        let scale = self.0.scale().max(other.0.scale());
        if scale == 0 {
            return Self::new(self.0.mantissa() + other.0.mantissa(), 0);
        }
        let aligned = |n: Decimal| n.mantissa().checked_mul(10_i128.pow(scale - n.scale()));
        Self::new(aligned(self.0)?.checked_add(aligned(other.0)?)?, -i64::from(scale))
    }

    /// The sum, or a little more where it needs over 28 digits. Counters add this way: they never
    /// under-count, and one charge of 1e-28 cannot make every later sum impossible.
    pub(crate) fn add_rounding_up(self, other: Self) -> Self {
        self.checked_add(other).unwrap_or_else(|| {
            let nearest = self.0.saturating_add(other.0);
            Self(nearest.saturating_add(Decimal::new(1, nearest.scale())))
        })
    }

    pub(crate) fn abs(self) -> Self {
        Self(self.0.abs())
    }

    pub(crate) fn negated(self) -> Self {
        Self(-self.0)
    }

    /// The number as a server that reads JSON into doubles sees it.
    pub(crate) fn to_f64(self) -> f64 {
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    /// Whether a double keeps this number apart from every other of which the same is true.
    pub(crate) fn survives_f64(self) -> bool {
        self.0.mantissa().unsigned_abs() < const { 10_u128.pow(f64::DIGITS) }
    }

    pub(crate) fn is_whole(self) -> bool {
        self.0.scale() == 0
    }

    pub(crate) fn to_whole(self) -> Option<u64> {
        self.0.mantissa().try_into().ok().filter(|_| self.is_whole())
    }

    pub(crate) fn to_bytes(self) -> [u8; 16] {
        self.0.serialize()
    }

    pub(crate) fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(Decimal::deserialize(bytes))
    }
}

impl From<u64> for Number {
    fn from(whole: u64) -> Self {
        Self(whole.into())
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.normalize().fmt(f)
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Decimal::from_str_exact(&String::deserialize(deserializer)?)
            .map(|decimal| Self(decimal.normalize()))
            .map_err(|_| serde::de::Error::custom("expected a decimal number"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn n(text: &str) -> Number {
        Number::parse(text).unwrap()
    }

    #[test]
    fn every_spelling_of_a_number_is_that_number() {
        for text in ["1500", "1.5e3", "15E+2", "1500.000", "0.15e4", "150000e-2", "001500"] {
            assert_eq!(n(text).to_whole(), Some(1500), "{text}");
        }
        assert_eq!(n(&format!("1.{}", "0".repeat(500))), Number::ONE);
        assert_eq!(n("-0e99999999999999"), Number::ZERO);
    }

    #[test]
    fn what_28_digits_cannot_hold_is_not_read() {
        assert_eq!(n("9999999999999999999999999999").to_string(), "9".repeat(28));
        assert_eq!(n("1e-28").to_string(), format!("0.{}1", "0".repeat(27)));
        for text in ["1e28", "1e-29", "1e400", "1.0000000000000000000000000001", "1e-9999999999"] {
            assert_eq!(Number::parse(text), None, "{text}");
        }
    }

    #[test]
    fn arithmetic_is_exact_or_gives_nothing() {
        assert_eq!(n("0.1").checked_add(n("0.2")), Some(n("0.3")));
        assert_eq!(n("0.1").checked_mul(n("3")), Some(n("0.3")));
        assert_eq!(n("1e-20").checked_mul(n("1e-20")), None);
        assert_eq!(n("1000").checked_add(n("1e-28")), None);
    }

    #[test]
    fn a_sum_that_does_not_fit_rounds_up() {
        let sum = n("1000").add_rounding_up(n("1e-28"));
        assert!(n("1000") < sum && sum < n("1000.000000000001"));
    }

    #[test]
    fn only_plain_digits_make_a_string_numeric() {
        assert!(["5", "-5", "007", "5.25"].into_iter().all(Number::is_numeric));
        let others = ["", "-", "+5", " 5", "5.", ".5", "1e3", "1.2.3", "5_000", "５"];
        assert!(!others.into_iter().any(Number::is_numeric));
    }
}
