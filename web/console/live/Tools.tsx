// A server's tools with their risk, and how the policy that is being edited treats each.

import { useCallback, useMemo, useState } from "preact/hooks";
import type { Scan } from "../../../wasm/playground/package/types.ts";
import { Button, Field } from "../../shared/controls.tsx";
import { plural } from "../../shared/format.ts";
import { member, members } from "../../shared/json.ts";
import { ToolTable } from "../../shared/tools/ToolTable.tsx";
import type { Api } from "../api.ts";
import { Problem } from "../views/parts.tsx";
import type { Draft } from "./draft.ts";
import { useLoaded } from "./state.ts";

/** The lists that were pasted in this tab, by their servers' names. */
const pasted = new Map<string, string>();

type LoadedScan = ReturnType<typeof useScan>;

/** Asks the server for its tools, unless its list was pasted. With no `server` it asks nothing. */
export function useScan(api: Api, server: string) {
  const load = useCallback(async () => {
    const body = { server, list: pasted.get(server) };
    return { server, scan: server ? await api.post<Scan>("live/tools", body) : undefined };
  }, [api, server]);
  const { value, error, isBusy, reload } = useLoaded(load);
  function paste(list: string) {
    if (list.trim()) pasted.set(server, list);
    else pasted.delete(server);
    void reload();
  }
  return { value: value?.server === server ? value.scan : undefined, error, isBusy, paste };
}

export function Tools({ scan, draft }: { scan: LoadedScan; draft: Draft }) {
  if (scan.isBusy) return <p class="muted">Asking the server for its tools…</p>;
  return scan.value ? <Table scan={scan.value} draft={draft} /> : <Paste {...scan} />;
}

function Paste({ error, paste }: LoadedScan) {
  const [list, setList] = useState("");
  return (
    <div class="card body">
      <Problem error={error} />
      <Field label="A tools/list result">
        <textarea
          rows={4}
          spellcheck={false}
          value={list}
          onInput={(event) => setList(event.currentTarget.value)}
        />
      </Field>
      <p>
        <Button onClick={() => paste(list)}>{list.trim() ? "Use this list" : "Ask again"}</Button>
      </p>
    </div>
  );
}

function Table({ scan, draft }: { scan: Scan; draft: Draft }) {
  const { policy, ready_policy: ready, server, tools } = scan;
  const recommended = useMemo(() => new Map(members(member(members(policy), "tools"))), [policy]);
  const rows = tools.map((tool, index) => ({
    tool,
    standing: draft.standings?.[index],
    recommended: recommended.get(tool.name),
  }));
  const flagged = tools.filter((tool) => tool.flags.length > 0).length;
  return (
    <>
      <div class="card body row">
        <p>
          <strong>Grade {server.grade}.</strong> Risk {server.score} of 100, in{" "}
          {plural(tools.length, "tool")}.{" "}
          {flagged > 0 && `Suspect text in ${plural(flagged, "tool")}.`}
        </p>
        <span class="gap" />
        {ready && (
          <Button disabled={draft.text === ready} onClick={() => draft.setText(ready)}>
            Use the ready policy
          </Button>
        )}
        <Button disabled={draft.text === policy} onClick={() => draft.setText(policy)}>
          Use the recommended policy
        </Button>
      </div>
      <ToolTable
        rows={rows}
        error={draft.standings === null ? "The policy has errors: mend them first." : undefined}
        onTreat={draft.treat}
        onSetRules={draft.setRules}
      />
    </>
  );
}
