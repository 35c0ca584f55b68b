//! Finds what must not reach an agent in a text. The detectors would rather miss than mangle.

use std::ops::Range;

use regex::Regex;

/// A PEM or PGP private key. A key with no `END` line is masked to the end of the text.
const PRIVATE_KEY: &str = r"(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----.*?(-----END [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----|$)";

/// Formats whose prefix says what they are. None asks for a word boundary before it: in JSON that
/// stands inside a string, a token may follow the letter of a `\n`.
const TOKEN: &str = r"(?x-u)
      (AKIA|ASIA)[A-Z2-7]{16}\b                       # AWS
    | gh[oprsu]_[[:alnum:]]{36,} | github_pat_\w{50,} # GitHub
    | glpat-[\w-]{20,}                                # GitLab
    | xox[abeprs]-[0-9][\w-]{15,}                     # Slack
    | [rs]k_(live|test)_[[:alnum:]]{20,}              # Stripe
    | AIza[\w-]{35}                                   # Google
    | sk-(ant|proj|svcacct|admin)-[\w-]{32,}          # Anthropic, OpenAI
    | npm_[[:alnum:]]{36}                             # npm
    | eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*              # JWT
    | twr_[0-9a-f]{64}                                # Toolweir
";

/// Groups of digits, among which a card's number may be.
const DIGIT_GROUPS: &str = r"[0-9]{4,}([ -][0-9]{3,})*";

/// A text with more secrets than this is masked whole, since the list of their places could take
/// many times the memory of the text.
const MAX_SECRETS: usize = 100_000;

/// The first four digits of each network's cards, and their lengths.
const NETWORKS: [(u32, u32, &[usize]); 8] = [
    (2221, 2720, &[16]),
    (3400, 3499, &[15]),
    (3528, 3589, &[16]),
    (3600, 3699, &[14]),
    (3700, 3799, &[15]),
    (4000, 4999, &[16, 19]),
    (5100, 5599, &[16]),
    (6011, 6599, &[16, 19]),
];

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Detector {
    PrivateKey,
    Token,
    CardNumber,
}

/// One item of `redact`.
#[derive(Debug)]
pub(crate) struct Redaction {
    pub(crate) detector: Option<Detector>,
    pub(crate) regex: Regex,
}

impl Detector {
    pub(crate) const ALL: [(&str, Self); 3] = [
        ("private_key", Self::PrivateKey),
        ("token", Self::Token),
        ("card_number", Self::CardNumber),
    ];

    pub(super) fn pattern(self) -> &'static str {
        match self {
            Self::PrivateKey => PRIVATE_KEY,
            Self::Token => TOKEN,
            Self::CardNumber => DIGIT_GROUPS,
        }
    }
}

/// The bytes of `text` to mask, in order and apart.
pub(super) fn find<'p>(
    redactions: impl IntoIterator<Item = &'p Redaction>,
    text: &str,
) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for Redaction { detector, regex } in redactions {
        for range in regex.find_iter(text).map(|it| it.range()).filter(|it| !it.is_empty()) {
            match detector {
                Some(Detector::CardNumber) => find_cards(text.as_bytes(), range, &mut found),
                _ => found.push(range),
            }
            if found.len() > MAX_SECRETS {
                return std::iter::once(0..text.len()).collect();
            }
        }
    }
    found.sort_unstable_by_key(|range| range.start);
    found.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        earlier.end = if overlaps { earlier.end.max(later.end) } else { earlier.end };
        overlaps
    });
    found
}

/// Finds card numbers in a run of digit groups. A card number starts and ends at the edge of a
/// group, and is no part of a word or of a decimal.
fn find_cards(text: &[u8], run: Range<usize>, found: &mut Vec<Range<usize>>) {
    let starts_at = |at: usize| match text.get(..at).unwrap_or_default() {
        [.., b'\\', b'n' | b'r' | b't'] | [] => true,
        [.., digit, b'.'] => !digit.is_ascii_digit(),
        [.., last] => !last.is_ascii_alphanumeric(),
    };
    let ends_at = |at: usize| match text.get(at..).unwrap_or_default() {
        [b'.', digit, ..] => !digit.is_ascii_digit(),
        rest => !rest.first().is_some_and(u8::is_ascii_alphanumeric),
    };
    let digit_at = |at: usize| char::from(*text.get(at)?).to_digit(10);
    for start in run.clone().filter(|at| digit_at(*at).is_some() && starts_at(*at)) {
        let mut digits = Vec::with_capacity(19);
        for (at, digit) in (start..run.end).filter_map(|at| Some((at, digit_at(at)?))).take(19) {
            digits.push(digit);
            if ends_at(at + 1) && is_card(&digits) {
                found.push(start..at + 1);
            }
        }
    }
}

fn is_card(digits: &[u32]) -> bool {
    let prefix = digits.iter().take(4).fold(0, |prefix, digit| prefix * 10 + digit);
    let weighted =
        digits.iter().rev().zip([1, 2].into_iter().cycle()).map(|(digit, by)| digit * by);
    NETWORKS.iter().any(|&(from, to, lengths)| {
        (from..=to).contains(&prefix) && lengths.contains(&digits.len())
    }) && weighted.map(|product| product / 10 + product % 10).sum::<u32>().is_multiple_of(10)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<&str> {
        let all = Detector::ALL.map(|(_, it)| Redaction {
            detector: Some(it),
            regex: Regex::new(it.pattern()).unwrap(),
        });
        find(&all, text).into_iter().map(|range| text.get(range).unwrap()).collect()
    }

    #[test]
    fn a_card_needs_a_network_a_length_and_its_checksum() {
        for card in ["4111111111111111", "4111 1111 1111 1111", "3782-822463-10005"] {
            assert_eq!(found(&format!("2030 {card} 123.")), [card]);
            assert_eq!(found(&format!(r#"{{"a":"x\n{card}"}}"#)), [card]);
        }
        let others = "4111111111111112 1111111111111117 0.4111111111111111 4111111111111111.5 \
                      a4111111111111111 41111111111111110000 1767225600000";
        assert_eq!(found(others), [""; 0]);
    }

    #[test]
    fn tokens_are_known_by_their_prefix_and_length() {
        let body = "A2".repeat(30);
        for prefix in ["ghp_", "github_pat_", "glpat-", "xoxb-1", "sk_live_", "sk-ant-"] {
            assert_eq!(found(&format!("key={prefix}{body};")), [format!("{prefix}{body}")]);
            assert_eq!(found(&format!("{prefix}short")), [""; 0]);
        }
        assert_eq!(found(&format!("risk-assessment-{body} {}", "0a".repeat(32))), [""; 0]);
    }

    #[test]
    fn a_private_key_is_masked_to_its_end_or_the_end_of_the_text() {
        let block = |kind| format!("-----BEGIN {kind} KEY-----\nAAAA\n-----END {kind} KEY-----");
        let key = block("RSA PRIVATE");
        assert_eq!(found(&format!("{key} and {} and {key}", block("PUBLIC"))), [&key, &key]);
        let cut = key.split_at(35).0;
        assert_eq!(found(&format!("head: {cut}")), [cut]);
    }
}
