// Search in a catalogue from `toolweir scan --out`.

import { useState } from "preact/hooks";
import { Button } from "../../shared/controls.tsx";
import { plural } from "../../shared/format.ts";
import { ShowMore, Text } from "../../shared/parts.tsx";
import { openToolsFile } from "../files/open.ts";
import { catalogue, type Match, matches, search } from "../state/catalogue.ts";
import { showError } from "../state/store.ts";

export const GRADE_TONES = { A: "allow", B: "allow", C: "approve", D: "deny", F: "deny" };

const PAGE = 30;

export function Catalogue() {
  const [most, setMost] = useState(PAGE);
  if (!catalogue.value) return null;
  const found = matches.value;
  const total = plural(found.length, "server");
  const close = () => {
    catalogue.value = undefined;
  };
  return (
    <section class="card" aria-labelledby="catalogue-title">
      <div class="bar">
        <h2 id="catalogue-title">Catalogue</h2>
        <span class="muted">{total}</span>
        <span class="gap" />
        <input
          type="search"
          aria-label="Find a server"
          placeholder="Server or tool"
          value={search.value}
          onInput={(event) => {
            search.value = event.currentTarget.value;
          }}
        />
        <Button look="quiet small" label="Close the catalogue" onClick={close}>
          ✕
        </Button>
      </div>
      <ul class="servers">
        {found.slice(0, most).map((match) => (
          <Server key={match.entry.record} {...match} />
        ))}
      </ul>
      {search.value && !catalogue.value.toolNames && (
        <p class="body muted">Reading the names of tools…</p>
      )}
      {found.length > most && (
        <ShowMore shown={most} of={total} onClick={() => setMost(most + PAGE)} />
      )}
    </section>
  );
}

function Server({ entry, record, tools }: Match) {
  function open() {
    if (record) void openToolsFile([record]);
    else showError(`${entry.record} is not among the files. Open the catalogue’s whole folder.`);
  }
  return (
    <li class="row">
      <span class={`badge ${GRADE_TONES[entry.grade]}`}>{entry.grade}</span>
      <Button look="link" onClick={open}>
        <Text most={80}>{entry.name}</Text>
      </Button>
      <code class="muted">
        <Text most={60}>{tools.join(", ")}</Text>
      </code>
      <span class="gap" />
      <span class="muted">
        {plural(entry.tools, "tool")}, {entry.critical} critical
        {entry.flagged > 0 && `, ${entry.flagged} flagged`}
      </span>
    </li>
  );
}
