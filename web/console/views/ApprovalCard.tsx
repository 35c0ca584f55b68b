// One call, and the decision on it. Each button has a place of its own, whatever the call's state,
// so that a second tap never lands on another.

import { useMemo, useRef, useState } from "preact/hooks";
import { hasInvisible, Visible } from "../../shared/Visible.tsx";
import type { Approval, BriefApproval, Me } from "../api.ts";
import { type PageProps, useAction } from "../hooks.ts";
import { SendButton, StatusLine } from "./actions.tsx";
import { Ending } from "./Ending.tsx";
import { Code, Facts, Json, RelativeTime } from "./parts.tsx";

/** The tone and the text of each state's badge. A closed call is no longer in the inbox. */
const BADGES = {
  pending: ["approve", "Waiting"],
  approved: ["allow", "Approved"],
  refused: ["deny", "Denied"],
  closed: ["", "Closed"],
} as const;

type Verb = "approve" | "deny" | "reopen";

interface Props {
  page: PageProps;
  call: Approval;
  /** Its state at the last poll, if it was still open. */
  polled: BriefApproval | undefined;
}

export function ApprovalCard({ page: { api, me, approvals }, call, polled }: Props) {
  const [reason, setReason] = useState("");
  // The answer to this person's own decision stands until a later poll brings the call again.
  const [decided, setDecided] = useState<{ answer: Approval; replaces: Props["polled"] }>();
  const latest = useRef(polled);
  latest.current = polled;
  const current = polled && decided?.replaces === polled ? decided.answer : polled;
  const state = current?.state ?? "closed";

  const action = useAction();
  const [sent, setSent] = useState<Verb>();
  const statusLine = useRef<HTMLParagraphElement>(null);
  const decide = (verb: Verb) =>
    action.run(async () => {
      setSent(verb);
      const route = `approvals/${encodeURIComponent(call.id)}/${verb}`;
      const sending = api.post<Approval>(route, verb === "reopen" ? {} : { reason });
      const answer = await sending.finally(() => void approvals.refresh());
      setDecided({ answer, replaces: latest.current });
      setReason("");
      statusLine.current?.focus({ preventScroll: true });
    });
  const button = (verb: Verb, isOffered: boolean) => ({
    isBusy: action.isBusy && sent === verb,
    isOff: !isOffered || (action.isBusy && sent !== verb),
    onClick: () => decide(verb),
  });

  const isPending = state === "pending";
  const mayTakeBack =
    state === "approved" ||
    (state === "refused" && (me.role === "admin" || current?.decided_by === me.name));
  const [tone, label] = BADGES[state];
  return (
    <article class="card call">
      <header>
        <h2>
          <Code>{call.tool}</Code>
        </h2>
        <span class={`badge state ${tone}`}>{label}</span>
      </header>
      <Request call={call} />
      <footer>
        <StatusLine action={action} lineRef={statusLine}>
          {current ? (
            <Standing me={me} call={{ ...call, ...current }} />
          ) : (
            <Ending api={api} id={call.id} poll={approvals.fresh} />
          )}
        </StatusLine>
        {mayDecide(me, call) && (
          <>
            <SendButton look={mayTakeBack ? "" : "absent"} {...button("reopen", mayTakeBack)}>
              Take back
            </SendButton>
            <div class="actions">
              <input
                value={reason}
                maxLength={500}
                disabled={!isPending}
                aria-label="Reason"
                placeholder="Reason (a denied agent sees it)"
                onInput={(event) => setReason(event.currentTarget.value)}
              />
              <SendButton look="danger" {...button("deny", isPending)}>
                Deny
              </SendButton>
              <SendButton look="primary" {...button("approve", isPending)}>
                Approve
              </SendButton>
            </div>
          </>
        )}
      </footer>
    </article>
  );
}

/** Who asks for what, and why a person is needed. */
function Request({ call }: { call: Approval }) {
  const hidesText = useMemo(
    () => hasInvisible(call.tool + call.caller + JSON.stringify(JSON.parse(call.arguments))),
    [call],
  );
  return (
    <>
      <Facts
        pairs={[
          ["Caller", <Visible>{call.caller}</Visible>],
          ["Grant", call.grant !== call.caller && <Visible>{call.grant}</Visible>],
          ["Server", <Visible>{call.server}</Visible>],
          ["Asked", <RelativeTime time={call.asked_at} />],
          ["Expires", <RelativeTime time={call.expires_at} />],
        ]}
      />
      <p class="why">
        <Visible>{call.reason}</Visible>{" "}
        <span class="muted">
          <Code>{call.rule}</Code>
        </span>
      </p>
      {hidesText && (
        <p class="notice deny">This call has characters that you would not see. Each is marked.</p>
      )}
      <Json text={call.arguments} />
      <p class="muted small">
        Approval <Code>{call.id}</Code>
      </p>
    </>
  );
}

/** How an open call stands, or why this person cannot decide on it. */
function Standing({ me, call }: { me: Me; call: Approval }) {
  if (call.state === "pending") {
    if (mayDecide(me, call)) return <span class="muted">It waits for a decision.</span>;
    if (me.role === "viewer") return "Your role lets you look, but not decide.";
    return <Visible>{`Only these may decide: ${call.approvers?.join(", ")}`}</Visible>;
  }
  const isApproved = call.state === "approved";
  return (
    <>
      {isApproved ? "Approved by " : "Denied by "}
      <strong>
        <Visible>{call.decided_by ?? ""}</Visible>
      </strong>
      {isApproved ? ". It runs when the agent sends it again." : "."}
      {call.note && <Visible>{` “${call.note}”`}</Visible>}
    </>
  );
}

function mayDecide(me: Me, { approvers }: Approval): boolean {
  return me.role !== "viewer" && (approvers?.includes(me.name) ?? true);
}
