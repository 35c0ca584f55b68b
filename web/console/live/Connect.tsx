// A token that was just made: how to give it to a client, and that client's first calls.

import { useCallback, useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button, TextField } from "../../shared/controls.tsx";
import { Code as Snippet, Switch } from "../../shared/parts.tsx";
import type { AuditPage } from "../api.ts";
import { POLL_MS } from "../hooks.ts";
import { AuditRow } from "../views/AuditRow.tsx";
import { Code, Problem } from "../views/parts.tsx";
import { type LiveProps, useLoaded } from "./state.ts";

export interface Issued {
  grant: string;
  server: string;
  token: string;
}

type Client = "json" | "claude" | "token";

const CLIENTS: [Client, string][] = [
  ["json", "mcp.json"],
  ["claude", "Claude Code"],
  ["token", "Token"],
];

export function Connect({ page, issued }: { page: LiveProps; issued: Issued }) {
  const { grant, server, token } = issued;
  const [client, setClient] = useState<Client>("json");
  const [url, setUrl] = useState(endpointOf(page, server));
  const [copied, setCopied] = useState("");
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => void requestAnimationFrame(() => heading.current?.focus()), []);

  const header =
    page.live.servers.find((it) => it.name === server)?.token_header ?? "Authorization";
  const entry = { type: "http", url: url.trim(), headers: { [header]: `Bearer ${token}` } };
  const snippet = {
    json: JSON.stringify({ mcpServers: { [server]: entry } }, null, 2),
    claude: `claude mcp add --transport http ${server} ${quoted(url.trim())} --header ${quoted(`${header}: Bearer ${token}`)}`,
    token,
  }[client];

  // A page that is served by plain HTTP has no clipboard.
  const copy = () =>
    Promise.resolve()
      .then(() => navigator.clipboard.writeText(snippet))
      .then(
        () => setCopied("Copied."),
        () => setCopied("This browser does not allow it: select the text, and copy that."),
      );

  return (
    <section class="card item" aria-labelledby="connect-title">
      <h2 id="connect-title" ref={heading} tabIndex={-1}>
        Connect <Code>{grant}</Code>
      </h2>
      <p class="notice approve">Copy the token now. Only its hash is kept, so it is shown once.</p>
      <TextField label="The gateway's URL" value={url} onInput={setUrl} />
      <div class="row">
        <Switch<Client> label="Client" options={CLIENTS} value={client} onChange={setClient} />
        <Button look="small" onClick={copy}>
          Copy
        </Button>
        <span role="status">{copied}</span>
      </div>
      <Snippet label="What to give the client" text={snippet} />
      <FirstCalls page={page} grant={grant} />
    </section>
  );
}

function FirstCalls({ page: { api }, grant }: { page: LiveProps; grant: string }) {
  const load = () =>
    api.get<AuditPage>("audit", { grant, kind: "decision", since: "1h", limit: "5" });
  const { value, error, reload } = useLoaded(useCallback(load, [api, grant]));
  useEffect(() => {
    const timer = setInterval(() => document.hidden || reload(), POLL_MS);
    return () => clearInterval(timer);
  }, [reload]);
  const records = value?.records ?? [];
  return (
    <>
      <h3 aria-live="polite">
        {records.length ? "Its latest calls" : "Waiting for its first call…"}
      </h3>
      <Problem error={error} />
      {records.length > 0 && (
        <div class="card records">
          {records.map((record) => (
            <AuditRow key={record.seq} record={record} />
          ))}
        </div>
      )}
    </>
  );
}

/** A ledger does not know where its Envoys listen, unless the config has a `public_url`. */
function endpointOf({ live }: LiveProps, server: string): string {
  if (!live.routes_by_path) return live.public_url ?? "http://127.0.0.1:8080/mcp";
  return `${live.public_url ?? new URL("../mcp", location.href)}/${server}`;
}

/** One word for a POSIX shell. */
function quoted(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}
