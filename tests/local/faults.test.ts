// `toolweir run` with a client, a server or a disk that misbehaves.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { memoryOf } from "../support/memory.ts";
import { eventually } from "../support/process.ts";
import { ALLOW_ALL, laptop, policy, textOf } from "./support.ts";

/** Far less than the 256 MB that these tests send. */
const MAX_MEGABYTES = 100;
const call = (id, name, args = "{}") =>
  `{"jsonrpc":"2.0","id":${id},"method":"tools/call","params":{"name":"${name}","arguments":${args}}}`;

test("a request is taken up to max_body_bytes, and past that refused by its id", async (t) => {
  const me = await laptop(t, { ...ALLOW_ALL, max_body_bytes: 4096 });
  const client = await me.start();
  client.write(call(50, "quote").padEnd(4096));
  assert.equal(textOf(await client.answerTo(50)), "ok");
  client.write(call(51, "buy").padEnd(4097));
  assert.match(textOf(await client.answerTo(51)), /larger than max_body_bytes \(4096\)/);
  client.write(call(52, "buy", `{"note":"${"x".repeat(256 << 20)}"}`));
  assert.match(textOf(await client.answerTo(52)), /larger than max_body_bytes/);
  assert.deepEqual(me.ran(), ["quote"]);
  assert(memoryOf(client.child.pid).peak < MAX_MEGABYTES);
});

test("a line that a server could read otherwise is refused, and the next is taken", async (t) => {
  const me = await laptop(t, policy({ quote: {} }));
  const client = await me.start();
  for (const [id, line, said] of [
    [10, Buffer.from(call(10, "quote", '{"a":"café"}'), "latin1"), /UTF-8/],
    [11, call(11, "quote", `{"a":\r${call(99, "buy")}\r}`), /carriage return/],
    [12, call(12, 'quote","name":"buy'), /name/],
    [undefined, `[${call(13, "buy")}]`, /batch/i],
    [undefined, "hello", /JSON/],
  ]) {
    client.write(line);
    assert.match((await client.answerTo(id)).error.message, said);
  }
  client.write(`\r\n${call(14, "quote")}\r`);
  assert.equal(textOf(await client.answerTo(14)), "ok");
  assert.deepEqual(me.ran(), ["quote"]);
});

test("an answer that is too large, or not UTF-8, fails its call alone", async (t) => {
  const client = await (await laptop(t, { ...ALLOW_ALL, max_response_bytes: 65536 })).start();
  assert.match(await client.call("big", { bytes: 70_000 }), /larger than max_response_bytes/);
  assert.match(await client.call("latin1"), /not valid UTF-8/);
  assert.equal((await client.call("big", { bytes: 60_000 })).length, 60_000);
});

test("a server that writes one endless line is read in bounded memory", async (t) => {
  const me = await laptop(t, ALLOW_ALL);
  const client = await me.start();
  client.call("flood", { ending: "" });
  await eventually("the flood's end", () => me.received().some((it) => it.flooded), 300_000);
  assert(memoryOf(client.child.pid).peak < MAX_MEGABYTES);
  client.call("notify");
  await client.logged(/larger than max_response_bytes/);
});

test("a server that floods a client which is not reading is held back", async (t) => {
  const me = await laptop(t, ALLOW_ALL);
  const client = await me.start();
  client.child.stdout.pause();
  client.call("flood", { ending: "\n" });
  await eventually("the call", () => me.ran().length);
  await sleep(1500);
  assert(!me.received().some((it) => it.flooded));
  assert(memoryOf(client.child.pid).peak < MAX_MEGABYTES);
  assert.equal(await client.stop(), 0);
});

test("a server that does not answer within --timeout fails the call, and is told to cancel it", async (t) => {
  const me = await laptop(t, ALLOW_ALL);
  const client = me.launch(["--policy=policy.json", "--timeout=1", "--", ...me.fake]);
  assert.match(await client.call("hang"), /did not answer within 1 s\. The request may have run/);
  await eventually("it", () => me.received().some((it) => it.method === "notifications/cancelled"));
});

test("a server that has stopped reading has later calls refused, unsent", async (t) => {
  const me = await laptop(t, ALLOW_ALL);
  const client = me.launch(["--policy=policy.json", "--timeout=1", "--", ...me.fake]);
  await client.call("stop_reading");
  const note = "x".repeat(500_000);
  const texts = await Promise.all(Array.from({ length: 40 }, () => client.call("buy", { note })));
  assert.match(texts.at(-1), /stopped reading its input, so this message was not sent/);
  assert(memoryOf(client.child.pid).peak < MAX_MEGABYTES);
});

test("a state folder that cannot be made, or a damaged store, stops it with the cause", async (t) => {
  for (const [file, said] of [
    ["state", /cannot create the state folder/],
    ["state/ledger.db", /cannot use the SQLite file .*not a database/],
  ]) {
    const me = await laptop(t, ALLOW_ALL);
    await me.write(file, "neither a folder nor a database, and long enough for SQLite to say so");
    const client = me.launch(["--policy=policy.json", "--", ...me.fake]);
    assert.equal(await client.call("buy"), "gone");
    assert.equal(await client.exited, 2);
    assert.match(client.stderr, said);
    assert.deepEqual(me.ran(), []);
  }
});

test("while the store cannot be written, a counted call is denied, and afterwards allowed", async (t) => {
  const rules = { ...policy({ buy: { rate_limit: "9/day" } }), ledger_timeout_ms: 1500 };
  const me = await laptop(t, rules);
  const client = await me.start();
  assert.equal(await client.call("buy"), "ok");
  const other = new DatabaseSync(me.path("state/ledger.db"), { timeout: 10_000 });
  other.exec("BEGIN IMMEDIATE");
  assert.match(await client.call("buy"), /ledger/);
  other.close();
  assert.deepEqual(me.ran(), ["buy"]);
  await eventually("a call to pass", async () => (await client.call("buy")) === "ok");
});

test("on a full disk a counted call is denied, and the log says why", async (t) => {
  const me = await laptop(t, policy({ buy: { rate_limit: "9/day" } }));
  // With this signal ignored, a write past the limit on a file's size fails as on a full disk.
  const wrapper = ["sh", "-c", 'trap "" XFSZ; exec "$@"', "sh"];
  const client = me.launch(["--policy=policy.json", "--", ...me.fake], {}, wrapper);
  assert.equal(await client.call("buy"), "ok");
  execFileSync("prlimit", [`--pid=${client.child.pid}`, "--fsize=0"]);
  assert.match(await client.call("buy"), /ledger/);
  await client.logged(/toolweir: .*disk/);
  assert.deepEqual(me.ran(), ["buy"]);
});
