import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { folder, list, refused, toolweir } from "./support.ts";

const SERVERS = {
  "lists/files.json": list("read_file", "get_time"),
  "lists/mail.json": list("send_email", "delete_email"),
  "lists/web.json": list("read_webpage"),
};

test("a path that no one server has is named", async () => {
  const cwd = folder(SERVERS);
  const { stdout } = await toolweir(["scan", "lists"], { cwd });
  assert.match(stdout, /text.*\n +- web: read_webpage\n\n.*private.*\n +- files: read_file\n/);
  assert.match(stdout, /sends that out\n +- mail: send_email\n/);
  const two = await toolweir(["scan", "lists/files.json", "lists/mail.json"], { cwd });
  assert.doesNotMatch(two.stdout, /leak/);
  const json = await toolweir(["scan", "lists", "--json"], { cwd });
  assert.equal(json.stdout.trim().split("\n").length, 3);
});

for (const [flags, stopped] of [
  [[], "deny"],
  [["--approvals"], "approve"],
] as const) {
  test(`the drafted config cuts the path, and nothing else ${flags}`.trim(), async () => {
    const send = { server: "mail", call: "send_email" };
    const steps = [
      { server: "files", call: "read_file", expect: "allow" },
      { ...send, expect: "allow" },
      { server: "web", call: "read_webpage", expect: "allow" },
      { ...send, expect: stopped },
      { server: "files", call: "get_time", expect: "allow" },
      { server: "mail", call: "delete_email", expect: stopped },
      { advance: "25h" },
      { ...send, expect: "allow" },
    ];
    const tests = { policy: "toolweir.json", tests: [{ name: "leak", steps }] };
    const cwd = folder({ ...SERVERS, "leak.test.json": tests });
    for (const command of [["scan", "lists", "--draft", "toolweir.json", ...flags], ["test"]]) {
      const { status, stdout, stderr } = await toolweir(command, { cwd });
      assert.equal(status, 0, stdout + stderr);
    }
  });
}

test("no draft is written over a file, of one server, or without a server that failed", async () => {
  const cwd = folder({ ...SERVERS, "mine.json": "{}", "broken.json": "{" });
  await refused(["scan", "lists", "--draft", "mine.json"], /overwrites nothing/, { cwd });
  await refused(["scan", "lists/web.json", "--draft", "new.json"], /from 2 to 32/, { cwd });
  const failed = await toolweir(["scan", "lists", "broken.json", "--draft", "new.json"], { cwd });
  assert.match(failed.stderr, /no draft is written/);
  assert.equal(existsSync(join(cwd, "new.json")), false);
});
