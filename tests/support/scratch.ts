import { rmSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";

/** A new folder, which goes once the test's `after` hooks have stopped whatever writes in it. */
export async function scratchFolder(t: TestContext, prefix = "toolweir-test-"): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), prefix));
  // Hooks run in the order that they were added, and the signal fires after the last one.
  t.signal.addEventListener("abort", () =>
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 }),
  );
  return folder;
}
