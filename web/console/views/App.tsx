// The console's frame: the sign-in form, and then the navigation around one page.

import { useLayoutEffect, useState } from "preact/hooks";
import { Button } from "../../shared/controls.tsx";
import { Visible } from "../../shared/Visible.tsx";
import type { Freeze } from "../api.ts";
import { useAddress, useLists } from "../hooks.ts";
import { Grants } from "../live/Grants.tsx";
import { Policies } from "../live/Policies.tsx";
import { Servers } from "../live/Servers.tsx";
import { Versions } from "../live/Versions.tsx";
import { type Session, signOut } from "../session.ts";
import { Approvals } from "./Approvals.tsx";
import { Audit } from "./Audit.tsx";
import { Freezes } from "./Freezes.tsx";
import { LoginNotice, Logins } from "./Logins.tsx";
import { Brand, Problem } from "./parts.tsx";
import { SignIn } from "./SignIn.tsx";
import { Usage } from "./Usage.tsx";

const HOME = { name: "approvals", title: "Approvals", Page: Approvals };

const PAGES = [
  HOME,
  { name: "audit", title: "Audit log", Page: Audit },
  { name: "usage", title: "Usage", Page: Usage },
  { name: "freeze", title: "Freeze", Page: Freezes },
];

const LIVE_PAGES = [
  { name: "servers", title: "Servers", Page: Servers },
  { name: "policies", title: "Policies", Page: Policies },
  { name: "grants", title: "Grants", Page: Grants },
  { name: "versions", title: "Versions", Page: Versions },
];

const LOGINS = { name: "logins", title: "Logins", Page: Logins };

export function App() {
  const [session, setSession] = useState<Session>();
  return session ? <Frame {...session} /> : <SignIn onSession={setSession} />;
}

function Frame({ api, me }: Session) {
  const { name, argument, visit } = useAddress();
  const { approvals, freezes, logins } = useLists({ api, me }, visit);
  const pages = [...PAGES, ...(me.is_live ? LIVE_PAGES : []), ...(me.keeps_logins ? [LOGINS] : [])];
  // A gateway that nobody can call yet opens where it is set up.
  const wanted = name ?? (me.config?.grants.length === 0 ? "servers" : HOME.name);
  const current = pages.find((page) => page.name === wanted) ?? HOME;
  const waiting = approvals.last?.filter(({ state }) => state === "pending").length ?? 0;

  useLayoutEffect(() => {
    document.title = `${waiting > 0 ? `(${waiting}) ` : ""}${current.title} · Toolweir`;
  }, [waiting, current]);
  useLayoutEffect(() => {
    if (visit > 0) document.querySelector("h1")?.focus();
  }, [visit]);

  return (
    <>
      <header class="top">
        <div>
          <Brand />
          <nav>
            {pages.map(({ name, title }) => (
              <a
                key={name}
                href={`#/${name}`}
                aria-current={name === current.name ? "page" : undefined}
              >
                {title}
                {name === "approvals" && (
                  <span class={`badge count ${waiting > 0 ? "approve" : ""}`}>
                    {waiting > 99 ? "99+" : approvals.last ? waiting : "…"}
                  </span>
                )}
              </a>
            ))}
          </nav>
          <span class="who">
            <strong>
              <Visible>{me.name}</Visible>
            </strong>
            {me.role !== me.name && <span class="badge">{me.role}</span>}
          </span>
          <Button look="quiet" onClick={signOut}>
            Sign out
          </Button>
        </div>
      </header>
      <main>
        <div key={visit} class="page">
          <current.Page {...{ api, me, argument, approvals, freezes, logins }} />
        </div>
        <div class="alerts">
          <Problem
            error={freezes.error ?? approvals.error}
            advice="This page may be out of date."
          />
          {current.name !== "freeze" && <FrozenNotice freezes={freezes.last ?? []} />}
          {current !== LOGINS && <LoginNotice servers={logins.last ?? []} />}
        </div>
      </main>
    </>
  );
}

function FrozenNotice({ freezes }: { freezes: Freeze[] }) {
  if (freezes.length === 0) return null;
  const names = freezes.slice(0, 3).map((it) => ("grant" in it ? it.grant : it.server));
  const more = freezes.length > 3 ? ` and ${freezes.length - 3} more` : "";
  return (
    <p class="notice refuse">
      <Visible>{`Frozen: ${names.join(", ")}${more}`}</Visible>
    </p>
  );
}
