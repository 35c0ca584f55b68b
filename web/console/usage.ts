// A gauge for each counter that has been charged, grouped by whom it limits.

import { visible } from "../shared/visible.ts";
import type { Gauge } from "./api.ts";
import { alarm, attempt, type Context, code, empty, fill, h, heading, type Page } from "./dom.ts";
import { amount, fromNow, plural } from "./format.ts";

/** Reading every account costs more than the shell's poll does. */
const REFRESH_MS = 15_000;

export function usagePage({ api }: Context): Page {
  const problem = alarm();
  const groups = h("div", "gauges");
  const note = h("p", "muted small");
  const more = h("button", { hidden: true, click: () => load(pages + 1) }, "Show more callers");
  let pages = 1;
  let loadedAt = 0;

  function load(count: number) {
    loadedAt = Date.now();
    return attempt(problem, async () => {
      type Found = { gauges: Gauge[]; omitted: number; next: string | null };
      const found: Found[] = [];
      for (let after: string | null = ""; after !== null && found.length < count; ) {
        const page: Found = await api.get("usage", { after });
        found.push(page);
        after = page.next;
      }
      pages = count;
      show(found.flatMap(({ gauges }) => gauges));
      const omitted = found.reduce((sum, page) => sum + page.omitted, 0);
      fill(note, omitted > 0 && `${plural(omitted, "quieter session counter")} left out.`);
      more.hidden = found.at(-1)?.next === null;
    });
  }

  function show(gauges: Gauge[]) {
    const cards = new Map<string, HTMLElement>();
    for (const gauge of gauges) {
      const [kind, name] = owner(gauge);
      const title = h("header", {}, h("h2", {}, visible(name)), h("span", "badge", kind));
      const card = cards.get(`${kind}/${name}`) ?? h("section", "card", title);
      cards.set(`${kind}/${name}`, card);
      card.append(meter(gauge));
    }
    const nothing = empty(
      "Nothing is counted yet",
      "A limit appears here once a call is charged to it.",
    );
    fill(groups, ...cards.values(), cards.size === 0 && nothing);
  }

  return {
    content: [heading("Usage", "How much of each limit is used now."), problem, groups, note, more],
    update: () => Date.now() - loadedAt > REFRESH_MS && load(pages),
  };
}

function owner({ scope, grant, caller, whose }: Gauge): [kind: string, name: string] {
  if (grant === null) return [scope, whose ?? "All callers"];
  return caller === grant ? ["grant", grant] : ["caller", `${caller} (${grant})`];
}

function meter({ counter, scope, whose, window, shadow, used, max, frees_at }: Gauge): HTMLElement {
  const share = Number(max) > 0 ? Math.min(1, Number(used) / Number(max)) : 1;
  const tone = share >= 1 ? "deny" : share >= 0.8 ? "approve" : "";
  const level = h("span");
  level.style.width = `${100 * share}%`;
  const reading = `${amount(used)} of ${amount(max)}`;
  const bar = {
    class: "meter",
    role: "meter",
    "aria-label": counter,
    "aria-valuenow": String(Math.floor(100 * share)),
    "aria-valuetext": reading,
  };
  const terms = [
    `per ${window}`,
    scope === "session" && `session ${whose?.slice(0, 8)}`,
    shadow && "shadow",
  ];
  // A counter with no window never frees.
  const frees = Date.parse(frees_at) - Date.now() < 400 * 86_400_000;
  return h(
    "div",
    `gauge ${tone}`,
    h("p", {}, code(counter), h("span", {}, h("strong", {}, amount(used)), ` of ${amount(max)}`)),
    h("div", bar, level),
    h(
      "p",
      "muted small",
      h("span", {}, terms.filter(Boolean).join(" · ")),
      frees && h("span", {}, share >= 1 ? "Full; frees " : "Frees ", fromNow(frees_at)),
    ),
  );
}
