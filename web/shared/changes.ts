// The verdicts of a diff, in words.

import type { Change } from "../../wasm/playground/package/types.ts";

export const CHANGES: Record<Change, [tone: string, title: string, meaning: string]> = {
  same: ["", "Same", "Every call is decided as before."],
  stricter: ["allow", "Stricter", "Less gets through, and it is proved that nothing new does."],
  looser: ["deny", "Looser", "More gets through, and all that did still does."],
  mixed: ["approve", "Mixed", "Some calls that were stopped get through, and the reverse."],
  unknown: ["refuse", "Unknown", "In one direction there is neither a proof nor an example."],
};
