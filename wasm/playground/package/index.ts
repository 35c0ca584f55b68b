import { load } from "./engine.ts";

export {
  bundle,
  Catalogue,
  compare,
  exportEnvoy,
  exportWorker,
  leaks,
  learn,
  lint,
  PolicyError,
  policySchema,
  Simulator,
  scan,
} from "./engine.ts";
export type * from "./types.ts";

/** Loads the engine: once, before anything else. By default it is found beside this script. */
export async function init(
  wasm: URL | Uint8Array | WebAssembly.Module = new URL("./toolweir.wasm", import.meta.url),
): Promise<void> {
  // Node's fetch reads no files, and an import of node:fs would trip bundlers for the browser.
  const isFile = wasm instanceof URL && wasm.protocol === "file:";
  await load(isFile ? await process.getBuiltinModule("node:fs/promises").readFile(wasm) : wasm);
}
