// What a worker can be asked to do.

import * as engine from "../../../wasm/playground/package/engine.ts";
import type * as T from "../../../wasm/playground/package/types.ts";
import { testFile } from "../files/test-file.ts";
import { indent, member, members } from "../json.ts";
import { responseBody } from "../message.ts";
import { type Message, START, type TimelineStep } from "../state/work.ts";
import { type Playback, play, replay } from "./replay.ts";

const LIST_TOOLS = '{"jsonrpc":"2.0","id":1,"method":"tools/list"}';
const SERVERS_SHOWN = 30;

export const jobs = {
  simulate(input: {
    policy: string;
    steps: TimelineStep[];
    message: Message;
    ignoresTimeline: boolean;
  }): {
    diagnostics: T.Diagnostic[];
    played?: Playback;
  } {
    const diagnostics = errorsOf(input.policy);
    if (diagnostics) return { diagnostics };
    const simulator = simulatorOf(input.policy);
    return { diagnostics: simulator.warnings(), played: play(simulator, input) };
  },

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
      ? resultOf(list)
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

  treat: (input: { policy: string; tool: string; treatment: T.Treatment }) =>
    simulatorOf(input.policy).treat(input.tool, input.treatment),

  pin: (input: { policy: string; tools: string }) => simulatorOf(input.policy).pin(input.tools),

  compare({ earlier, policy }: { earlier: string; policy: string }) {
    const errors = errorsOf(earlier);
    const isBroken = errorsOf(policy) !== undefined;
    return { errors, diff: errors || isBroken ? undefined : engine.compare(earlier, policy) };
  },

  /** `id` tells one file from the next, so that an index is parsed only once. */
  async search({ id, index, name }: { id: number; index: Blob; name: string }) {
    if (catalogue?.id !== id) {
      const parsed = new engine.Catalogue(await index.text());
      catalogue?.parsed.free();
      catalogue = { id, parsed };
    }
    return catalogue.parsed.find(name, SERVERS_SHOWN);
  },

  export(input: { policy: string; envoy?: T.EnvoyOptions; worker: T.WorkerOptions }) {
    const { policy, envoy, worker } = input;
    return envoy ? engine.exportEnvoy(policy, envoy) : engine.exportWorker(policy, worker);
  },

  testFile: ({ policy, steps }: { policy: string; steps: TimelineStep[] }) =>
    testFile(engine.bundle(policy), steps, replay(simulatorOf(policy), steps).steps),
};

let catalogue: { id: number; parsed: engine.Catalogue } | undefined;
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
