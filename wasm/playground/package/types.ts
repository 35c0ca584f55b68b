// What the engine returns. The names are those of the command line's `--json` output.

/** `approve` waits for a person, and `refuse` is a message that cannot be read in only one way. */
export type Decision = "allow" | "approve" | "deny" | "refuse";

/** Indexes into the policy's string. */
export interface Span {
  from: number;
  to: number;
}

export interface Diagnostic {
  severity: "error" | "warning";
  line: number;
  column: number;
  span: Span;
  message: string;
  help: string | null;
}

export interface Caller {
  /** `caller.id`; `anonymous` unless given. Each has counters of its own. */
  id?: string;
  /** A JSON object. */
  claims?: string;
  /** The id of a legacy session. */
  session?: string;
}

/** What became of one message. */
export interface Evaluation {
  /** Where rules in shadow mode are stricter, the decision that they would make. */
  decision: Decision;
  /** The tool, or for any other message its method. */
  subject: string | null;
  /** The deciding rule, as a JSON Pointer. */
  rule: string | null;
  message: string | null;
  /** Whether the decision is that of a rule in shadow mode, and so was not carried out. */
  shadow: boolean;
  /** In seconds. */
  retry_after: number | null;
  /** The id of the approval that the call waits for, used or was refused. */
  approval: string | null;
  /** The exact body that the client gets, unless the message goes to the server. */
  reply: string | null;
  trace: RuleTrace[];
}

export interface RuleTrace {
  rule: string;
  effect: "pass" | "skip" | "deny" | "approve";
  shadow: boolean;
  note: string | null;
  conditions: ConditionTrace[];
}

export interface ConditionTrace {
  condition: string;
  truth: "true" | "false" | "unknown";
  actual: string;
  /** If the truth is unknown, the kind of value that was needed. */
  expected: string | null;
}

/** How much of a limit is used. Amounts are exact decimals, and times are as `Date.now()`. */
export interface Gauge {
  counter: string;
  scope: string;
  whose: string | null;
  window: string;
  shadow: boolean;
  used: string;
  max: string;
  frees_at: number;
}

export interface Approval {
  id: string;
  caller: string;
  tool: string;
  /** As JSON. */
  arguments: string;
  rule: string;
  reason: string;
  asked_at: number;
  expires_at: number;
  state: "pending" | "approved" | "refused";
}

export type Treatment = "allow" | "limit" | "approve" | "deny" | "hide";

/** What a policy does with a tool, before it looks at the arguments. */
export interface Standing {
  treatment: Treatment;
  rule: string;
  rate: string | null;
  other_rules: number;
}

/** A tool has no pin, is not as it was pinned, or has a pin and is no longer listed. */
export type Drift = "new" | "changed" | "gone";

export type Grade = "A" | "B" | "C" | "D" | "F";

export interface Scan {
  server: {
    name: string;
    version: string | null;
    flags: string[];
    notes: string[];
    score: number;
    grade: Grade;
  };
  tools: ScannedTool[];
  /** The text of the recommended policy. */
  policy: string;
  /** Whether this was read from an earlier scan, which keeps no descriptions or schemas. */
  is_record: boolean;
}

export interface ScannedTool {
  name: string;
  description: string;
  category: "Read" | "Other" | "Write" | "Execute" | "Destructive" | "Financial";
  severity: "low" | "medium" | "high" | "critical";
  reasons: string[];
  attacks: string[];
  flags: string[];
  fields: Field[];
}

/** One top-level argument of a tool. */
export interface Field {
  name: string;
  /** Its JSON Schema type, if it has just one. */
  kind: string | null;
  required: boolean;
  description: string;
  /** Each as JSON. */
  choices: string[];
  /** As JSON. */
  example: string;
}

export interface CatalogueEntry {
  name: string;
  label: string;
  source: string;
  grade: Grade;
  score: number;
  tools: number;
  critical: number;
  flagged: number;
  /** The path of its record, relative to the index. */
  record: string;
}

export type Change = "same" | "looser" | "stricter" | "mixed" | "unknown";

export interface Diff {
  change: Change;
  /** False only if it is proved that nothing is looser. */
  may_be_looser: boolean;
  tools: DiffEntry[];
  resources: DiffEntry[];
  prompts: DiffEntry[];
  methods: DiffEntry[];
  settings: DiffEntry[];
}

export interface DiffEntry {
  name: string;
  change: Change;
  may_be_looser: boolean;
  witnesses: Witness[];
  limits: { old: string | null; new: string | null; restarts: boolean }[];
  notes: string[];
}

/** A request that two policies decide differently, when there has been no call before it. */
export interface Witness {
  /** The JSON-RPC request. */
  message: string;
  old: Decision;
  new: Decision;
  old_rule: string | null;
  new_rule: string | null;
  caller: string | null;
  claims: string | null;
}

export interface EnvoyOptions {
  /** The URL of the MCP server. */
  upstream: string;
  /** 8080 unless given. */
  port?: number;
  /** The URL of a `toolweir ledger`, which a policy with approvals needs. */
  ledger?: string;
}

export interface WorkerOptions {
  /** The URL of the MCP server. */
  upstream: string;
  /** `toolweir` unless given. */
  name?: string;
}

export interface ExportedFile {
  path: string;
  text: string;
}
