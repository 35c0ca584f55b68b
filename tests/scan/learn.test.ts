import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { folder, refused, toolweir } from "./support.ts";

function line(second: number, grant: string, tool: string, values: object, decision = "allow") {
  const time = new Date(Date.UTC(2030, 0, 7, 14, 30, second)).toISOString();
  const call = { method: "tools/call", tool, arguments: Object.keys(values), values };
  return JSON.stringify({ time, request_id: `${second}`, grant, caller: grant, ...call, decision });
}

const LOG = [
  line(0, "bot", "buy", { symbol: "AAPL", quantity: 5 }),
  line(1, "bot", "buy", { symbol: "AAPL", quantity: 20 }),
  line(2, "bot", "buy", { symbol: "GME", quantity: 9000 }, "deny"),
  line(3, "analyst", "get_quote", {}),
].join("\r\n");

test("the learnt policy decides its own log as it was decided", async () => {
  const cwd = folder({ "audit.jsonl": Buffer.from(`\ufeff${LOG}\r\n\r\n`, "utf16le") });
  const learnt = await toolweir(["learn", "audit.jsonl"], { cwd });
  assert.equal(learnt.status, 0, learnt.stderr);
  assert.match(learnt.stderr, /3 allowed requests, and ignored 1 .*\n.*--grant/);
  assert.match(learnt.stdout, /op: lte, value: 20 }] # 2 calls/);
  writeFileSync(join(cwd, "learnt.yaml"), learnt.stdout);
  for (const command of [
    ["check", "--deny-warnings", "learnt.yaml"],
    ["replay", "--policy", "learnt.yaml", "audit.jsonl"],
  ]) {
    const { status, stdout, stderr } = await toolweir(command, { cwd });
    assert.equal(status, 0, stdout + stderr);
  }
});

test("--grant and --headroom narrow what is learnt", async () => {
  const { stdout } = await toolweir(["learn", "audit.jsonl", "--grant", "bot", "--headroom", "0"], {
    cwd: folder({ "audit.jsonl": LOG }),
  });
  assert.doesNotMatch(stdout, /get_quote/);
  assert.match(stdout, /window: minute, max: 2 /);
});

test("a log that teaches nothing, or is no log, is refused", async () => {
  const cwd = folder({ "audit.jsonl": LOG, "cut.jsonl": `${LOG}\n{"time"`, "empty.jsonl": "" });
  await refused(["learn", "audit.jsonl", "--grant", "Bot"], /no allowed call of that grant/, {
    cwd,
  });
  await refused(["learn", "cut.jsonl"], /cut.jsonl:5: not an audit record/, { cwd });
  await refused(["learn", "empty.jsonl"], /is empty/, { cwd });
});
