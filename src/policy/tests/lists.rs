//! `lists`, and their files as people save them.

use super::{judge_call, load_files};
use crate::config::Config;
use crate::document::Source;

fn policy(list: &str, op: &str) -> String {
    let condition = format!("{{path: args.a, op: {op}, value_from: lists.l, ignore_case: true}}");
    format!(
        "version: 1\ndefault: allow\nlists: {{l: {list}}}\nall_tools: {{deny_if: [{{conditions: [{condition}]}}]}}"
    )
}

/// The entries that a file gives, as its bundle has them, or the error.
fn entries(list: &str, file: &str) -> Result<Vec<String>, String> {
    let bundle = load_files(&[("p", &policy(list, "in")), ("f", file)])?.bundle();
    let bundle: serde_json::Value = serde_json::from_str(&bundle).unwrap();
    Ok(serde_json::from_value(bundle["lists"]["l"].clone()).unwrap())
}

const LINES: &str = "{file: f}";
const COLUMN: &str = "{file: f, column: Symbol}";

#[test]
fn a_file_gives_the_same_entries_however_it_was_saved() {
    let files = [
        (LINES, "GME\n005930"),
        (LINES, "\r\n GME \r\n\r\n005930\u{a0}\r\n"),
        (LINES, "GME\r005930\r"),
        (COLUMN, "Name,Symbol\nGameStop,GME\n\"Samsung Co., Ltd.\",005930\n"),
        (
            COLUMN,
            "sep=;\r\nName;SYMBOL \r\nGameStop; GME\r\n;\r\nSamsung Co., Ltd.;\"005930\";\r\n",
        ),
        (COLUMN, "Restricted, as of May\n\nsymbol\tNote\nGME\t\"two\nlines\"\n\tnone\n005930\n"),
        (COLUMN, "Symbol\nGME\n005930\n"),
        (COLUMN, "Name,Symbol\nGameStop,GME\nName,Symbol\nSamsung,005930\n"),
    ];
    for (list, file) in files {
        assert_eq!(entries(list, file).unwrap(), ["GME", "005930"], "{file:?}");
    }
}

#[test]
fn a_file_that_would_be_misread_is_refused_at_its_line() {
    let files = [
        (LINES, "\n \n", "no entries"),
        (LINES, "GME\nGameStop,GME", "f:2:1: error: \"GameStop,GME\" is not one entry"),
        (LINES, "GME\u{200b}", "invisible"),
        (COLUMN, "Name,Symbl\nGameStop,GME", "did you mean \"Symbl\""),
        (COLUMN, "Name,Symbol\n", "no entries"),
        (COLUMN, "Symbol,symbol\nA,B", "two columns"),
        (COLUMN, "Name,Symbol\r\nSamsung Co., Ltd.,005930", "f:2:1: error: this row does not fit"),
        (COLUMN, "Symbol,Name\nGME,\"GameStop\nAMC,AMC\n", "f:2:1: error: this row does not fit"),
        ("{file: missing}", "", "cannot be read: no such file"),
        ("[5930]", "", "put it in quotes"),
    ];
    for (list, file, words) in files {
        let error = entries(list, file).unwrap_err();
        assert!(error.contains(words) && error.lines().count() == 1, "{file:?}: {error}");
    }
    let error = |op, list| load_files(&[("p", &policy(list, op))]).unwrap_err();
    assert!(
        error("host_in", "[a.test, 'https://b.test']").contains("\"https://b.test\" does not suit")
    );
    assert!(error("eq", "[a]").contains("cannot take a list"));
}

#[test]
fn a_list_holds_100_000_entries_and_no_more() {
    let file = |count| String::from_iter((0..count).map(|n| format!("S{n}\n")));
    let config = load_files(&[("p", &policy(LINES, "in")), ("f", &file(100_000))]).unwrap();
    let passes = |json: &str| {
        judge_call(config.policies().next().unwrap().1, "t", &format!(r#"{{"a": {json}}}"#))
            .ruling
            .allows()
    };
    assert!(passes(r#""S100000""#));
    assert!(![r#""s99999""#, r#"" S1""#, "5930"].into_iter().any(passes));
    assert!(entries(LINES, &file(100_001)).unwrap_err().contains("more than 100000"));
}

#[test]
fn a_file_counts_toward_the_hash_and_its_bundle_has_the_same() {
    let hash = |config: &Config| config.policies().next().unwrap().1.hash().to_owned();
    let [one, two] =
        ["A", "B"].map(|file| load_files(&[("p", &policy(LINES, "in")), ("f", file)]).unwrap());
    assert_ne!(hash(&one), hash(&two));
    assert_eq!(hash(&Config::load(&Source::new("bundle", one.bundle())).unwrap().0), hash(&one));
}
