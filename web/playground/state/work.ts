// All that a user has made: what a reload keeps, and a link carries.

/** One message, with who sends it and what the server would answer. An empty string is none. */
export interface Message {
  body: string;
  caller: string;
  claims: string;
  session: string;
  result: string;
}

/** As in a file for `toolweir test`, a person decides on the last call that waited. */
export type TimelineStep =
  | { kind: "send"; message: Message; times: number }
  | { kind: "wait"; seconds: number }
  /** Sets the clock, to a time as `Date.now()` gives it. */
  | { kind: "at"; time: number }
  | { kind: "person"; approves: boolean };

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
}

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

/**
 * The editor ends lines with LF. The engine must get the same text, or its offsets would differ.
 */
export function withLineFeeds(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}

/** Checks what came from a link or from storage, and keeps only what is known. */
export function readWork(value: unknown): Work {
  const work = fields(value);
  if (!Array.isArray(work.steps) || work.steps.length > MAX_STEPS) throw new Error("bad steps");
  return {
    example: text(work.example),
    policy: withLineFeeds(text(work.policy)),
    earlier: withLineFeeds(text(work.earlier)),
    tools: text(work.tools),
    message: readMessage(work.message),
    steps: work.steps.map(readStep),
  };
}

function readStep(value: unknown): TimelineStep {
  const { kind, message, times, seconds, time, approves } = fields(value);
  if (kind === "send")
    return { kind, message: readMessage(message), times: count(times, MAX_TIMES) };
  if (kind === "wait") return { kind, seconds: count(seconds, MAX_WAIT) };
  if (kind === "at") return { kind, time: count(time, LAST_TIME) };
  if (kind === "person" && typeof approves === "boolean") return { kind, approves };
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

function fields(value: unknown): Record<string, unknown> {
  if (typeof value !== "object" || value === null) throw new Error("not an object");
  return value as Record<string, unknown>;
}

function text(value: unknown): string {
  if (typeof value !== "string") throw new Error("not text");
  return value;
}

function count(value: unknown, most: number): number {
  if (typeof value === "number" && Number.isInteger(value) && value >= 1 && value <= most) {
    return value;
  }
  throw new Error("not a count");
}
