// check, eval, test, diff, replay and schema, as a person or a script uses them.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { describe, test } from "node:test";
import { jsonLines, toolweir, workspace } from "../support/cli.ts";
import { fromRoot } from "../support/paths.ts";

const call = (name, args = {}) =>
  JSON.stringify({
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name, arguments: args },
  });
const above = (value) => [{ conditions: [{ path: "args.n", op: "gt", value }] }];
const policy = (tools) => ({ version: "1", default: "deny", tools });
const SMALL = policy({ buy: { deny_if: above(10), rate_limit: "2/minute" }, read: {} });

describe("check", () => {
  test("lists every error with its place and a suggestion, in included files too", async (t) => {
    const { toolweir } = await workspace(t, {
      "toolweir.json": { version: "1", policies: { desk: "rules/desk.yaml" }, grant: {} },
      "rules/desk.yaml": "version: 1\ndefault: deni\ntools:\n  buy: { rate_limt: 1/day }\n",
    });
    const { status, stderr } = await toolweir("check", "toolweir.json");
    assert.equal(status, 2);
    for (const text of [
      'did you mean "grants"',
      "desk.yaml:2:10",
      'did you mean "deny"',
      "desk.yaml:4:10",
    ])
      assert(stderr.includes(text), `${text} is not in:\n${stderr}`);
  });

  test("--tools warns where each policy stands, and fails only with --deny-warnings", async (t) => {
    const { toolweir } = await workspace(t, {
      "toolweir.yaml":
        "version: 1\npolicies:\n  a: a.json\n  b:\n    default: deny\n    tools: { reed: {} }\n",
      "a.json": SMALL,
      "tools.json": [
        { name: "read" },
        { name: "buy", inputSchema: { properties: { n: { type: "number" } } } },
      ],
    });
    const args = ["check", "toolweir.yaml", "--tools", "tools.json", "--json"];
    const { status, stdout } = await toolweir(...args);
    assert.equal(status, 0);
    const [first, second, ...rest] = JSON.parse(stdout).diagnostics;
    assert.match(`${first.file} ${first.message}`, /^a\.json .*slip past/);
    assert.deepEqual(
      [second.file, second.line, second.help, rest],
      ["toolweir.yaml", 6, 'did you mean "read"?', []],
    );
    assert.equal((await toolweir(...args, "--deny-warnings")).status, 1);
  });
});

describe("eval", () => {
  test("keeps counters from line to line, and exits with 1 unless all are allowed", async (t) => {
    const lines = [call("buy", { n: 11 }), call("buy"), call("buy"), call("buy"), "[]"];
    const { toolweir } = await workspace(t, {
      "p.json": SMALL,
      calls: lines.join("\r\n"),
      one: call("read"),
    });
    const { status, stdout } = await toolweir("eval", "--policy", "p.json", "--json", "calls");
    assert.equal(status, 1);
    assert.deepEqual(
      jsonLines(stdout).map(({ decision, rule }) => `${decision} ${rule}`),
      [
        "deny /tools/buy/deny_if/0",
        "allow /tools/buy",
        "allow /tools/buy",
        "deny /tools/buy/rate_limit",
        "refuse null",
      ],
    );
    assert.equal((await toolweir("eval", "--policy", "p.json", "one")).status, 0);
  });

  test("shows each condition's actual value, and takes a caller", async (t) => {
    const own = [
      { conditions: [{ path: "args.account", op: "eq", value_from: "caller.claims.account" }] },
    ];
    const message = JSON.stringify(JSON.parse(call("read", { account: "a\u001b[2J" })), null, 2);
    const { toolweir } = await workspace(t, {
      "p.json": policy({ read: { require: own } }),
      message,
    });
    const as = (account) =>
      toolweir("eval", "--policy", "p.json", "message", "--claims", JSON.stringify({ account }));
    assert.match(
      (await as("b")).stdout,
      /false +args\.account .*got the string "a\\u\{1b\}\[2J", and the string "b"/,
    );
    assert.equal((await as("a\u001b[2J")).status, 0);
  });
});

describe("test", () => {
  test("the examples' tests pass, and cover the history policy whole", async () => {
    assert.equal((await toolweir(["test", fromRoot("examples")])).status, 0);
    const { stdout } = await toolweir([
      "test",
      fromRoot("examples/policies/private-repositories.test.yaml"),
    ]);
    assert.match(stdout, /3 tests, 0 failed\ncoverage: 4 of 4 rules/);
  });

  test("the cases in tests/cli/cases pass", async () => {
    const { status, stdout, stderr } = await toolweir(["test", fromRoot("tests/cli/cases")]);
    assert.equal(status, 0, stdout + stderr);
  });

  test("a failure names its line and the actual values, in JUnit too", async (t) => {
    const { toolweir, path } = await workspace(t, {
      "p.json": SMALL,
      "deep/p.test.yaml": `policy: ../p.json
tests:
  - name: <too> "many"
    steps:
      - { call: buy, args: { n: 12 }, expect: allow }
  - { name: rate, steps: [{ call: buy, repeat: 3, expect: allow }] }
  - { name: rule, steps: [{ call: sell, expect: deny, rule: /hide/0 }] }
  - { name: fresh counters, steps: [{ call: buy, repeat: 2, expect: allow }] }
`,
    });
    const { status, stdout } = await toolweir("test", "--coverage", "--junit", "out.xml");
    assert.equal(status, 1);
    assert.match(stdout, /p\.test\.yaml:5: expected allow, got deny\n.*\(got 12\)/s);
    assert.match(
      stdout,
      /\(call 3 of 3\).*expected the rule \/hide\/0, got \/default.*pass fresh counters/s,
    );
    assert.match(stdout, /4 tests, 3 failed.*untested \/tools\/read/s);
    const xml = await readFile(path("out.xml"), "utf8");
    assert.match(
      xml,
      /tests="4" failures="3".*name="&lt;too&gt; &quot;many&quot;"><failure.*got 12/s,
    );
  });

  test("no tests, or one that could not fail, is a failure", async (t) => {
    const { toolweir, write } = await workspace(t);
    assert.equal((await toolweir("test")).status, 1);
    for (const [step, cause] of [
      [{ advance: 1 }, /sends nothing/],
      [{ call: "a", expect: "deny", rul: "/x" }, /did you mean "rule"/],
    ]) {
      await write("a.test.json", { policy: SMALL, tests: [{ name: "a", steps: [step] }] });
      const { status, stderr } = await toolweir("test");
      assert.deepEqual([status, cause.test(stderr)], [2, true], stderr);
    }
  });
});

describe("diff", () => {
  test("gives witnesses that eval confirms, and fails on what is looser", async (t) => {
    const looser = policy({ buy: { deny_if: above(50), rate_limit: "2/minute" }, read: {} });
    const { toolweir, write } = await workspace(t, { "old.json": SMALL, "new.json": looser });
    const { status, stdout } = await toolweir(
      "diff",
      "old.json",
      "new.json",
      "--json",
      "--fail-on-looser",
    );
    const { tools } = JSON.parse(stdout);
    assert.deepEqual(
      [status, ...tools.map(({ name, change }) => `${name} ${change}`)],
      [1, "buy looser", "read same", "* same"],
    );
    const [witness] = tools[0].witnesses;
    await write("witness", witness.message);
    for (const side of ["old", "new"]) {
      const { stdout } = await toolweir("eval", "--policy", `${side}.json`, "--json", "witness");
      assert.equal(JSON.parse(stdout).decision, witness[side]);
    }
    assert.equal((await toolweir("diff", "new.json", "old.json", "--fail-on-looser")).status, 0);
  });

  test("sees a change to a list file, and says so if it cannot", async (t) => {
    const conditions = [{ path: "args.symbol", op: "in", value_from: "lists.banned" }];
    const text = {
      ...policy({ buy: { deny_if: [{ conditions }] } }),
      lists: { banned: { file: "banned.txt" } },
    };
    const { folder, toolweir } = await workspace(t, {
      ...{ "old/p.json": text, "old/banned.txt": "A\nB\n" },
      ...{ "p.json": text, "banned.txt": "A\n" },
    });
    assert.match((await toolweir("diff", "old/p.json", "p.json")).stdout, /looser +buy/);

    const args = ["diff", "-", "p.json", "--fail-on-looser"];
    const options = { cwd: folder, input: JSON.stringify(text), encoding: "utf8" } as const;
    const { status, stderr } = spawnSync(fromRoot("dist/toolweir"), args, options);
    assert.equal(status, 1);
    assert.match(stderr, /not compared: banned.txt, which was read as it is now/);
  });

  test("reports restarted counters, and guards that are gone", async (t) => {
    const old = {
      ...policy({ buy: { rate_limit: "2/minute" } }),
      pins: {},
      redact: [{ detector: "token" }],
    };
    const { toolweir } = await workspace(t, {
      old,
      new: policy({ buy: { rate_limit: "2/hour" } }),
    });
    const { status, stdout } = await toolweir("diff", "old", "new");
    assert.equal(status, 0);
    assert.match(
      stdout,
      /stricter buy\n +limit: 2 per minute → 2 per hour \(its counter starts again/,
    );
    assert.match(stdout, /looser +setting pins.*no longer masked: "token".*mixed +as a whole/s);
  });
});

test("replay shows what would change, and says where a value is missing", async (t) => {
  const record = (second, tool, more = {}) => ({
    ...{
      time: `2030-01-01T00:00:0${second}Z`,
      request_id: `r${second}`,
      grant: "bot",
      caller: "bot",
    },
    ...{ method: "tools/call", tool, arguments: [], decision: "allow", ...more },
  });
  const log = [
    record(1, "read", { arguments: ["n"] }),
    record(2, "buy", { arguments: ["n"], values: { n: 11 } }),
    record(3, "buy", { arguments: ["n"] }),
    ...[4, 5, 6].map((second) => record(second, "buy", { arguments: ["note"] })),
    record(7, "read", { decision: "deny", cause: "frozen" }),
    record(8, "sell", { kind: "outcome" }),
  ];
  const { toolweir } = await workspace(t, {
    "p.json": SMALL,
    log: log.map((it) => JSON.stringify(it)).join("\n"),
    bad: "{}",
  });
  const { status, stdout } = await toolweir("replay", "--policy", "p.json", "log", "--json");
  assert.equal(status, 1);
  assert.deepEqual(
    jsonLines(stdout).map((call) => [call.request_id, call.new, call.rule ?? call.missing]),
    [
      ["r2", "deny", "/tools/buy/deny_if/0"],
      ["r3", null, ["args.n"]],
      ["r6", "deny", "/tools/buy/rate_limit"],
    ],
  );
  assert.match(
    (await toolweir("replay", "--policy", "p.json", "bad")).stderr,
    /bad:1: not an audit record/,
  );
});

test("replay keeps the notes that the log shows, and doubts those that a result makes", async (t) => {
  const exists = (path) => [{ conditions: [{ path, op: "exists" }] }];
  const tools = {
    read: { remember: [{ as: "seen", on: "call", for: "1h" }] },
    send: { deny_if: exists("memory.seen") },
    quote: { remember: [{ as: "price", value: "result.price", for: "1h" }] },
    buy: { require: exists("memory.price") },
  };
  const log = ["send", "buy", "read", "quote", "send", "buy"].map((tool, second) =>
    JSON.stringify({
      ...{ time: `2030-01-01T00:00:0${second}Z`, request_id: `r${second}`, caller: "bot" },
      ...{ grant: "bot", method: "tools/call", tool, arguments: [], decision: "allow" },
    }),
  );
  const { toolweir } = await workspace(t, {
    "p.json": { version: "1", default: "deny", tools },
    log: log.join("\n"),
  });
  const { stdout } = await toolweir("replay", "--policy", "p.json", "log", "--json");
  assert.deepEqual(
    jsonLines(stdout).map((call) => [call.request_id, call.rule ?? call.missing]),
    [
      ["r1", "/tools/buy/require/0"],
      ["r4", "/tools/send/deny_if/0"],
      ["r5", ["memory.price"]],
    ],
  );
});

test("the published schemas are what the command prints", async () => {
  for (const name of ["policy", "config"]) {
    const { stdout } = await toolweir(["schema", name]);
    assert.equal(
      stdout,
      await readFile(fromRoot(`schema/${name}.json`), "utf8"),
      `toolweir schema ${name}`,
    );
  }
});

test("diff fails on what loosens a config outside its policies", async (t) => {
  const config = (policy, bypass = []) => ({
    version: "1",
    bypass,
    servers: { one: { url: "http://127.0.0.1/mcp" } },
    policies: { closed: { default: "deny" }, open: { default: "allow" } },
    grants: { bot: { server: "one", policy, token_sha256: "a".repeat(64), expires: "2999-01-01" } },
    audit_values: true,
  });
  const { bot } = config("closed").grants;
  const files = {
    old: config("closed"),
    moved: config("open"),
    wide: config("closed", ["/debug"]),
    admin: {
      ...config("closed"),
      admins: { eve: { role: "admin", token_sha256: "b".repeat(64) } },
    },
    token: {
      ...config("closed"),
      grants: { bot: { ...bot, token_sha256: [bot.token_sha256, "b".repeat(64)] } },
    },
    endless: { ...config("closed"), grants: { bot: { ...bot, expires: undefined } } },
    unrecorded: { ...config("closed"), audit_values: undefined },
  };
  const { toolweir } = await workspace(t, files);
  const diff = (to) => toolweir("diff", "old", to, "--policy=closed", "--fail-on-looser");
  assert.equal((await diff("old")).status, 0);
  for (const [to, cause] of [
    ["moved", /looser +grant bot\n +moves on "one" from the policy "closed" to the policy "open"/],
    ["admin", /looser +admin eve\n +is new, with the role admin/],
    ["token", /the token sha256:bbbbbbbb is new/],
    ["endless", /expires: 2999-01-01\S+ → never/],
    ["unrecorded", /looser +setting audit_values/],
    ["wide", /"\/debug" is now bypassed/],
  ]) {
    const { status, stdout } = await diff(to);
    assert.equal(status, 1, to);
    assert.match(stdout, cause);
    assert.match(stdout, /looser +as a whole/);
  }
});

test("an empty log is an error, and messages in UTF-16 are read", async (t) => {
  const policy = { version: "1", default: "allow" };
  const { toolweir, path } = await workspace(t, { policy, empty: "" });
  for (const command of [
    ["audit", "verify"],
    ["replay", "--policy=policy"],
  ]) {
    const { status, stderr } = await toolweir(...command, "empty");
    assert.deepEqual([status, /empty is empty/.test(stderr)], [2, true], stderr);
  }
  const ping = '{"jsonrpc":"2.0","id":1,"method":"ping"}\r\n';
  await writeFile(path("wide"), `\ufeff${ping}${ping}`, "utf16le");
  const { stdout } = await toolweir("eval", "--policy=policy", "--json", "wide");
  assert.deepEqual(
    jsonLines(stdout).map((it) => it.decision),
    ["allow", "allow"],
  );
});
