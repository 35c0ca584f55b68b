// Where work comes from when the page opens, and how it outlasts a reload.

import { effect } from "@preact/signals";
import { fromFragment } from "./link.ts";
import { replace, setWork, showError, tab, work } from "./store.ts";
import { readWork } from "./work.ts";

const WORK = "toolweir.playground.work";
/**
 * The tool list has a key of its own, because it may be too large to keep, or to write at every
 * keystroke.
 */
const TOOLS = "toolweir.playground.tools";
const SAVE_AFTER_MS = 300;

export async function resume(): Promise<void> {
  restore();
  keepSaving();
  addEventListener("hashchange", openLink);
  await openLink();
}

function restore() {
  try {
    const saved = localStorage.getItem(WORK);
    if (saved)
      setWork(readWork({ ...JSON.parse(saved), tools: localStorage.getItem(TOOLS) ?? "" }));
  } catch {
    showError("Your earlier work could not be read from this browser, so here is an example.");
  }
}

async function openLink() {
  const fragment = location.hash;
  if (fragment.length <= 1) return;
  // Left in the address, the link would replace later edits at the next reload.
  history.replaceState(null, "", location.pathname + location.search);
  try {
    replace(await fromFragment(fragment), "Opened the shared link.");
    tab.value = "try";
  } catch (error) {
    showError(`${(error as Error).message} Nothing here was changed.`);
  }
}

function keepSaving() {
  let saved = work.value;
  let savedTools: string | undefined;
  let hasFailed = false;
  function save() {
    // An idle tab must not write over what another has saved.
    if (saved === work.value) return;
    saved = work.value;
    const { tools, ...rest } = saved;
    try {
      const isNewList = tools !== savedTools;
      if (isNewList) localStorage.removeItem(TOOLS);
      localStorage.setItem(WORK, JSON.stringify(rest));
      savedTools = tools;
      if (isNewList) localStorage.setItem(TOOLS, tools);
      hasFailed = false;
    } catch {
      const lost = savedTools === tools && tools.length > 1e6 ? "this tool list" : "this work";
      if (!hasFailed) showError(`This browser has no room for ${lost}, so a reload will lose it.`);
      hasFailed = true;
    }
  }
  effect(() => {
    if (work.value === saved) return undefined;
    const timer = setTimeout(save, SAVE_AFTER_MS);
    return () => clearTimeout(timer);
  });
  addEventListener("pagehide", save);
  addEventListener("storage", () => {
    savedTools = undefined;
  });
}
