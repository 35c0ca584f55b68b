// The calls so far, those that wait for a person, the quotas that are in use, and the notes.

import { useLayoutEffect, useRef } from "preact/hooks";
import type { Gauge, Note } from "../../../wasm/playground/package/types.ts";
import { Button } from "../../shared/controls.tsx";
import { members } from "../../shared/json.ts";
import { RowButton, Text } from "../../shared/parts.tsx";
import type { PendingApproval, PlayedStep } from "../engine/replay.ts";
import { download } from "../files/transfer.ts";
import { readCall } from "../message.ts";
import { clearTimeline, decide, removeStep, tryMessage } from "../state/calls.ts";
import { generalEngine, played, simulation } from "../state/results.ts";
import * as store from "../state/store.ts";
import { type Message, START, type TimelineStep } from "../state/work.ts";
import { duration, minuteOf, toolOf, valuesOf } from "../words.ts";
import { Clock } from "./Clock.tsx";
import { Badge } from "./ruling.tsx";

const MAX_SHOWN = 20;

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
        <Button look="small quiet" disabled={!store.steps.value.length} onClick={clearTimeline}>
          Clear
        </Button>
      </div>
      <Steps />
      {waiting.slice(0, MAX_SHOWN).map((each) => (
        <WaitingCall key={each.approval.id} {...each} />
      ))}
      {waiting.length > MAX_SHOWN && (
        <p class="body muted">and {waiting.length - MAX_SHOWN} more waiting</p>
      )}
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
            <RowButton
              look="quiet small"
              label={`Remove step ${index + 1}`}
              onClick={() => removeStep(index)}
            >
              ✕
            </RowButton>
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
    return <span class="muted">At {minuteOf(step.time).replace("T", " ")} UTC</span>;
  }
  if (step.kind === "person") {
    const { call } = step;
    return (
      <>
        <span class="muted">
          A person {step.approves ? "approves" : "refuses"}{" "}
          <Text most={80}>{call ? toolOf(call) : "a call"}</Text>
          {result && !result.decided && ", but it is not waiting"}
        </span>
        {call && <Values message={call} />}
      </>
    );
  }
  const call = readCall(step.message.body);
  const at = store.selected.value;
  const shown = at.kind === "sent" && at.step === index ? at.call : -1;
  return (
    <>
      <p class="subject">
        <code>
          <Text most={80}>{call?.tool ?? result?.runs[0]?.outcome.subject ?? "a message"}</Text>
        </code>
        {result && <time class="muted">{new Date(result.at).toISOString().slice(11, 19)}</time>}
      </p>
      <Values message={step.message} />
      {result?.runs.map(({ outcome, first, count }) => (
        <button
          key={first}
          type="button"
          class="run"
          title="Show why"
          aria-pressed={shown >= first && shown < first + count}
          onClick={() => tryMessage(step.message, { kind: "sent", step: index, call: first })}
        >
          <Badge ruling={outcome} count={count} />
        </button>
      ))}
    </>
  );
}

function Values({ message }: { message: Message }) {
  return (
    <p class="muted summary">
      <Text most={120}>{valuesOf(message)}</Text>
    </p>
  );
}

function WaitingCall({ approval, message }: PendingApproval) {
  return (
    <div class="request approve">
      <p>
        <code>
          <Text most={80}>{approval.tool}</Text>
        </code>{" "}
        from <Text most={80}>{approval.caller}</Text> waits for you
      </p>
      <p class="muted">
        <Text most={200}>{spaced(approval.arguments)}</Text>
      </p>
      <div class="row">
        <RowButton look="primary small" onClick={() => decide(message, true)}>
          Approve
        </RowButton>
        <RowButton look="danger small" onClick={() => decide(message, false)}>
          Refuse
        </RowButton>
      </div>
    </div>
  );
}

function spaced(args: string): string {
  return (members(args) ?? []).map(([name, json]) => `${name}: ${json}`).join(", ");
}

function Quota({ gauge, now }: { gauge: Gauge; now: number }) {
  const share = Math.min(Number(gauge.used) / Number(gauge.max), 1) || 0;
  const tone = share >= 1 ? "deny" : share >= 0.8 ? "approve" : "";
  const grouped = (amount: string) =>
    amount.replace(/^\d+/, (whole) => BigInt(whole).toLocaleString("en"));
  return (
    <li class={gauge.shadow ? "shadow" : tone}>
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
        {gauge.shadow && ", not enforced"} · eases in{" "}
        {duration(Math.ceil((gauge.frees_at - now) / 1000))}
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
