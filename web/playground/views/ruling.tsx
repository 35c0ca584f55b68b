// A decision, in words and in colour.

import type { Decision } from "../../../wasm/playground/package/types.ts";
import type { Ruling } from "../engine/replay.ts";

const DECISIONS: Record<Decision, string> = {
  allow: "Allowed",
  approve: "Needs approval",
  deny: "Denied",
  refuse: "Refused",
};

/** What is done with the call, and then what shadow mode only records. */
export function wordsFor({ enforced, decision }: Ruling): string {
  if (enforced === decision) return DECISIONS[enforced];
  return `${DECISIONS[enforced]}, would ${decision === "approve" ? "ask" : "deny"}`;
}

/** The class of the theme that colours it. */
export function toneOf({ enforced, decision }: Ruling): string {
  return enforced === "allow" && decision !== "allow" ? "shadow" : enforced;
}

export function Badge({ ruling, count = 1 }: { ruling: Ruling; count?: number }) {
  return (
    <span class={`badge ${toneOf(ruling)}`}>
      {wordsFor(ruling)}
      {count > 1 && ` × ${count}`}
    </span>
  );
}
