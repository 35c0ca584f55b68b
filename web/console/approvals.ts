// The inbox. A card is never removed or reordered while the page is open, so that a finger on its
// way to one call's button does not land on another's.

import { hasUnseen, visible } from "../shared/visible.ts";
import type { Approval } from "./api.ts";
import {
  alarm,
  attempt,
  type Child,
  type Context,
  code,
  empty,
  facts,
  fill,
  h,
  heading,
  type Page,
} from "./dom.ts";
import { fromNow, json } from "./format.ts";

const STATES = {
  pending: ["approve", "Waiting"],
  approved: ["allow", "Approved"],
  refused: ["deny", "Denied"],
  gone: ["", "Closed"],
} as const;

/** `only` is the id in a webhook's link. */
export function approvalsPage(context: Context, only: string): Page {
  const cards = new Map<string, ReturnType<typeof card>>();
  const list = h("div", "stack");
  const nothing = only
    ? empty("This call is no longer waiting", "It has expired, or was used or voided.")
    : empty("Nothing is waiting", "A call that needs a person appears here as soon as it is made.");
  return {
    content: [
      heading("Approvals", "Approving lets the same caller make this exact call, once."),
      list,
      only && h("p", {}, h("a", { href: "#/approvals" }, "All approvals")),
    ],
    update({ approvals }) {
      const shown = approvals.filter(({ id }) => !only || id === only);
      const isDecided = ({ state }: Approval) => Number(state !== "pending");
      for (const approval of shown.sort((a, b) => isDecided(a) - isDecided(b))) {
        if (cards.has(approval.id)) continue;
        const added = card(context, approval);
        cards.set(approval.id, added);
        list.append(added.element);
      }
      for (const [id, { show }] of cards) show(shown.find((approval) => approval.id === id));
      if (cards.size === 0) fill(list, nothing);
      else nothing.remove();
    },
  };
}

function card({ api, me, refresh }: Context, call: Approval) {
  const badge = h("span");
  const status = h("p", { class: "status", role: "status", tabindex: "-1" });
  const problem = alarm();
  const actions = h("div", "actions");
  const reason = h("input", {
    maxlength: "500",
    "aria-label": "Reason",
    placeholder: "Reason (a denied agent sees it)",
  });
  const deny = h("button", { class: "danger", click: () => decide("deny") });
  const approve = h("button", { class: "primary", click: () => decide("approve") }, "Approve");
  const mayDecide = me.role !== "viewer" && (call.approvers?.includes(me.name) ?? true);
  const hides = hasUnseen(call.tool + call.caller + JSON.stringify(JSON.parse(call.arguments)));
  const footer = h("footer", {}, status, actions, problem);
  const element = h(
    "article",
    "card call",
    h("header", {}, h("h2", {}, code(call.tool)), badge),
    facts([
      ["Caller", visible(call.caller)],
      ["Grant", call.grant !== call.caller && visible(call.grant)],
      ["Server", visible(call.server)],
      ["Asked", fromNow(call.asked_at)],
      ["Expires", fromNow(call.expires_at)],
    ]),
    h("p", "why", visible(call.reason), " ", h("span", "muted", code(call.rule))),
    hides &&
      h("p", "notice deny", "This call has characters that you would not see. Each is marked."),
    json(call.arguments),
    h("p", "muted small", "Approval ", code(call.id)),
    footer,
  );
  let state: keyof typeof STATES | undefined;

  function decide(verb: "approve" | "deny") {
    return attempt(problem, async () => {
      const route = `approvals/${encodeURIComponent(call.id)}/${verb}`;
      show(await api.post<Approval>(route, { reason: reason.value }).finally(refresh));
      reason.value = "";
      status.focus({ preventScroll: true });
    });
  }

  function show(now: Approval | undefined) {
    const was = state;
    state = now?.state ?? "gone";
    if (state === was) return;
    footer.style.minHeight = `${footer.offsetHeight}px`;
    const [tone, label] = STATES[state];
    fill(badge, h("span", `badge ${tone}`, label));
    fill(status, ...describe(now, was === "approved"));
    deny.textContent = state === "approved" ? "Take back" : "Deny";
    if (mayDecide && state === "pending") fill(actions, reason, deny, approve);
    else fill(actions, mayDecide && state === "approved" && deny);
  }

  function describe(now: Approval | undefined, wasApproved: boolean): Child[] {
    if (!now && wasApproved)
      return ["It was approved, and is now spent. The audit log says whether it ran."];
    if (!now) return ["This call is no longer open. The audit log says what became of it."];
    if (now.state === "pending") {
      if (mayDecide) return [];
      if (me.role === "viewer") return ["Your role lets you look, but not decide."];
      return ["Only these may decide: ", visible(now.approvers?.join(", ") ?? "")];
    }
    const by = h("strong", {}, visible(now.decided_by ?? ""));
    const note = now.note ? visible(` “${now.note}”`) : null;
    if (now.state === "refused") return ["Denied by ", by, ".", note];
    return ["Approved by ", by, ". It runs when the agent sends it again.", note];
  }

  return { element, show };
}
