// The policy's editor, and what is wrong with it.

import { autocompletion } from "@codemirror/autocomplete";
import { computed } from "@preact/signals";
import { Button } from "../../shared/controls.tsx";
import { plural } from "../../shared/format.ts";
import { complete } from "../editor/completion.ts";
import { Editor } from "../editor/Editor.tsx";
import { drawMarks, marks } from "../editor/marks.ts";
import { isJsonLike } from "../editor/position.ts";
import { openPolicy } from "../files/open.ts";
import { download } from "../files/transfer.ts";
import { diagnostics, selectedOutcome } from "../state/results.ts";
import { policy } from "../state/store.ts";
import { Badge, FileButton, Problems } from "./parts.tsx";

const EXTENSIONS = [marks, autocompletion({ override: [complete], icons: false })];

export const policyFile = computed(() => `policy.${isJsonLike(policy.value) ? "json" : "yaml"}`);

export function Policy() {
  return (
    <section class="card policy" aria-labelledby="policy-title" data-drop="policy">
      <div class="bar">
        <h2 id="policy-title">Policy</h2>
        <code class="muted">{policyFile}</code>
        <span class="gap" />
        <FileButton onFiles={(files) => openPolicy(files, "policy")}>Open</FileButton>
        <Button look="small" onClick={() => download(policyFile.value, policy.value)}>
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
    <Editor
      label="Policy text"
      text={policy.value}
      onChange={(text) => {
        policy.value = text;
      }}
      extensions={EXTENSIONS}
      onReady={drawMarks}
    />
  );
}

function Status() {
  const { text, found } = diagnostics.value;
  const errors = found.filter(({ severity }) => severity === "error").length;
  const warnings = found.length - errors;
  let tone = "allow";
  let summary = "Valid";
  if (warnings) [tone, summary] = ["approve", `Valid, with ${plural(warnings, "warning")}`];
  if (errors) [tone, summary] = ["deny", plural(errors, "error")];
  return (
    <div class="status">
      {found.length > 0 && <Problems found={found} isOfPolicy />}
      <p>
        {text !== undefined && <span class={`dot ${tone}`}>{summary}</span>}
        <span class="gap" />
        <span class="muted wide-only">Ctrl+Space completes</span>
        <span class="narrow-only">
          {selectedOutcome.value && <Badge decision={selectedOutcome.value.decision} />}
        </span>
      </p>
    </div>
  );
}
