// Stopping a grant or a server, and starting it again. A freeze that is lifted keeps its row while
// the page is open, so that a second click does not land on the next one's button.

import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { Field, Select, TextField } from "../../shared/controls.tsx";
import { plural } from "../../shared/format.ts";
import { Visible } from "../../shared/Visible.tsx";
import type { Freeze, FreezeResult } from "../api.ts";
import { type PageProps, useAction } from "../hooks.ts";
import { clockTime } from "../time.ts";
import { SendButton, StatusLine } from "./actions.tsx";
import { Code, Empty, Heading, Sentence, submitWith } from "./parts.tsx";

type Kind = "grant" | "server";

const KINDS: [Kind, string][] = [
  ["grant", "A grant"],
  ["server", "A server"],
];

export function Freezes(page: PageProps) {
  const polled = page.freezes.fresh;
  const standing = new Map(polled?.map((it) => [[...targetOf(it), it.since].join("/"), it]));
  // Every freeze seen so far, in the order of the rows.
  const seen = useRef(new Map<string, Freeze>()).current;
  for (const [key, frozen] of standing) seen.set(key, frozen);

  return (
    <>
      <Heading title="Freeze">
        Deny all that a grant sends or a server gets, within 5 seconds, and void its approvals.
      </Heading>
      {page.me.role === "admin" ? (
        <Form {...page} />
      ) : (
        <p class="notice">Only the role admin can freeze and unfreeze.</p>
      )}
      <div class="stack">
        {[...seen].map(([key, frozen]) => (
          <Row key={key} page={page} frozen={frozen} isListed={standing.has(key)} />
        ))}
        {polled && seen.size === 0 && (
          <Empty title="Nothing is frozen">Every grant and server follows its policy.</Empty>
        )}
      </div>
    </>
  );
}

function Form({ api, me, freezes }: PageProps) {
  const [kind, setKind] = useState<Kind>("grant");
  const [name, setName] = useState("");
  const [reason, setReason] = useState("");
  const [report, setReport] = useState<ComponentChildren>(null);
  const action = useAction();

  async function freeze() {
    setReport(null);
    const sending = api.post<FreezeResult>("freeze", { [kind]: name.trim(), reason });
    const { voided, warning } = await sending.finally(freezes.refresh);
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

  return (
    <form class="card freezer" onSubmit={submitWith(() => action.run(freeze))}>
      <Select<Kind> label="What" options={KINDS} value={kind} onChange={setKind} />
      <TextField label="Name" required list="known" value={name} onInput={setName} />
      <Field label="Reason">
        <input
          value={reason}
          maxLength={500}
          onInput={(event) => setReason(event.currentTarget.value)}
        />
      </Field>
      <datalist id="known">
        {me.config?.[`${kind}s`].map((known) => (
          <option key={known} value={known} />
        ))}
      </datalist>
      <SendButton look="danger" isBusy={action.isBusy}>
        Freeze
      </SendButton>
      <StatusLine action={action}>
        {report ?? (
          <span class="muted">
            Everyone who can sign in sees the reason, viewers too. No agent does.
          </span>
        )}
      </StatusLine>
    </form>
  );
}

function Row({ page, frozen, isListed }: { page: PageProps; frozen: Freeze; isListed: boolean }) {
  const [kind, name] = targetOf(frozen);
  const [wasLifted, setLifted] = useState(false);
  const action = useAction();
  const stands = isListed && !wasLifted;

  async function unfreeze() {
    await page.api.post("unfreeze", { [kind]: name }).finally(() => void page.freezes.refresh());
    setLifted(true);
  }

  return (
    <article class="card call">
      <header>
        <h2>
          <Code>{name}</Code>
        </h2>
        <span class={`badge state ${stands ? "refuse" : ""}`}>{stands ? "Frozen" : "Lifted"}</span>
      </header>
      <p class="muted">
        By <Visible>{frozen.by}</Visible>,{" "}
        <time dateTime={frozen.since}>{clockTime(frozen.since)}</time>
        {frozen.reason && <Visible>{`: ${frozen.reason}`}</Visible>}
      </p>
      <footer>
        <StatusLine action={action}>
          {stands ? `This ${kind} is frozen.` : "This freeze is lifted."}
        </StatusLine>
        {page.me.role === "admin" && (
          <SendButton
            label={`Unfreeze ${name}`}
            isBusy={action.isBusy}
            isOff={!stands}
            onClick={() => action.run(unfreeze)}
          >
            Unfreeze
          </SendButton>
        )}
      </footer>
    </article>
  );
}

function targetOf(frozen: Freeze): [Kind, string] {
  return "grant" in frozen ? ["grant", frozen.grant] : ["server", frozen.server];
}
