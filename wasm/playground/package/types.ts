// What the engine takes and returns. The names are those of the command line's `--json` output.

import type * as core from "./generated.ts";

export type {
  CatalogueEntry,
  Change,
  ConditionTrace,
  Decision,
  Diff,
  DiffEntry,
  Drift,
  Evaluation,
  ExportedFile,
  Field,
  Gauge,
  Grade,
  RuleTrace,
  Sample,
  Samples,
  Standing,
  Treatment,
  Witness,
} from "./generated.ts";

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

/** A call that waits for a person, or that one has decided on. Times are as `Date.now()`. */
export type Approval = Pick<
  core.Approval,
  "id" | "caller" | "tool" | "arguments" | "rule" | "reason" | "asked_at" | "expires_at" | "state"
>;

export interface Note {
  /** The path that reads it, such as `memory.quote["ACME"]`. */
  path: string;
  /** As JSON, or `null` if it is unknown. */
  value: string | null;
}

export interface Scan {
  server: Pick<core.ScannedServer, "name" | "version" | "flags" | "notes" | "score" | "grade">;
  tools: ScannedTool[];
  /** The text of the recommended policy. */
  policy: string;
  /** Whether this was read from an earlier scan, which keeps no descriptions or schemas. */
  is_record: boolean;
  /** The text of the ready policy that fits the server, if one does. */
  ready_policy: string | null;
  /** Why the budget could not be read. The policy is then made without one. */
  budget_problem: string | null;
}

export interface ScannedTool extends Omit<core.Assessment, "attacks"> {
  description: string;
  /** Later releases may know of more kinds. */
  attacks: string[];
  fields: core.Field[];
}

export interface Leaks extends Record<core.LeakRole, [server: string, tools: string[]][]> {
  /** Whether some tools play each of the three roles. */
  exist: boolean;
  /** The text of a config with one grant on all the servers, whose rules cut the paths. */
  config: string;
}

export interface LearnOptions {
  /** Only the records of this grant. */
  grant?: string;
  /** Only the records of this server. */
  server?: string;
  /** How many percent above the busiest window each limit stands; 50 unless given. */
  headroom?: number;
}

export interface Learned {
  /** Its text, as YAML. */
  policy: string;
  /** How many allowed requests it rests on. */
  allowed: number;
  /** How many requests were not allowed, and so taught nothing. */
  ignored: number;
  /** How many pairs of a grant and a server made the allowed ones. */
  sources: number;
  /** What was allowed and is now denied, since no policy can name it alone. */
  left_out: string[];
}

/** What one tool's earlier treatments took out of its entry. It starts empty. */
export type Shelf = Record<string, string>;

export interface Treated {
  policy: string;
  shelf: Shelf;
}

export interface Deployment {
  files: core.ExportedFile[];
  /** Where the policy will not work on this platform as it is deployed. */
  warnings: string[];
  /** The names of the secrets that the gateway needs. */
  secrets: string[];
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
