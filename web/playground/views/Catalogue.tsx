// Search in a catalogue from `toolweir scan --out`.

import { signal } from "@preact/signals";
import type { CatalogueEntry } from "../../../wasm/playground/package/types.ts";
import { Button } from "../../shared/controls.tsx";
import { plural } from "../../shared/format.ts";
import { watchJob } from "../engine/client.ts";
import { catalogue, openToolsFile } from "../files/open.ts";
import { generalEngine } from "../state/results.ts";
import { showError } from "../state/store.ts";
import { Failure, Text } from "./parts.tsx";

export const GRADE_TONES = { A: "allow", B: "allow", C: "approve", D: "deny", F: "deny" };

const name = signal("");

const search = watchJob(generalEngine, "search", () => {
  const open = catalogue.value;
  return open && { id: open.id, index: open.index, name: name.value.trim() };
});

export function Catalogue() {
  if (!catalogue.value) return null;
  const { output, error } = search.value;
  const close = () => {
    catalogue.value = undefined;
  };
  return (
    <section class="card" aria-labelledby="catalogue-title">
      <div class="bar">
        <h2 id="catalogue-title">Catalogue</h2>
        <span class="muted">{output && plural(output.total, "server")}</span>
        <span class="gap" />
        <input
          type="search"
          aria-label="Find a server"
          placeholder="Find a server"
          value={name.value}
          onInput={(event) => {
            name.value = event.currentTarget.value;
          }}
        />
        <Button look="quiet small" label="Close the catalogue" onClick={close}>
          ✕
        </Button>
      </div>
      {error && <Failure>{error}</Failure>}
      <ul class="servers">
        {output?.servers.map((server) => (
          <li key={server.record} class="row">
            <span class={`badge ${GRADE_TONES[server.grade]}`}>{server.grade}</span>
            <Button look="link" onClick={() => open(server)}>
              <Text most={80}>{server.name}</Text>
            </Button>
            <span class="gap" />
            <span class="muted">
              {plural(server.tools, "tool")}, {server.critical} critical
              {server.flagged > 0 && `, ${server.flagged} flagged`}
            </span>
          </li>
        ))}
      </ul>
    </section>
  );
}

function open({ record }: CatalogueEntry) {
  const file = catalogue.value?.records.get(record.slice(record.lastIndexOf("/") + 1));
  if (file) void openToolsFile([file]);
  else showError(`${record} is not among the files. Open the catalogue’s whole folder.`);
}
