// Input at and past each default limit of size, with a cap on the memory that it may take.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { call, callBody } from "../envoy/support.ts";
import { eventually } from "../support/process.ts";
import { filled, MIB, memoryCap, post, RUNTIMES, startServer } from "./support.ts";

const MAX_BODY = 4 * MIB;
const MAX_RESPONSE = 16 * MIB;
/** Of one VM. Envoy has one for each of its two threads. */
const MAX_BUFFERED = 32 * MIB;
/** Each test offers at least twice as much as this, unless it is about one message's index. */
const CAP_MIB = 256;
/** workerd frees a body's buffer only when V8 next collects garbage. */
const GARBAGE_MIB: Record<string, number> = { envoy: 0, worker: 128 };

const POLICY = {
  version: "1",
  default: "allow",
  hide: ["secret"],
  redact: [{ regex: "#" }],
  tools: { wipe: { action: "deny" } },
};

const JSON_TYPE = "application/json";
const start = (tool: string) => `${callBody(tool).slice(0, -3)}"x":`;
const TEXT = '{"id":1,"result":{"text":"';
const LIST = '{"id":1,"result":{"tools":[';

const ANSWERS: Parameters<typeof startServer>[1] = {
  huge: [JSON_TYPE, () => filled(2 * CAP_MIB * MIB, TEXT, "x", '"}}')],
  huge_event: [
    "text/event-stream",
    () => filled(2 * CAP_MIB * MIB, `data: ${TEXT}`, "x", '"}}\n\n'),
  ],
  just_over: [JSON_TYPE, () => filled(MAX_RESPONSE + 1, TEXT, "x", '"}}')],
  dense_list: [JSON_TYPE, () => filled(MAX_RESPONSE, LIST, "0,", '{"name":"a"}]}}')],
  scattered: [JSON_TYPE, () => filled(MAX_RESPONSE, LIST, '0,{"name":"a"},', "0]}}")],
  all_secrets: [JSON_TYPE, () => filled(MAX_RESPONSE, TEXT, "#", '"}}')],
};

for (const [name, startRuntime] of Object.entries(RUNTIMES)) {
  /** Afterwards the gateway must still serve, within the cap. */
  function underCap(title: string, body: (host: Started, calls: string[]) => Promise<void>) {
    test(`${name}: ${title}`, async (t: TestContext) => {
      const server = await startServer(t, ANSWERS);
      const host = await startRuntime(t, POLICY, server.url);
      assert.equal(await call(host.url, "wipe"), "/tools/wipe/action");
      const checkMemory = memoryCap(t, host.pid, CAP_MIB + GARBAGE_MIB[name]);
      await body(host, server.calls);
      assert.equal(await call(host.url, "after"), "allow");
      checkMemory();
    });
  }
  type Started = Awaited<ReturnType<typeof startRuntime>>;

  const refusals = ({ audit }: Started, cause: string) =>
    audit.filter((line) => line.cause === cause).length;

  underCap("a body past the limit of size or depth is refused", async (host, calls) => {
    const huge = () => filled(2 * CAP_MIB * MIB, `${start("huge")}"`, "x", '"}}}');
    await post(host.url, huge());
    await post(host.url, huge(), { "content-length": 2 * CAP_MIB * MIB });
    await post(host.url, filled(MAX_BODY + 1, `${start("just_over")}"`, "x", '"}}}'));
    await eventually("three refusals", () => refusals(host, "too_large") === 3);

    const deep = await post(host.url, filled(MAX_BODY, start("deep"), "[", ""));
    assert.equal(deep.status, 400);
    assert.match(deep.body, /nested more than 100 deep/);
    assert.deepEqual(calls, []);
  });

  underCap("a maximal body of the smallest values or keys is judged", async (host, calls) => {
    const values = await post(host.url, filled(MAX_BODY, `${start("values")}[`, "0,", "0]}}}"));
    assert.equal(values.status, 200);
    const keys = await post(host.url, filled(MAX_BODY, `${start("keys")}{`, '"":0,', '"":0}}}}'));
    assert.equal(keys.status, 400);
    assert.match(keys.body, /is repeated/);
    assert.deepEqual(calls, ["values"]);
  });

  underCap("of many maximal bodies at once, those that do not fit get 503", async (host, calls) => {
    const [clients, fitting] = [(2 * CAP_MIB * MIB) / MAX_BODY, (2 * MAX_BUFFERED) / MAX_BODY];
    const release = Promise.withResolvers<void>();
    async function* unfinished() {
      yield* filled(MAX_BODY - 1, `${start("held")}"`, "x", '"}}');
      await release.promise;
      yield "}";
    }
    const sent = Array.from({ length: clients }, () => post(host.url, unfinished()));
    await eventually("the refusals", () => refusals(host, "overloaded") >= clients - fitting);
    release.resolve();

    const served = (await Promise.all(sent)).filter(({ status }) => status === 200).length;
    assert.ok(served > 0);
    assert.equal(calls.length, served);
    await eventually("every refusal", () => refusals(host, "overloaded") === clients - served);
  });

  underCap("a response past the limit becomes an error", async (host) => {
    for (const tool of ["just_over", "huge", "huge_event"]) {
      const { body } = await post(host.url, [callBody(tool)]);
      assert.match(body.slice(0, 500), /larger than max_response_bytes/, tool);
    }
  });

  underCap("of many such responses at once, each becomes an error", async (host) => {
    const length = (2 * CAP_MIB * MIB) / MAX_RESPONSE;
    const sent = Array.from({ length }, () => post(host.url, [callBody("just_over")]));
    for (const { body } of await Promise.all(sent)) {
      assert.match(body.slice(0, 500), /max_(response|buffered)_bytes/);
    }
  });

  underCap("a maximal response that is all to be edited is edited or withheld", async (host) => {
    const answer = async (tool: string) => (await post(host.url, [callBody(tool)])).body;
    assert.deepEqual(JSON.parse(await answer("dense_list")).result, { tools: [{ name: "a" }] });
    assert.deepEqual(JSON.parse(await answer("all_secrets")).result, { text: "[redacted]" });
    assert.match((await answer("scattered")).slice(0, 500), /needs over 200000 edits/);
  });
}
