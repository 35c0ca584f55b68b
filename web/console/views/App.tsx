// The console's frame: the sign-in form, and then the navigation around one page.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button, Field } from "../../shared/controls.tsx";
import { Visible } from "../../shared/Visible.tsx";
import type { Freeze } from "../api.ts";
import { useAction, useAddress, useStatus } from "../hooks.ts";
import { type Session, signIn, signOut } from "../session.ts";
import { Approvals } from "./Approvals.tsx";
import { Audit } from "./Audit.tsx";
import { Freezes } from "./Freezes.tsx";
import { Problem, submitWith } from "./parts.tsx";
import { Usage } from "./Usage.tsx";

const PAGES = [
  { name: "approvals", title: "Approvals", Page: Approvals },
  { name: "audit", title: "Audit log", Page: Audit },
  { name: "usage", title: "Usage", Page: Usage },
  { name: "freeze", title: "Freeze", Page: Freezes },
] as const;

export function App(resumed: { session?: Session; error?: unknown }) {
  const [session, setSession] = useState(resumed.session);
  return session ? <Frame {...session} /> : <SignIn error={resumed.error} onSession={setSession} />;
}

function SignIn(props: { error: unknown; onSession(session: Session): void }) {
  const token = useRef<HTMLInputElement>(null);
  const { error, run } = useAction(props.error);
  const submit = async () => props.onSession(await signIn(token.current?.value.trim() ?? ""));
  useLayoutEffect(() => token.current?.focus(), []);
  return (
    <main class="sign-in">
      <Brand />
      <form class="card" onSubmit={submitWith(() => run(submit))}>
        <h1>Sign in</h1>
        <Field label="Admin token">
          <input ref={token} type="password" autocomplete="current-password" required />
        </Field>
        <Problem error={error} />
        <button type="submit" class="primary">
          Sign in
        </button>
        <p class="muted small">This tab keeps the token until you close it.</p>
      </form>
    </main>
  );
}

function Frame({ api, me }: Session) {
  const { name, argument, visit } = useAddress();
  const { status, isFresh, error, refresh } = useStatus(api, visit);
  const current = PAGES.find((page) => page.name === name) ?? PAGES[0];
  const waiting = status?.approvals.filter(({ state }) => state === "pending").length ?? 0;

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
            {PAGES.map(({ name, title }) => (
              <a
                key={name}
                href={`#/${name}`}
                aria-current={name === current.name ? "page" : undefined}
              >
                {title}
                {name === "approvals" && waiting > 0 && (
                  <span class="badge approve count">{waiting}</span>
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
        <Problem error={error} advice="This page may be out of date." />
        {current.name !== "freeze" && <FrozenNotice freezes={status?.freezes ?? []} />}
        <div key={visit} class="page">
          <current.Page {...{ api, me, argument, refresh }} status={isFresh ? status : undefined} />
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

function Brand() {
  return (
    <span class="brand">
      <img src="icon.svg" alt="" />
      Toolweir
    </span>
  );
}
