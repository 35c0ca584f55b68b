// The servers behind the gateway, and the form that registers another.

import { useState } from "preact/hooks";
import { Button, Field, Select, TextField } from "../../shared/controls.tsx";
import type { LiveServer, Overview } from "../api.ts";
import { Code, Facts, submitWith } from "../views/parts.tsx";
import { livePage } from "./LivePage.tsx";
import { type LiveProps, pageAddress } from "./state.ts";

type SignIn = "header" | "authorization_code" | "client_credentials";

const SIGN_INS: [SignIn, string][] = [
  ["header", "A header, or none"],
  ["authorization_code", "OAuth: an admin signs in"],
  ["client_credentials", "OAuth: client credentials"],
];

export const Servers = livePage("Servers", "The MCP servers that this gateway guards.", Content);

function Content(page: LiveProps) {
  const { live, isAdmin } = page;
  return (
    <>
      {isAdmin && !live.is_bare && live.grants.length === 0 && <Steps live={live} />}
      {isAdmin && live.routes_by_path && !live.is_bare && <Form {...page} />}
      {!live.routes_by_path && (
        <p class="notice">
          Envoy's routes belong to its control plane, so a new server is a deploy.
        </p>
      )}
      {live.servers.map((server) => (
        <Card key={server.name} page={page} server={server} />
      ))}
    </>
  );
}

function Steps({ live }: { live: Overview }) {
  const steps = [
    ["Add a server", live.servers.length > 0],
    ["Give it a policy", live.policies.length > 0],
    ["Make a grant, and connect a client", false],
  ] as const;
  return (
    <ol class="card steps" aria-label="Getting started">
      {steps.map(([step, isDone]) => (
        <li key={step}>
          {step} {isDone && <span class="badge allow">Done</span>}
        </li>
      ))}
    </ol>
  );
}

function Form({ live, propose }: LiveProps) {
  const [name, setName] = useState("");
  const [url, setUrl] = useState("");
  const [header, setHeader] = useState("Authorization");
  const [value, setValue] = useState("");
  const [signIn, setSignIn] = useState<SignIn>("header");
  const [clientId, setClientId] = useState("");
  const [hasOAuth, needsClient] = [signIn !== "header", signIn === "client_credentials"];
  const server = name.trim();
  const isKnown = live.servers.some((it) => it.name === server);

  function review() {
    const headers = value.trim() ? { [header]: value } : {};
    const oauth = {
      grant: signIn,
      client_id: clientId.trim() || undefined,
      client_secret: value.trim() || undefined,
    };
    propose({ put_server: { name: server, url, ...(hasOAuth ? { oauth } : { headers }) } }, () => {
      if (signIn === "authorization_code") location.hash = "#/logins";
      else if (!isKnown) location.hash = pageAddress("policies", { server });
      for (const clear of [setName, setUrl, setValue, setClientId]) clear("");
    });
  }

  return (
    <form class="card entry" aria-label="Add a server" onSubmit={submitWith(review)}>
      <TextField label="Name" required placeholder="broker" value={name} onInput={setName} />
      <TextField
        label="URL"
        required
        placeholder="https://broker.example/mcp"
        value={url}
        onInput={setUrl}
      />
      <Select<SignIn> label="Credential" options={SIGN_INS} value={signIn} onChange={setSignIn} />
      {hasOAuth ? (
        <TextField
          label={needsClient ? "Client id" : "Client id (optional)"}
          required={needsClient}
          value={clientId}
          onInput={setClientId}
        />
      ) : (
        <TextField label="Header" value={header} onInput={setHeader} />
      )}
      <Field label={`Its ${hasOAuth ? "secret" : "value"}${needsClient ? "" : " (optional)"}`}>
        <input
          type="password"
          autocomplete="off"
          placeholder={hasOAuth ? "" : "Bearer …"}
          required={needsClient}
          value={value}
          onInput={(event) => setValue(event.currentTarget.value)}
        />
      </Field>
      <p class="muted small">
        {isKnown && "This replaces the server's URL and all its credentials. "}
        The value is sealed to this URL's origin. No agent sees it, and nobody can read it back.
      </p>
      <button type="submit" class="primary">
        {isKnown ? "Replace the server" : "Add the server"}
      </button>
    </form>
  );
}

function Card({ page, server }: { page: LiveProps; server: LiveServer }) {
  const { name, origin, headers, oauth, is_deployed } = server;
  const grants = page.live.grants.filter((it) => it.policies.some(([other]) => other === name));
  return (
    <article class="card item">
      <header class="row">
        <h2>
          <Code>{name}</Code>
        </h2>
        {is_deployed && <span class="badge">Deployed</span>}
        <span class="gap" />
        <a href={pageAddress("policies", { server: name })}>Tools and policy</a>
        {page.isAdmin && !is_deployed && (
          <Button
            look="small"
            label={`Remove ${name}`}
            onClick={() => page.propose({ remove_server: { name } })}
          >
            Remove
          </Button>
        )}
      </header>
      <Facts
        pairs={[
          ["Origin", origin && <Code>{origin}</Code>],
          ["Headers", headers.length > 0 && <Code>{headers.join(", ")}</Code>],
          ["OAuth", oauth && <a href="#/logins">{oauth}</a>],
          ["Grants", String(grants.length)],
        ]}
      />
    </article>
  );
}
