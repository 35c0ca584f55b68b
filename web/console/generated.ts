// Generated from the Rust types by `make types`. Do not edit.

/**
 * An approval as the API gives it.
 */
export type Approval = { id: string, state: ApprovalState, server: string, grant: string, caller: string, tool: string, arguments: string, rule: string, reason: string, approvers: Array<string> | null, asked_at: string, expires_at: string, decided_by: string | null, note: string | null, };

/**
 * The state of an [`Approval`]. One that was used is removed.
 */
export type ApprovalState = "pending" | "approved" | "refused";

/**
 * What can change in an approval, for a reader that asks again and again.
 */
export type BriefApproval = { id: string, state: ApprovalState, decided_by: string | null, note: string | null, };

/**
 * Which way a policy has changed. Denying is stricter than asking a person, and that than allowing.
 */
export type Change = "same" | "looser" | "stricter" | "mixed" | "unknown";

export type Comparison = { change: Change, may_be_looser: boolean,
/**
 * Whether what some limit has counted so far may be forgotten.
 */
may_reset_counters: boolean, rows: Array<DiffRow>, };

/**
 * A decimal number of at most 28 digits. It is serialised as a string, so that it stays exact.
 */
export type Decimal = string;

/**
 * What becomes of a message.
 */
export type Decision = "allow" | "approve" | "deny" | "refuse";

/**
 * A [`Witness`] in words.
 */
export type DiffExample = {
/**
 * The message, and who sends it when.
 */
call: string,
/**
 * The decision before, and its rule.
 */
old: [Decision, string],
/**
 * The decision after, and its rule.
 */
new: [Decision, string], };

/**
 * One tool, policy, grant or setting, and how it has changed.
 */
export type DiffRow = {
/**
 * A tool's name, or the kind and the name of anything else.
 */
name: string,
/**
 * Its verdict.
 */
change: Change,
/**
 * Calls that the two sides decide differently.
 */
examples: Array<DiffExample>,
/**
 * The changes of its limits, and whatever else there is to say.
 */
notes: Array<string>,
/**
 * Those of a policy, where several are compared.
 */
rows: Array<DiffRow>, };

export type Freeze = { by: string, reason: string | null, since: string, } & ({ "grant": string } | { "server": string });

export type FreezeResult = { voided: Array<string>, warning: string | null, } & ({ "grant": string } | { "server": string });

/**
 * The gateways that say the same. Each thread of an Envoy counts, as does each isolate of a Worker.
 */
export type GatewayGroup = { count: number,
/**
 * A hash, or `deployed`. It is null for those that deny every call, or do not follow versions.
 */
version: string | null,
/**
 * Why they do not run the version in force.
 */
behind: string | null, };

export type Gauge = { counter: string,
/**
 * The value that a limit with `per` counts.
 */
key?: string, scope: string, grant: string | null, caller: string | null,
/**
 * The server, the policy or the session's fingerprint, for those scopes.
 */
whose: string | null, window: string, shadow: boolean, used: Decimal,
/**
 * The tightest limit in force, or else the one that the counter was last tested against.
 */
max: Decimal,
/**
 * Whether the config still has a limit on this counter. Null if it does not know the owner.
 */
in_force: boolean | null, frees_at: string, };

/**
 * The servers and grants that a config names.
 */
export type KnownNames = { servers: Array<string>, grants: Array<string>, };

export type LiveGrant = { name: string,
/**
 * Each of its servers, with the policy there.
 */
policies: Array<[string, string]>, known_by: string, token_ids: Array<string>, expires: string | null, };

export type LiveServer = { name: string,
/**
 * The rest of its URL may hold a secret.
 */
origin: string | null,
/**
 * The names of the headers that it is sent.
 */
headers: Array<string>, oauth: OAuthGrant | null, is_deployed: boolean,
/**
 * Where a caller puts its token.
 */
token_header: string, };

export type Login = { caller: string | null, by: string | null, since: string, issuer: string, has_lapsed: boolean, problem: string | null, };

export type Logins = { servers: Array<OAuthServer>,
/**
 * How many logins only `TOOLWEIR_SECRET_PREVIOUS` opens. Each listing seals some again.
 */
to_reseal: number, };

export type Me = { config: KnownNames | null, is_live: boolean,
/**
 * Whether a server wants OAuth, or a version could add one that does.
 */
keeps_logins: boolean, name: string, role: Role, };

/**
 * Whose token a server gets.
 */
export type OAuthGrant = "authorization_code" | "client_credentials" | "token_exchange";

export type OAuthServer = { name: string, grant: OAuthGrant, per_caller: boolean, count: number,
/**
 * The lapsed ones, and then the newest.
 */
logins: Array<Login>, };

export type Overview = {
/**
 * The hash of the newest version, which the next must name as the one that it replaces.
 */
newest: string | null,
/**
 * The hash of the version in force, or `deployed`.
 */
in_force: string,
/**
 * Why that version does not load. The rest is then that of the deployed config.
 */
problem: string | null, is_bare: boolean,
/**
 * Whether the gateway routes by path, and so can take new servers.
 */
routes_by_path: boolean, public_url: string | null, servers: Array<LiveServer>, policies: Array<string>, grants: Array<LiveGrant>, };

export type Preview = { summary: string,
/**
 * Whether the text is that of the version in force, so that there is nothing to store.
 */
is_unchanged: boolean, diff: Comparison,
/**
 * Null if the log cannot be read.
 */
replay: Replay | null, warnings: Array<string>, };

export type Replay = { calls: number,
/**
 * The time of the first.
 */
since: string | null,
/**
 * How many would have been decided otherwise.
 */
changed: number,
/**
 * How many cannot be judged, since the log lacks values that a rule reads.
 */
unknown: number,
/**
 * The commonest of those that would have been decided otherwise.
 */
changes: Array<ReplayChange>, };

export type ReplayChange = { count: number, caller: string,
/**
 * The tool, or else the method.
 */
subject: string, old: Decision, new: Decision, rule: string | null, };

/**
 * What an admin may do. Each role may do all that the ones before it may.
 */
export type Role = "viewer" | "approver" | "admin";

export type Stored = {
/**
 * The hash of the version that is in force now.
 */
version: string, };

export type UsagePage = { gauges: Array<Gauge>,
/**
 * How many gauges of sessions and keys are left out.
 */
omitted: number, next: string | null, };

export type Version = { hash: string, by: string, time: string, summary: string, reason: string | null,
/**
 * Whether the deployed policies or grants have changed since it was made.
 */
is_of_other_deploy: boolean, };

export type Versions = { in_force: string,
/**
 * Newest first.
 */
versions: Array<Version>, gateways: Array<GatewayGroup>, };
