// Who may call: making a grant, rotating its tokens, and revoking either.

import { useState } from "preact/hooks";
import { Button, Field, Select, TextField } from "../../shared/controls.tsx";
import { plural } from "../../shared/format.ts";
import { ShowMore } from "../../shared/parts.tsx";
import type { LiveGrant } from "../api.ts";
import { clockTime } from "../time.ts";
import { Code, Empty, Facts, submitWith } from "../views/parts.tsx";
import { Connect, type Issued } from "./Connect.tsx";
import { livePage } from "./LivePage.tsx";
import { type LiveProps, newToken, pageAddress } from "./state.ts";

const PAGE = 25;

export const Grants = livePage("Grants", "Who may call which server, under which policy.", Content);

interface Props {
  page: LiveProps;
  onIssued(issued: Issued): void;
}

function Content(page: LiveProps) {
  const { live } = page;
  const [issued, setIssued] = useState<Issued>();
  const [search, setSearch] = useState("");
  const [most, setMost] = useState(PAGE);
  if (live.is_bare) {
    return <Empty title="There are no grants">Every caller shares the config's one policy.</Empty>;
  }
  const wanted = search.trim().toLowerCase();
  const found = live.grants.filter(({ name, token_ids }) =>
    [name, ...token_ids].some((it) => it.toLowerCase().includes(wanted)),
  );
  return (
    <>
      {issued && <Connect key={issued.token} page={page} issued={issued} />}
      {page.isAdmin && <Form page={page} onIssued={setIssued} />}
      {live.grants.length > 0 && (
        <TextField label="Find a grant or a token's id" value={search} onInput={setSearch} />
      )}
      {found.slice(0, most).map((grant) => (
        <Card key={grant.name} page={page} grant={grant} onIssued={setIssued} />
      ))}
      {found.length > most && (
        <ShowMore
          shown={most}
          of={plural(found.length, "grant")}
          onClick={() => setMost(most + PAGE)}
        />
      )}
      {wanted && found.length === 0 && <p class="muted">No grant has such a name.</p>}
    </>
  );
}

function Form({ page: { live, argument, propose }, onIssued }: Props) {
  const query = new URLSearchParams(argument);
  const servers = live.servers.map((it) => it.name);
  const [name, setName] = useState("");
  const [server, setServer] = useState(query.get("server") ?? servers[0] ?? "");
  const [policy, setPolicy] = useState(query.get("policy") ?? live.policies[0] ?? "");
  const [day, setDay] = useState("");
  if (!server || !policy) {
    return (
      <Empty title="A grant needs a server and a policy">
        <a href={server ? "#/policies" : "#/servers"}>
          {server ? "Write a policy" : "Add a server"}
        </a>
      </Empty>
    );
  }

  function review() {
    const grant = { name: name.trim(), server, policy, token: newToken() };
    // With a time and no zone, it is read in the browser's own zone.
    const expires = day ? new Date(`${day}T00:00`).toISOString() : undefined;
    propose({ add_grant: { ...grant, expires } }, () => {
      onIssued({ grant: grant.name, server, token: grant.token });
      setName("");
    });
  }

  const options = (names: string[]) => names.map((it) => [it, it] as const);
  return (
    <form class="card entry" aria-label="Make a grant" onSubmit={submitWith(review)}>
      <TextField
        label="Name"
        required
        placeholder="research-agent"
        value={name}
        onInput={setName}
      />
      <Select label="Server" options={options(servers)} value={server} onChange={setServer} />
      <Select label="Policy" options={options(live.policies)} value={policy} onChange={setPolicy} />
      <Field label="Stops working on (optional)">
        <input type="date" value={day} onInput={(event) => setDay(event.currentTarget.value)} />
      </Field>
      <p class="muted small">Each grant has a token and limits of its own.</p>
      <button type="submit" class="primary">
        Make the grant
      </button>
    </form>
  );
}

function Card({ page: { isAdmin, propose }, grant, onIssued }: Props & { grant: LiveGrant }) {
  const { name, policies, known_by, token_ids, expires } = grant;

  function addToken() {
    const [token, server] = [newToken(), policies[0]?.[0] ?? ""];
    propose({ add_token: { grant: name, token } }, () => onIssued({ grant: name, server, token }));
  }

  const tokens = token_ids.map((token_id) => (
    <span key={token_id} class="row">
      <Code>{token_id}</Code>
      {isAdmin && (
        <Button
          look="link"
          label={`Revoke the token ${token_id}`}
          onClick={() => propose({ revoke_token: { grant: name, token_id } })}
        >
          Revoke
        </Button>
      )}
    </span>
  ));
  const places = policies.map(([server, policy]) => (
    <span key={server} class="row">
      {policy ? (
        <a href={pageAddress("policies", { name: policy, server })}>
          <Code>{policy}</Code>
        </a>
      ) : (
        "None"
      )}
      on <Code>{server}</Code>
    </span>
  ));
  return (
    <article class="card item">
      <header class="row">
        <h2>
          <Code>{name}</Code>
        </h2>
        <span class="gap" />
        <a href={pageAddress("audit", { grant: name })}>Its calls</a>
        {isAdmin && known_by === "token" && (
          <Button look="small" label={`New token for ${name}`} onClick={addToken}>
            New token
          </Button>
        )}
        {isAdmin && (
          <Button
            look="small"
            label={`Revoke the grant ${name}`}
            onClick={() => propose({ remove_grant: { name } })}
          >
            Revoke
          </Button>
        )}
      </header>
      <Facts
        pairs={[
          ["Policy", places],
          known_by === "token"
            ? ["Tokens", tokens.length ? tokens : "None"]
            : ["Known by", known_by],
          ["Expires", expires && clockTime(expires)],
        ]}
      />
    </article>
  );
}
