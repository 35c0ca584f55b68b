// A policy and the calls that are tried on it: what a link carries.

import { callBody } from "../message.ts";
import { count, fields, text } from "./reading.ts";

/** One message, with who sends it and what the server would answer. An empty string is none. */
export interface Message {
  body: string;
  caller: string;
  claims: string;
  session: string;
  result: string;
}

export type TimelineStep =
  | { kind: "send"; message: Message; times: number }
  | { kind: "wait"; seconds: number }
  /** Sets the clock, to a time as `Date.now()` gives it. */
  | { kind: "at"; time: number }
  /** A decision on `call`. Release 0.1.0 named none, and meant the last one that waited. */
  | { kind: "person"; approves: boolean; call?: Message };

/** The call whose verdict is shown. */
export type Selection =
  /** The one in the form, if it were sent after the timeline. */
  | { kind: "next" }
  /** The one in the form, if it were sent after these steps in place of the timeline's. */
  | { kind: "apart"; after: TimelineStep[] }
  /** One of a step's calls. Both count from 0. */
  | { kind: "sent"; step: number; call: number };

export interface Work {
  /** The example that it started from, or empty. */
  example: string;
  policy: string;
  /** The policy to compare with. */
  earlier: string;
  /** A `tools/list` result or a scan's record, or empty. */
  tools: string;
  message: Message;
  steps: TimelineStep[];
  selected: Selection;
}

export const NEXT: Selection = { kind: "next" };

export const BLANK: Work = {
  example: "",
  policy: "",
  earlier: "",
  tools: "",
  message: plainMessage(callBody({ tool: "", args: [] })),
  steps: [],
  selected: NEXT,
};

/** When every timeline starts: a Monday morning, so that a link gives the same result on any day. */
export const START = Date.UTC(2026, 0, 5, 9);
export const MAX_STEPS = 200;
export const MAX_TIMES = 20;
export const LAST_TIME = Date.UTC(2200, 0);
export const MAX_WAIT = 366 * 86_400;
/** The largest file that is opened, as on the command line. */
export const MAX_TEXT = 16 << 20;

/** What the clock shows after these steps. */
export function timeAfter(steps: TimelineStep[]): number {
  return steps.reduce((now, step) => {
    if (step.kind === "at") return step.time;
    return step.kind === "wait" ? now + step.seconds * 1000 : now;
  }, START);
}

export function plainMessage(body: string): Message {
  return { body, caller: "", claims: "", session: "", result: "" };
}

/** The same for two messages if one sender sends the same text in both. */
export function keyOf({ body, caller, claims, session }: Message): string {
  return JSON.stringify([body, caller, claims, session]);
}

/**
 * The editor ends lines with LF. The engine must get the same text, or its offsets would differ.
 */
export function withLineFeeds(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}

/** Checks what came from a link or from storage, and keeps only what is known. */
export function readWork(value: unknown): Work {
  const work = fields(value);
  return {
    example: text(work.example),
    policy: withLineFeeds(text(work.policy)),
    earlier: withLineFeeds(text(work.earlier)),
    tools: text(work.tools),
    message: readMessage(work.message),
    steps: readSteps(work.steps),
    selected: readSelection(work.selected ?? NEXT),
  };
}

function readSelection(value: unknown): Selection {
  const { kind, after, step, call } = fields(value);
  if (kind === "apart") return { kind, after: readSteps(after) };
  if (kind !== "sent") return NEXT;
  return { kind, step: count(step, 0, MAX_STEPS), call: count(call, 0, MAX_TIMES) };
}

function readSteps(value: unknown): TimelineStep[] {
  if (!Array.isArray(value) || value.length > MAX_STEPS) throw new Error("not steps");
  return value.map(readStep);
}

function readStep(value: unknown): TimelineStep {
  const { kind, message, times, seconds, time, approves, call } = fields(value);
  if (kind === "send")
    return { kind, message: readMessage(message), times: count(times, 1, MAX_TIMES) };
  if (kind === "wait") return { kind, seconds: count(seconds, 1, MAX_WAIT) };
  if (kind === "at") return { kind, time: count(time, 1, LAST_TIME) };
  if (kind === "person" && typeof approves === "boolean") {
    return { kind, approves, call: call === undefined ? undefined : readMessage(call) };
  }
  throw new Error("not a step");
}

function readMessage(value: unknown): Message {
  const { body, caller, claims, session, result } = fields(value);
  return {
    body: withLineFeeds(text(body)),
    caller: text(caller),
    claims: text(claims),
    session: text(session),
    result: text(result),
  };
}
