// What the engine makes of the work, kept up to date as it changes.

import { computed } from "@preact/signals";
import { Engine, watchJob } from "../engine/client.ts";
import { readCall } from "../message.ts";
import {
  earlier,
  message,
  policy,
  recommendedBudget,
  recommendsApprovals,
  selected,
  steps,
  tab,
  tools,
} from "./store.ts";

/** Verdicts have a thread to themselves, so that no scan or proof delays a keystroke. */
const verdictEngine = new Engine();
export const generalEngine = new Engine();
export const analysisEngine = new Engine();

export const simulation = watchJob(verdictEngine, "simulate", () => ({
  policy: policy.value,
  steps: steps.value,
  message: message.value,
  selected: selected.value,
}));

export const played = computed(() => simulation.value.output?.played);

/** Whether the form has no tool yet, as on a blank start. */
export const hasNoCall = computed(() => readCall(message.value.body)?.tool === "");

/** The outcome that the verdict panel shows. */
export const selectedOutcome = computed(() => (hasNoCall.value ? undefined : played.value?.shown));

export const toolScan = watchJob(generalEngine, "scan", () =>
  tools.value
    ? { tools: tools.value, approvals: recommendsApprovals.value, budget: recommendedBudget.value }
    : undefined,
);

export const knownTools = computed(
  () => new Map(toolScan.value.output?.tools.map((tool) => [tool.name, tool])),
);

/** As JSON, because an equal string does not make its readers draw again, and a new array would. */
const namedTools = computed(() => JSON.stringify(played.value?.namedTools ?? []));

/** The names in the tool list, then those that only the policy has. */
export const toolNames = computed(() => [
  ...new Set<string>([...knownTools.value.keys(), ...JSON.parse(namedTools.value)]),
]);

export const table = watchJob(generalEngine, "table", () => {
  if (tab.value !== "tools") return undefined;
  const { input, output } = toolScan.value;
  if (!input || !output) return undefined;
  const list = output.is_record ? undefined : input.tools;
  return { policy: policy.value, names: output.tools.map((tool) => tool.name), list };
});

const lints = watchJob(
  analysisEngine,
  "lint",
  () => {
    const { input, output } = toolScan.value;
    return { policy: policy.value, tools: output?.is_record === false ? input?.tools : undefined };
  },
  { afterMs: 350 },
);

/** What is wrong with the policy, and the text that this was found in. */
export const diagnostics = computed(() => {
  const { input, output } = simulation.value;
  if (!input?.policy.trim()) return { text: input?.policy, found: [] };
  const linted = lints.value.input;
  const isOfList = linted?.tools === undefined || linted.tools === tools.value;
  const isLinted = output?.played && linted?.policy === input.policy && isOfList;
  const found = (isLinted ? lints.value.output : undefined) ?? output?.diagnostics ?? [];
  return { text: input.policy, found };
});

export const comparison = watchJob(
  analysisEngine,
  "compare",
  () => (tab.value === "compare" ? { earlier: earlier.value, policy: policy.value } : undefined),
  { afterMs: 120 },
);

export const schema = watchJob(generalEngine, "schema", () => ({}));
