// The console's shell: signing in, moving between pages, and polling for news.

import { visible } from "../shared/visible.ts";
import { Api, ApiError, type Approval, type Freeze, type Me } from "./api.ts";
import { approvalsPage } from "./approvals.ts";
import { auditPage } from "./audit.ts";
import {
  alarm,
  attempt,
  type Context,
  field,
  fill,
  form,
  h,
  type News,
  type Page,
  sentence,
} from "./dom.ts";
import { retime } from "./format.ts";
import { freezePage } from "./freeze.ts";
import { usagePage } from "./usage.ts";

const POLL_MS = 3_000;
/** In session storage: it goes with the tab, and no other site's request can carry it. */
const TOKEN_KEY = "toolweir-token";

interface Section {
  path: string;
  title: string;
  /** `rest` is what follows the section's path in the address, after a `/` or a `?`. */
  open(context: Context, rest: string): Page;
}

const SECTIONS: [Section, ...Section[]] = [
  { path: "approvals", title: "Approvals", open: approvalsPage },
  { path: "audit", title: "Audit log", open: auditPage },
  { path: "usage", title: "Usage", open: usagePage },
  { path: "freeze", title: "Freeze", open: freezePage },
];

const saved = sessionStorage.getItem(TOKEN_KEY);
if (saved) signIn(saved).catch(showSignIn);
else showSignIn();

async function signIn(token: string): Promise<void> {
  const unknown = new Error("that is not an admin's token");
  if (!/^[!-~]+$/.test(token)) throw unknown;
  const api = new Api(token);
  const me = await api.get<Me>("me").catch((error) => {
    throw isSignedOut(error) ? unknown : error;
  });
  sessionStorage.setItem(TOKEN_KEY, token);
  showConsole(api, me);
}

function signOut(): void {
  sessionStorage.removeItem(TOKEN_KEY);
  location.reload();
}

function isSignedOut(error: unknown): boolean {
  return error instanceof ApiError && error.status === 401;
}

function brand(): HTMLElement {
  return h("span", "brand", h("img", { src: "icon.svg", alt: "" }), "Toolweir");
}

function showSignIn(error?: unknown): void {
  const token = h("input", { type: "password", autocomplete: "current-password", required: true });
  const problem = fill(alarm(), !!error && sentence(error));
  const card = form(
    { class: "card" },
    () => attempt(problem, () => signIn(token.value.trim())),
    h("h1", {}, "Sign in"),
    field("Admin token", token),
    problem,
    h("button", "primary", "Sign in"),
    h("p", "muted small", "This tab keeps the token until you close it."),
  );
  fill(document.body, h("main", "sign-in", brand(), card));
  token.focus();
}

function showConsole(api: Api, me: Me): void {
  const links = SECTIONS.map(({ path, title }) => h("a", { href: `#/${path}` }, title));
  const waiting = h("span", "badge approve count");
  links[0]?.append(waiting);
  const offline = alarm();
  const frozen = h("p", "notice refuse");
  const content = h("div", "page");
  const context: Context = { api, me, refresh };
  let [section] = SECTIONS;
  let page: Page;
  let news: News | undefined;
  /** How many requests for news are under way, and the number of the last. */
  let polls = 0;
  let newest = 0;

  const role = me.role !== me.name && h("span", "badge", me.role);
  const who = h("span", "who", h("strong", {}, visible(me.name)), role);
  const leave = h("button", { class: "quiet", click: signOut }, "Sign out");
  fill(
    document.body,
    h("header", "top", h("div", {}, brand(), h("nav", {}, ...links), who, leave)),
    h("main", {}, offline, frozen, content),
  );
  navigate();
  addEventListener("hashchange", () => {
    navigate();
    content.querySelector("h1")?.focus();
  });
  document.addEventListener("visibilitychange", poll);
  setInterval(poll, POLL_MS);

  function navigate() {
    const [, path, rest = ""] = /^#\/(\w+)[/?]?(.*)$/.exec(location.hash) ?? [];
    section = SECTIONS.find((section) => section.path === path) ?? SECTIONS[0];
    for (const link of links) link.ariaCurrent = link.hash === `#/${section.path}` ? "page" : null;
    page = section.open(context, rest);
    fill(content, ...page.content);
    showNews();
    refresh();
  }

  function poll() {
    if (!document.hidden && polls === 0) refresh();
  }

  async function refresh() {
    const turn = ++newest;
    polls++;
    try {
      const [{ approvals }, { freezes }] = await Promise.all([
        api.get<{ approvals: Approval[] }>("approvals"),
        api.get<{ freezes: Freeze[] }>("freezes"),
      ]);
      // An answer that was overtaken would undo what a newer one showed.
      if (turn !== newest) return;
      news = { approvals, freezes };
      fill(offline);
      showNews();
      page.update?.(news);
    } catch (error) {
      if (isSignedOut(error)) signOut();
      else if (!offline.firstChild)
        fill(offline, sentence(error), " This page may be out of date.");
    } finally {
      polls--;
    }
  }

  function showNews() {
    const count = news?.approvals.filter(({ state }) => state === "pending").length ?? 0;
    fill(waiting, count > 0 && String(count));
    document.title = `${count > 0 ? `(${count}) ` : ""}${section.title} · Toolweir`;
    const names = news?.freezes.map(({ grant, server }) => grant ?? server) ?? [];
    const more = names.length > 3 ? ` and ${names.length - 3} more` : "";
    const isShown = names.length > 0 && section.path !== "freeze";
    fill(frozen, isShown && visible(`Frozen: ${names.slice(0, 3).join(", ")}${more}`));
    retime();
  }
}
