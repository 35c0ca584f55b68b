// Changes to the call in the form, and to the timeline.

import { batch, computed, effect, untracked } from "@preact/signals";
import { EXAMPLES } from "../examples/index.ts";
import { replace, replaceQuietly } from "./history.ts";
import { simulation } from "./results.ts";
import { edit, example, message, selected, showError, steps, tab } from "./store.ts";
import {
  MAX_STEPS,
  MAX_WAIT,
  type Message,
  NEXT,
  type Selection,
  type TimelineStep,
} from "./work.ts";

/** The calls that the open document's example suggests. */
export const samples = computed(
  () => EXAMPLES.find(({ work }) => work.example === example.value)?.samples ?? [],
);

/** The messages that the page has put in the form. Nobody typed them, so they need no keeping. */
const offered = new WeakSet<Message>();

export function editMessage(change: Partial<Message>): void {
  const isApart = selected.value.kind === "apart";
  edit({ message: { ...message.value, ...change }, selected: isApart ? selected.value : NEXT });
}

/** Puts another call in the form. One that was typed there and never sent goes into the history. */
export function tryMessage(next: Message, selection = NEXT): void {
  const old = JSON.stringify(message.value);
  const sent = steps.value.flatMap((step) => (step.kind === "send" ? step.message : []));
  const atHand = [...sent, ...samples.value.map(([, sample]) => sample)];
  const isAtHand = atHand.some((it) => JSON.stringify(it) === old);
  batch(() => {
    if (isAtHand || offered.has(message.value)) edit({ message: next });
    else replaceQuietly({ message: next }, "Put another call in the form");
    select(selection);
    tab.value = "try";
  });
  offered.add(next);
}

export function select(selection: Selection): void {
  edit({ selected: selection });
}

/** Sends the call in the form, and shows the verdict of the last one that is sent. */
export function send(times: number): void {
  const sent: Selection = { kind: "sent", step: steps.value.length, call: times - 1 };
  setSteps([...steps.value, { kind: "send", message: message.value, times }], sent);
}

/** Decides on a call that waits, and puts it in the form to be sent again. */
export function decide(call: Message, approves: boolean): void {
  batch(() => {
    setSteps([...steps.value, { kind: "person", approves, call }]);
    tryMessage(call);
  });
}

export function removeStep(index: number): void {
  replace({ steps: steps.value.toSpliced(index, 1), selected: NEXT }, `Removed step ${index + 1}`);
}

export function clearTimeline(): void {
  replace({ steps: [], selected: NEXT }, "Cleared the timeline");
}

function setSteps(next: TimelineStep[], selection = NEXT) {
  if (next.length <= MAX_STEPS) edit({ steps: next, selected: selection });
  else showError(`A timeline holds ${MAX_STEPS} steps. Remove some, or clear it.`);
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

// A decision from release 0.1.0 gets the name of its call when it is first played, so that no later
// edit can move it to another.
effect(() => {
  const { input, output } = simulation.value;
  if (input?.steps !== steps.peek()) return;
  const named = input.steps.map((step, index) => {
    const call = output?.played?.steps[index]?.decided;
    return step.kind === "person" && !step.call && call ? { ...step, call } : step;
  });
  if (named.some((step, index) => step !== input.steps[index])) {
    untracked(() => edit({ steps: named }));
  }
});
