// What is left of the tool list after the policy's `hide` and `pins`.

import { Button } from "../../shared/controls.tsx";
import { plural } from "../../shared/format.ts";
import { Json } from "../../shared/Json.tsx";
import { Text } from "../../shared/parts.tsx";
import { pin } from "../state/edits.ts";
import { table } from "../state/results.ts";

const MAX_LISTED = 200;

export function AgentsList({ total }: { total: number }) {
  const { input, output } = table.value;
  if (!output) return null;
  const { listed, response, drift } = output;
  const list = input?.list;
  return (
    <section class="card" aria-labelledby="listed-title">
      <div class="bar">
        <h2 id="listed-title">What the agent sees</h2>
        <span class="muted">
          {listed.length.toLocaleString("en")} of {plural(total, "tool")}
        </span>
        <span class="gap" />
        {drift?.size === 0 && <span class="badge allow">Pinned</span>}
        {list && drift?.size !== 0 && (
          <Button look="small" onClick={() => pin(list)}>
            {drift ? `Update ${plural(drift.size, "pin")}` : "Pin the definitions"}
          </Button>
        )}
      </div>
      <div class="body">
        <ul class="names">
          {listed.slice(0, MAX_LISTED).map((name, index) => (
            <li key={index}>
              <Text most={100}>{name}</Text>
            </li>
          ))}
          {listed.length > MAX_LISTED && <li>and {listed.length - MAX_LISTED} more</li>}
        </ul>
        {drift && (
          <p class="muted small">
            A call carries no definition, so pins filter this list and stop no call.
          </p>
        )}
        {!list && (
          <p class="muted small">A scan’s record keeps no definitions, so no pin can match.</p>
        )}
        <details>
          <summary>The response to tools/list</summary>
          <Json label="The agent’s tool list" text={response} />
        </details>
      </div>
    </section>
  );
}
