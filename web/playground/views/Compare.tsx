// What the policy in the editor lets through that an earlier one stopped, and the reverse.

import type { Change, Diff, DiffEntry, Witness } from "../../../wasm/playground/package/types.ts";
import { Button } from "../../shared/controls.tsx";
import { Editor } from "../editor/Editor.tsx";
import { openPolicy } from "../files/open.ts";
import { compact, indent, member, members } from "../json.ts";
import { comparison } from "../state/results.ts";
import { earlier, policy, replace, tryMessage } from "../state/store.ts";
import { plainMessage } from "../state/work.ts";
import { Badge, Failure, FileButton, Problems, Text } from "./parts.tsx";

const MAX_ENTRIES = 100;
const CHANGES: Record<Change, [tone: string, title: string, meaning: string]> = {
  same: ["", "Same", "Every call is decided as before."],
  stricter: ["allow", "Stricter", "Less gets through, and it is proved that nothing new does."],
  looser: ["deny", "Looser", "More gets through, and all that did still does."],
  mixed: ["approve", "Mixed", "Some calls that were stopped get through, and the reverse."],
  unknown: ["refuse", "Unknown", "In one direction there is neither a proof nor an example."],
};

export function Compare() {
  const { input, output, error } = comparison.value;
  const isStale = input?.policy !== policy.value || input.earlier !== earlier.value;
  const pin = () => replace({ earlier: policy.value }, "Edits are now compared with this version.");
  return (
    <>
      <section class="card" aria-label="Comparison" aria-busy={isStale}>
        {error && <Failure>{error}</Failure>}
        {output?.diff && <Changes diff={output.diff} />}
        {output && !output.diff && (
          <Failure>{`The ${output.errors ? "earlier " : ""}policy has errors: mend them first.`}</Failure>
        )}
        {!input && <p class="body muted">Comparing…</p>}
      </section>
      <section class="card earlier" aria-labelledby="earlier-title" data-drop="earlier">
        <div class="bar">
          <h2 id="earlier-title">Earlier policy</h2>
          <span class="gap" />
          <FileButton onFiles={(files) => openPolicy(files, "earlier")}>Open</FileButton>
          <Button look="small" disabled={earlier.value === policy.value} onClick={pin}>
            Use the current one
          </Button>
        </div>
        <Editor
          label="Earlier policy text"
          text={earlier.value}
          onChange={(text) => {
            earlier.value = text;
          }}
        />
        {output?.errors && <Problems found={output.errors} />}
      </section>
    </>
  );
}

function Changes({ diff }: { diff: Diff }) {
  const [tone, title, meaning] = CHANGES[diff.change];
  const kinds = ["tools", "resources", "prompts", "methods", "settings"] as const;
  const changed = kinds
    .flatMap((kind) => diff[kind].map((entry) => ({ kind, entry })))
    .filter(({ entry }) => entry.change !== "same" || entry.limits.length + entry.notes.length > 0);
  return (
    <>
      <div class={`headline ${tone}`}>
        <h2>{title}</h2>
        <p>{meaning}</p>
      </div>
      <ul class="changes">
        {changed.slice(0, MAX_ENTRIES).map(({ kind, entry }) => (
          <Entry key={`${kind} ${entry.name}`} kind={kind} entry={entry} />
        ))}
        {changed.length > MAX_ENTRIES && (
          <li class="muted">and {changed.length - MAX_ENTRIES} more, which toolweir diff lists</li>
        )}
      </ul>
    </>
  );
}

function Entry({ kind, entry }: { kind: string; entry: DiffEntry }) {
  const [tone, title] = CHANGES[entry.change];
  const limits = entry.limits.map(({ old, new: now, restarts }) => {
    const change = old && now ? `${old} → ${now}` : old ? `${old} is gone` : `${now} is new`;
    return `Limit: ${change}${restarts ? ", and its counter starts again" : ""}`;
  });
  return (
    <li>
      <h3 class="row">
        <code>
          <Text most={120}>{entry.name}</Text>
        </code>
        {kind !== "tools" && <span class="muted">{kind}</span>}
        <span class={`badge ${tone}`}>{title}</span>
      </h3>
      {[...limits, ...entry.notes].map((note) => (
        <p key={note} class="muted">
          <Text>{note}</Text>
        </p>
      ))}
      {entry.witnesses.map((witness, index) => (
        <WitnessCall key={index} witness={witness} />
      ))}
    </li>
  );
}

function WitnessCall({ witness }: { witness: Witness }) {
  const { message, caller, claims, time, notes = [] } = witness;
  const params = member(members(message), "params") ?? message;
  const sender = { caller: caller ?? "", claims: claims ?? "" };
  const run = () => tryMessage({ ...plainMessage(indent(message)), ...sender }, "alone");
  return (
    <div class="witness">
      <code>
        <Text most={240}>
          {[compact(member(members(params), "arguments") ?? params), caller, claims, time, ...notes]
            .filter(Boolean)
            .join(" · ")}
        </Text>
      </code>
      <span class="row">
        <Badge decision={witness.old} />
        <span aria-hidden="true">→</span>
        <span class="offscreen">before, and now</span>
        <Badge decision={witness.new} />
        {/* A call that runs alone has no notes, and the time at which timelines start. */}
        {time === undefined && notes.length === 0 && (
          <Button look="small" onClick={run}>
            Run
          </Button>
        )}
      </span>
    </div>
  );
}
