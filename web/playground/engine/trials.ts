// Runs that show a difference between two policies. Each is played under both, and offered only if
// they then decide differently, so Run cannot contradict what Compare says of it.

import type { Simulator } from "../../../wasm/playground/package/engine.ts";
import type * as T from "../../../wasm/playground/package/types.ts";
import { indent } from "../../shared/json.ts";
import {
  MAX_STEPS,
  MAX_TIMES,
  MAX_WAIT,
  type Message,
  plainMessage,
  type TimelineStep,
} from "../state/work.ts";
import { areAlike, type Outcome, Player, type Ruling } from "./replay.ts";

/** How many calls one comparison may send in its search for runs. */
const MAX_CALLS = 10_000;

/** A call that the two policies decide differently, after these steps. */
export interface Trial {
  after: TimelineStep[];
  message: Message;
  old: Ruling;
  new: Ruling;
}

export interface Trials {
  found: Trial[];
  /** The witnesses that no run was found for, such as those that need notes. */
  unplayed: T.Witness[];
}

type Call = Pick<T.Sample, "message" | "caller" | "claims"> & { time?: string | null };

export class TrialFinder {
  readonly #simulators: [old: Simulator, new: Simulator];
  #callsLeft = MAX_CALLS;

  constructor(old: Simulator, now: Simulator) {
    this.#simulators = [old, now];
  }

  of({ witnesses, limits, samples }: T.DiffEntry): Trials {
    const { needed = [], forbidden = [], calls = [] } = samples ?? {};
    const leadIns = [[], needed, [...needed, ...forbidden]].filter((it, at) => !at || it.length);
    const trials: Trials = { found: [], unplayed: [] };
    for (const witness of witnesses) {
      const found = this.#first(leadIns, witness, false, (trial) => shows(trial, witness));
      if (found) trials.found.push(found);
      else trials.unplayed.push(witness);
    }
    for (const call of calls) {
      const isNew = (trial: Trial) => !trials.found.some((it) => areOfOneKind(it, trial));
      const found = this.#first(leadIns, call, limits.length > 0, isNew);
      if (found) trials.found.push(found);
    }
    return trials;
  }

  #first(leadIns: Call[][], call: Call, repeats: boolean, isWanted: (trial: Trial) => boolean) {
    for (const leadIn of leadIns) {
      const trial = this.#try(leadIn, call, repeats);
      if (trial && isWanted(trial)) return trial;
    }
    return undefined;
  }

  /** With `repeats`, the call is sent until a limit tells the policies apart. */
  #try(leadIn: Call[], call: Call, repeats: boolean): Trial | undefined {
    const run = new Run(this.#simulators);
    const time = [call, ...leadIn].find((it) => it.time)?.time;
    if (time) run.add({ kind: "at", time: Date.parse(time) });
    const message = messageOf(call);
    for (const earlier of leadIn) {
      // History is a caller's own, and a call counts once the server has answered it.
      const { caller, claims } = message;
      const sent = { ...messageOf(earlier), caller, claims, result: '{"content": []}' };
      if (run.send(sent).some(({ enforced }) => enforced === "approve")) {
        run.add({ kind: "person", approves: true, call: sent });
        run.send(sent);
      }
    }
    do {
      const after = [...run.steps];
      const [old, now] = run.send(message);
      if (!areAlike(old, now)) return { after, message, old: rulingOf(old), new: rulingOf(now) };
      if (old.enforced === "approve") run.add({ kind: "person", approves: true, call: message });
      else if (old.decision === "deny" || old.decision === "refuse") {
        const seconds = Math.min(old.retry_after ?? Infinity, now.retry_after ?? Infinity);
        if (seconds > MAX_WAIT) return undefined;
        run.add({ kind: "wait", seconds: Math.max(seconds, 1) });
      }
    } while (repeats && run.steps.length <= MAX_STEPS && --this.#callsLeft > 0);
    return undefined;
  }
}

/** The same steps under two policies. */
class Run {
  readonly steps: TimelineStep[] = [];
  readonly #old: Player;
  readonly #new: Player;

  constructor([old, now]: [Simulator, Simulator]) {
    this.#old = new Player(old);
    this.#new = new Player(now);
  }

  add(step: TimelineStep): void {
    this.steps.push(step);
    this.#old.step(step);
    this.#new.step(step);
  }

  send(message: Message): [old: Outcome, new: Outcome] {
    const last = this.steps.at(-1);
    if (last?.kind === "send" && last.message === message && last.times < MAX_TIMES) {
      this.steps.splice(-1, 1, { ...last, times: last.times + 1 });
    } else this.steps.push({ kind: "send", message, times: 1 });
    return [this.#old.send(message), this.#new.send(message)];
  }
}

function messageOf({ message, caller, claims }: Call): Message {
  return { ...plainMessage(indent(message)), caller: caller ?? "", claims: claims ?? "" };
}

function rulingOf({ enforced, decision }: Outcome): Ruling {
  return { enforced, decision };
}

/** Two policies that are both in shadow mode are compared by what they would do. */
function shows(trial: Trial, witness: T.Witness): boolean {
  const is = (key: keyof Ruling) =>
    trial.old[key] === witness.old && trial.new[key] === witness.new;
  return is("enforced") || is("decision");
}

/** Whether a second trial would show a reader nothing more. */
function areOfOneKind(a: Trial, b: Trial): boolean {
  const isAlone = (it: Trial) => !it.after.some(({ kind }) => kind === "send");
  return areAlike(a.old, b.old) && areAlike(a.new, b.new) && isAlone(a) === isAlone(b);
}
