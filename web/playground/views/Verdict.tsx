// What the policy makes of a call, why, and what the agent gets.

import type { ConditionTrace, RuleTrace } from "../../../wasm/playground/package/types.ts";
import { Button } from "../../shared/controls.tsx";
import type { Outcome } from "../engine/replay.ts";
import { copyWithNotice } from "../files/transfer.ts";
import { indent } from "../json.ts";
import { played, selectedOutcome, simulation } from "../state/results.ts";
import { revealed, selectedCall, steps } from "../state/store.ts";
import { Json } from "./Json.tsx";
import { DECISIONS, duration, Failure, Text } from "./parts.tsx";

const MAX_RULES = 50;
const ICONS = { allow: "✓", approve: "?", deny: "✕", refuse: "!" };
const EFFECTS = {
  pass: ["allow", "passed"],
  skip: ["", "did not apply"],
  deny: ["deny", "denied"],
  approve: ["approve", "asks a person"],
};

export function Verdict() {
  const outcome = selectedOutcome.value;
  if (!outcome) return <NoVerdict />;
  const { decision, rule, message, question, shadow, retry_after, trace } = outcome;
  return (
    <section class={`card verdict ${decision}`} aria-label="Verdict" data-decision={decision}>
      <div class="ruling">
        <span class="icon" aria-hidden="true">
          {ICONS[decision]}
        </span>
        <div>
          <div class="row">
            <h2 aria-live="polite">{DECISIONS[decision]}</h2>
            <span class="gap" />
            <CallPosition />
          </div>
          <p>
            <Text>{question || message || "The call goes on to the server."}</Text>
          </p>
          {shadow && <p>In shadow mode this is only recorded, and the call goes through.</p>}
          {retry_after !== null && <p class="muted">It would pass in {duration(retry_after)}.</p>}
          {rule && <Rule pointer={rule} />}
        </div>
      </div>
      {trace.length > 0 && (
        <ol class="trace" aria-label="The rules that the call met">
          {trace.slice(0, MAX_RULES).map((met) => (
            <RuleOutcome key={met.rule} {...met} />
          ))}
          {trace.length > MAX_RULES && <li class="muted">and {trace.length - MAX_RULES} more</li>}
        </ol>
      )}
      <Reply {...outcome} />
    </section>
  );
}

function NoVerdict() {
  const { output, error } = simulation.value;
  return (
    <section class="card body" aria-label="Verdict">
      {error && <Failure>{error}</Failure>}
      {output && <h2>The policy does not load</h2>}
      {output && <p class="muted">Mend the errors under the editor, and the verdict comes back.</p>}
      {!output && !error && <p class="muted">Starting the engine…</p>}
    </section>
  );
}

function CallPosition() {
  const at = selectedCall.value;
  if (!steps.value.length) return null;
  if (at === "next") return <span class="muted small">if sent next</span>;
  const back = () => {
    selectedCall.value = "next";
  };
  return (
    <span class="muted small">
      {at === "alone" ? "with no earlier calls" : "as it was in the timeline"} ·{" "}
      <Button look="link" onClick={back}>
        If sent next
      </Button>
    </span>
  );
}

function Rule({ pointer }: { pointer: string }) {
  const span = played.value?.spans.get(pointer);
  const text = <Text most={160}>{pointer}</Text>;
  if (!span) return <span class="pointer">{text}</span>;
  const reveal = () => {
    revealed.value = { ...span };
  };
  return (
    <Button look="link pointer" onClick={reveal}>
      {text}
    </Button>
  );
}

function RuleOutcome({ rule, effect, shadow, note, conditions }: RuleTrace) {
  const [tone, words] = EFFECTS[effect];
  const isBrief = rule.length + (note ?? "").length < 40;
  return (
    <li>
      <div class="row">
        <Rule pointer={rule} />
        {isBrief && (
          <span class="muted">
            <Text>{note ?? ""}</Text>
          </span>
        )}
        <span class={`effect ${tone}`}>
          {words}
          {shadow && " (shadow)"}
        </span>
      </div>
      {conditions.slice(0, MAX_RULES).map((found, index) => (
        <Condition key={index} {...found} />
      ))}
      {note && !isBrief && (
        <p class="muted">
          <Text>{note}</Text>
        </p>
      )}
    </li>
  );
}

function Condition({ condition, truth, actual, expected }: ConditionTrace) {
  return (
    <p class="condition">
      <span class={`truth ${truth}`}>{truth}</span>
      <span>
        <code>
          <Text>{condition}</Text>
        </code>{" "}
        <span class="actual">
          {expected && `expected ${expected}, `}got{" "}
          <b>
            <Text>{actual}</Text>
          </b>
        </span>
      </span>
    </p>
  );
}

function Reply({ reply, relayed }: Outcome) {
  const body = reply ?? relayed;
  return (
    <div class="reply">
      <div class="row">
        <h3>The agent gets</h3>
        <span class="gap" />
        {body && (
          <Button look="link" onClick={() => copyWithNotice(body, "the reply, byte for byte")}>
            Copy
          </Button>
        )}
      </div>
      {body ? (
        <Json label="The agent’s reply" text={indent(body)} />
      ) : (
        <p class="muted">The server’s answer. Give a result above to see what is left of it.</p>
      )}
    </div>
  );
}
