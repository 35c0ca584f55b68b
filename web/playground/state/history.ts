// Changes that replace some of the work. What they replace goes into the document's history.

import { batch } from "@preact/signals";
import { difference } from "../../shared/editor/difference.ts";
import { partsOf, type Version } from "./document.ts";
import { doc, edit, editDocument, notice, work } from "./store.ts";
import { BLANK, type Work } from "./work.ts";

/** For each part, so that many versions of the call cannot push out those of the policy. */
const MAX_VERSIONS = 30;
/** One edit in an editor is kept if it removes this many characters, or most of the text. */
const LARGE_EDIT = 200;

/** Replaces some of the work, says so, and offers to undo that. `cause` has no full stop. */
export function replace(change: Partial<Work>, cause: string): void {
  const before = doc.value;
  batch(() => {
    replaceQuietly(change, cause);
    notice.value = { text: `${cause}.`, undo: () => editDocument(before) };
  });
}

export function replaceQuietly(change: Partial<Work>, cause: string): void {
  const parts = partsOf(work.value, change);
  const isLost = Object.entries(parts).some(([key, old]) => {
    const others = [change[key as keyof Work], BLANK[key as keyof Work]];
    return others.every((it) => JSON.stringify(it) !== JSON.stringify(old));
  });
  batch(() => {
    if (isLost) keep({ time: Date.now(), cause, parts });
    edit(change);
  });
}

/** An editor's own undo ends with the page, so an edit that removes much is kept here too. */
export function type(part: "policy" | "earlier", text: string): void {
  const old = work.value[part];
  const { from, to } = difference(old, text);
  const isLarge = to - from > Math.min(LARGE_EDIT, Math.max(old.length / 2, 4));
  if (isLarge) replaceQuietly({ [part]: text }, "Removed text in the editor");
  else edit({ [part]: text });
}

/** What this replaces is kept in turn. */
export function restore({ parts }: Version): void {
  replace(parts, "Restored an earlier version");
}

/** The part that a version is mainly of. */
export function subjectOf({ parts }: Version): keyof Work | undefined {
  return (["policy", "earlier", "tools", "steps", "message"] as const).find((key) => key in parts);
}

function keep(version: Version) {
  let alike = 0;
  const versions = [version, ...doc.value.versions].filter(
    (it) => subjectOf(it) !== subjectOf(version) || ++alike <= MAX_VERSIONS,
  );
  editDocument({ versions });
}
