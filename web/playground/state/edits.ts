// Edits that the engine makes to the policy's text.

import { batch } from "@preact/signals";
import type { Treatment } from "../../../wasm/playground/package/types.ts";
import { replace, replaceQuietly } from "./history.ts";
import { generalEngine } from "./results.ts";
import { doc, edit, editDocument, policy, showError } from "./store.ts";

/** The text that the last treatment left. A run of treatments is one entry of the history. */
let treated: string | undefined;

export function treat(tool: string, treatment: Treatment): void {
  inTurn(
    (policy) => {
      const shelf = new Map(doc.value.shelves).get(tool) ?? {};
      return generalEngine.run("treat", { policy, tool, treatment, shelf });
    },
    ({ policy: text, shelf }) => {
      if (policy.value === treated) edit({ policy: text });
      else replaceQuietly({ policy: text }, "Used the table of tools");
      treated = text;
      editDocument({ shelves: [...new Map(doc.value.shelves).set(tool, shelf)] });
    },
  );
}

export function setRules(tool: string, rules: string): void {
  inTurn(
    (policy) => generalEngine.run("setRules", { policy, tool, rules }),
    (policy) => replace({ policy }, `Took the rule recommended for ${tool.slice(0, 100)}`),
  );
}

export function pin(tools: string): void {
  inTurn(
    (policy) => generalEngine.run("pin", { policy, tools }),
    (policy) => replaceQuietly({ policy }, "Pinned the definitions"),
  );
}

/** Takes a whole policy, and compares it with the one that it replaces. */
export function adopt(text: string, name: string): void {
  replace({ policy: text, earlier: policy.value }, `Took the ${name}`);
}

let edits = Promise.resolve();

/** One at a time, so that each edits the text that the one before it left. */
function inTurn<T>(make: (text: string) => Promise<T>, apply: (made: T) => void) {
  edits = edits
    .then(async () => {
      const before = policy.value;
      const made = await make(before);
      if (policy.value !== before) throw new Error("The policy changed meanwhile. Try again.");
      batch(() => apply(made));
    })
    .catch(showError);
}
