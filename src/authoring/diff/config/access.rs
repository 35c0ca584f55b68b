//! Who may call, and who may approve.

use super::{EntryBuilder, Pair, Policies, by_name, uncovered};
use crate::config::{Admin, Config, Grant, NamedPolicy, token_id};
use crate::text::quote;

pub(super) fn grants(configs: Pair<&Config>, policies: &mut Policies) -> Vec<EntryBuilder> {
    let mut everyone = EntryBuilder::new("callers");
    match configs.map(Config::is_bare).both() {
        [false, true] => everyone.looser("anyone may call now, with no grant"),
        [true, false] => everyone.stricter("only those whom a grant knows may call now"),
        _ => {}
    }
    let by_grant = by_name(configs.map(|config| {
        let grants = config.grants.chunk_by(|a, b| a.name == b.name);
        grants.filter_map(|places| Some((&*places.first()?.name, places)))
    }));
    let rows = by_grant.into_iter().map(|(name, places)| {
        let mut row = EntryBuilder::new(&format!("grant {name}"));
        let places = places.map(Option::unwrap_or_default);
        servers_and_policies(&mut row, configs, places, policies);
        if let Pair { old: Some(old), new: Some(new) } = places.map(<[_]>::first) {
            identity(&mut row, Pair { old, new });
        }
        row
    });
    [everyone].into_iter().chain(rows).collect()
}

/// `places` has one grant once for each of its servers.
fn servers_and_policies(
    row: &mut EntryBuilder,
    configs: Pair<&Config>,
    places: Pair<&[Grant]>,
    policies: &mut Policies,
) {
    let sides = Pair { old: (configs.old, places.old), new: (configs.new, places.new) };
    let by_server = by_name(sides.map(|(config, places)| {
        places.iter().filter_map(|it| Some((&*config.servers.get(it.server?)?.name, &*it.policy)))
    }));
    for (server, Pair { old, new }) in by_server {
        let server = quote(server);
        // Under a bare policy, whoever has a grant in the other config is a caller like any other.
        match (old.or(configs.old.bare.as_deref()), new.or(configs.new.bare.as_deref())) {
            (None, Some(new)) => {
                row.looser(format!("may now call {server}, under {}", describe(new)))
            }
            (Some(_), None) => row.stricter(format!("may no longer call {server}")),
            (Some(old), Some(new))
                if old.name != new.name || configs.old.is_bare() != configs.new.is_bare() =>
            {
                let moved =
                    format!("moves on {server} from {} to {}", describe(old), describe(new));
                row.by_policy(policies.compare(Pair { old, new }), &moved);
            }
            _ => {}
        }
    }
}

fn describe(policy: &NamedPolicy) -> String {
    match policy.name.as_str() {
        "" => "no policy".into(),
        name => format!("the policy {}", quote(name)),
    }
}

fn identity(row: &mut EntryBuilder, grants: Pair<&Grant>) {
    // Every field is named, so that a new key cannot be overlooked here.
    let Grant { name: _, server: _, policy: _, tokens: _, jwt, spiffe_ids, expires } = grants.new;
    tokens(row, grants.map(|grant| &*grant.tokens));

    let (old_jwt, new_jwt) = (grants.old.jwt.as_ref(), jwt.as_ref());
    if new_jwt.is_some_and(|new| !old_jwt.is_some_and(|old| old.covers(new))) {
        row.looser("takes JWTs that it did not take");
    }
    if old_jwt.is_some_and(|old| !new_jwt.is_some_and(|new| new.covers(old))) {
        row.stricter("no longer takes some JWTs");
    }
    for id in uncovered(spiffe_ids, &grants.old.spiffe_ids) {
        row.looser(format!("now takes {}", quote(id)));
    }
    for id in uncovered(&grants.old.spiffe_ids, spiffe_ids) {
        row.stricter(format!("no longer takes all of {}", quote(id)));
    }

    let [was, is] =
        [grants.old.expires, *expires].map(|end| end.map_or("never".into(), |it| it.to_string()));
    let ends = grants.map(|grant| grant.expires.map_or(u64::MAX, |end| end.as_millis()));
    row.by_order(ends, format!("expires: {was} → {is}"));
}

pub(super) fn admins(configs: Pair<&Config>) -> Vec<EntryBuilder> {
    let settings = configs.map(Config::admin_settings);
    let admins =
        by_name(settings.as_ref().map(|it| it.admins.iter().map(|admin| (&admin.name, admin))));
    let rows = admins.into_iter().map(|(name, Pair { old, new })| {
        let mut row = EntryBuilder::new(&format!("admin {name}"));
        match (old, new) {
            (Some(old), Some(new @ Admin { name: _, role, tokens: _ })) => {
                let pair = Pair { old, new };
                row.by_order(pair.map(|admin| admin.role), format!("role: {} → {role}", old.role));
                tokens(&mut row, pair.map(|admin| &*admin.tokens));
            }
            (None, Some(new)) => row.looser(format!("is new, with the role {}", new.role)),
            (_, None) => row.stricter("is removed"),
        }
        row
    });
    rows.collect()
}

fn tokens(row: &mut EntryBuilder, hashes: Pair<&[[u8; 32]]>) {
    row.by_members(
        hashes,
        |hash| format!("the token {}", token_id(hash)),
        ["is new", "is revoked"],
    );
}

/// An issuer that is added or removed lets nobody in or out by itself: its grants have rows.
pub(super) fn issuers(configs: Pair<&Config>) -> Vec<EntryBuilder> {
    let issuers = by_name(configs.map(|config| config.issuers.iter().map(|it| (&it.issuer, it))));
    let rows = issuers.into_iter().map(|(name, Pair { old, new })| {
        let mut row = EntryBuilder::new(&format!("issuer {name}"));
        match (old, new) {
            (Some(old), Some(new)) => {
                if old.jwks_url != new.jwks_url {
                    row.looser(format!("now trusts the keys at {}", quote(&new.jwks_url)));
                }
                if (&old.client.id, &old.client.secret) != (&new.client.id, &new.client.secret) {
                    row.remark("the gateway has another client there".into());
                }
                if old.scopes != new.scopes {
                    row.remark("clients are told to ask for other scopes".into());
                }
            }
            (None, _) => row.remark("is new".into()),
            (_, None) => row.remark("is removed".into()),
        }
        row
    });
    rows.collect()
}
