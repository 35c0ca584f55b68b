// How the policy treats each tool. A change here is an edit of the policy's text.

import { useState } from "preact/hooks";
import type {
  Drift,
  ScannedTool,
  Standing,
  Treatment,
} from "../../../wasm/playground/package/types.ts";
import { Button } from "../../shared/controls.tsx";
import { plural } from "../../shared/format.ts";
import { treat } from "../state/edits.ts";
import { played, table } from "../state/results.ts";
import { message, tryMessage } from "../state/store.ts";
import { firstCall } from "./CallForm.tsx";
import { Failure, Switch, Text } from "./parts.tsx";

const PAGE = 50;
const TREATMENTS: [Treatment, string][] = [
  ["allow", "Allow"],
  ["limit", "Limit"],
  ["approve", "Approve"],
  ["deny", "Deny"],
  ["hide", "Hide"],
];
const SEVERITY_TONES = { low: "allow", medium: "", high: "approve", critical: "deny" };
const DRIFTS: Partial<Record<Drift, string>> = {
  new: "It has no pin, so it is left out of lists.",
  changed: "It has changed since it was pinned, so it is left out of lists.",
};
const STOPPED = ["Other", "Destructive", "Financial"];
const ROLES = {
  private_data: "it reads private data",
  strangers_text: "it reads strangers’ text",
  way_out: "it is a way out",
};

export function ToolTable({ tools }: { tools: ScannedTool[] }) {
  const [search, setSearch] = useState("");
  const [most, setMost] = useState(PAGE);
  const { input, output, error } = table.value;
  const wanted = search.trim().toLowerCase();
  const found = [...tools.entries()].filter(([, { name }]) => name.toLowerCase().includes(wanted));
  return (
    <section class="card" aria-labelledby="table-title">
      <div class="bar">
        <h2 id="table-title">What each tool may do</h2>
        <span class="gap" />
        <input
          type="search"
          aria-label="Find a tool"
          placeholder="Find a tool"
          value={search}
          onInput={(event) => setSearch(event.currentTarget.value)}
        />
      </div>
      {error && (
        <Failure>{played.value ? error : "The policy has errors: mend them first."}</Failure>
      )}
      <table class="tool-table">
        <thead class="offscreen">
          <tr>
            <th scope="col">Tool</th>
            <th scope="col">Risk</th>
            <th scope="col">Treatment</th>
          </tr>
        </thead>
        <tbody>
          {found.slice(0, most).map(([index, tool]) => (
            <Row
              key={`${index} ${tool.name}`}
              tool={tool}
              standing={input?.names[index] === tool.name ? output?.standings[index] : undefined}
              drift={output?.drift?.get(tool.name)}
            />
          ))}
        </tbody>
      </table>
      {!found.length && <p class="body muted">No tool has such a name.</p>}
      {found.length > most && (
        <div class="body row">
          <span class="muted">
            {most} of {plural(found.length, "tool")}
          </span>
          <Button look="small" onClick={() => setMost(most + PAGE)}>
            Show more
          </Button>
        </div>
      )}
    </section>
  );
}

function OperationList({ operations }: { operations: NonNullable<ScannedTool["operations"]> }) {
  const categories = [...new Set(operations.each.map(({ category }) => category))];
  return (
    <>
      {categories.map((category) => {
        const names = operations.each.filter((it) => it.category === category).map((it) => it.name);
        return (
          <p key={category} class="muted">
            <Text most={1500}>{`${operations.argument}, ${category}: ${names.join(", ")}.`}</Text>
          </p>
        );
      })}
    </>
  );
}

function Row({ tool, standing, drift }: { tool: ScannedTool; standing?: Standing; drift?: Drift }) {
  const { name, description, category, severity, reasons, attacks, flags, roles, operations, cap } =
    tool;
  const { rate, other_rules } = standing ?? {};
  const extras = [rate, other_rules && plural(other_rules, "other rule")].filter(Boolean);
  return (
    <tr>
      <th scope="row">
        <details>
          <summary>
            <code>
              <Text most={100}>{name}</Text>
            </code>
          </summary>
          <p>
            <Text most={1500}>{description}</Text>
          </p>
          <p class="muted">
            <Text>{`Why ${category}: ${reasons.join("; ")}.`}</Text>
          </p>
          {attacks.length > 0 && <p class="muted">Invites: {attacks.join(", ")}.</p>}
          {roles.length > 0 && (
            <p class="muted">In a leak: {roles.map((role) => ROLES[role]).join(", ")}.</p>
          )}
          {operations && <OperationList operations={operations} />}
          <Button
            look="link"
            onClick={() => tryMessage({ ...message.value, body: firstCall(name) })}
          >
            Try a call
          </Button>
        </details>
        {STOPPED.includes(category) && (
          <p class="muted extras">
            <Text most={200}>{reasons[0] ?? ""}</Text>
          </p>
        )}
        {cap && (
          <p class="muted extras">
            <Text>{`A budget allows ${cap}.`}</Text>
          </p>
        )}
        {flags.length > 0 && (
          <p class="flaw">
            <Text>{flags.join("; ")}</Text>
          </p>
        )}
        {drift && <p class="flaw">{DRIFTS[drift]}</p>}
        {extras.length > 0 && <p class="muted extras">{extras.join(" · ")}</p>}
      </th>
      <td>
        <span class={`badge ${SEVERITY_TONES[severity]}`}>
          {category} · {severity}
        </span>
      </td>
      <td>
        {standing && (
          <Switch
            label={`Treatment of ${name.slice(0, 100)}`}
            options={TREATMENTS}
            value={standing.treatment}
            onChange={(treatment) => treat(name, treatment)}
          />
        )}
      </td>
    </tr>
  );
}
