// The inbox. A card is never removed or reordered while the page is open, so that a finger on its
// way to one call's button does not land on another's.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { Button } from "../../shared/controls.tsx";
import { hasInvisible, Visible } from "../../shared/Visible.tsx";
import type { Approval, Me } from "../api.ts";
import { type PageProps, useAction } from "../hooks.ts";
import { Code, Empty, Facts, Heading, Json, Problem, RelativeTime } from "./parts.tsx";

/** The tone and the text of each state's badge. A closed call is no longer in the inbox. */
const BADGES = {
  pending: ["approve", "Waiting"],
  approved: ["allow", "Approved"],
  refused: ["deny", "Denied"],
  closed: ["", "Closed"],
} as const;

/** The page's `argument` is the id in a webhook's link: only that call is shown. */
export function Approvals(page: PageProps) {
  const { argument: onlyId, status } = page;
  const open = status?.approvals.filter(({ id }) => !onlyId || id === onlyId) ?? [];
  // Every call seen so far, as it last stood, in the order of the cards.
  const seen = useRef(new Map<string, Approval>()).current;
  const isDecided = ({ state }: Approval) => Number(state !== "pending");
  for (const call of open.sort((a, b) => isDecided(a) - isDecided(b))) seen.set(call.id, call);

  const nothing = onlyId ? (
    <Empty title="This call is no longer waiting">It has expired, or was used or voided.</Empty>
  ) : (
    <Empty title="Nothing is waiting">
      A call that needs a person appears here as soon as it is made.
    </Empty>
  );
  return (
    <>
      <Heading title="Approvals">
        Approving lets the same caller make this exact call, once.
      </Heading>
      <div class="stack">
        {[...seen.values()].map((call) => (
          <Card key={call.id} page={page} call={call} isOpen={open.includes(call)} />
        ))}
        {status && seen.size === 0 && nothing}
      </div>
      {onlyId && (
        <p>
          <a href="#/approvals">All approvals</a>
        </p>
      )}
    </>
  );
}

function Card({
  page,
  call: polled,
  isOpen,
}: {
  page: PageProps;
  call: Approval;
  isOpen: boolean;
}) {
  const { api, me, refresh } = page;
  const [reason, setReason] = useState("");
  // The answer to this person's own decision stands until a later poll brings the call again.
  const [decided, setDecided] = useState<{ answer: Approval; replaces: Approval }>();
  const latest = useRef(polled);
  latest.current = polled;
  const call = decided?.replaces === polled ? decided.answer : polled;
  const state = isOpen ? call.state : "closed";

  const { error, run } = useAction();
  const statusLine = useRef<HTMLParagraphElement>(null);
  const decide = (verb: "approve" | "deny") =>
    run(async () => {
      const route = `approvals/${encodeURIComponent(call.id)}/${verb}`;
      const answer = await api.post<Approval>(route, { reason }).finally(() => void refresh());
      setDecided({ answer, replaces: latest.current });
      setReason("");
      statusLine.current?.focus({ preventScroll: true });
    });

  // The footer never shrinks when its buttons go, which would move the cards below it.
  const footer = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    footer.current?.style.setProperty(
      "min-height",
      `${footer.current.getBoundingClientRect().height}px`,
    );
  });

  const hidesText = useMemo(
    () => hasInvisible(call.tool + call.caller + JSON.stringify(JSON.parse(call.arguments))),
    [call.tool, call.caller, call.arguments],
  );
  const [tone, label] = BADGES[state];
  const offered = mayDecide(me, call) ? state : "closed";
  return (
    <article class="card call">
      <header>
        <h2>
          <Code>{call.tool}</Code>
        </h2>
        <span class={`badge ${tone}`}>{label}</span>
      </header>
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
      <footer ref={footer}>
        <p ref={statusLine} class="status" role="status" tabIndex={-1}>
          <Outcome me={me} call={call} isOpen={isOpen} />
        </p>
        <div class="actions">
          {offered === "pending" && (
            <>
              <input
                value={reason}
                maxLength={500}
                aria-label="Reason"
                placeholder="Reason (a denied agent sees it)"
                onInput={(event) => setReason(event.currentTarget.value)}
              />
              <Button look="danger" onClick={() => decide("deny")}>
                Deny
              </Button>
              <Button look="primary" onClick={() => decide("approve")}>
                Approve
              </Button>
            </>
          )}
          {offered === "approved" && (
            <Button look="danger" onClick={() => decide("deny")}>
              Take back
            </Button>
          )}
        </div>
        <Problem error={error} />
      </footer>
    </article>
  );
}

/** What has become of a call, or why this person cannot decide on it. */
function Outcome({ me, call, isOpen }: { me: Me; call: Approval; isOpen: boolean }) {
  if (!isOpen) {
    return call.state === "approved"
      ? "It was approved, and is now spent. The audit log says whether it ran."
      : "This call is no longer open. The audit log says what became of it.";
  }
  if (call.state === "pending") {
    if (mayDecide(me, call)) return null;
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
