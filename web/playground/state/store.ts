// The open document, and the rest of the page's state.

import { batch, computed, signal } from "@preact/signals";
import type { Span } from "../../../wasm/playground/package/types.ts";
import { type Doc, newDocument } from "./document.ts";
import { BLANK, type Work } from "./work.ts";

export const doc = signal(newDocument("", BLANK));

export const work = computed(() => doc.value.work);
export const example = computed(() => work.value.example);
export const policy = computed(() => work.value.policy);
export const earlier = computed(() => work.value.earlier);
export const tools = computed(() => work.value.tools);
export const message = computed(() => work.value.message);
export const steps = computed(() => work.value.steps);
export const selected = computed(() => work.value.selected);

export type Tab = "try" | "tools" | "learn" | "compare" | "export";
export const tab = signal<Tab>("try");

/** Whether the recommended policy asks a person where it would deny. */
export const recommendsApprovals = signal(false);
export const recommendedBudget = signal("");

/** A place in the policy that the editor is asked to show. */
export const revealed = signal<Span | undefined>(undefined);

export function reveal(span: Span): void {
  revealed.value = { ...span };
}

export interface Notice {
  text: string;
  isError?: boolean;
  undo?: () => void;
}
export const notice = signal<Notice | undefined>(undefined);

export function showError(problem: unknown): void {
  const text = problem instanceof Error ? problem.message : String(problem);
  notice.value = { text: text.charAt(0).toUpperCase() + text.slice(1), isError: true };
}

/** Every change comes through here, and ends an offer to undo an earlier one. */
export function editDocument(change: Partial<Doc>): void {
  batch(() => {
    doc.value = { ...doc.value, ...change, changedAt: Date.now() };
    if (!notice.value?.isError) notice.value = undefined;
  });
}

/** For a change that loses nothing. Any other goes through `replace`, in history.ts. */
export function edit(change: Partial<Work>): void {
  editDocument({ work: { ...work.value, ...change } });
}
