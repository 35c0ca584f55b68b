//! Results as JUnit XML.

use toolweir::printable;

use super::{Outcome, explain};

pub(super) fn document(outcomes: &[Outcome]) -> String {
    let suites: String = outcomes.iter().map(suite).collect();
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n{suites}</testsuites>\n")
}

fn suite((file, report): &Outcome) -> String {
    let case = |name: &str, inside: String| {
        format!(
            "    <testcase classname=\"{}\" name=\"{}\">{inside}</testcase>\n",
            escape(file),
            escape(name)
        )
    };
    let cases = match report {
        Err(error) => {
            vec![case("loading", format!("<error message=\"{}\"/>", escape(&error.to_string())))]
        }
        Ok(report) => Vec::from_iter(report.tests.iter().map(|(name, failure)| {
            let failure = failure.as_ref().map(|failure| {
                let detail = anstream::adapter::strip_str(&explain(file, failure)).to_string();
                let detail = Vec::from_iter(detail.lines().map(escape)).join("\n");
                format!("<failure message=\"{}\">{detail}</failure>", escape(&failure.message))
            });
            case(name, failure.unwrap_or_default())
        })),
    };
    let failures =
        report.iter().flat_map(|it| &it.tests).filter(|(_, failure)| failure.is_some()).count();
    let name = escape(file);
    let tests = cases.len();
    let errors = u8::from(report.is_err());
    format!(
        "  <testsuite name=\"{name}\" tests=\"{tests}\" failures=\"{failures}\" errors=\"{errors}\">\n{}  </testsuite>\n",
        cases.concat()
    )
}

/// XML has no way to write a control character, or U+FFFE and U+FFFF.
fn escape(text: &str) -> String {
    let text = printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
