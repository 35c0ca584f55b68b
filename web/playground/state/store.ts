// The page's state, and the ways in which it changes.

import { batch, computed, signal } from "@preact/signals";
import type { Span } from "../../../wasm/playground/package/types.ts";
import { FIRST } from "../examples/index.ts";
import { MAX_STEPS, MAX_WAIT, type Message, type TimelineStep, type Work } from "./work.ts";

export const example = signal(FIRST.work.example);
export const policy = signal(FIRST.work.policy);
export const earlier = signal(FIRST.work.earlier);
export const tools = signal(FIRST.work.tools);
export const message = signal(FIRST.work.message);
export const steps = signal(FIRST.work.steps);

export const work = computed<Work>(() => ({
  example: example.value,
  policy: policy.value,
  earlier: earlier.value,
  tools: tools.value,
  message: message.value,
  steps: steps.value,
}));

export type Tab = "try" | "tools" | "learn" | "compare" | "export";
export const tab = signal<Tab>("try");

/**
 * The call whose verdict is shown: the one in the form, sent after the timeline (`next`) or with no
 * earlier calls (`alone`), or one from the timeline.
 */
export const selectedCall = signal<"next" | "alone" | { step: number; run: number }>("next");

/** Whether the recommended policy asks a person where it would deny. */
export const recommendsApprovals = signal(false);
export const recommendedBudget = signal("");

/** A place in the policy that the editor is asked to show. */
export const revealed = signal<Span | undefined>(undefined);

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

export function setWork(next: Work): void {
  batch(() => {
    example.value = next.example;
    policy.value = next.policy;
    earlier.value = next.earlier;
    tools.value = next.tools;
    message.value = next.message;
    steps.value = next.steps;
    selectedCall.value = "next";
  });
}

/** Replaces some of the work, says so, and offers to put that part back. */
export function replace(change: Partial<Work>, text: string): void {
  const before = Object.entries(work.value).filter(([key]) => key in change);
  setWork({ ...work.value, ...change });
  notice.value = { text, undo: () => setWork({ ...work.value, ...Object.fromEntries(before) }) };
}

export function editMessage(change: Partial<Message>): void {
  batch(() => {
    message.value = { ...message.value, ...change };
    if (selectedCall.value !== "alone") selectedCall.value = "next";
  });
}

export function tryMessage(next: Message, when: "next" | "alone" = "next"): void {
  batch(() => {
    message.value = next;
    selectedCall.value = when;
    tab.value = "try";
  });
}

export function setSteps(next: TimelineStep[]): void {
  if (next.length > MAX_STEPS) {
    showError(`A timeline holds ${MAX_STEPS} steps. Remove some, or clear it.`);
    return;
  }
  batch(() => {
    steps.value = next;
    selectedCall.value = "next";
  });
}

/** How far the clock has been moved since the last call or approval, in seconds. */
export const waited = computed(() => {
  const last = steps.value.at(-1);
  return last?.kind === "wait" ? last.seconds : 0;
});

export function setWaited(seconds: number): void {
  const rest = waited.value ? steps.value.slice(0, -1) : steps.value;
  setSteps(seconds ? [...rest, { kind: "wait", seconds: Math.min(seconds, MAX_WAIT) }] : rest);
}

/** Sets the clock. A time that was set since the last call or decision is replaced. */
export function setTime(time: number): void {
  const last = steps.value.findLastIndex(({ kind }) => kind !== "wait" && kind !== "at");
  setSteps([...steps.value.slice(0, last + 1), { kind: "at", time }]);
}
