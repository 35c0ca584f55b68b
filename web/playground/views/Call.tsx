// The message to judge: as a form or as raw JSON-RPC, with its caller and the server's result.

import { signal } from "@preact/signals";
import { Button, TextField } from "../../shared/controls.tsx";
import { Editor } from "../../shared/editor/Editor.tsx";
import { members, syntaxErrorOf } from "../../shared/json.ts";
import { Switch } from "../../shared/parts.tsx";
import { readCall } from "../message.ts";
import { editMessage, samples, send, tryMessage } from "../state/calls.ts";
import { hasNoCall, selectedOutcome, simulation } from "../state/results.ts";
import { message } from "../state/store.ts";
import { MAX_TIMES } from "../state/work.ts";
import { CallForm } from "./CallForm.tsx";
import { Badge } from "./ruling.tsx";

const view = signal<"form" | "raw">("form");

export function Call() {
  const { body } = message.value;
  const call = view.value === "form" ? readCall(body) : undefined;
  return (
    <section class="card call" aria-labelledby="call-title">
      <div class="bar">
        <h2 id="call-title">Call</h2>
        <Switch
          label="How to write the call"
          options={[
            ["form", "Form"],
            ["raw", "JSON-RPC"],
          ]}
          value={view.value}
          onChange={(next) => {
            view.value = next;
          }}
        />
        <div class="row sending">
          <Button look="small" disabled={hasNoCall.value} onClick={() => send(MAX_TIMES)}>
            Send {MAX_TIMES} times
          </Button>
          <Button look="primary small" disabled={hasNoCall.value} onClick={() => send(1)}>
            Send
          </Button>
        </div>
        <Brief />
      </div>
      <div class="body">
        <Samples />
        {view.value === "form" ? (
          <CallForm call={call} />
        ) : (
          <Editor
            label="JSON-RPC message"
            text={body}
            onChange={(text) => editMessage({ body: text })}
          />
        )}
        <CallerAndResult />
      </div>
    </section>
  );
}

/** On a phone the verdict is out of view of the buttons, so it is repeated beside them. */
function Brief() {
  const outcome = selectedOutcome.value;
  const at = simulation.value.input?.selected;
  return (
    <p class="row brief narrow-only">
      {outcome && (
        <>
          <span class="muted">
            {at?.kind === "sent" ? `Sent as step ${at.step + 1}` : "Not sent yet"}
          </span>
          <Badge ruling={outcome} />
        </>
      )}
    </p>
  );
}

function Samples() {
  if (!samples.value.length) return null;
  const current = JSON.stringify(message.value);
  return (
    <fieldset class="chips" aria-label="Calls to try">
      {samples.value.map(([title, sample]) => (
        <button
          key={title}
          type="button"
          aria-pressed={JSON.stringify(sample) === current}
          onClick={() => tryMessage(sample)}
        >
          {title}
        </button>
      ))}
    </fieldset>
  );
}

function CallerAndResult() {
  const { caller, claims, session, result } = message.value;
  const given = [caller, claims && "claims", session && "a session", result && "a result"];
  return (
    <details>
      <summary>
        Caller and server’s result{" "}
        <span class="muted">{given.filter(Boolean).join(", ").slice(0, 60)}</span>
      </summary>
      <div class="fields halves">
        <TextField
          label="Caller id"
          value={caller}
          placeholder="anonymous"
          onInput={(caller) => editMessage({ caller })}
        />
        <TextField
          label="Session"
          value={session}
          placeholder="none"
          onInput={(session) => editMessage({ session })}
        />
        <ObjectField name="claims" label="Caller’s claims" placeholder='{"role": "analyst"}' />
        <ObjectField
          name="result"
          label="Server’s result"
          placeholder='{"content": [{"type": "text", "text": "…"}]}'
        />
      </div>
    </details>
  );
}

function ObjectField(props: { name: "claims" | "result"; label: string; placeholder: string }) {
  const text = message.value[props.name];
  const isBad = text.trim() !== "" && !members(text);
  return (
    <div class="whole">
      <label class="field">
        <span>{props.label}</span>
        <textarea
          rows={2}
          value={text}
          placeholder={props.placeholder}
          spellcheck={false}
          aria-invalid={isBad}
          onInput={(event) => editMessage({ [props.name]: event.currentTarget.value })}
        />
      </label>
      {isBad && <p class="flaw">This must be a JSON object. {syntaxErrorOf(text)}</p>}
    </div>
  );
}
