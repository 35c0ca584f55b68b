// What the policy makes of a call, why, and what the agent gets.

import type { ConditionTrace, RuleTrace } from "../../../wasm/playground/package/types.ts";
import { Button } from "../../shared/controls.tsx";
import { Json } from "../../shared/Json.tsx";
import { indent } from "../../shared/json.ts";
import { Failure, Text } from "../../shared/parts.tsx";
import type { Outcome } from "../engine/replay.ts";
import { copyWithNotice } from "../files/transfer.ts";
import { select } from "../state/calls.ts";
import { hasNoCall, played, selectedOutcome, simulation } from "../state/results.ts";
import { reveal } from "../state/store.ts";
import { NEXT } from "../state/work.ts";
import { duration, historyOf } from "../words.ts";
import { toneOf, wordsFor } from "./ruling.tsx";

const MAX_RULES = 50;
const ICONS = { allow: "✓", approve: "?", deny: "✕", refuse: "!" };
const EFFECTS = {
  pass: ["allow", "passed"],
  skip: ["", "did not apply"],
  deny: ["deny", "denied"],
  approve: ["approve", "asks a person"],
};
const SHADOW_EFFECTS = {
  pass: "passed",
  skip: "did not apply",
  deny: "would deny",
  approve: "would ask a person",
};

export function Verdict() {
  const outcome = selectedOutcome.value;
  if (!outcome) return <NoVerdict />;
  const { enforced, rule, message, question, shadow, retry_after, trace } = outcome;
  return (
    <section
      class={`card verdict ${toneOf(outcome)}`}
      aria-label="Verdict"
      data-decision={enforced}
    >
      <div class="ruling">
        <span class="icon" aria-hidden="true">
          {ICONS[enforced]}
        </span>
        <div>
          <div class="row">
            <h2 aria-live="polite">{wordsFor(outcome)}</h2>
            <span class="gap" />
            <CallPosition />
          </div>
          {shadow && (
            <p>
              The call {enforced === "allow" ? "goes through" : "waits for a person"}. Shadow mode
              only records this:
            </p>
          )}
          <p>
            <Text>{question || message || "The call goes on to the server."}</Text>
          </p>
          {retry_after !== null && !shadow && (
            <p class="muted">It would pass in {duration(retry_after)}.</p>
          )}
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
  const { input, output, error } = simulation.value;
  let [title, advice] = ["", "Starting the engine…"];
  if (output?.played) {
    if (hasNoCall.value)
      [title, advice] = ["No call yet", "Choose a tool above, to see what the policy makes of it."];
  } else if (input && !input.policy.trim()) {
    title = "No policy yet";
    advice =
      "Type one in the editor, or paste your server’s tools under Tools to have one recommended.";
  } else if (output) {
    title = "The policy does not load";
    advice = "Mend the errors under the editor, and the verdict comes back.";
  }
  return (
    <section class="card body" aria-label="Verdict">
      {error ? (
        <Failure>{error}</Failure>
      ) : (
        <>
          {title && <h2>{title}</h2>}
          <p class="muted">{advice}</p>
        </>
      )}
    </section>
  );
}

/** Which call the verdict is of. It follows what the engine has answered, as the verdict does. */
function CallPosition() {
  const { selected, steps = [] } = simulation.value.input ?? {};
  if (!selected || !played.value) return null;
  let position = "if sent next";
  if (selected.kind === "apart") position = `apart from the timeline, ${historyOf(selected.after)}`;
  if (selected.kind === "sent") {
    const step = steps[selected.step];
    const times = step?.kind === "send" ? step.times : 0;
    position = `sent as step ${selected.step + 1}${times > 1 ? `, call ${selected.call + 1} of ${times}` : ""}`;
  }
  return (
    <span class="muted small">
      <Text>{position}</Text>
      {selected.kind !== "next" && (
        <>
          {" · "}
          <Button look="link" onClick={() => select(NEXT)}>
            If sent next
          </Button>
        </>
      )}
    </span>
  );
}

function Rule({ pointer }: { pointer: string }) {
  const span = played.value?.spans.get(pointer);
  const text = <Text most={160}>{pointer}</Text>;
  if (!span) return <span class="pointer">{text}</span>;
  return (
    <Button look="link pointer" onClick={() => reveal(span)}>
      {text}
    </Button>
  );
}

function RuleOutcome({ rule, effect, shadow, note, conditions }: RuleTrace) {
  const [tone, words] = shadow ? ["", SHADOW_EFFECTS[effect]] : EFFECTS[effect];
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
