// The narrowest policy that allows what an audit log shows.

import type { Learned } from "../../../wasm/playground/package/types.ts";
import { Button } from "../../shared/controls.tsx";
import { amount, plural } from "../../shared/format.ts";
import { Code, Failure, FileButton, SignalField, Text } from "../../shared/parts.tsx";
import { adopt } from "../state/edits.ts";
import { grant, headroom, learning, log, openLog, server } from "../state/learning.ts";
import { policy } from "../state/store.ts";

const MAX_LEFT_OUT = 10;

export function Learn() {
  const { input, output, error } = learning.value;
  const name = log.value?.name;
  const isRead = input?.log === log.value;
  const chosen = input?.grant || input?.server ? " of that grant or server" : "";
  return (
    <section class="card" aria-labelledby="learn-title" data-drop="log">
      <div class="bar">
        <h2 id="learn-title">Learn from an audit log</h2>
        <code class="muted">
          <Text most={40}>{name ?? ""}</Text>
        </code>
        <span class="gap" />
        <FileButton onFiles={openLog}>Open a log</FileButton>
      </div>
      <div class="body">
        <p class="muted">
          Open or drop what <code>toolweir audit export</code> wrote, to get the narrowest policy
          that allows what it shows as allowed.
        </p>
        <div class="fields">
          <SignalField label="Only the grant" value={grant} placeholder="any" />
          <SignalField label="Only the server" value={server} placeholder="any" />
          <SignalField label="Headroom, %" value={headroom} placeholder="50" />
        </div>
        {!isRead && <p class="muted">Reading the log…</p>}
        {isRead && error && <Failure>{`Nothing was learnt from ${name}: ${error}`}</Failure>}
        {isRead && output?.allowed === 0 && (
          <Failure>{`The log has no allowed call${chosen} to learn from.`}</Failure>
        )}
        {isRead && output && output.allowed > 0 && <Result learned={output} />}
      </div>
    </section>
  );
}

function Result({ learned }: { learned: Learned }) {
  const { allowed, ignored, sources, left_out } = learned;
  return (
    <>
      <div class="row">
        <p>
          Learnt from {plural(allowed, "allowed request")}, and ignored {amount(ignored)} not
          allowed.
        </p>
        <span class="gap" />
        <Button
          look="primary"
          disabled={policy.value === learned.policy}
          onClick={() => adopt(learned.policy, "learnt policy")}
        >
          Use the learnt policy
        </Button>
      </div>
      {sources > 1 && (
        <p class="note approve">
          This allows what any of several grants or servers did. Name one of each above.
        </p>
      )}
      {left_out.slice(0, MAX_LEFT_OUT).map((subject) => (
        <p key={subject} class="note approve">
          <Text>{`No policy can name just ${subject}, so it is denied.`}</Text>
        </p>
      ))}
      {left_out.length > MAX_LEFT_OUT && (
        <p class="muted">and {left_out.length - MAX_LEFT_OUT} more</p>
      )}
      <Code label="Learnt policy" text={learned.policy} />
    </>
  );
}
