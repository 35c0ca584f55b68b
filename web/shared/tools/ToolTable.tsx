// How the policy treats each tool. All that it shows comes in as props, and a change goes out as one.

import { useState } from "preact/hooks";
import type {
  Drift,
  ScannedTool,
  Standing,
  Treatment,
} from "../../../wasm/playground/package/types.ts";
import { Button } from "../controls.tsx";
import { plural } from "../format.ts";
import { Json } from "../Json.tsx";
import { indent } from "../json.ts";
import { Failure, ShowMore, Switch, Text } from "../parts.tsx";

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

/** One tool, and what is known of it under the policy. */
export interface ToolRow {
  tool: ScannedTool;
  standing?: Standing;
  drift?: Drift;
  /** Its entry in the recommended policy, as JSON. */
  recommended?: string;
}

interface Actions {
  onTreat(tool: string, treatment: Treatment): void;
  /** The tool is to have these rules in place of its own entry. */
  onSetRules(tool: string, rules: string): void;
  onTry?(tool: string): void;
}

interface Props extends Actions {
  rows: ToolRow[];
  /** Why the rows have no standing. */
  error?: string;
}

/** It keeps the search's text, so give it a `key` that changes with the server. */
export function ToolTable({ rows, error, ...actions }: Props) {
  const [search, setSearch] = useState("");
  const [most, setMost] = useState(PAGE);
  const wanted = search.trim().toLowerCase();
  const found = [...rows.entries()].filter(([, { tool }]) =>
    tool.name.toLowerCase().includes(wanted),
  );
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
      {error && <Failure>{error}</Failure>}
      {rows[0]?.standing?.shadow && (
        <p class="note shadow">
          The policy is in shadow mode, so every call goes through. This is what it would do if it
          were enforced.
        </p>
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
          {found.slice(0, most).map(([index, row]) => (
            <Row key={`${index} ${row.tool.name}`} {...row} {...actions} />
          ))}
        </tbody>
      </table>
      {!found.length && <p class="body muted">No tool has such a name.</p>}
      {found.length > most && (
        <ShowMore
          shown={most}
          of={plural(found.length, "tool")}
          onClick={() => setMost(most + PAGE)}
        />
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

function Row({
  tool,
  standing,
  drift,
  recommended,
  onTreat,
  onSetRules,
  onTry,
}: ToolRow & Actions) {
  const { name, description, category, severity, reasons, attacks, flags, roles, operations, cap } =
    tool;
  const [isOpen, setOpen] = useState(false);
  const { rate, other_rules, shadow_rules, shadow } = standing ?? {};
  const extras = [
    rate,
    other_rules && plural(other_rules, "other rule"),
    shadow ? "not enforced" : shadow_rules && `${plural(shadow_rules, "rule")} in shadow mode`,
  ].filter(Boolean);
  return (
    <tr class={shadow ? "unenforced" : undefined}>
      <th scope="row">
        <details onToggle={(event) => setOpen(event.currentTarget.open)}>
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
          {isOpen && recommended && (
            <>
              <p class="muted">Recommended:</p>
              <Json
                label={`The rule recommended for ${name.slice(0, 100)}`}
                text={indent(recommended)}
              />
              <Button look="link" onClick={() => onSetRules(name, recommended)}>
                Use this rule
              </Button>
            </>
          )}
          {onTry && (
            <Button look="link" onClick={() => onTry(name)}>
              Try a call
            </Button>
          )}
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
            onChange={(treatment) => onTreat(name, treatment)}
          />
        )}
      </td>
    </tr>
  );
}
