use crate::admin::{api, approvals, freezes, live, oauth, usage};
use crate::typescript::Declarations;

#[test]
fn the_consoles_types_are_those_of_the_api() {
    Declarations::default()
        .with::<api::Me<'_>>()
        .with::<approvals::Shown<'_>>()
        .with::<approvals::Brief<'_>>()
        .with::<freezes::Done<'_>>()
        .with::<freezes::Shown>()
        .with::<live::Overview<'_>>()
        .with::<live::Preview>()
        .with::<live::Stored<'_>>()
        .with::<live::Versions<'_>>()
        .with::<oauth::Logins<'_>>()
        .with::<usage::Page>()
        .with::<crate::policy::Decision>()
        .assert_committed("web/console/generated.ts");
}
