// The lists of examples, of this browser's documents, and of one document's earlier versions.

import { useState } from "preact/hooks";
import { Button } from "../../shared/controls.tsx";
import { plural } from "../../shared/format.ts";
import { Code, RowButton, Text } from "../../shared/parts.tsx";
import { EXAMPLES } from "../examples/index.ts";
import type { Doc, Version } from "../state/document.ts";
import { deleteDocument, documents, openDocument, start } from "../state/documents.ts";
import { restore, subjectOf } from "../state/history.ts";
import { doc } from "../state/store.ts";
import { toolOf, valuesOf } from "../words.ts";

const TIMES = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const SUBJECTS: Record<string, string> = {
  policy: "The policy",
  earlier: "The earlier policy",
  tools: "The tool list",
  steps: "The timeline",
  message: "The call",
};

interface Props {
  close(): void;
}

export function Examples({ close }: Props) {
  return (
    <>
      <ul class="choices">
        {EXAMPLES.map((example) => (
          <li key={example.title}>
            <Button
              look="choice"
              onClick={() => {
                start(example);
                close();
              }}
            >
              {example.title}
            </Button>
          </li>
        ))}
      </ul>
      <p class="muted">Each opens as a new document. Your own work stays under Documents.</p>
    </>
  );
}

export function Documents({ close }: Props) {
  const [all, setAll] = useState<Doc[]>(documents);
  const [doomed, setDoomed] = useState<string | undefined>(undefined);
  function open(id: string) {
    openDocument(id);
    close();
  }
  function remove(id: string) {
    deleteDocument(id);
    setAll(documents());
  }
  return (
    <>
      <ul class="choices">
        {all.map(({ id, name, changedAt }) => (
          <li key={id}>
            <Button look="choice" onClick={() => open(id)}>
              <Text most={80}>{name || "Untitled"}</Text>{" "}
              <span class="muted small">
                {id === doc.value.id ? "open now" : changedAt > 1 && TIMES.format(changedAt)}
              </span>
            </Button>
            {id === doomed ? (
              <RowButton look="danger small" onClick={() => remove(id)}>
                Delete for good
              </RowButton>
            ) : (
              <RowButton look="quiet small" label={`Delete ${name}`} onClick={() => setDoomed(id)}>
                Delete
              </RowButton>
            )}
          </li>
        ))}
      </ul>
      <p class="muted">
        Whatever you change is kept here, in this browser alone. Save a policy as a file to keep it
        elsewhere.
      </p>
    </>
  );
}

export function History({ close }: Props) {
  const { versions } = doc.value;
  return (
    <>
      <ul class="choices">
        {versions.map((version, index) => (
          <li key={index}>
            <details>
              <summary>
                {SUBJECTS[subjectOf(version) ?? ""]}, before you{" "}
                <Text>{version.cause.charAt(0).toLowerCase() + version.cause.slice(1)}</Text>{" "}
                <span class="muted">{TIMES.format(version.time)}</span>
              </summary>
              <Code label={`Version ${index + 1}`} text={previewOf(version)} />
            </details>
            <Button
              look="small"
              onClick={() => {
                restore(version);
                close();
              }}
            >
              Restore
            </Button>
          </li>
        ))}
      </ul>
      <p class="muted">
        {versions.length
          ? "Restoring a version keeps the one that it replaces."
          : "Nothing in this document has been replaced yet. Whatever is will be kept here."}
      </p>
    </>
  );
}

function previewOf({ parts }: Version): string {
  const { policy, earlier, tools, steps, message } = parts;
  const calls = steps?.flatMap((step) =>
    step.kind === "send"
      ? `${plural(step.times, "call")} of ${toolOf(step.message)}: ${valuesOf(step.message)}`
      : [],
  );
  return (policy ?? earlier ?? tools ?? calls?.join("\n") ?? message?.body ?? "").slice(0, 3000);
}
