// The paths across several servers from private data and strangers' text to a way out.

import type { Leaks as Found } from "../../../wasm/playground/package/types.ts";
import { Button } from "../../shared/controls.tsx";
import { indent, member, members, object } from "../../shared/json.ts";
import { Checkbox, Code, Failure, FileButton, Text } from "../../shared/parts.tsx";
import { addServerFiles } from "../files/open.ts";
import { download } from "../files/transfer.ts";
import { toolScan } from "../state/results.ts";
import { recommendsApprovals } from "../state/store.ts";
import { addServer, leaks, removeServer, servers, token } from "../state/together.ts";

const CONFIG = "toolweir.json";
const ROLES = [
  ["strangers_text", "It reads strangers’ text, which may give it orders"],
  ["private_data", "It reads private data"],
  ["way_out", "It sends that out"],
] as const;

export function Leaks() {
  const { input, output: scan } = toolScan.value;
  const { output: found, error } = leaks.value;
  const isAdded = servers.value.some(({ tools }) => tools === input?.tools);
  return (
    <section class="card" aria-labelledby="together-title" data-drop="together">
      <div class="bar">
        <h2 id="together-title">Servers used together</h2>
        <span class="gap" />
        {input && scan && !isAdded && (
          <Button look="small" onClick={() => addServer(scan.server.name, input.tools)}>
            Add the server above
          </Button>
        )}
        <FileButton onFiles={addServerFiles} takesSeveral>
          Add lists
        </FileButton>
      </div>
      <div class="body">
        <ul class="chips">
          {servers.value.map((server, index) => (
            <li key={index}>
              <Button label={`Remove ${server.label}`} onClick={() => removeServer(server)}>
                <Text most={30}>{server.label}</Text> ✕
              </Button>
            </li>
          ))}
        </ul>
        {servers.value.length < 2 && (
          <p class="muted">
            Add two or more servers that one agent uses, to see whether it can be made to leak.
          </p>
        )}
        {error && <Failure>{error}</Failure>}
        {found?.exist === false && (
          <p class="note allow">
            No path was found: under the recommended policies, these servers do not have all three
            of private data, strangers’ text and a way out.
          </p>
        )}
        {found?.exist && <Paths found={found} />}
        {found && (
          <Checkbox value={recommendsApprovals}>Have a person decide, in place of denying</Checkbox>
        )}
        {found?.exist && <Draft config={found.config} />}
      </div>
    </section>
  );
}

function Paths({ found }: { found: Found }) {
  return (
    <>
      <p class="note deny">
        An agent with these servers can be made to leak, by any one tool of each kind.
      </p>
      <ol class="leak-path">
        {ROLES.map(([role, title], index) => (
          <li key={role}>
            <h3>
              {index + 1}. {title}
            </h3>
            {found[role].map(([server, tools]) => (
              <p key={server}>
                <b>{server}:</b>{" "}
                <code>
                  <Text>{tools.join(", ")}</Text>
                </code>
              </p>
            ))}
          </li>
        ))}
      </ol>
    </>
  );
}

function Draft({ config }: { config: string }) {
  const policies = members(member(members(config), "policies")) ?? [];
  const rules = object(policies.map(([name, it]) => [name, member(members(it), "tools") ?? "{}"]));
  return (
    <>
      <p class="muted">
        These rules note the first two kinds, and close every way out while both notes stand. The
        config adds them to each server’s recommended policy.
      </p>
      <Code label="The rules that cut the paths" text={indent(rules)} />
      <div class="row">
        <Button look="primary" onClick={() => download(CONFIG, config)}>
          Download {CONFIG}
        </Button>
      </div>
      <p class="muted">
        Check each server’s <code>url</code> and <code>headers</code>, and give the gateway a{" "}
        <code>TOOLWEIR_SECRET</code>. The agent’s token is not stored, so keep it now:
      </p>
      <Code label="The agent’s token" text={token} />
    </>
  );
}
