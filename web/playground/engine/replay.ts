// The timeline is played again from its start after every edit, so that it always shows what the
// policy in the editor would have done.

import type { Simulator } from "../../../wasm/playground/package/engine.ts";
import type * as T from "../../../wasm/playground/package/types.ts";
import { members } from "../../shared/json.ts";
import { responseBody } from "../message.ts";
import { keyOf, type Message, START, type TimelineStep, type Work } from "../state/work.ts";

/** What is done with a call, and what a rule in shadow mode would have done instead. */
export interface Ruling {
  enforced: T.Decision;
  /** As `enforced`, unless a rule in shadow mode is stricter. */
  decision: T.Decision;
}

export interface Outcome extends T.Evaluation, Ruling {
  /** What the agent gets of the server's result, if one was given and the call got that far. */
  relayed?: string;
  /** Why a person is asked, without the instructions that `message` has for the agent. */
  question?: string;
}

export interface PlayedStep {
  at: number;
  /** For a message: its repeats, grouped while they are decided alike, with the first outcome. */
  runs: { outcome: Outcome; first: number; count: number }[];
  /** For a person: the call that was decided on, if it was waiting. */
  decided?: Message;
}

export interface PendingApproval {
  approval: T.Approval;
  message: Message;
}

export interface Playback {
  steps: PlayedStep[];
  now: number;
  gauges: T.Gauge[];
  notes: T.Note[];
  /** In the order in which they first asked. */
  waiting: PendingApproval[];
  /** What would become of the message in the form after the timeline. It is charged to no gauge. */
  next: Outcome;
  /** The outcome of the selected call. */
  shown: Outcome;
  /** Where each rule that it met stands in the text. */
  spans: Map<string, T.Span | null>;
  /** The tools that the policy names. */
  namedTools: string[];
}

export function play(
  simulator: Simulator,
  { steps, message, selected }: Pick<Work, "steps" | "message" | "selected">,
): Playback {
  const player = new Player(simulator);
  let shown: Outcome | undefined;
  const played = steps.map((step, index) =>
    player.step(step, (outcome, call) => {
      if (selected.kind === "sent" && selected.step === index && selected.call === call) {
        shown = outcome;
      }
    }),
  );
  const { now } = simulator;
  const gauges = simulator.usage(callerOf(message));
  const notes = simulator.notes(callerOf(message));
  const waiting = player.waiting();
  const next = player.send(message);
  if (selected.kind === "apart") shown = Player.after(simulator, selected.after).send(message);
  shown ??= next;

  const rules = new Set([shown, ...shown.trace].map(({ rule }) => rule ?? ""));
  const spans = new Map([...rules].map((rule) => [rule, simulator.locate(rule)]));
  const namedTools = simulator.tools();
  return { steps: played, now, gauges, notes, waiting, next, shown, spans, namedTools };
}

/** Plays steps on a simulator, from the start of time. */
export class Player {
  readonly #simulator: Simulator;
  /** The latest approval that each call has waited for, by the call's key. */
  readonly #approvals = new Map<string, string>();
  /** The call that asked for each approval, in the order of asking. */
  readonly #calls = new Map<string, Message>();
  #lastToWait: Message | undefined;

  constructor(simulator: Simulator) {
    simulator.restart(START);
    this.#simulator = simulator;
  }

  static after(simulator: Simulator, steps: TimelineStep[]): Player {
    const player = new Player(simulator);
    for (const step of steps) player.step(step);
    return player;
  }

  step(step: TimelineStep, onCall?: (outcome: Outcome, call: number) => void): PlayedStep {
    const at = this.#simulator.now;
    const runs: PlayedStep["runs"] = [];
    if (step.kind === "person") {
      const call = step.call ?? this.#lastToWait;
      return { at, runs, decided: call && this.#decide(call, step.approves) ? call : undefined };
    }
    if (step.kind !== "send") {
      this.#simulator.now = step.kind === "at" ? step.time : at + step.seconds * 1000;
      return { at, runs };
    }
    for (let call = 0; call < step.times; call++) {
      const outcome = this.send(step.message);
      onCall?.(outcome, call);
      const run = runs.at(-1);
      if (run && areAlike(run.outcome, outcome) && run.outcome.rule === outcome.rule) run.count++;
      else runs.push({ outcome, first: call, count: 1 });
    }
    return { at, runs };
  }

  send(message: Message): Outcome {
    const simulator = this.#simulator;
    const evaluation = simulator.send(message.body, callerOf(message));
    const outcome: Outcome = { ...evaluation, enforced: enforcedBy(evaluation) };
    const id = evaluation.approval;
    if (outcome.enforced === "approve" && id) {
      this.#approvals.set(keyOf(message), id);
      if (!this.#calls.has(id)) this.#calls.set(id, message);
      this.#lastToWait = message;
      if (!outcome.shadow)
        outcome.question = simulator.approvals().find((it) => it.id === id)?.reason;
    } else if (members(message.result)) {
      outcome.relayed = simulator.answer(responseBody(message.body, message.result));
    }
    return outcome;
  }

  waiting(): PendingApproval[] {
    const approvals = new Map(this.#simulator.approvals().map((it) => [it.id, it]));
    return [...this.#calls].flatMap(([id, message]) => {
      const approval = approvals.get(id);
      return approval?.state === "pending" ? [{ approval, message }] : [];
    });
  }

  #decide(call: Message, approves: boolean): boolean {
    const id = this.#approvals.get(keyOf(call)) ?? "";
    return approves ? this.#simulator.approve(id) : this.#simulator.refuse(id);
  }
}

export function areAlike(a: Ruling, b: Ruling): boolean {
  return a.enforced === b.enforced && a.decision === b.decision;
}

/** A shadow rule is reported only if it is the stricter, so a call with a reply is one that waits. */
function enforcedBy({ decision, shadow, reply }: T.Evaluation): T.Decision {
  if (!shadow) return decision;
  return reply === null ? "allow" : "approve";
}

function callerOf({ caller, claims, session }: Message): T.Caller {
  return {
    id: caller || undefined,
    claims: claims.trim() || undefined,
    session: session || undefined,
  };
}
