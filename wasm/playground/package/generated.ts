// Generated from the Rust types by `make types`. Do not edit.

/**
 * One call, as it is shown to the person who decides on it.
 */
export type Approval = {
/**
 * What the agent and the approver call it. It is no secret.
 */
id: string,
/**
 * The server that the call is for.
 */
server: string,
/**
 * The caller's grant.
 */
grant: string,
/**
 * The caller's identity: the grant's name, or a subject that it matches.
 */
caller: string,
/**
 * The tool that is called.
 */
tool: string,
/**
 * All of its arguments as canonical JSON. It is text, so that no reader rounds a number.
 */
arguments: string,
/**
 * The rule that asks for a person.
 */
rule: string,
/**
 * Why, in that rule's words.
 */
reason: string,
/**
 * The names that may decide, or `None` for any approver.
 */
approvers: Array<string> | null,
/**
 * The names and globs of the tools whose call by this caller voids it.
 */
void_after: Array<string>,
/**
 * When the call was first made.
 */
asked_at: Timestamp,
/**
 * When it is forgotten, whatever its state.
 */
expires_at: Timestamp,
/**
 * Whether it is decided, and how.
 */
state: ApprovalState,
/**
 * Who approved or refused it.
 */
decided_by: string | null,
/**
 * What that person said.
 */
note: string | null, };

/**
 * The state of an [`Approval`]. One that was used is removed.
 */
export type ApprovalState = "pending" | "approved" | "refused";

/**
 * The judgement of one tool.
 */
export type Assessment = {
/**
 * The tool's name.
 */
name: string,
/**
 * What it does.
 */
category: Category,
/**
 * How much a wrong call could cost.
 */
severity: Severity,
/**
 * The words and schema facts behind the category and the severity. The first decided the category.
 */
reasons: Array<string>,
/**
 * What such access invites.
 */
attacks: Array<Attack>,
/**
 * Hidden characters and instructions in its text.
 */
flags: Array<string>,
/**
 * The parts that it can play in a leak.
 */
roles: Array<LeakRole>,
/**
 * Its operations, if an argument chooses among several.
 */
operations?: Operations,
/**
 * The calls that a budget would let through, if a capped rule can be made for it.
 */
cap?: string, };

/**
 * A way in which an agent with a tool goes wrong.
 */
export type Attack = "runaway loop" | "exfiltration" | "injection" | "irreversible loss";

/**
 * One server of a catalogue.
 */
export type CatalogueEntry = {
/**
 * What it calls itself.
 */
name: string,
/**
 * What the user calls it.
 */
label: string,
/**
 * Its URL, program or file.
 */
source: string,
/**
 * Its risk grade.
 */
grade: Grade,
/**
 * Its risk score.
 */
score: number,
/**
 * How many tools it has.
 */
tools: number,
/**
 * How many of them are critical.
 */
critical: number,
/**
 * How many have suspect text. The server's own text counts as one more.
 */
flagged: number,
/**
 * The path of its [`ScanRecord`], relative to the index.
 */
record: string, };

/**
 * What a tool does. Where it does several things, the greatest counts.
 */
export type Category = "Read" | "Other" | "Write" | "Execute" | "Destructive" | "Financial";

/**
 * Which way a policy has changed. Denying is stricter than asking a person, and that than allowing.
 */
export type Change = "same" | "looser" | "stricter" | "mixed" | "unknown";

/**
 * What one condition found.
 */
export type ConditionTrace = {
/**
 * The condition in words.
 */
condition: string,
/**
 * Whether it holds.
 */
truth: Truth,
/**
 * The value that settled it, in words.
 */
actual: string,
/**
 * If the truth is unknown, the kind of value that was needed.
 */
expected: string | null, };

/**
 * A decimal number of at most 28 digits. It is serialised as a string, so that it stays exact.
 */
export type Decimal = string;

/**
 * What becomes of a message.
 */
export type Decision = "allow" | "approve" | "deny" | "refuse";

/**
 * How two policies differ.
 */
export type Diff = {
/**
 * Of the policy as a whole.
 */
change: Change,
/**
 * False only if it is proved that nothing is looser.
 */
may_be_looser: boolean,
/**
 * Each tool that either policy names, then the names that globs match, then `*` for the rest.
 */
tools: Array<DiffEntry>,
/**
 * The resources that changed.
 */
resources: Array<DiffEntry>,
/**
 * The prompts that changed.
 */
prompts: Array<DiffEntry>,
/**
 * The methods that changed.
 */
methods: Array<DiffEntry>,
/**
 * What else changed, such as `mode` or which tools are listed.
 */
settings: Array<DiffEntry>, };

/**
 * How one tool, or one set of names, or one setting, has changed.
 */
export type DiffEntry = {
/**
 * A name, or the globs that a set of names match.
 */
name: string,
/**
 * Which way it has changed.
 */
change: Change,
/**
 * False only if it is proved that nothing here is looser.
 */
may_be_looser: boolean,
/**
 * Requests that the two policies decide differently.
 */
witnesses: Array<Witness>,
/**
 * Limits that were added, removed or changed.
 */
limits: Array<LimitChange>,
/**
 * What no single request can show.
 */
notes: Array<string>,
/**
 * Calls with which a run may show that. Only [`Diff::with_samples`] looks for them.
 */
samples?: Samples, };

/**
 * How a tool differs from a policy's pins.
 */
export type Drift = "new" | "changed" | "gone";

/**
 * What a rule did.
 */
export type Effect = "pass" | "skip" | "deny" | "approve";

/**
 * What became of one message.
 */
export type Evaluation = {
/**
 * The decision. Where rules in shadow mode are stricter, it is the one that they would make.
 */
decision: Decision,
/**
 * The tool, or for any other message its method.
 */
subject: string | null,
/**
 * The rule that made it, as a JSON Pointer.
 */
rule: string | null,
/**
 * The reason, unless the message is allowed.
 */
message: string | null,
/**
 * Whether the decision is that of a rule in shadow mode, and so was not carried out.
 */
shadow: boolean,
/**
 * In how many seconds the same call would pass the rule.
 */
retry_after: number | null,
/**
 * The id of the approval that the call waits for, used or was refused.
 */
approval: string | null,
/**
 * The exact body that the client gets, unless the message goes to the server.
 */
reply: string | null,
/**
 * Every rule that the message met, in order.
 */
trace: Array<RuleTrace>, };

/**
 * One file to write.
 */
export type ExportedFile = {
/**
 * Relative to the folder that is exported.
 */
path: string,
/**
 * Its content.
 */
text: string, };

/**
 * One top-level argument.
 */
export type Field = {
/**
 * Its key in `arguments`.
 */
name: string,
/**
 * Its JSON Schema type, if it has just one.
 */
kind: string | null,
/**
 * Whether the schema requires it.
 */
required: boolean,
/**
 * What the schema says of it, or empty.
 */
description: string,
/**
 * The values that it is limited to, as JSON; empty if it is not limited.
 */
choices: Array<string>,
/**
 * A value to start from, as JSON.
 */
example: string, };

/**
 * How much of a limit is used.
 */
export type Gauge = {
/**
 * The limit's `counter`, or the tool's name for a `rate_limit`.
 */
counter: string,
/**
 * For a limit with `per`, the value that is counted, or a fingerprint of a long one.
 */
key?: string,
/**
 * `grant`, `session`, `policy`, `server` or `global`.
 */
scope: string,
/**
 * The policy's name or the session's fingerprint, for those scopes.
 */
whose: string | null,
/**
 * The window, as it follows "per".
 */
window: string,
/**
 * Whether the limit only watches.
 */
shadow: boolean,
/**
 * What counts now.
 */
used: Decimal,
/**
 * The maximum when the counter was last charged.
 */
max: Decimal,
/**
 * When the oldest charge stops counting.
 */
frees_at: Timestamp, };

/**
 * A server's risk at a glance.
 */
export type Grade = "A" | "B" | "C" | "D" | "F";

/**
 * One of the three things that a leak needs.
 */
export type LeakRole = "private_data" | "strangers_text" | "way_out";

/**
 * A limit that was added, removed or changed.
 */
export type LimitChange = {
/**
 * The limit as it was, in words. `None` if it is new.
 */
old: string | null,
/**
 * The limit as it is. `None` if it is gone.
 */
new: string | null,
/**
 * Whether its counter starts again from zero, so that what was used is forgotten.
 */
restarts: boolean, };

/**
 * The judgement of one operation.
 */
export type Operation = {
/**
 * The value that chooses it.
 */
name: string,
/**
 * What it does.
 */
category: Category,
/**
 * What decided the category.
 */
reason: string, };

/**
 * The operations of one tool.
 */
export type Operations = {
/**
 * The argument that chooses one.
 */
argument: string,
/**
 * In the server's order.
 */
each: Array<Operation>, };

/**
 * What one rule made of a message.
 */
export type RuleTrace = {
/**
 * The rule, as a JSON Pointer into the policy.
 */
rule: string,
/**
 * What it did, or would have done in shadow mode.
 */
effect: Effect,
/**
 * Whether the rule only watches.
 */
shadow: boolean,
/**
 * What there is to say beyond the conditions, such as how much of a limit is used.
 */
note: string | null,
/**
 * Its conditions, or a limit's `when`.
 */
conditions: Array<ConditionTrace>, };

/**
 * A call that neither policy denies by its arguments.
 */
export type Sample = {
/**
 * The JSON-RPC request.
 */
message: string,
/**
 * The `caller.id` that must send it, if that matters.
 */
caller: string | null,
/**
 * The caller's claims, if they matter.
 */
claims: string | null,
/**
 * When it must be sent, if that matters. In RFC 3339.
 */
time: string | null, };

/**
 * Calls that bear on one tool. They are guesses: only running them shows what they do.
 */
export type Samples = {
/**
 * What `only_after` asks for before a call of the tool, in order.
 */
needed: Array<Sample>,
/**
 * What `not_after` forbids before one.
 */
forbidden: Array<Sample>,
/**
 * Calls of the tool that its limits count, or that its history rules apply to.
 */
calls: Array<Sample>, };

/**
 * What is known of a server as a whole.
 */
export type ScannedServer = {
/**
 * What it calls itself, or else its label.
 */
name: string,
/**
 * The version that it claims.
 */
version: string | null,
/**
 * Always "unverified": nothing in the protocol proves a name or a version.
 */
identity: string,
/**
 * Hidden characters and instructions in its own text.
 */
flags: Array<string>,
/**
 * What a reader of this record should know about its limits.
 */
notes: Array<string>,
/**
 * The name of the ready policy that was written for a server with these tools.
 */
ready_policy?: string,
/**
 * From 0 to 100; higher is riskier.
 */
score: number,
/**
 * The band that the score falls in.
 */
grade: Grade, };

/**
 * How much a wrong call could cost.
 */
export type Severity = "low" | "medium" | "high" | "critical";

/**
 * How a policy treats one tool, and by which rule.
 */
export type Standing = {
/**
 * What the policy does with the tool.
 */
treatment: Treatment,
/**
 * The rule that says so, as a JSON Pointer.
 */
rule: string,
/**
 * Its `rate_limit` in words, if that is its treatment.
 */
rate: string | null,
/**
 * How many other rules a call must pass, those of `all_tools` included.
 */
other_rules: number,
/**
 * How many more only watch, since they are in shadow mode.
 */
shadow_rules: number,
/**
 * Whether the whole policy is in shadow mode, so that none of this is enforced.
 */
shadow: boolean, };

/**
 * Milliseconds since the Unix epoch. It displays as RFC 3339, in UTC.
 */
export type Timestamp = number;

/**
 * What a policy does with a tool, before it looks at the arguments.
 */
export type Treatment = "allow" | "limit" | "approve" | "deny" | "hide";

/**
 * The three values of a condition. Unknown never lets a call through.
 */
export type Truth = "true" | "false" | "unknown";

/**
 * A request that two policies decide differently, when no limit has been used and no history rule
 * objects.
 */
export type Witness = {
/**
 * The JSON-RPC request.
 */
message: string,
/**
 * What the old policy decides.
 */
old: Decision,
/**
 * What the new policy decides.
 */
new: Decision,
/**
 * The rule that decides in the old policy. `None` if that policy is in shadow mode.
 */
old_rule: string | null,
/**
 * The rule that decides in the new policy.
 */
new_rule: string | null,
/**
 * The `caller.id` that must send it, if that matters.
 */
caller: string | null,
/**
 * The caller's claims, if they matter.
 */
claims: string | null,
/**
 * When it must be sent, if a rule of its tool reads the time. In RFC 3339.
 */
time?: string,
/**
 * What the caller must have in its memory, if a rule of its tool reads a note. Each is such as
 * `memory.quote["x"] is 200`, and every other note is absent.
 */
notes?: Array<string>, };
