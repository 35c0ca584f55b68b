// Follows docs/tutorial.md in one shell: `sh` blocks are run, a `json` block is pasted into the
// policy, and each line of a `text` block must be in the output, in order. Only the ports change.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { fromRoot } from "../support/paths.ts";
import { freePort } from "../support/ports.ts";
import { startProcess } from "../support/process.ts";
import { folder } from "./support.ts";

const PROLOGUE = `set -e; exec 1>&2; trap 'kill $(jobs -p) 2>/dev/null || true' EXIT`;
const PASTE = `const policy = JSON.parse(fs.readFileSync("policy.json"));
  Object.assign(policy.tools, JSON.parse("{" + fs.readFileSync(0) + "}"));
  fs.writeFileSync("policy.json", JSON.stringify(policy));`;

test("the tutorial's commands succeed, and print what it shows", {
  timeout: 180_000,
}, async (t) => {
  const ports = { 3001: await freePort(), 8080: await freePort() };
  const page = readFileSync(fromRoot("docs/tutorial.md"), "utf8");
  const local = page.replace(/\b(3001|8080)\b/g, (port) => ports[port]);
  const script = [PROLOGUE];
  const shown: string[] = [];
  for (const [, language, text] of local.matchAll(/^```(\w*)\n(.*?)^```$/gms)) {
    if (language === "sh") script.push(text);
    else if (language === "json") script.push(`node -e '${PASTE}' <<'END'\n${text}END`);
    else shown.push(...text.split("\n").filter((line) => line && line !== "..."));
  }

  const options = { cwd: fromRoot(), env: { TMPDIR: folder() } };
  const shell = startProcess("bash", ["-c", script.join("\n")], options);
  t.after(shell.stop);
  assert.equal(await shell.exited, 0, shell.stderr());
  assert.notEqual(shown.length, 0);
  let rest = shell.stderr();
  for (const line of shown) {
    assert(rest.includes(line), `"${line}" is not in:\n${rest}`);
    rest = rest.slice(rest.indexOf(line) + line.length);
  }
});
