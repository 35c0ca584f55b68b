// Gives each fuzz target its first inputs, from the scenarios, the examples and the ledger's contract.

import { hash } from "node:crypto";
import { globSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { parse, stringify } from "yaml";
import { loadDecisions } from "../tests/runner/decisions.ts";
import { type Exchange, loadSuite, type Part } from "../tests/runner/format.ts";
import { Range } from "../tests/runner/match.ts";
import { encodeRequest } from "../tests/support/ledger.ts";
import { fromRoot } from "../tests/support/paths.ts";

/** The longest input that libFuzzer makes, unless a seed is longer. */
const MAX_BYTES = 4096;

const suites = [
  ...globSync(fromRoot("tests/scenarios/*.yaml")).map(loadSuite),
  ...loadDecisions(fromRoot("tests/scenarios/decisions.jsonl")),
];

for (const { config, scenarios } of suites) {
  const policies = Object.values(config.policies ?? {}).map((it) => ({ version: "1", ...it }));
  for (const document of [config, ...policies]) {
    add("policy", JSON.stringify(document));
    add("policy", stringify(document));
  }
  for (const step of scenarios.flatMap(({ steps }) => steps)) {
    if ("expect" in step) addExchange(step);
  }
}
for (const file of globSync(
  fromRoot("{examples,web/playground/examples}/**/*.{json,jsonc,yaml}"),
)) {
  add("policy", readFileSync(file));
}
addContract();

function addExchange({ body, call, args, rpc, params, answer }: Exchange) {
  const asks = call
    ? { method: "tools/call", params: { name: call, arguments: args } }
    : { method: rpc, params };
  add("message", body ?? JSON.stringify({ jsonrpc: "2.0", id: 1, ...asks }));
  if (args) add("message", JSON.stringify(args));
  if (answer?.sse) add("events", joined(answer.sse));
  if (answer?.json) {
    const json = joined(answer.json);
    add("lists", json);
    add("events", `id: 1\ndata: ${json}\n\n`);
    const result = /"result":(.*)\}$/s.exec(json.toString())?.[1] ?? json;
    add("redaction", result);
    add("notes", result);
  }
}

function addContract() {
  const { cases }: { cases: { steps: { send?: unknown; expect?: unknown }[] }[] } = parse(
    readFileSync(fromRoot("tests/ledger/contract.yaml"), "utf8"),
    { merge: true, maxAliasCount: -1, customTags: [{ tag: "!range", resolve: Range.parse }] },
  );
  for (const { steps } of cases) {
    add("callout", steps.map(({ send }) => encodeRequest("caller/bot", send)).join("\n"));
  }
  const standings = [{ fits: { used: "0", slot: 1 } }, { over: { used: "1", wait_ms: 9 } }];
  const answers = [...standings.map((it) => ({ counted: [it] })), "done", [{ kind: "decision" }]];
  for (const body of answers) add("callout", JSON.stringify({ version: 1, body }));
}

function joined(parts: Part[]): Buffer {
  return Buffer.concat(parts.filter((part) => Buffer.isBuffer(part)));
}

function add(target: string, input: string | Buffer) {
  if (Buffer.byteLength(input) > MAX_BYTES) return;
  const folder = fromRoot("fuzz/corpus", target);
  mkdirSync(folder, { recursive: true });
  writeFileSync(`${folder}/${hash("sha1", input)}`, input);
}
