// The inbox. A card is never removed or reordered while the page is open, so that a finger on its
// way to one call's button does not land on another's.

import { useEffect, useState } from "preact/hooks";
import { amount } from "../../shared/format.ts";
import type { Api, Approval, BriefApproval } from "../api.ts";
import { type PageProps, useAction } from "../hooks.ts";
import { ApprovalCard } from "./ApprovalCard.tsx";
import { More } from "./actions.tsx";
import { Ending } from "./Ending.tsx";
import { Empty, Heading } from "./parts.tsx";

/** What is shown at first, and added at a time. Laying out more would lock the tab. */
const BATCH = { calls: 20, characters: 20_000 };

type Room = typeof BATCH;

/** The page's `argument` is the id in a webhook's link: only that call is shown. */
export function Approvals(page: PageProps) {
  const { api, argument: onlyId } = page;
  const polled = page.approvals.fresh;
  const open = polled?.filter(({ id }) => !onlyId || id === onlyId) ?? [];
  const states = new Map(open.map((brief) => [brief.id, brief]));
  const [{ cards, room }, setShown] = useState({ cards: [] as Approval[], room: BATCH });
  const shownIds = new Set(cards.map(({ id }) => id));
  const unshown = open.filter(({ id }) => !shownIds.has(id));

  const action = useAction();
  const fill = (room: Room) =>
    action.run(async () => {
      const { calls, left } = await readCalls(api, unshown, room);
      setShown(({ cards }) => ({ cards: [...cards, ...calls], room: left }));
    });
  // Calls appear by themselves while there is room. Past that, they wait behind the button.
  useEffect(() => {
    if (unshown.length > 0 && !isUsedUp(room)) fill(room);
  }, [polled]);

  return (
    <>
      <Heading title="Approvals">
        Approving lets the same caller make this exact call, once.
      </Heading>
      {onlyId && (
        <p>
          <a href="#/approvals">All approvals</a>
        </p>
      )}
      <div class="stack">
        {cards.map((call) => (
          <ApprovalCard key={call.id} page={page} call={call} polled={states.get(call.id)} />
        ))}
        {polled && cards.length + open.length === 0 && <Nothing {...page} />}
        {unshown.length > 0 && (isUsedUp(room) || !!action.error) && (
          <More action={action} onClick={() => fill(BATCH)} note={`${amount(unshown.length)} more`}>
            Show more
          </More>
        )}
      </div>
    </>
  );
}

function Nothing({ api, argument: id, approvals }: PageProps) {
  return id ? (
    <Empty title="This call is no longer waiting">
      <Ending api={api} id={id} poll={approvals.fresh} />
    </Empty>
  ) : (
    <Empty title="Nothing is waiting">
      A call that needs a person appears here as soon as it is made.
    </Empty>
  );
}

/** Reads the first of these calls in full, the undecided ones first, until the room is used up. */
async function readCalls(api: Api, briefs: BriefApproval[], room: Room) {
  const isDecided = ({ state }: BriefApproval) => Number(state !== "pending");
  const undecidedFirst = (a: BriefApproval, b: BriefApproval) => isDecided(a) - isDecided(b);
  const wanted = [...briefs].sort(undecidedFirst).slice(0, room.calls);
  const query = { id: wanted.map(({ id }) => id).join(",") };
  const { approvals } = await api.get<{ approvals: Approval[] }>("approvals", query);

  const calls: Approval[] = [];
  let left = room;
  for (const call of approvals.sort(undecidedFirst)) {
    if (isUsedUp(left)) break;
    calls.push(call);
    left = { calls: left.calls - 1, characters: left.characters - call.arguments.length };
  }
  return { calls, left };
}

function isUsedUp({ calls, characters }: Room): boolean {
  return calls <= 0 || characters <= 0;
}
