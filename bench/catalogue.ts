// usage: node bench/catalogue.ts [--servers N]
// The time and memory that `toolweir scan --out` takes over a folder of generated servers, beside
// the time that it takes only to copy that folder. It needs GNU time.

import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { fromRoot } from "../tests/support/paths.ts";
import { run } from "../tests/support/process.ts";

const TOOLS_EACH = 30;
const VERBS = "get list search read get list create update send run delete refund frob".split(" ");
const NOUNS = "issue page invoice user branch report job table message file order".split(" ");
const TOOLWEIR = fromRoot("dist/toolweir");

const { values } = parseArgs({ options: { servers: { type: "string", default: "42500" } } });
const servers = Number(values.servers);
assert(Number.isInteger(servers) && servers > 0, "--servers must be a whole number above zero");

const scratch = mkdtempSync(join(tmpdir(), "toolweir-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

let bytes = 0;
mkdirSync(join(scratch, "lists"));
for (let server = 0; server < servers; server++) {
  const tools = Array.from({ length: TOOLS_EACH }, (_, at) => tool(server * TOOLS_EACH + at));
  const text = JSON.stringify({ tools });
  writeFileSync(join(scratch, "lists", `server-${server}.json`), text);
  bytes += text.length;
}

console.log(`${cpus().length} × ${cpus()[0]?.model}`);
console.log(`${servers} servers of ${TOOLS_EACH} tools, ${Math.round(bytes / 1e6)} MB`);
await measure("scan --out", TOOLWEIR, "scan", "lists", "--out", "catalogue");
const index = JSON.parse(readFileSync(join(scratch, "catalogue", "index.json"), "utf8"));
assert.equal(index.servers.length, servers);
await measure("lookup", TOOLWEIR, "lookup", "--in", "catalogue", `server-${servers - 1}`);
await measure("cp -r", "cp", "-r", "lists", "copy");

/** No two tools are alike, so that nothing can be gained by remembering one. */
function tool(number: number) {
  const verb = VERBS[number % VERBS.length];
  const noun = NOUNS[number % NOUNS.length];
  return {
    name: `${verb}_${noun}_${number}`,
    description:
      `Use this tool to ${verb} the ${noun} in workspace ${number}, and return its current ` +
      "fields. Call it after you have chosen a project. Large results come a page at a time.",
    inputSchema: {
      type: "object",
      properties: {
        [`${noun}_id`]: { type: "string", description: `The identifier of the ${noun}` },
        format: { type: "string", enum: ["short", "full"], description: "How much to return" },
        limit: { type: "integer", minimum: 1, maximum: 100, description: "The size of a page" },
      },
      required: [`${noun}_id`],
      additionalProperties: false,
    },
  };
}

async function measure(title: string, ...command: string[]) {
  const format = "%e %U %S %M";
  const { status, stderr } = await run("time", ["--format", format, ...command], { cwd: scratch });
  assert.equal(status, 0, stderr);
  const [wall, user, system, kibibytes] = stderr.trim().split(/\s/).slice(-4);
  const megabytes = Math.round((Number(kibibytes) * 1024) / 1e6);
  console.log(
    `${title.padEnd(10)}  ${wall} s (CPU: ${user} s user, ${system} s system), ${megabytes} MB at most`,
  );
}
