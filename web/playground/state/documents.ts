// The documents in this browser: opening one, and keeping the open one stored. An example, a link
// and a file each open as a document of their own, so that none replaces another's work.

import { batch, effect, signal } from "@preact/signals";
import { EXAMPLES, FIRST, UNTITLED } from "../examples/index.ts";
import type { PolicyFile } from "../files/policy-file.ts";
import { type Doc, newDocument, newId } from "./document.ts";
import { fromFragment } from "./link.ts";
import * as storage from "./storage.ts";
import { doc, notice, showError, tab } from "./store.ts";
import type { Work } from "./work.ts";

const SAVE_AFTER_MS = 300;
const PARTS = { work: "this work", tools: "this tool list", versions: "this document’s history" };

/** Counts the documents that have been opened, so that views can start afresh with each. */
export const opened = signal(0);

/** The open document as the storage last had all of it. */
let stored: Doc | undefined;
/** The open document's stamp when this tab last read or wrote it. */
let stamp: string | undefined;
/** The documents that the storage had no room for. They last as long as the page. */
const unstored = new Map<string, Doc>();

export async function resume(): Promise<void> {
  const shown = storage.shownInTab();
  const all = documents();
  const example = [UNTITLED, ...EXAMPLES].find(({ work }) => shown === `example ${work.example}`);
  const last = all.find(({ id }) => shown === `document ${id}`) ?? all[0];
  if (last && !example) show(last);
  else start(example ?? FIRST);
  if (all.length < storage.storedIds().length) {
    showError("Some earlier work could not be read from this browser. It is left as it is.");
  }

  effect(() => {
    if (doc.value === stored) return undefined;
    const timer = setTimeout(save, SAVE_AFTER_MS);
    return () => clearTimeout(timer);
  });
  addEventListener("pagehide", save);
  addEventListener("visibilitychange", save);
  addEventListener("storage", followOtherTab);
  addEventListener("hashchange", openLink);
  await openLink();
}

/** The most recently changed first. */
export function documents(): Doc[] {
  save();
  const ids = new Set([...storage.storedIds(), ...unstored.keys()]);
  const all = [...ids].flatMap((id) => unstored.get(id) ?? storage.load(id) ?? []);
  return all.sort((a, b) => b.changedAt - a.changedAt);
}

export function openDocument(id: string): void {
  save();
  const found = unstored.get(id) ?? storage.load(id);
  if (found) show(found);
  else showError("That document has been deleted in another tab.");
}

/** Opens an example or a blank start. It is stored only once it has been changed. */
export function start({ title, work }: { title: string; work: Work }): void {
  show(newDocument(unusedName(title), work));
}

/** Stores work as a new document and opens it, or opens the one that has just this work already. */
export function add(name: string, work: Work, file?: PolicyFile): void {
  const content = JSON.stringify([work, file]);
  const same = documents().find((it) => JSON.stringify([it.work, it.file]) === content);
  show(same ?? { ...newDocument(unusedName(name), work), file, changedAt: Date.now() });
  save();
}

export function deleteDocument(id: string): void {
  const others = documents().filter((it) => it.id !== id);
  if (id === doc.value.id) show(others[0] ?? newDocument(UNTITLED.title, UNTITLED.work));
  storage.remove(id);
  unstored.delete(id);
}

/** `next` is as the storage has it, unless it is new or there was no room for it. */
function show(next: Doc) {
  batch(() => {
    notice.value = undefined;
    save();
    doc.value = next;
    opened.value++;
  });
  stamp = storage.stampOf(next.id);
  stored = stamp === undefined || unstored.has(next.id) ? undefined : next;
  rememberInTab(next);
}

function rememberInTab({ id, changedAt, work }: Doc) {
  storage.setShownInTab(changedAt ? `document ${id}` : `example ${work.example}`);
}

function save() {
  if (doc.value === stored || !doc.value.changedAt) return;
  const found = storage.stampOf(doc.value.id);
  if (found !== stamp) stored = undefined;
  if (found !== stamp && found !== undefined) {
    doc.value = { ...doc.value, id: newId(), name: `${doc.value.name} (copy)` };
    notice.value = { text: "Another tab changed this document too, so this is now a copy of it." };
  }
  const { id } = doc.value;
  const failed = storage.store(doc.value, stored);
  stamp = storage.stampOf(id);
  rememberInTab(doc.value);
  if (failed && !unstored.has(id)) {
    showError(
      `This browser has no room for ${PARTS[failed]}, so a reload will lose it. ` +
        "Save the policy as a file, or delete another document.",
    );
  }
  stored = failed ? undefined : doc.value;
  if (failed) unstored.set(id, doc.value);
  else unstored.delete(id);
}

/** Shows what another tab has made of the open document, unless this one has changes of its own. */
function followOtherTab({ key }: StorageEvent) {
  const { id } = doc.value;
  const next = doc.value === stored && storage.idOf(key ?? "") === id && storage.load(id);
  if (!next) return;
  [stored, stamp] = [next, storage.stampOf(id)];
  notice.value = undefined;
  doc.value = next;
}

function unusedName(name: string): string {
  const taken = new Set(documents().map((it) => it.name));
  let unused = name;
  for (let count = 2; taken.has(unused); count++) unused = `${name} (${count})`;
  return unused;
}

async function openLink() {
  const fragment = location.hash;
  if (fragment.length <= 1) return;
  // Left in the address, the link would open again at the next reload, in front of later edits.
  history.replaceState(null, "", location.pathname + location.search);
  try {
    add("Shared link", await fromFragment(fragment));
    tab.value = "try";
  } catch (error) {
    showError(`${(error as Error).message} Nothing here was changed.`);
  }
}
