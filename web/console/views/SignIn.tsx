// What stands before the console: the wait for a token that the tab has kept, and the form.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button, Field } from "../../shared/controls.tsx";
import { isSignedOut } from "../api.ts";
import { POLL_MS, useAction } from "../hooks.ts";
import { forgetToken, type Session, savedToken, signIn, signOut } from "../session.ts";
import { SendButton } from "./actions.tsx";
import { Brand, Problem, submitWith } from "./parts.tsx";

type OnSession = (session: Session) => void;

/** A kept token is tried until it is taken or refused, so that an outage signs nobody out. */
export function SignIn({ onSession }: { onSession: OnSession }) {
  const [error, setError] = useState<unknown>();
  const [token] = useState(savedToken);

  useLayoutEffect(() => {
    const resume = () =>
      signIn(token).then(onSession, (failure) => {
        if (isSignedOut(failure)) forgetToken();
        else setTimeout(resume, POLL_MS);
        setError(failure);
      });
    if (token) resume();
  }, [token, onSession]);

  if (!token || isSignedOut(error)) return <Form error={error} onSession={onSession} />;
  if (!error) return null;
  return (
    <Screen>
      <div class="card">
        <h1>Reconnecting</h1>
        <Button onClick={signOut}>Sign out</Button>
        <Problem error={error} advice="The console opens by itself once Toolweir is back." />
      </div>
    </Screen>
  );
}

function Form(props: { error: unknown; onSession: OnSession }) {
  const token = useRef<HTMLInputElement>(null);
  const { error, isBusy, run } = useAction(props.error);
  const submit = async () => props.onSession(await signIn(token.current?.value.trim() ?? ""));
  useLayoutEffect(() => token.current?.focus(), []);
  return (
    <Screen>
      <form class="card" onSubmit={submitWith(() => run(submit))}>
        <h1>Sign in</h1>
        <Field label="Admin token">
          <input ref={token} type="password" autocomplete="current-password" required />
        </Field>
        <SendButton look="primary" isBusy={isBusy}>
          Sign in
        </SendButton>
        <Problem error={error} />
        <p class="muted small">This tab keeps the token until you close it.</p>
      </form>
    </Screen>
  );
}

function Screen({ children }: { children: ComponentChildren }) {
  return (
    <main class="sign-in">
      <Brand />
      {children}
    </main>
  );
}
