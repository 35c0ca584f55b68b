// Documents in the browser's local storage.
//
// A document has three keys, so that a keystroke does not write its tool list and its history
// again. The keys of release 0.1.0 are those of the document whose id is empty.

import { type Doc, readDocument } from "./document.ts";

type Part = "work" | "tools" | "versions";

const KEY = /^toolweir\.playground\.(?:work|tools|versions)(?:\.(.+))?$/;
/** A larger tool list is left out of the stored history, where it would crowd out what was typed. */
const MAX_OLD_TOOLS = 200_000;

function keyOf(part: Part, id: string): string {
  return `toolweir.playground.${part}${id && `.${id}`}`;
}

/** The document that a key of the storage belongs to. */
export function idOf(key: string): string | undefined {
  const match = KEY.exec(key);
  return match ? (match[1] ?? "") : undefined;
}

/** A browser that forbids storage throws at the first mention of it. */
function unlessForbidden<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}

function get(part: Part, id: string): string | undefined {
  return unlessForbidden(() => localStorage.getItem(keyOf(part, id))) ?? undefined;
}

export function storedIds(): string[] {
  const keys = unlessForbidden(() => Object.keys(localStorage)) ?? [];
  return keys.flatMap((key) => (key.startsWith(keyOf("work", "")) ? (idOf(key) ?? []) : []));
}

/** Text that differs whenever any tab has written the document. */
export function stampOf(id: string): string | undefined {
  return get("work", id);
}

/** `undefined` if there is no such document, or it cannot be read. */
export function load(id: string): Doc | undefined {
  try {
    const versions = JSON.parse(get("versions", id) ?? "[]");
    const rest = JSON.parse(get("work", id) ?? "");
    return readDocument(id, { ...rest, tools: get("tools", id) ?? "", versions });
  } catch {
    return undefined;
  }
}

/** Writes what differs from `stored`. Returns the first part that there was no room for. */
export function store(doc: Doc, stored: Doc | undefined): Part | undefined {
  const { id, work, versions, ...about } = doc;
  const { tools, ...rest } = work;
  const kept = versions.filter(({ parts }) => (parts.tools?.length ?? 0) <= MAX_OLD_TOOLS);
  const changes: [Part, string | false][] = [
    ["work", JSON.stringify({ ...rest, ...about })],
    ["versions", versions !== stored?.versions && JSON.stringify(kept)],
    ["tools", tools !== stored?.work.tools && tools],
  ];
  let failed: Part | undefined;
  for (const [part, text] of changes) {
    try {
      if (text !== false) localStorage.setItem(keyOf(part, id), text);
    } catch {
      failed ??= part;
    }
  }
  return failed;
}

export function remove(id: string): void {
  for (const part of ["work", "tools", "versions"] as const) {
    unlessForbidden(() => localStorage.removeItem(keyOf(part, id)));
  }
}

const OPEN = "toolweir.playground.open";

/** What this tab shows, so that a reload shows the same whatever other tabs have opened. */
export function shownInTab(): string | undefined {
  return unlessForbidden(() => sessionStorage.getItem(OPEN)) ?? undefined;
}

export function setShownInTab(what: string): void {
  unlessForbidden(() => sessionStorage.setItem(OPEN, what));
}
