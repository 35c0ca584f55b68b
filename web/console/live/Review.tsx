// What an edit would do, shown before it is made.

import { useCallback, useState } from "preact/hooks";
import { Button, Field } from "../../shared/controls.tsx";
import { Dialog } from "../../shared/Dialog.tsx";
import { amount, plural } from "../../shared/format.ts";
import { Visible } from "../../shared/Visible.tsx";
import { type Api, ApiError, type Preview, type Replay, type Stored } from "../api.ts";
import { useAction } from "../hooks.ts";
import { clockTime } from "../time.ts";
import { SendButton } from "../views/actions.tsx";
import { Code, Problem, Sentence, submitWith } from "../views/parts.tsx";
import { Changes, Transition } from "./Changes.tsx";
import { type Edit, useLoaded } from "./state.ts";

interface Props {
  api: Api;
  edit: Edit;
  /** The newest version that this page has seen. */
  replaces: string | null;
  /** Loads the version that someone else has stored meanwhile. */
  onOvertaken(): void;
  onStored(version: string): Promise<void>;
  onClose(): void;
}

export function Review(props: Props) {
  return (
    <Dialog title="Review the change" onClose={props.onClose}>
      <Proposal key={props.replaces} {...props} />
    </Dialog>
  );
}

function Proposal({ api, edit, replaces, onOvertaken, onStored }: Props) {
  const load = () => api.post<Preview>("live/preview", { replaces, edit });
  const { value: preview, error, isBusy } = useLoaded(useCallback(load, [api, edit, replaces]));
  const [reason, setReason] = useState("");
  const action = useAction();
  const failure = action.error ?? error;
  const isOvertaken = failure instanceof ApiError && failure.status === 409;

  async function store() {
    await onStored((await api.post<Stored>("live/apply", { replaces, reason, edit })).version);
  }

  return (
    <>
      {isBusy && <p class="muted">Working out what it changes…</p>}
      {preview?.is_unchanged && <p>This is live already.</p>}
      {preview && !preview.is_unchanged && <Findings preview={preview} />}
      <Problem error={failure} />
      {isOvertaken && <Button onClick={onOvertaken}>Compare with the newest version</Button>}
      {preview && !preview.is_unchanged && !isOvertaken && (
        <form class="row" onSubmit={submitWith(() => action.run(store))}>
          <Field label="Reason (optional)">
            <input
              value={reason}
              maxLength={500}
              onInput={(event) => setReason(event.currentTarget.value)}
            />
          </Field>
          <SendButton look="primary" isBusy={action.isBusy}>
            Make it live
          </SendButton>
        </form>
      )}
    </>
  );
}

function Findings({ preview: { summary, diff, replay, warnings } }: { preview: Preview }) {
  return (
    <>
      <p class="capital">
        <Sentence of={summary} />
      </p>
      {warnings.map((warning) => (
        <p key={warning} class="notice approve capital">
          <Sentence of={warning} />
        </p>
      ))}
      <Changes diff={diff} />
      <h3>Recent calls</h3>
      {replay ? <RecentCalls {...replay} /> : <p class="muted">The log cannot be read now.</p>}
    </>
  );
}

function RecentCalls({ calls, since, changed, unknown, changes }: Replay) {
  if (!since) return <p class="muted">The log has no calls to try it on yet.</p>;
  return (
    <>
      <p>
        Of the last {plural(calls, "call")}, since {clockTime(since)}, {amount(changed)} would have
        been decided otherwise.{" "}
        {unknown > 0 &&
          `${amount(unknown)} cannot be judged, since audit_values does not record their arguments.`}
      </p>
      <ul class="changes">
        {changes.map(({ count, caller, subject, old, new: now, rule }) => (
          <li key={[caller, subject, old, now, rule].join("\n")} class="row">
            <span>
              {amount(count)} × <Code>{subject}</Code> from <Visible>{caller}</Visible>
            </span>
            <Transition old={old} now={now} />
          </li>
        ))}
      </ul>
    </>
  );
}
