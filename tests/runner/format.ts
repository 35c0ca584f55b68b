// The scenario format, which tests/README.md describes. Every object is strict: a misspelt key would
// otherwise be an expectation that nobody checks.

import { createHash, createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { parseDocument, type ScalarTag } from "yaml";
import { z } from "zod";
import { fromRoot } from "../support/paths.ts";
import { auditLine } from "./audit.ts";
import { SIGNER_NAMES } from "./jwt.ts";
import { isMap, Range } from "./match.ts";

/** Scenarios that share a config, and so one start of a host. */
export interface Suite {
  name: string;
  config: Record<string, unknown>;
  env: Record<string, string>;
  unlogged: string[];
  server_query?: string;
  scenarios: Scenario[];
}

export interface Scenario {
  name: string;
  needs: Need[];
  steps: Step[];
}

export type Need = z.infer<typeof need>;
export type Outcome = z.infer<typeof outcome>;
export type ExchangeStep = z.infer<typeof exchangeStep>;
export type AdminStep = z.infer<typeof admin>;
export type Step = ExchangeStep | AdminStep | z.infer<typeof advance> | z.infer<typeof setClock>;
export type Answer = z.infer<typeof answer>;
export type Part =
  | Buffer
  | { await: string }
  | { advance: number }
  | { meanwhile: Step[] }
  | { hang_up: "client" | "server" | "gateway" };

/** Every test token starts with this, so that one search finds any that leaks. */
export const TOKEN_PREFIX = "test-token-";

/** What every host has in its environment. */
export const ENVIRONMENT = { TOOLWEIR_SECRET: `${TOKEN_PREFIX}that-seals-sessions` };

/** The server's URL, with the suite's own query if it has one. */
export function serverUrl({ server_query }: Suite, url: string): string {
  return server_query ? `${url}?${server_query}` : url;
}

/** The suite's config, with the address of every server and of every issuer's keys. */
export function configOf({ config }: Suite, url: string, jwks_url = url): Record<string, unknown> {
  const each = (key: string, fields: object) =>
    isMap(config[key])
      ? { [key]: Object.fromEntries(Object.keys(config[key]).map((name) => [name, fields])) }
      : {};
  return merge(config, { ...each("servers", { url }), ...each("issuers", { jwks_url }) });
}

/** A session's id as the caller with this account, such as `ann`, is given it. */
export function sealed(id: string, account: string): string {
  const mac = createHmac("sha256", ENVIRONMENT.TOOLWEIR_SECRET).update(
    `session caller/${account} ${id}`,
  );
  return `${id}.${mac.digest("hex").slice(0, 32)}`;
}

export function tokenHash(name: string): string {
  return createHash("sha256").update(`${TOKEN_PREFIX}${name}`).digest("hex");
}

export function loadSuite(file: string): Suite {
  return parseSuite(basename(file, ".yaml"), readFileSync(file, "utf8"));
}

export function parseSuite(name: string, text: string): Suite {
  const document = parseDocument(text, { customTags: TAGS });
  const [problem] = [...document.errors, ...document.warnings];
  if (problem) throw new Error(`${name}: ${problem.message}`);
  return toSuite(name, document.toJS({ maxAliasCount: -1 }));
}

export function toSuite(name: string, data: unknown): Suite {
  const { defaults, scenarios, needs: common, ...rest } = parse(suite, data, name);
  return {
    name,
    ...rest,
    scenarios: scenarios.map((raw) => {
      const where = `${name}: ${raw.name}`;
      const steps = toSteps(raw.steps, merge(defaults, raw.defaults), where);
      const needs = [...common, ...raw.needs];
      const missing = steps.flatMap(needsOf).find((needed) => !needs.includes(needed));
      if (missing) throw new Error(`${where}: add "${missing}" to its needs`);
      return { name: raw.name, needs, steps };
    }),
  };
}

/** The longest that a host on the real clock is asked to sleep. */
const MAX_SLEEP_SECONDS = 20;

const TAGS: ScalarTag[] = [
  { tag: "!token", resolve: tokenHash },
  { tag: "!sealed", resolve: (text) => sealed(...(text.split(" for ") as [string, string])) },
  { tag: "!file", resolve: (path) => parseDocument(readFileSync(fromRoot(path), "utf8")).toJS() },
  { tag: "!hex", resolve: (text) => Buffer.from(text.replaceAll(" ", ""), "hex") },
  { tag: "!gzip", resolve: (text) => gzipSync(text) },
  { tag: "!brotli", resolve: (text) => brotliCompressSync(text) },
  { tag: "!re", resolve: (text) => new RegExp(text, "i") },
  { tag: "!range", resolve: (text) => Range.parse(text) },
];

const map = z.record(z.string(), z.unknown());
const count = z.int().positive();
const texts = z.union([z.string().transform((text) => [text]), z.array(z.string())]);
const need = z.enum(["approvals", "clock", "http2", "real_clock"]);
const outcome = z.enum([
  "allow",
  "deny",
  "approve",
  "refuse",
  "unreadable",
  "withheld",
  "bypass",
  "preflight",
  "metadata",
]);

const piece = z.union([
  z.string().transform((text) => Buffer.from(text)),
  z.instanceof(Buffer),
  z
    .strictObject({ text: z.string(), times: count })
    .transform(({ text, times }) => Buffer.from(text.repeat(times))),
]);
const bytes = z.union([piece, z.array(piece).transform((pieces) => Buffer.concat(pieces))]);

const advance = z.strictObject({ advance: z.number().positive() });
const setClock = z.strictObject({ at: z.iso.datetime() });

const admin = z.strictObject({
  admin: z.string().regex(/^(GET|POST) /),
  by: z.string().default("admin"),
  send: map.optional(),
  status: count.default(200),
  json: map.default({}),
});

const part: z.ZodType<Part> = z.union([
  piece,
  advance,
  z.strictObject({ await: z.string() }),
  z.strictObject({ hang_up: z.enum(["client", "server", "gateway"]) }),
  z.strictObject({ meanwhile: z.array(map).transform((steps) => toSteps(steps, {}, "meanwhile")) }),
]);
const parts = z.union([piece.transform((whole): Part[] => [whole]), z.array(part)]);

const headerName = z.string().regex(/^[a-z0-9_-]+$/, "header names are written in lower case");
const sentHeaders = z.record(headerName, z.union([z.string(), z.array(z.string()), z.null()]));
const seenHeaders = z.record(headerName, z.union([z.string(), z.instanceof(RegExp), z.null()]));
const trailers = z.record(headerName, z.string());

const answer = z
  .strictObject({
    status: count.optional(),
    headers: sentHeaders.optional(),
    json: parts.optional(),
    sse: parts.optional(),
    split: count.optional(),
    trailers: trailers.optional(),
    lost: z.literal(true).optional(),
  })
  .refine(({ json, sse }) => !(json && sse), "an answer is json or sse, not both");

const exchangeStep = z
  .strictObject({
    call: z.string().optional(),
    args: map.optional(),
    rpc: z.string().optional(),
    params: map.optional(),
    body: bytes.optional(),
    http: z.string().default("POST"),
    path: z.string().default("/mcp"),
    as: z.string().nullable().optional(),
    jwt: map.optional(),
    jwt_lasts: z.number().positive().optional(),
    signer: z.enum(SIGNER_NAMES).default("issuer"),
    era: z.enum(["modern", "legacy"]).optional(),
    session: z.string().optional(),
    headers: sentHeaders.default({}),
    split: count.optional(),
    trailers: trailers.optional(),
    unended: z.literal(true).optional(),
    late: z
      .array(map)
      .transform((steps): Step[] => toSteps(steps, {}, "late"))
      .optional(),

    answer: answer.optional(),
    repeat: count.default(1),
    held: z
      .array(map)
      .transform((steps): Step[] => toSteps(steps, {}, "held"))
      .optional(),

    expect: z.union([outcome, z.partialRecord(outcome, count)]),
    rule: z.string().optional(),
    client: z
      .strictObject({
        status: z.union([count, z.instanceof(RegExp)]).optional(),
        headers: seenHeaders.optional(),
        body: bytes.optional(),
        messages: z.array(map).optional(),
        code: z.int().optional(),
        asks: z.instanceof(RegExp).optional(),
        says: z.union([z.string(), z.instanceof(RegExp)]).optional(),
        retry_after: z.union([count, z.instanceof(Range), z.null()]).optional(),
        contains: texts.optional(),
        lacks: texts.optional(),
        same_as_last: z.literal(true).optional(),
      })
      .default({}),
    upstream: z
      .strictObject({ headers: seenHeaders.optional(), blanked: z.array(z.string()).optional() })
      .default({}),
    audit: z.partialRecord(auditLine.keyof(), z.unknown()).default({}),
  })
  .refine(
    ({ call, rpc, body, http }) => {
      const bodies = [call, rpc, body].filter((given) => given !== undefined).length;
      return bodies === 1 || (bodies === 0 && http !== "POST");
    },
    { error: "a POST takes exactly one of call, rpc and body" },
  )
  .refine(
    ({ expect, client }) => expect !== "withheld" || client.lacks?.length,
    "withheld needs client.lacks",
  )
  .refine(({ args, call }) => !args || call !== undefined, "args go with call")
  .refine(({ params, body }) => !params || !body, "params go with call or rpc");

const suite = z.strictObject({
  config: map,
  env: z.record(z.string(), z.string()).default({}),
  unlogged: z.array(z.string()).default([]),
  server_query: z.string().optional(),
  needs: z.array(need).default([]),
  defaults: map.default({}),
  scenarios: z
    .array(
      z.strictObject({
        name: z.string(),
        needs: z.array(need).default([]),
        defaults: map.default({}),
        steps: z.array(map).min(1),
      }),
    )
    .min(1),
});

type Raw = Record<string, unknown>;

function toSteps(steps: Raw[], defaults: Raw, where: string): Step[] {
  return steps.flatMap((raw, index): Step[] => {
    const here = `${where}: step ${index + 1}`;
    if ("advance" in raw) return [parse(advance, raw, here)];
    if ("at" in raw) return [parse(setClock, raw, here)];
    if ("admin" in raw) return [parse(admin, raw, here)];
    const { each = [{}], ...common } = raw;
    return parse(z.array(map).min(1), each, here).map((variant) =>
      parse(exchangeStep, merge(merge(defaults, common), variant), here),
    );
  });
}

function needsOf(step: Step): Need[] {
  if ("at" in step) return ["clock"];
  if ("admin" in step) return ["approvals"];
  if ("advance" in step) return step.advance > MAX_SLEEP_SECONDS ? ["clock"] : [];
  const needs: Need[] = step.trailers || step.unended || step.answer?.trailers ? ["http2"] : [];
  if (step.held) needs.push("real_clock");
  needs.push(...(step.late ?? []).flatMap(needsOf));
  for (const part of step.answer?.json ?? step.answer?.sse ?? []) {
    if ("advance" in part) needs.push(...needsOf(part));
    if ("meanwhile" in part) needs.push(...part.meanwhile.flatMap(needsOf));
  }
  return needs;
}

/** Maps merge at every depth; anything else in `over` replaces what `base` has. */
function merge(base: Raw, over: Raw): Raw {
  const merged = { ...base };
  for (const [key, value] of Object.entries(over)) {
    const under = base[key];
    merged[key] = isMap(under) && isMap(value) ? merge(under, value) : value;
  }
  return merged;
}

function parse<T>(schema: z.ZodType<T>, data: unknown, where: string): T {
  const result = schema.safeParse(data);
  if (!result.success) throw new Error(`${where}\n${z.prettifyError(result.error)}`);
  return result.data;
}
