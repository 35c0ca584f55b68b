// usage: node bench/accuracy.ts [--misses] LIST...
// How often `toolweir scan` agrees with a tool's maker about whether it only reads. Each LIST is a
// saved tools/list result whose tools carry readOnlyHint; the scan is not shown the hints.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { parseArgs } from "node:util";
import { fromRoot } from "../tests/support/paths.ts";

interface Tool {
  name: string;
  annotations?: { readOnlyHint?: boolean };
}

interface Assessment {
  category: string;
  reasons: string[];
}

const VIEWS: Record<string, (tool: Tool) => object> = {
  "without annotations": ({ annotations: _, ...tool }) => tool,
  "from names alone": ({ name }) => ({ name }),
};

const { values, positionals: files } = parseArgs({
  options: { misses: { type: "boolean" } },
  allowPositionals: true,
});
if (files.length === 0) {
  console.error("usage: node bench/accuracy.ts [--misses] LIST...");
  process.exit(2);
}

for (const [title, view] of Object.entries(VIEWS)) {
  console.log(title);
  const results = files.flatMap((file) => {
    const judged = judge(file, view);
    report(basename(file), judged);
    for (const { name, reads, category, reasons } of values.misses ? judged : []) {
      if (reads === (category === "Read")) continue;
      console.log(`    ${name} ${reads ? "reads" : "writes"}; ${category}: ${reasons.join("; ")}`);
    }
    return judged;
  });
  report("all", results);
}

function judge(file: string, view: (tool: Tool) => object) {
  const saved = JSON.parse(readFileSync(file, "utf8"));
  const tools: Tool[] = saved.result?.tools ?? saved.tools ?? saved;
  const output = execFileSync(fromRoot("dist/toolweir"), ["scan", "--json", "-"], {
    input: JSON.stringify(tools.map(view)),
    encoding: "utf8",
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  const assessments: (Assessment & { name: string })[] = JSON.parse(output).tools;
  // The protocol's default for readOnlyHint is false.
  return assessments.map((it, at) => ({ ...it, reads: !!tools[at]?.annotations?.readOnlyHint }));
}

function report(title: string, results: ReturnType<typeof judge>) {
  const agreed = results.filter(({ reads, category }) => reads === (category === "Read"));
  const writers = results.filter(({ reads }) => !reads);
  const missed = writers.filter(({ category }) => category === "Read");
  console.log(
    `  ${title.padEnd(18)} agrees ${share(agreed, results)}; writers called Read ${share(missed, writers)}`,
  );
}

function share(part: unknown[], whole: unknown[]): string {
  const percent = whole.length === 0 ? 0 : (100 * part.length) / whole.length;
  return `${part.length}/${whole.length} (${percent.toFixed(1)}%)`;
}
