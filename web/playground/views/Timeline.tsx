// The calls so far, the clock, the quotas that are in use, the notes, and the calls that wait for a person.

import { batch } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Gauge, Note } from "../../../wasm/playground/package/types.ts";
import { Button } from "../../shared/controls.tsx";
import type { PendingApproval, PlayedStep } from "../engine/replay.ts";
import { download } from "../files/transfer.ts";
import { members } from "../json.ts";
import { readCall } from "../message.ts";
import { generalEngine, played, simulation } from "../state/results.ts";
import * as store from "../state/store.ts";
import { LAST_TIME, START, type TimelineStep, timeAfter } from "../state/work.ts";
import { Badge, duration, Text } from "./parts.tsx";

const MINUTE = 60;
const HOUR = 3600;
const DAY = 86_400;
/** The slider's stops, which lie closest around the usual windows. */
const STOPS = [
  ...[0, 1, 2, 5, 10, 20, 30, 45, 59, 61],
  ...[2, 5, 10, 15, 30, 45, 59, 61].map((minutes) => minutes * MINUTE),
  ...[2, 4, 8, 12, 18, 23, 25].map((hours) => hours * HOUR),
  ...[2, 7, 14, 31].map((days) => days * DAY),
];
const MAX_SHOWN = 20;
const DATES = new Intl.DateTimeFormat("en-GB", {
  timeZone: "UTC",
  weekday: "short",
  day: "numeric",
  month: "short",
});

export function Timeline() {
  const { gauges = [], notes = [], waiting = [], now = START } = played.value ?? {};
  const hasCalls = store.steps.value.some(({ kind }) => kind === "send");
  return (
    <section class="card timeline" aria-labelledby="timeline-title">
      <div class="bar">
        <h2 id="timeline-title">Timeline</h2>
        <span class="gap" />
        <Button look="small" disabled={!hasCalls || !played.value} onClick={saveTest}>
          Save as test
        </Button>
        <Button
          look="small quiet"
          disabled={!store.steps.value.length}
          onClick={() => store.replace({ steps: [] }, "Cleared the timeline.")}
        >
          Clear
        </Button>
      </div>
      <Steps />
      {waiting.slice(-MAX_SHOWN).map((each) => (
        <WaitingCall key={each.approval.id} {...each} />
      ))}
      {gauges.length > 0 && (
        <ul class="gauges" aria-label="Quotas">
          {gauges.slice(0, MAX_SHOWN).map((gauge, index) => (
            <Quota key={index} gauge={gauge} now={now} />
          ))}
        </ul>
      )}
      {notes.length > 0 && <Notes notes={notes} />}
      <Clock />
    </section>
  );
}

function saveTest() {
  generalEngine
    .run("testFile", { policy: store.policy.value, steps: store.steps.value })
    .then((text) => download("policy.test.json", text), store.showError);
}

function Steps() {
  const steps = store.steps.value;
  const list = useRef<HTMLOListElement>(null);
  const judged = simulation.value.input?.steps;
  useLayoutEffect(() => list.current?.scrollTo(0, list.current.scrollHeight), [judged?.length]);
  if (!steps.length) {
    return (
      <p class="steps empty muted">
        Send a call to use up quotas, ask for approvals and build a history. Edit the policy, and
        the timeline plays again.
      </p>
    );
  }
  return (
    <ol class="steps" ref={list}>
      {steps.map((step, index) => {
        const result = judged?.[index] === step ? played.value?.steps[index] : undefined;
        return (
          <li key={index} class={step.kind}>
            <div>
              <StepSummary step={step} index={index} result={result} />
            </div>
            <Button
              look="quiet small"
              label={`Remove step ${index + 1}`}
              onClick={() => store.setSteps(steps.toSpliced(index, 1))}
            >
              ✕
            </Button>
          </li>
        );
      })}
    </ol>
  );
}

function StepSummary({
  step,
  index,
  result,
}: {
  step: TimelineStep;
  index: number;
  result?: PlayedStep;
}) {
  if (step.kind === "wait") return <span class="muted">{duration(step.seconds)} later</span>;
  if (step.kind === "at") {
    return <span class="muted">At {inputValue(step.time).replace("T", " ")} UTC</span>;
  }
  if (step.kind === "person") {
    return (
      <span class="muted">
        A person {step.approves ? "approves" : "refuses"}
        {result?.hasDecided === false && ", but no call is waiting"}
      </span>
    );
  }
  const call = readCall(step.message.body);
  const at = store.selectedCall.value;
  const inspect = (run: number) =>
    batch(() => {
      store.message.value = step.message;
      store.selectedCall.value = { step: index, run };
    });
  return (
    <>
      <p class="subject">
        <code>
          <Text most={80}>{call?.tool ?? result?.runs[0]?.outcome.subject ?? "a message"}</Text>
        </code>
        {result && <time class="muted">{new Date(result.at).toISOString().slice(11, 19)}</time>}
      </p>
      <p class="muted summary">
        <Text most={120}>
          {[step.message.caller, ...(call?.args ?? []).map(([, json]) => json.replace(/\s+/g, " "))]
            .filter(Boolean)
            .join(" · ")}
        </Text>
      </p>
      {result?.runs.map(({ outcome, count }, run) => (
        <button
          key={run}
          type="button"
          class="run"
          title="Show why"
          aria-pressed={typeof at === "object" && at.step === index && at.run === run}
          onClick={() => inspect(run)}
        >
          <Badge decision={outcome.decision} count={count} />
        </button>
      ))}
    </>
  );
}

function WaitingCall({ approval, message, isLast }: PendingApproval) {
  function decide(approves: boolean) {
    // A person's step is about the last call that waited, so an older one must ask again first.
    const again: TimelineStep[] = isLast ? [] : [{ kind: "send", message, times: 1 }];
    store.setSteps([...store.steps.value, ...again, { kind: "person", approves }]);
    store.editMessage(message);
  }
  return (
    <div class="request approve">
      <p>
        <code>
          <Text most={80}>{approval.tool}</Text>
        </code>{" "}
        waits for you
      </p>
      <p class="muted">
        <Text most={200}>{spaced(approval.arguments)}</Text>
      </p>
      <div class="row">
        <Button look="primary small" onClick={() => decide(true)}>
          Approve
        </Button>
        <Button look="danger small" onClick={() => decide(false)}>
          Refuse
        </Button>
      </div>
    </div>
  );
}

function spaced(args: string): string {
  return (members(args) ?? []).map(([name, json]) => `${name}: ${json}`).join(", ");
}

function Quota({ gauge, now }: { gauge: Gauge; now: number }) {
  const share = Math.min(Number(gauge.used) / Number(gauge.max), 1) || 0;
  const grouped = (amount: string) =>
    amount.replace(/^\d+/, (whole) => BigInt(whole).toLocaleString("en"));
  return (
    <li class={share >= 1 ? "deny" : share >= 0.8 ? "approve" : ""}>
      <p class="row">
        <code>
          <Text most={60}>
            {gauge.key === undefined ? gauge.counter : `${gauge.counter} for ${gauge.key}`}
          </Text>
        </code>
        <span class="gap" />
        <span>
          <b>{grouped(gauge.used)}</b> of {grouped(gauge.max)}
        </span>
      </p>
      <div class="meter" aria-hidden="true">
        <div style={{ width: `${share * 100}%` }} />
      </div>
      <p class="muted">
        per {gauge.window}
        {gauge.scope !== "grant" && `, ${gauge.scope} scope`}
        {gauge.shadow && ", shadow"} · eases in {duration(Math.ceil((gauge.frees_at - now) / 1000))}
      </p>
    </li>
  );
}

function Notes({ notes }: { notes: Note[] }) {
  return (
    <ul class="gauges" aria-label="Remembered">
      {notes.slice(0, MAX_SHOWN).map(({ path, value }) => (
        <li key={path} class="row">
          <code>
            <Text most={60}>{path}</Text>
          </code>
          <span class="gap" />
          <b>
            <Text most={40}>{value ?? "unknown"}</Text>
          </b>
        </li>
      ))}
      {notes.length > MAX_SHOWN && <li class="muted">and {notes.length - MAX_SHOWN} more</li>}
    </ul>
  );
}

/** A time in UTC, to the minute, as a `datetime-local` field has it. */
function inputValue(time: number): string {
  return new Date(time).toISOString().slice(0, 16);
}

function Clock() {
  const waited = store.waited.value;
  const now = new Date(timeAfter(store.steps.value));
  function setTime(time: number) {
    if (time >= 1 && time <= LAST_TIME) store.setTime(time);
  }
  return (
    <div class="clock">
      <p class="row">
        <time>{now.toISOString().slice(11, 19)}</time>
        <span class="muted">{DATES.format(now)}, UTC</span>
      </p>
      <input
        type="datetime-local"
        aria-label="Date and time, in UTC"
        max={inputValue(LAST_TIME)}
        value={inputValue(now.getTime())}
        onChange={(event) => setTime(event.currentTarget.valueAsNumber)}
      />
      <input
        type="range"
        aria-label="Time since the last step"
        aria-valuetext={duration(waited)}
        max={STOPS.length - 1}
        value={STOPS.findLastIndex((stop) => stop <= waited)}
        onInput={(event) => store.setWaited(STOPS[event.currentTarget.valueAsNumber] ?? 0)}
      />
      <div class="row">
        {[1, MINUTE, HOUR, DAY].map((more) => (
          <Button key={more} look="small" onClick={() => store.setWaited(waited + more)}>
            +{duration(more)}
          </Button>
        ))}
      </div>
    </div>
  );
}
