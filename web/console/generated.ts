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
 * A decimal number of at most 28 digits. It is serialised as a string, so that it stays exact.
 */
export type Decimal = string;

/**
 * What becomes of a message.
 */
export type Decision = "allow" | "approve" | "deny" | "refuse";

export type Freeze = { by: string, reason: string | null, since: string, } & ({ "grant": string } | { "server": string });

export type FreezeResult = { voided: Array<string>, warning: string | null, } & ({ "grant": string } | { "server": string });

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

export type Me = { config: KnownNames | null, name: string, role: Role, };

/**
 * What an admin may do. Each role may do all that the ones before it may.
 */
export type Role = "viewer" | "approver" | "admin";

export type UsagePage = { gauges: Array<Gauge>,
/**
 * How many gauges of sessions and keys are left out.
 */
omitted: number, next: string | null, };
