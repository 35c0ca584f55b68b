// What a worker can be asked to do.

import * as engine from "../../../wasm/playground/package/engine.ts";
import type * as T from "../../../wasm/playground/package/types.ts";
import { isJsonLike } from "../../shared/editor/position.ts";
import { indent, member, members } from "../../shared/json.ts";
import { testFile } from "../files/test-file.ts";
import { responseBody } from "../message.ts";
import { START, type TimelineStep, type Work } from "../state/work.ts";
import { type Playback, Player, play } from "./replay.ts";
import { TrialFinder } from "./trials.ts";

const LIST_TOOLS = '{"jsonrpc":"2.0","id":1,"method":"tools/list"}';
const CHANGE_KINDS = ["tools", "resources", "prompts", "methods", "settings"] as const;
const MAX_CHANGES = 100;

export const jobs = {
  simulate(input: Pick<Work, "policy" | "steps" | "message" | "selected">): {
    diagnostics: T.Diagnostic[];
    played?: Playback & { isJson: boolean };
  } {
    const diagnostics = errorsOf(input.policy);
    if (diagnostics) return { diagnostics };
    const simulator = simulatorOf(input.policy);
    const isJson = isJsonLike(input.policy) && engine.isJson(input.policy);
    return { diagnostics: simulator.warnings(), played: { ...play(simulator, input), isJson } };
  },

  decode: ({ name, bytes }: { name: string; bytes: Uint8Array }) => engine.decode(name, bytes),

  lint: (input: { policy: string; tools?: string }) => engine.lint(input.policy, input.tools),

  schema: (_: object) => engine.policySchema(),

  scan: ({ tools, ...options }: { tools: string; approvals: boolean; budget?: string }) =>
    engine.scan(tools, { label: "This server", ...options }),

  leaks(input: { servers: { label: string; tools: string }[]; approvals: boolean; token: string }) {
    return engine.leaks(input.servers, input);
  },

  learn: async ({ log, ...options }: { log: Blob } & T.LearnOptions) =>
    engine.learn(new Uint8Array(await log.arrayBuffer()), options),

  /** The policy's treatment of each tool, and the list that an agent would get. */
  table({ policy, names, list }: { policy: string; names: string[]; list?: string }) {
    const simulator = simulatorOf(policy);
    const standings = names.map((name) => simulator.standing(name));
    const result = list
      ? resultOf(engine.listJson(list))
      : JSON.stringify({ tools: names.map((name) => ({ name })) });
    const { reply } = simulator.send(LIST_TOOLS);
    const response = reply ?? simulator.answer(responseBody(LIST_TOOLS, result)) ?? "{}";
    const listed: { name: string }[] = JSON.parse(response).result?.tools ?? [];
    return {
      standings,
      drift: list ? simulator.drift(list) : null,
      listed: listed.map((tool) => tool.name),
      response: indent(response),
    };
  },

  treat: (input: { policy: string; tool: string; treatment: T.Treatment; shelf: T.Shelf }) =>
    simulatorOf(input.policy).treatWith(input.tool, input.treatment, input.shelf),

  setRules: (input: { policy: string; tool: string; rules: string }) =>
    simulatorOf(input.policy).setRules(input.tool, input.rules),

  pin: (input: { policy: string; tools: string }) => simulatorOf(input.policy).pin(input.tools),

  compare({ earlier, policy }: { earlier: string; policy: string }) {
    const errors = errorsOf(earlier);
    const isBroken = errorsOf(policy) !== undefined;
    return { errors, diff: errors || isBroken ? undefined : changesBetween(earlier, policy) };
  },

  async catalogue({ index }: { index: Blob }) {
    const catalogue = new engine.Catalogue(await index.text());
    const { servers } = catalogue.find("", catalogue.find("", 0).total);
    catalogue.free();
    return servers;
  },

  export(input: { policy: string; envoy?: T.EnvoyOptions; worker: T.WorkerOptions }) {
    const { policy, envoy, worker } = input;
    return envoy ? engine.deployEnvoy(policy, envoy) : engine.deployWorker(policy, worker);
  },

  testFile({ policy, steps }: { policy: string; steps: TimelineStep[] }) {
    const player = new Player(simulatorOf(policy));
    return testFile(
      engine.bundle(policy),
      steps,
      steps.map((step) => player.step(step)),
    );
  },
};

/** The first changes, each with the runs that show it, and how many there are in all. */
function changesBetween(earlier: string, policy: string) {
  const diff = engine.compare(earlier, policy);
  const changed = CHANGE_KINDS.flatMap((kind) =>
    diff[kind].map((entry) => ({ kind, entry })),
  ).filter(({ entry }) => entry.change !== "same" || entry.limits.length + entry.notes.length > 0);
  const old = new engine.Simulator(earlier, START);
  try {
    const finder = new TrialFinder(old, simulatorOf(policy));
    const first = changed
      .slice(0, MAX_CHANGES)
      .map((it) => ({ ...it, trials: finder.of(it.entry) }));
    return { change: diff.change, first, total: changed.length };
  } finally {
    old.free();
  }
}

let latest: { policy: string; simulator: engine.Simulator } | undefined;

/**
 * A simulator that has been sent nothing yet. The policy is compiled again only if it has changed.
 */
function simulatorOf(policy: string): engine.Simulator {
  if (latest?.policy !== policy) {
    const simulator = new engine.Simulator(policy, START);
    latest?.simulator.free();
    latest = { policy, simulator };
  }
  latest.simulator.restart(START);
  return latest.simulator;
}

function errorsOf(policy: string): T.Diagnostic[] | undefined {
  try {
    simulatorOf(policy);
    return undefined;
  } catch (error) {
    if (error instanceof engine.PolicyError) return error.diagnostics;
    throw error;
  }
}

/** The `result` of `tools/list`, from any of the shapes in which a list may be saved. */
function resultOf(list: string): string {
  const outer = members(list);
  return outer ? (member(outer, "result") ?? list) : `{"tools":${list}}`;
}
