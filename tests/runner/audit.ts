// The audit line, which scripts outside this repository read.

import assert from "node:assert/strict";
import { z } from "zod";
import { show } from "./match.ts";

const text = z.string().nullable();
const status = z.int().min(100).max(599).nullable();
const decision = z.enum(["allow", "deny", "approve", "refuse"]);

export const auditLine = z.strictObject({
  time: z.iso.datetime({ offset: true }),
  request_id: z.string().min(1),
  rpc_id: z.union([z.string(), z.number(), z.null()]),
  path: z.string().optional(),
  server: text,
  grant: text,
  caller: text,
  token_id: z
    .string()
    .regex(/^sha256:[0-9a-f]{8}$/)
    .optional(),
  method: text,
  tool: text,
  target: text,
  arguments: z.array(z.string()).nullable(),
  values: z.record(z.string(), z.unknown()).optional(),
  policy: text,
  approval: text,
  decision,
  rule: text,
  cause: text,
  reason: z.string().min(1).optional(),
  counter: z
    .strictObject({ name: z.string(), used: z.string(), max: z.string(), window: z.string() })
    .optional(),
  redirect: z.string().optional(),
  shadow: z.strictObject({ decision, rule: text }).nullable(),
  shadow_reason: z.string().min(1).optional(),
  unpinned: z.array(z.string()).optional(),
  redacted: z.int().positive().optional(),
  status,
  upstream_status: status,
  latency_ms: z.number().nonnegative(),
});

export type AuditLine = z.infer<typeof auditLine>;

export function parseAuditLine(line: unknown): AuditLine {
  const result = auditLine.safeParse(line);
  return (
    result.data ?? assert.fail(`bad audit line ${show(line)}\n${z.prettifyError(result.error)}`)
  );
}
