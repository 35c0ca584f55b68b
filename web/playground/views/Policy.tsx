// The policy's editor, and what is wrong with it.

import { computed } from "@preact/signals";
import { Button } from "../../shared/controls.tsx";
import { DialogButton } from "../../shared/Dialog.tsx";
import { PolicyEditor } from "../../shared/editor/PolicyEditor.tsx";
import { plural } from "../../shared/format.ts";
import { FileButton, Problems, Text } from "../../shared/parts.tsx";
import { openPolicy, removeTools } from "../files/open.ts";
import { savePolicy } from "../files/save.ts";
import { type } from "../state/history.ts";
import * as results from "../state/results.ts";
import { doc, editDocument, policy, reveal, revealed } from "../state/store.ts";
import { History } from "./Documents.tsx";
import { Badge, toneOf } from "./ruling.tsx";

const name = computed(() => doc.value.name);

const vocabulary = computed(() => ({
  schema: results.schema.value.output,
  toolNames: results.toolNames.value,
  tools: results.knownTools.value,
}));

const deciding = computed(() => {
  const outcome = results.selectedOutcome.value;
  const rule = outcome?.rule ?? "";
  return {
    text: results.simulation.value.input?.policy,
    rule,
    span: results.played.value?.spans.get(rule) ?? undefined,
    tone: outcome ? toneOf(outcome) : "",
  };
});

export function Policy() {
  return (
    <section class="card policy" aria-label="Policy" data-drop="policy">
      <div class="bar">
        <input
          class="name"
          aria-label="Name of the document"
          value={name.value}
          placeholder="Untitled"
          spellcheck={false}
          autocapitalize="off"
          onInput={(event) => editDocument({ name: event.currentTarget.value })}
        />
        <DialogButton title="History" look="small quiet">
          {(close) => <History close={close} />}
        </DialogButton>
        <FileButton onFiles={openPolicy}>Open</FileButton>
        <Button look="small" onClick={savePolicy}>
          Save
        </Button>
      </div>
      <Source />
      <Status />
    </section>
  );
}

function Source() {
  return (
    <PolicyEditor
      text={policy.value}
      onChange={(text) => type("policy", text)}
      vocabulary={vocabulary.value}
      problems={results.diagnostics.value}
      deciding={deciding.value}
      revealed={revealed.value}
    />
  );
}

function Status() {
  const { text, found } = results.diagnostics.value;
  const outcome = results.selectedOutcome.value;
  const errors = found.filter(({ severity }) => severity === "error").length;
  const warnings = found.length - errors;
  let tone = "allow";
  let summary = "Valid";
  if (warnings) [tone, summary] = ["approve", `Valid, with ${plural(warnings, "warning")}`];
  if (errors) [tone, summary] = ["deny", plural(errors, "error")];
  return (
    <div class="status">
      {found.length > 0 && <Problems found={found} onReveal={reveal} />}
      {warnings > 0 && !errors && <CheckedAgainst />}
      <p>
        {text?.trim() && <span class={`dot ${tone}`}>{summary}</span>}
        <span class="gap" />
        <span class="muted wide-only">Tab completes · Esc, Tab leaves</span>
        <span class="narrow-only">{outcome && <Badge ruling={outcome} />}</span>
      </p>
    </div>
  );
}

/** A warning may only mean that the tool list is of some other server. */
function CheckedAgainst() {
  const scan = results.toolScan.value.output;
  if (!scan || scan.is_record) return null;
  return (
    <p class="against">
      <span class="muted">
        Checked against the tools of <Text most={40}>{scan.server.name}</Text>.
      </span>
      <Button look="link" onClick={removeTools}>
        Remove that list
      </Button>
    </p>
  );
}
