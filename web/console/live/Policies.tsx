// Choosing a policy, editing it in the tool table or as text, and proposing the result.

import { useCallback, useMemo, useState } from "preact/hooks";
import type { Span } from "../../../wasm/playground/package/types.ts";
import { Button, Select, TextField } from "../../shared/controls.tsx";
import { Code as Excerpt, Problems, Switch } from "../../shared/parts.tsx";
import type { Overview } from "../api.ts";
import { Code, Problem } from "../views/parts.tsx";
import { useDraft } from "./draft.ts";
import { livePage } from "./LivePage.tsx";
import { PolicyText } from "./PolicyText.tsx";
import { type LiveProps, pageAddress, useLoaded } from "./state.ts";
import { Tools, useScan } from "./Tools.tsx";

const NEW = "";
const STARTER = "version: 1\ndefault: deny\n";
const VIEWS: [View, string][] = [
  ["tools", "Tools"],
  ["text", "Text"],
];

type View = "tools" | "text";

interface Stored {
  text: string;
  span: Span | null;
}

export const Policies = livePage(
  "Policies",
  "What each tool may do. A change is shown before it is made.",
  Content,
);

function Content(page: LiveProps) {
  const { api, live, argument } = page;
  const query = useMemo(() => new URLSearchParams(argument), [argument]);
  const { name, server } = choose(query, live);
  const [rule, version] = [query.get("rule") ?? "", query.get("version") ?? ""];

  const load = useCallback(async () => {
    if (name === NEW) return { name, stored: { text: STARTER, span: null }, hasChanged: false };
    const get = (more: object) => api.get<Stored>("live/policy", { name, ...more });
    const isOlder = version !== "" && version !== live.in_force;
    const [stored, then] = await Promise.all([
      get({ rule }),
      isOlder ? get({ version }).catch(() => null) : undefined,
    ]);
    return { name, stored, hasChanged: isOlder && then?.text !== stored.text };
  }, [api, name, rule, version, live.in_force]);
  const { value, error } = useLoaded(load);

  const go = (change: object) => {
    location.hash = pageAddress("policies", { name, server, ...change });
  };
  const policies = live.policies.map((it) => [it, it] as const);
  return (
    <>
      <div class="card entry">
        <Select
          label="Policy"
          options={live.is_bare || !page.isAdmin ? policies : [...policies, [NEW, "A new policy"]]}
          value={name}
          onChange={(name) => go({ name, server: serverOf(name, live) ?? server })}
        />
        {page.isAdmin && live.servers.length > 0 && (
          <Select
            label="With the tools of"
            options={live.servers.map((it) => [it.name, it.name] as const)}
            value={server}
            onChange={(server) => go({ server })}
          />
        )}
      </div>
      <Problem error={error} />
      {value?.name === name && rule && <DecidingRule rule={rule} {...value} />}
      {value?.name === name && (
        <Editor key={name} page={page} name={name} server={server} stored={value.stored} />
      )}
    </>
  );
}

/** The policy and the server that an address names, or those of its grant, or else the likeliest. */
function choose(query: URLSearchParams, live: Overview): { name: string; server: string } {
  const [wanted, grant] = [query.get("server"), query.get("grant")];
  const grants = live.grants.filter((it) => grant === null || it.name === grant);
  const granted = grants.flatMap((it) => it.policies).find(([server]) => server === wanted)?.[1];
  const likeliest =
    wanted && !live.is_bare ? live.policies.find((it) => it === wanted) : live.policies[0];
  const name = query.get("name") ?? granted ?? likeliest ?? NEW;
  return { name, server: wanted ?? serverOf(name, live) ?? live.servers[0]?.name ?? "" };
}

function serverOf(policy: string, live: Overview): string | undefined {
  return live.grants.flatMap((it) => it.policies).find(([, name]) => name === policy)?.[0];
}

function DecidingRule(props: { rule: string; stored: Stored; hasChanged: boolean }) {
  const { text, span } = props.stored;
  return (
    <section class="card body" aria-label="The deciding rule">
      <p>
        The call was decided by <Code>{props.rule}</Code>
        {span ? "." : ", which is not in this policy."}
      </p>
      {span && (
        <Excerpt
          label="The rule's text"
          text={text.slice(text.lastIndexOf("\n", span.from) + 1, span.to).trimEnd()}
        />
      )}
      {props.hasChanged && <p class="note approve">The policy has changed since that call.</p>}
    </section>
  );
}

interface EditorProps {
  page: LiveProps;
  name: string;
  server: string;
  stored: Stored;
}

function Editor({ page, name, server, stored }: EditorProps) {
  const { api, live, isAdmin } = page;
  const scan = useScan(api, isAdmin ? server : "");
  const tools = useMemo(() => scan.value?.tools.map((tool) => tool.name) ?? [], [scan.value]);
  const draft = useDraft(isAdmin ? api : null, name, stored.text, tools);
  const [view, setView] = useState<View>(isAdmin && server ? "tools" : "text");
  const [revealed, reveal] = useState(stored.span);
  const [newName, setNewName] = useState(live.policies.includes(server) ? "" : server);
  const target = name === NEW ? newName.trim() : name;
  const isTaken = name === NEW && live.policies.includes(target);
  const isGranted = live.is_bare || serverOf(name, live) !== undefined;

  function review() {
    page.propose({ put_policy: { name: target, text: draft.text } }, () => {
      draft.discard();
      if (name === NEW) location.hash = pageAddress("grants", { server, policy: target });
    });
  }

  return (
    <>
      {isAdmin && (
        <div class="card body row toolbar">
          {name === NEW && <TextField label="Name" value={newName} onInput={setNewName} />}
          {server && <Switch<View> label="View" options={VIEWS} value={view} onChange={setView} />}
          <span class="gap" />
          {name !== NEW && !isGranted && (
            <Button look="quiet" onClick={() => page.propose({ remove_policy: { name } })}>
              Remove
            </Button>
          )}
          <Button look="quiet" disabled={!draft.isEdited} onClick={draft.discard}>
            Discard edits
          </Button>
          <Button
            look="primary"
            disabled={!target || isTaken || (name !== NEW && !draft.isEdited)}
            onClick={review}
          >
            Review the change
          </Button>
        </div>
      )}
      <Problem error={isTaken ? "there is a policy of this name already" : draft.error} />
      {draft.isOvertaken && (
        <p class="notice approve">
          Someone has changed this policy since you began. Your edits would replace theirs.
        </p>
      )}
      <Problems
        found={draft.problems}
        onReveal={(span) => {
          setView("text");
          reveal({ ...span });
        }}
      />
      {view === "tools" ? (
        <Tools key={server} scan={scan} draft={draft} />
      ) : (
        <PolicyText
          text={draft.text}
          onChange={isAdmin ? draft.setText : undefined}
          revealed={revealed}
        />
      )}
    </>
  );
}
