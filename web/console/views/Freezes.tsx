// Stopping a grant or a server, and starting it again.

import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { Button, Field, Select, TextField } from "../../shared/controls.tsx";
import { plural } from "../../shared/format.ts";
import { Visible } from "../../shared/Visible.tsx";
import type { Freeze, FreezeResult } from "../api.ts";
import { type PageProps, useAction } from "../hooks.ts";
import { Code, Empty, Heading, Problem, RelativeTime, Sentence, submitWith } from "./parts.tsx";

type Kind = "grant" | "server";

const KINDS: [Kind, string][] = [
  ["grant", "A grant"],
  ["server", "A server"],
];

export function Freezes({ api, me, status, refresh }: PageProps) {
  const isAdmin = me.role === "admin";
  const [kind, setKind] = useState<Kind>("grant");
  const [name, setName] = useState("");
  const [reason, setReason] = useState("");
  const [report, setReport] = useState<ComponentChildren>(null);
  const reportLine = useRef<HTMLParagraphElement>(null);
  const { error, run } = useAction();

  async function freeze() {
    setReport(null);
    const order = { [kind]: name.trim(), reason };
    const { voided, warning } = await api.post<FreezeResult>("freeze", order).finally(refresh);
    setReport(
      <>
        Froze <Code>{name.trim()}</Code>
        {voided.length > 0 && `, and voided ${plural(voided.length, "approval")}`}.{" "}
        {warning && <Sentence of={`But ${warning}`} />}
      </>,
    );
    setName("");
    setReason("");
  }

  async function unfreeze(frozen: Freeze) {
    const [kind, name] = targetOf(frozen);
    await api.post("unfreeze", { [kind]: name }).finally(refresh);
    setReport(
      <>
        Unfroze <Code>{name}</Code>.
      </>,
    );
    reportLine.current?.focus();
  }

  return (
    <>
      <Heading title="Freeze">
        Deny all that a grant sends or a server gets, within 5 seconds, and void its approvals.
      </Heading>
      {isAdmin ? (
        <form class="card freezer" onSubmit={submitWith(() => run(freeze))}>
          <Select<Kind> label="What" options={KINDS} value={kind} onChange={setKind} />
          <TextField label="Name" required list="known" value={name} onInput={setName} />
          <Field label="Reason">
            <input
              value={reason}
              maxLength={500}
              placeholder="Only admins see it"
              onInput={(event) => setReason(event.currentTarget.value)}
            />
          </Field>
          <datalist id="known">
            {me.config?.[`${kind}s`].map((known) => (
              <option key={known} value={known} />
            ))}
          </datalist>
          <button type="submit" class="danger">
            Freeze
          </button>
        </form>
      ) : (
        <p class="notice">Only the role admin can freeze and unfreeze.</p>
      )}
      <Problem error={error} />
      <p ref={reportLine} class="notice" role="status" tabIndex={-1}>
        {report}
      </p>
      <div class="stack">
        {status?.freezes.map((frozen) => (
          <Row
            key={targetOf(frozen).join("/")}
            frozen={frozen}
            onUnfreeze={isAdmin ? () => run(() => unfreeze(frozen)) : undefined}
          />
        ))}
        {status?.freezes.length === 0 && (
          <Empty title="Nothing is frozen">Every grant and server follows its policy.</Empty>
        )}
      </div>
    </>
  );
}

function Row({ frozen, onUnfreeze }: { frozen: Freeze; onUnfreeze?: () => void }) {
  const [kind, name] = targetOf(frozen);
  return (
    <article class="card frozen">
      <div>
        <h2>
          <Code>{name}</Code> <span class="badge refuse">Frozen {kind}</span>
        </h2>
        <p class="muted">
          By <Visible>{frozen.by}</Visible>, <RelativeTime time={frozen.since} />
          {frozen.reason && <Visible>{`: ${frozen.reason}`}</Visible>}
        </p>
      </div>
      {onUnfreeze && (
        <Button label={`Unfreeze ${name}`} onClick={onUnfreeze}>
          Unfreeze
        </Button>
      )}
    </article>
  );
}

function targetOf(frozen: Freeze): [Kind, string] {
  return "grant" in frozen ? ["grant", frozen.grant] : ["server", frozen.server];
}
