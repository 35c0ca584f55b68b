// What the policy in the editor lets through that an earlier one stopped, and the reverse.

import type { ComponentChildren } from "preact";
import type { Decision, Witness } from "../../../wasm/playground/package/types.ts";
import { CHANGES } from "../../shared/changes.ts";
import { Button } from "../../shared/controls.tsx";
import { Editor } from "../../shared/editor/Editor.tsx";
import { compact, member, members } from "../../shared/json.ts";
import { Failure, FileButton, Problems, Text } from "../../shared/parts.tsx";
import type { Output } from "../engine/protocol.ts";
import type { Ruling } from "../engine/replay.ts";
import type { Trial } from "../engine/trials.ts";
import { openEarlier } from "../files/open.ts";
import { tryMessage } from "../state/calls.ts";
import { replace, type } from "../state/history.ts";
import { comparison } from "../state/results.ts";
import { earlier, policy } from "../state/store.ts";
import { historyOf } from "../words.ts";
import { Badge } from "./ruling.tsx";

type Diff = NonNullable<Output<"compare">["diff"]>;

export function Compare() {
  const { input, output, error } = comparison.value;
  const isStale = input?.policy !== policy.value || input.earlier !== earlier.value;
  const hasEarlier = earlier.value.trim() !== "";
  const pin = () => replace({ earlier: policy.value }, "Made the current policy the earlier one");
  return (
    <>
      <section class="card" aria-label="Comparison" aria-busy={isStale}>
        {error && <Failure>{error}</Failure>}
        {output?.diff && <Changes diff={output.diff} />}
        {!hasEarlier && (
          <p class="body muted">
            Give an earlier policy below, or use the current one and then edit it.
          </p>
        )}
        {hasEarlier && output && !output.diff && (
          <Failure>{`The ${output.errors ? "earlier " : ""}policy has errors: mend them first.`}</Failure>
        )}
        {hasEarlier && !input && <p class="body muted">Comparing…</p>}
      </section>
      <section class="card earlier" aria-labelledby="earlier-title" data-drop="earlier">
        <div class="bar">
          <h2 id="earlier-title">Earlier policy</h2>
          <span class="gap" />
          <FileButton onFiles={openEarlier}>Open</FileButton>
          <Button look="small" disabled={earlier.value === policy.value} onClick={pin}>
            Use the current one
          </Button>
        </div>
        <Editor
          label="Earlier policy text"
          text={earlier.value}
          onChange={(text) => type("earlier", text)}
        />
        {hasEarlier && output?.errors && <Problems found={output.errors} />}
      </section>
    </>
  );
}

function Changes({ diff }: { diff: Diff }) {
  const [tone, title, meaning] = CHANGES[diff.change];
  return (
    <>
      <div class={`headline ${tone}`}>
        <h2>{title}</h2>
        <p>{meaning}</p>
      </div>
      <ul class="changes">
        {diff.first.map((change) => (
          <Entry key={`${change.kind} ${change.entry.name}`} {...change} />
        ))}
        {diff.total > diff.first.length && (
          <li class="muted">
            and {diff.total - diff.first.length} more, which toolweir diff lists
          </li>
        )}
      </ul>
    </>
  );
}

function Entry({ kind, entry, trials }: Diff["first"][number]) {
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
      {trials.found.map((trial, index) => (
        <TrialCall key={index} {...trial} />
      ))}
      {trials.unplayed.map((witness, index) => (
        <WitnessCall key={index} {...witness} />
      ))}
    </li>
  );
}

function TrialCall({ after, message, old, new: now }: Trial) {
  const about = [message.caller, message.claims, after.length > 0 && historyOf(after)];
  return (
    <Example body={message.body} about={about} old={old} now={now}>
      <Button look="small" onClick={() => tryMessage(message, { kind: "apart", after })}>
        Run
      </Button>
    </Example>
  );
}

/** It has no Run, since no calls were found that lead up to it. */
function WitnessCall({ message, caller, claims, time, notes = [], old, new: now }: Witness) {
  const plain = (decision: Decision) => ({ decision, enforced: decision });
  const about = [caller, claims, time, ...notes];
  return <Example body={message} about={about} old={plain(old)} now={plain(now)} />;
}

interface ExampleProps {
  body: string;
  about: (string | false | null | undefined)[];
  old: Ruling;
  now: Ruling;
  children?: ComponentChildren;
}

function Example({ body, about, old, now, children }: ExampleProps) {
  const params = member(members(body), "params") ?? body;
  const args = compact(member(members(params), "arguments") ?? params);
  return (
    <div class="witness">
      <code>
        <Text most={240}>{[args, ...about].filter(Boolean).join(" · ")}</Text>
      </code>
      <span class="row">
        <Badge ruling={old} />
        <span aria-hidden="true">→</span>
        <span class="offscreen">before, and now</span>
        <Badge ruling={now} />
        {children}
      </span>
    </div>
  );
}
