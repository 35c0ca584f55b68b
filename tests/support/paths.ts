import { join } from "node:path";

/** An absolute path, from one that is relative to the root of the repository. */
export function fromRoot(...segments: string[]): string {
  return join(import.meta.dirname, "..", "..", ...segments);
}
