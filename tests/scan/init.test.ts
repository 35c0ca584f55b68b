import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { startBrokerage } from "../../examples/brokerage/server.ts";
import { fakeServer, folder, list, refused, toolweir } from "./support.ts";

const FILES = ["policy.json", "policy.test.yaml", "toolweir.json"];

async function succeed(args: string[], cwd: string) {
  const { status, stdout, stderr } = await toolweir(args, { cwd });
  assert.equal(status, 0, stdout + stderr);
  return { stdout, stderr };
}

test("the config has the server and a grant, and no file has a secret", async (t) => {
  const secret = "the-brokers-own-secret";
  const { url, close } = await startBrokerage({ token: secret });
  t.after(close);
  const cwd = folder();
  const init = await succeed(["init", url, "-H", `Authorization: Bearer ${secret}`], cwd);
  const token = init.stdout.trim();
  const variable = "UPSTREAM_EXAMPLE_BROKERAGE_AUTHORIZATION";
  assert.match(init.stderr, new RegExp(`set ${variable}`));

  assert.deepEqual(readdirSync(cwd).sort(), [".env", ...FILES]);
  const read = (name: string) => readFileSync(join(cwd, name), "utf8");
  const { servers, grants } = JSON.parse(read("toolweir.json"));
  assert.deepEqual(servers["example-brokerage"], {
    url,
    headers: { authorization: `\${${variable}}` },
  });
  assert.equal(grants.agent.token_sha256, createHash("sha256").update(token).digest("hex"));
  for (const name of FILES)
    assert(!read(name).includes(token) && !read(name).includes(secret), name);
  await succeed(["check", "toolweir.json"], cwd);
});

for (const flags of [[], ["--approvals"]]) {
  test(`the starter tests pass whatever the tools are called ${flags}`.trim(), async () => {
    const { tools } = list(
      "get: #1",
      "add/~0",
      "no",
      "지우기 삭제",
      "pay 'it'",
      "get_*",
      "some_new_tool",
    );
    const properties = {
      mode: { enum: ["a: b"] },
      count: { type: "integer", exclusiveMinimum: 4 },
    };
    const run = { name: "run", inputSchema: { properties, required: ["mode", "count"] } };
    const cwd = folder({ "tools.json": [...tools, run] });
    const { stderr } = await succeed(["init", "tools.json", "--dir", "new/dir", ...flags], cwd);
    assert.match(stderr, /set the server's "url"/);
    await succeed(["check", "--deny-warnings", "new/dir/policy.json"], cwd);
    await succeed(["test", "new/dir/policy.test.yaml"], cwd);
  });
}

test("if any of its files exists, nothing is written or started", async () => {
  for (const name of FILES) {
    const cwd = folder({ [name]: "mine" });
    await refused(["init", "--", ...fakeServer("paged", "log")], /overwrites nothing/, { cwd });
    assert.deepEqual(readdirSync(cwd), [name]);
    assert.equal(readFileSync(join(cwd, name), "utf8"), "mine");
  }
  const cwd = folder();
  symlinkSync("elsewhere", join(cwd, "policy.json"));
  await refused(["init", "--", ...fakeServer("paged")], /overwrites nothing/, { cwd });
});

test("a scan that fails, two servers or a bad option leave no files", async () => {
  const cwd = folder({ "a.json": list("get_a") });
  await refused(["init", "--", ...fakeServer("circular")], /repeated a cursor/, { cwd });
  await refused(["init", "a.json", "a.json"], /2 servers; name just one/, { cwd });
  await refused(["init", "a.json", "--upstream", "nowhere"], /--upstream/, { cwd });
  await refused(["init", "a.json", "--grant", ""], /grant/, { cwd });
  assert.deepEqual(readdirSync(cwd), ["a.json"]);
});
