// The logins to servers that want OAuth: who has one, which have lapsed, and signing in and out.

import { useState } from "preact/hooks";
import { plural } from "../../shared/format.ts";
import { Visible } from "../../shared/Visible.tsx";
import type { Login, OAuthServer } from "../api.ts";
import { type PageProps, useAction } from "../hooks.ts";
import { clockTime } from "../time.ts";
import { SendButton, StatusLine } from "./actions.tsx";
import { Code, Empty, Heading, Problem, Sentence } from "./parts.tsx";

interface ServerProps {
  page: PageProps;
  server: OAuthServer;
}

export function Logins(page: PageProps) {
  const { last, error } = page.logins;
  return (
    <>
      <Heading title="Logins">
        The gateway signs in to these servers. No agent sees their tokens.
      </Heading>
      <Problem error={error} />
      <div class="stack">
        {last?.map((server) => (
          <Card key={server.name} page={page} server={server} />
        ))}
        {last?.length === 0 && (
          <Empty title="No server has OAuth">
            Choose it when you add a server, or set its oauth in the config.
          </Empty>
        )}
      </div>
    </>
  );
}

/** Says on every other page that a server's calls are denied until an admin signs in. */
export function LoginNotice({ servers }: { servers: OAuthServer[] }) {
  const names = servers.filter(needsAdmin).map((server) => server.name);
  if (names.length === 0) return null;
  return (
    <p class="notice refuse">
      <a href="#/logins">An admin must sign in</a> to <Visible>{names.join(", ")}</Visible>
    </p>
  );
}

function isShared(server: OAuthServer): boolean {
  return server.grant === "authorization_code" && !server.per_caller;
}

function needsAdmin(server: OAuthServer): boolean {
  return isShared(server) && server.logins.every((login) => login.has_lapsed);
}

function describe(server: OAuthServer): string {
  if (server.grant === "client_credentials") return "The gateway has its own token.";
  if (server.grant === "token_exchange") return "Each caller's JWT is exchanged for a token.";
  if (server.per_caller)
    return `Each caller signs in by the link that its agent is given: ${plural(server.count, "login")}.`;
  return needsAdmin(server)
    ? "Its calls are denied until an admin signs in."
    : "All callers share one login.";
}

function Card({ page, server }: ServerProps) {
  const [link, setLink] = useState<{ url: string; issuer: string; time: string }>();
  const action = useAction();
  const isLinkOpen = link && !server.logins.some((login) => login.since > link.time);
  async function start() {
    setLink(await page.api.post("logins/start", { server: server.name, origin: location.origin }));
  }
  return (
    <article class="card call" aria-label={server.name}>
      <header>
        <h2>
          <Code>{server.name}</Code>
        </h2>
        {isShared(server) && (
          <span class={`badge state ${needsAdmin(server) ? "refuse" : "allow"}`}>
            {needsAdmin(server) ? "Signed out" : "Signed in"}
          </span>
        )}
      </header>
      {server.logins.map((login) => (
        <Row key={login.caller} page={page} server={server} login={login} />
      ))}
      <footer>
        <StatusLine action={action}>
          {isLinkOpen ? (
            <a href={link.url} target="_blank" rel="noreferrer">
              Continue at <Visible>{link.issuer}</Visible>
            </a>
          ) : (
            describe(server)
          )}
        </StatusLine>
        {isShared(server) && page.me.role === "admin" && (
          <SendButton
            label={`Sign in to ${server.name}`}
            look={needsAdmin(server) ? "primary" : ""}
            isBusy={action.isBusy}
            onClick={() => action.run(start)}
          >
            Sign in
          </SendButton>
        )}
      </footer>
    </article>
  );
}

function Row({ page, server, login }: ServerProps & { login: Login }) {
  const { caller, by, since, issuer, has_lapsed, problem } = login;
  const action = useAction();
  const forget = () =>
    page.api.post("logins/forget", { server: server.name, caller }).finally(page.logins.refresh);
  return (
    <div class="row login">
      <p>
        {issuer && (
          <>
            <Code>{caller ?? by ?? ""}</Code> signed in at <Visible>{issuer}</Visible>,{" "}
            <time dateTime={since}>{clockTime(since)}</time>.{" "}
          </>
        )}
        {has_lapsed && (
          <strong>
            It has lapsed, and {caller ? "that caller" : "an admin"} must sign in again.{" "}
          </strong>
        )}
        {!!(action.error ?? problem) && (
          <span class="problem">
            <Sentence of={action.error ?? `Its token is not renewed, as ${problem}`} />
          </span>
        )}
      </p>
      {issuer && page.me.role === "admin" && (
        <SendButton
          look="small"
          label={`Forget the login of ${caller ?? server.name}`}
          isBusy={action.isBusy}
          onClick={() => action.run(forget)}
        >
          Forget
        </SendButton>
      )}
    </div>
  );
}
