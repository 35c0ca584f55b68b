// What the engine makes of the work, kept up to date as it changes.

import { computed } from "@preact/signals";
import { Engine, follow } from "../engine/client.ts";
import {
  earlier,
  message,
  moment,
  policy,
  recommendsApprovals,
  steps,
  tab,
  tools,
} from "./store.ts";

/** Verdicts have a thread to themselves, so that no scan or proof delays a keystroke. */
const judge = new Engine();
export const desk = new Engine();
const prover = new Engine();

const isAlone = computed(() => moment.value === "alone");

export const trial = follow(judge, "trial", () => ({
  policy: policy.value,
  steps: steps.value,
  message: message.value,
  isAlone: isAlone.value,
}));

export const played = computed(() => trial.value.output?.played);

/** The call that the verdict is of. */
export const shown = computed(() => {
  const at = moment.value;
  if (typeof at === "string") return played.value?.next;
  return played.value?.steps[at.step]?.runs[at.run]?.outcome ?? played.value?.next;
});

export const survey = follow(desk, "scan", () =>
  tools.value ? { tools: tools.value, approvals: recommendsApprovals.value } : undefined,
);

export const knownTools = computed(
  () => new Map(survey.value.output?.tools.map((tool) => [tool.name, tool])),
);

/** As text, which is equal from one verdict to the next, so that nothing is drawn again. */
const named = computed(() => JSON.stringify(played.value?.named ?? []));

/** Those of the tool list, then those that only the policy names. */
export const toolNames = computed(() => [
  ...new Set<string>([...knownTools.value.keys(), ...JSON.parse(named.value)]),
]);

export const table = follow(desk, "table", () => {
  if (tab.value !== "tools") return undefined;
  const { input, output } = survey.value;
  if (!input || !output) return undefined;
  const list = output.is_record ? undefined : input.tools;
  return { policy: policy.value, names: output.tools.map((tool) => tool.name), list };
});

const lints = follow(
  prover,
  "lint",
  () => {
    const { input, output } = survey.value;
    return { policy: policy.value, tools: output?.is_record === false ? input?.tools : undefined };
  },
  { afterMs: 350 },
);

/** What is wrong with the policy, and the text that this was found in. */
export const diagnostics = computed(() => {
  const { input, output } = trial.value;
  const isLinted = output?.played && lints.value.input?.policy === input?.policy;
  const found = (isLinted ? lints.value.output : undefined) ?? output?.diagnostics ?? [];
  return { text: input?.policy, found };
});

export const comparison = follow(
  prover,
  "compare",
  () => (tab.value === "compare" ? { earlier: earlier.value, policy: policy.value } : undefined),
  { afterMs: 120 },
);

export const schema = follow(desk, "schema", () => ({}));
