import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { folder, list, named, refused, scan, TOOLWEIR, toolweir } from "./support.ts";

test("a list is read from UTF-8, UTF-16 and standard input alike", async () => {
  const text = JSON.stringify(list("get_잔고"));
  const cwd = folder({
    "a.json": `\ufeff${text}`,
    "b.json": Buffer.from(`\ufeff${text}`, "utf16le"),
  });
  const piped = execFileSync(TOOLWEIR, ["scan", "--json", "-"], { input: text, encoding: "utf8" });
  const records = [
    await scan(["a.json"], { cwd }),
    await scan(["b.json"], { cwd }),
    JSON.parse(piped),
  ];
  for (const record of records) assert.deepEqual(named(record, "Read"), ["get_잔고"]);
});

test("--approvals sends to a person what would be denied", async () => {
  const cwd = folder({ "a.json": list("delete_page") });
  const action = async (...flags: string[]) =>
    (await scan(["a.json", ...flags], { cwd })).policy.tools.delete_page.action;
  assert.deepEqual([await action(), await action("--approvals")], ["deny", "require_approval"]);
});

test("a page that is not the last is noted as incomplete", async () => {
  const cwd = folder({ "a.json": { ...list("get_page"), nextCursor: "2" } });
  assert.match((await toolweir(["scan", "a.json"], { cwd })).stdout, /^Note .*nextCursor/m);
});

test("what is not a list is refused with its cause", async () => {
  const cwd = folder({
    "empty.json": "",
    "binary.json": Buffer.from([0xc3, 0x28]),
    "deep.json": "[".repeat(100_000),
    "huge.json": " ".repeat((16 << 20) + 1),
    "nameless.json": { tools: [{}] },
  });
  for (const [file, cause] of Object.entries({
    "empty.json": /empty.json: not JSON/,
    "binary.json": /neither UTF-8 nor UTF-16/,
    "deep.json": /recursion limit/,
    "huge.json": /larger than 16 MiB/,
    "nameless.json": /tool number 1 has no "name"/,
    "missing.json": /missing.json: No such file/,
    "my lists/missing.json": /No such file/,
  })) {
    await refused(["scan", file], cause, { cwd });
  }
});

test("no control character of a server's reaches the terminal, in any format", async () => {
  const hostile = "\x1b]0;x\x07\x9b2J\r\u202e\u{e0041}";
  const saved = { ...list(`get_${hostile}`), serverInfo: { name: hostile, version: hostile } };
  const cwd = folder({ [`lists/${hostile}.json`]: saved, [`lists/${hostile}2.json`]: "{" });
  const one = `lists/${hostile}.json`;
  for (const command of [
    ["scan", one],
    ["scan", "lists", "--out", "."],
    ["lookup", "2J"],
  ]) {
    for (const format of [[], ["--markdown"], ["--json"]]) {
      const env = { CLICOLOR_FORCE: "1" };
      const { stdout, stderr } = await toolweir([...command, ...format], { cwd, env });
      const uncoloured = (stdout + stderr).replace(/\p{Cc}\[\d+m|\n/gu, "");
      assert.match(uncoloured, /2J/);
      assert.doesNotMatch(uncoloured, /[\p{Cc}\p{Cf}]/u);
    }
  }
  assert.equal((await scan([one], { cwd })).tools[0].name, `get_${hostile}`);
});

test("a server's text stays text in Markdown", async () => {
  const cwd = folder({ "a.json": list("get_a|b <img> [c](d)") });
  const { stdout } = await toolweir(["scan", "--markdown", "a.json"], { cwd });
  assert(stdout.includes("| get_a\\|b &lt;img&gt; \\[c\\](d) | Read | low |"), stdout);
});

test("bash completes a command and its flags", () => {
  const script = `source <("$0" completions bash); COMP_WORDS=(toolweir scan --mark); COMP_CWORD=2
    _toolweir toolweir --mark scan; echo "\${COMPREPLY[@]}"`;
  assert.equal(
    execFileSync("bash", ["-c", script, TOOLWEIR], { encoding: "utf8" }),
    "--markdown\n",
  );
});
