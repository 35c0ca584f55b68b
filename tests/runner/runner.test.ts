// The runner's own tests: a checker that cannot fail would pass every host.

import assert from "node:assert/strict";
import { test } from "node:test";
import { parseAuditLine } from "./audit.ts";
import { checkAudit, checkClient, checkUpstream } from "./check.ts";
import { send } from "./client.ts";
import { Exchange } from "./exchange.ts";
import { type ExchangeStep, parseSuite } from "./format.ts";
import { startUpstream } from "./upstream.ts";

test("a mistake in a scenario file is an error", () => {
  const mistakes: [string, RegExp][] = [
    ["{ call: a, expect: allow, cleint: {} }", /cleint/],
    ["{ call: a, expect: allow, client: { staus: 200 } }", /staus/],
    ["{ call: a, expect: allow, each: [{ rul: /default }] }", /rul/],
    ["{ call: a, expect: allow, answer: { sse: [{ awiat: x }] } }", /answer\.sse/],
    ["{ call: a, expect: allow, audit: { gramt: null } }", /gramt/],
    ["{ call: a, expect: allow, client: { headers: { Cookie: null } } }", /Cookie/],
    ["{ call: a, expect: allow, expect: deny }", /unique/],
    ["{ call: !nonsense a, expect: allow }", /nonsense/],
    ["{ call: a }", /expect/],
    ["{ call: a, body: b, expect: allow }", /exactly one/],
    ["{ call: a, expect: allow, trailers: { a: b } }", /"http2"/],
    ["{ advance: 3600 }", /"clock"/],
  ];
  for (const [step, message] of mistakes) assert.throws(() => stepOf(step), message);
});

test("a client that talks straight to the server passes as allowed, and as nothing else", async (t) => {
  for (const http2 of [false, true]) {
    const upstream = await startUpstream({ http2 });
    t.after(upstream.stop);
    const step = stepOf(
      '{ call: a, split: 9, answer: { sse: ["data: {}\\n\\n", { await: "{}" }] }, expect: allow }',
    );
    const exchange = new Exchange(step, 1, http2, assert.fail);
    const played = upstream.expect(exchange);
    await send(upstream.port, exchange);
    await played();

    checkUpstream(exchange, "allow", true);
    checkClient(exchange, "allow", undefined);
    assert.throws(() => checkUpstream(exchange, "deny", true), /headers reached the server/);
    assert.throws(() => checkUpstream(exchange, "deny", false), /body that reached the server/);
    for (const outcome of ["deny", "refuse", "unreadable", "preflight"] as const) {
      assert.throws(() => checkClient(exchange, outcome, undefined));
    }

    exchange.arrivals[0].chunks.push(Buffer.from(" "));
    assert.throws(() => checkUpstream(exchange, "allow", true), /forwarded body/);
    exchange.received.chunks.push(Buffer.from("\n"));
    assert.throws(() => checkClient(exchange, "allow", undefined), /relayed body/);
  }
});

test("an audit line must have exactly the schema's keys, and describe its own exchange", () => {
  const exchange = new Exchange(
    stepOf("{ call: a, args: { n: 1 }, expect: allow }"),
    1,
    false,
    assert.fail,
  );
  exchange.received.status = 200;
  const line = {
    time: "2030-01-01T00:00:00Z",
    request_id: "r1",
    rpc_id: 1,
    server: "default",
    grant: "anonymous",
    caller: "anonymous",
    approval: null,
    method: "tools/call",
    tool: "a",
    target: null,
    arguments: ["n"],
    policy: "9f86",
    decision: "allow",
    rule: "/default",
    cause: null,
    shadow: null,
    status: 200,
    upstream_status: 200,
    latency_ms: 0,
  };
  const check = (edit: object) =>
    checkAudit(exchange, "allow", parseAuditLine({ ...line, ...edit }));
  check({});
  const edits = [
    { extra: 1 },
    { target: undefined },
    { tool: "b" },
    { arguments: [] },
    { decision: "deny" },
    { status: 500 },
  ];
  for (const edit of edits) assert.throws(() => check(edit), new RegExp(Object.keys(edit)[0]));
});

function stepOf(step: string): ExchangeStep {
  const { scenarios } = parseSuite(
    "test",
    `{ config: {}, scenarios: [{ name: test, steps: [${step}] }] }`,
  );
  return scenarios[0].steps[0] as ExchangeStep;
}
