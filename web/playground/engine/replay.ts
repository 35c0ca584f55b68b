// The timeline is played again from its start after every edit, so that it always shows what the
// policy in the editor would have done.

import type { Simulator } from "../../../wasm/playground/package/engine.ts";
import type * as T from "../../../wasm/playground/package/types.ts";
import { members } from "../json.ts";
import { responseBody } from "../message.ts";
import { type Message, START, type TimelineStep } from "../state/work.ts";

export interface Outcome extends T.Evaluation {
  /** What the agent gets of the server's result, if one was given and the call got that far. */
  relayed?: string;
  /** Why a person is asked, without the instructions that `message` has for the agent. */
  question?: string;
}

export interface PlayedStep {
  at: number;
  /**
   * For a message: its repeats, grouped while decision and rule stay the same, with the first
   * outcome.
   */
  runs: { outcome: Outcome; count: number }[];
  /** For a person: whether there was a call to decide on. */
  hasDecided?: boolean;
}

export interface PendingApproval {
  approval: T.Approval;
  message: Message;
  /**
   * Whether it is the latest call to have waited, which is the one that a `person` step decides.
   */
  isLast: boolean;
}

export interface Playback {
  steps: PlayedStep[];
  now: number;
  gauges: T.Gauge[];
  notes: T.Note[];
  waiting: PendingApproval[];
  /** What would become of the message in the form. It is charged to no gauge. */
  next: Outcome;
  /** Where each rule that is mentioned stands in the text. */
  spans: Map<string, T.Span | null>;
  /** The tools that the policy names. */
  namedTools: string[];
}

export function play(
  simulator: Simulator,
  {
    steps,
    message,
    ignoresTimeline,
  }: { steps: TimelineStep[]; message: Message; ignoresTimeline: boolean },
): Playback {
  const timeline = replay(simulator, steps);
  const now = simulator.now;
  const gauges = simulator.usage(callerOf(message));
  const notes = simulator.notes(callerOf(message));
  if (ignoresTimeline) simulator.restart(START);
  const next = send(simulator, message);

  const outcomes = [next, ...timeline.steps.flatMap(({ runs }) => runs.map((run) => run.outcome))];
  const rules = new Set(outcomes.flatMap((it) => [it, ...it.trace].map(({ rule }) => rule ?? "")));
  const spans = new Map([...rules].map((rule) => [rule, simulator.locate(rule)]));
  return { ...timeline, now, gauges, notes, next, spans, namedTools: simulator.tools() };
}

export function replay(
  simulator: Simulator,
  steps: TimelineStep[],
): Pick<Playback, "steps" | "waiting"> {
  const messageByApproval = new Map<string, Message>();
  let last = "";
  const played = steps.map((step): PlayedStep => {
    const at = simulator.now;
    const runs: PlayedStep["runs"] = [];
    if (step.kind === "wait" || step.kind === "at") {
      simulator.now = step.kind === "at" ? step.time : at + step.seconds * 1000;
      return { at, runs };
    }
    if (step.kind === "person") {
      const hasDecided = step.approves ? simulator.approve(last) : simulator.refuse(last);
      return { at, runs, hasDecided };
    }
    for (let sent = 0; sent < step.times; sent++) {
      const outcome = send(simulator, step.message);
      const run = runs.at(-1);
      if (outcome.decision === "approve" && outcome.approval) {
        last = outcome.approval;
        messageByApproval.set(last, step.message);
      }
      if (run?.outcome.decision === outcome.decision && run.outcome.rule === outcome.rule) {
        run.count++;
      } else runs.push({ outcome, count: 1 });
    }
    return { at, runs };
  });
  const waiting = simulator.approvals().flatMap((approval) => {
    const message = messageByApproval.get(approval.id);
    const isWaiting = message && approval.state === "pending";
    return isWaiting ? [{ approval, message, isLast: approval.id === last }] : [];
  });
  return { steps: played, waiting };
}

function send(simulator: Simulator, message: Message): Outcome {
  const evaluation = simulator.send(message.body, callerOf(message));
  if (evaluation.decision === "approve" && evaluation.approval) {
    const asked = simulator.approvals().find(({ id }) => id === evaluation.approval);
    return { ...evaluation, question: asked?.reason };
  }
  if (!members(message.result)) return evaluation;
  return { ...evaluation, relayed: simulator.answer(responseBody(message.body, message.result)) };
}

function callerOf({ caller, claims, session }: Message): T.Caller {
  return {
    id: caller || undefined,
    claims: claims.trim() || undefined,
    session: session || undefined,
  };
}
