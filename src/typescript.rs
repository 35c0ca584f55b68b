//! Generates the TypeScript types of the JSON that the core writes. They are committed, and a test
//! fails until they match. `make types` writes them again.

use std::collections::BTreeMap;
use std::path::Path;

use ts_rs::{Config, TS, TypeVisitor};

const HEADER: &str = "// Generated from the Rust types by `make types`. Do not edit.\n";

/// Types and all that they refer to, by name.
#[derive(Default)]
pub(crate) struct Declarations(BTreeMap<String, String>);

impl Declarations {
    pub(crate) fn with<T: TS + 'static>(mut self) -> Self {
        self.visit::<T>();
        self
    }

    /// `path` is relative to the root of the repository.
    pub(crate) fn assert_committed(self, path: &str) {
        let text = self.0.into_values().fold(HEADER.to_owned(), |text, next| text + "\n" + &next);
        let text = String::from_iter(text.lines().flat_map(|line| [line.trim_end(), "\n"]));
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
        if std::env::var_os("WRITE_TYPES").is_some() {
            std::fs::write(&file, &text).unwrap();
        }
        assert!(
            std::fs::read_to_string(file).unwrap() == text,
            "{path} is stale: run `make types`"
        );
    }
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        // What TypeScript has built in, such as a string, has no declaration and no path.
        if T::output_path().is_none() {
            return;
        }
        // Every integer that the core writes is a JSON number.
        let config = Config::new().with_large_int("number");
        let declaration = format!("{}export {}\n", T::docs().unwrap_or_default(), T::decl(&config));
        if self.0.insert(T::ident(&config), declaration).is_none() {
            T::visit_dependencies(self);
        }
    }
}

#[cfg(feature = "authoring")]
#[test]
fn the_npm_packages_types_are_those_of_the_core() {
    use crate::authoring::{self, catalogue, diff, draft, export, pins, record, risk};
    use crate::{gateway, ledger};

    Declarations::default()
        .with::<authoring::Field>()
        .with::<catalogue::Entry>()
        .with::<diff::Diff>()
        .with::<draft::Standing>()
        .with::<export::File>()
        .with::<gateway::Evaluation>()
        .with::<ledger::Approval>()
        .with::<ledger::Gauge>()
        .with::<pins::Drift>()
        .with::<record::Server>()
        .with::<risk::Assessment>()
        .assert_committed("wasm/playground/package/generated.ts");
}
