// Stopping a grant or a server, and starting it again.

import { visible } from "../shared/visible.ts";
import type { Freeze } from "./api.ts";
import {
  alarm,
  attempt,
  type Context,
  code,
  empty,
  field,
  fill,
  form,
  h,
  heading,
  nameInput,
  type Page,
  select,
  sentence,
} from "./dom.ts";
import { fromNow, plural } from "./format.ts";

export function freezePage({ api, me, refresh }: Context): Page {
  const isAdmin = me.role === "admin";
  const kind = select("kind", [
    ["grant", "A grant"],
    ["server", "A server"],
  ]);
  const known = h("datalist", { id: "known" });
  const name = nameInput({ required: true, list: "known" });
  const reason = h("input", { maxlength: "500", placeholder: "Only admins see it" });
  const problem = alarm();
  const done = h("p", { class: "notice", role: "status", tabindex: "-1" });
  const list = h("div", "stack");
  let listed = "";

  function suggest() {
    const names = me.config?.[kind.value === "grant" ? "grants" : "servers"] ?? [];
    fill(known, ...names.map((value) => h("option", { value })));
  }
  kind.addEventListener("change", suggest);
  suggest();

  async function freeze() {
    type Done = { voided: string[]; warning: string | null };
    const target = name.value.trim();
    fill(done);
    const order = { [kind.value]: target, reason: reason.value };
    const { voided, warning } = await api.post<Done>("freeze", order).finally(refresh);
    const also = voided.length > 0 ? `, and voided ${plural(voided.length, "approval")}` : "";
    fill(done, "Froze ", code(target), `${also}. `, warning && sentence(`But ${warning}`));
    name.value = reason.value = "";
  }

  function row({ grant, server, by, reason, since }: Freeze): HTMLElement {
    const target = grant ?? server ?? "";
    const lift = async () => {
      await api.post("unfreeze", { grant, server }).finally(refresh);
      fill(done, "Unfroze ", code(target), ".").focus();
    };
    const button = { "aria-label": `Unfreeze ${target}`, click: () => attempt(problem, lift) };
    return h(
      "article",
      "card frozen",
      h(
        "div",
        {},
        h(
          "h2",
          {},
          code(target),
          " ",
          h("span", "badge refuse", grant ? "Frozen grant" : "Frozen server"),
        ),
        h("p", "muted", "By ", visible(by), ", ", fromNow(since), reason && visible(`: ${reason}`)),
      ),
      isAdmin && h("button", button, "Unfreeze"),
    );
  }

  const controls = form(
    { class: "card freezer" },
    () => attempt(problem, freeze),
    field("What", kind),
    field("Name", name),
    field("Reason", reason),
    known,
    h("button", "danger", "Freeze"),
  );
  const lead =
    "Deny all that a grant sends or a server gets, within 5 seconds, and void its approvals.";
  return {
    content: [
      heading("Freeze", lead),
      isAdmin ? controls : h("p", "notice", "Only the role admin can freeze and unfreeze."),
      problem,
      done,
      list,
    ],
    update({ freezes }) {
      // Drawing it again would take the keyboard's focus away.
      if (JSON.stringify(freezes) === listed) return;
      listed = JSON.stringify(freezes);
      const nothing = empty("Nothing is frozen", "Every grant and server follows its policy.");
      fill(list, ...freezes.map(row), freezes.length === 0 && nothing);
    },
  };
}
