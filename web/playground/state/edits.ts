// Edits that the engine makes to the policy's text.

import type { Treatment } from "../../../wasm/playground/package/types.ts";
import { generalEngine } from "./results.ts";
import { policy, showError } from "./store.ts";

export function treat(tool: string, treatment: Treatment): void {
  edit((policy) => generalEngine.run("treat", { policy, tool, treatment }));
}

export function pin(tools: string): void {
  edit((policy) => generalEngine.run("pin", { policy, tools }));
}

let edits = Promise.resolve();

/** One at a time, so that each edits the text that the one before it left. */
function edit(change: (text: string) => Promise<string>) {
  edits = edits
    .then(async () => {
      const before = policy.value;
      const after = await change(before);
      if (policy.value !== before) throw new Error("The policy changed meanwhile. Try again.");
      policy.value = after;
    })
    .catch(showError);
}
