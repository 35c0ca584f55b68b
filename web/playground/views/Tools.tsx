// A server's tools: where they come from, how risky they are, and a policy to start from.

import { computed, signal } from "@preact/signals";
import type { Grade, Scan } from "../../../wasm/playground/package/types.ts";
import { Button } from "../../shared/controls.tsx";
import { plural } from "../../shared/format.ts";
import { member, members } from "../../shared/json.ts";
import { Checkbox, Code, Failure, FileButton, SignalField, Text } from "../../shared/parts.tsx";
import { ToolTable } from "../../shared/tools/ToolTable.tsx";
import { isScanning, openTools, openToolsFile, removeTools } from "../files/open.ts";
import { openCatalogue } from "../state/catalogue.ts";
import { adopt, setRules, treat } from "../state/edits.ts";
import { played, table, toolScan } from "../state/results.ts";
import { policy, recommendedBudget, recommendsApprovals, tools } from "../state/store.ts";
import { AgentsList } from "./AgentsList.tsx";
import { tryTool } from "./CallForm.tsx";
import { Catalogue, GRADE_TONES } from "./Catalogue.tsx";
import { Leaks } from "./Leaks.tsx";

const CATEGORIES = ["Read", "Write", "Execute", "Destructive", "Financial", "Other"];
const MAX_NOTES = 5;

/** It is kept here so that it outlasts a visit to another tab. */
const typedList = signal("");

const recommended = computed(
  () => new Map(members(member(members(toolScan.value.output?.policy), "tools"))),
);

export function Tools() {
  const { output: scan, error } = toolScan.value;
  return (
    <>
      <Source />
      <Catalogue />
      {error && <Failure>{`The tool list cannot be read: ${error}`}</Failure>}
      {scan && <ScanSummary scan={scan} />}
      {scan && <Table scan={scan} />}
      {scan && <AgentsList total={scan.tools.length} />}
      <Leaks />
    </>
  );
}

function Table({ scan }: { scan: Scan }) {
  const { input, output, error } = table.value;
  const rows = scan.tools.map((tool, index) => ({
    tool,
    standing: input?.names[index] === tool.name ? output?.standings[index] : undefined,
    drift: output?.drift?.get(tool.name),
    recommended: recommended.value.get(tool.name),
  }));
  const flaw = policy.value.trim()
    ? "The policy has errors: mend them first."
    : "There is no policy yet. Type one, or use the recommended one.";
  return (
    <ToolTable
      key={toolScan.value.input?.tools}
      rows={rows}
      error={error && (played.value ? error : flaw)}
      onTreat={treat}
      onSetRules={setRules}
      onTry={tryTool}
    />
  );
}

function Source() {
  const typed = typedList.value;
  async function load(text: string) {
    if (await openTools(text)) typedList.value = "";
  }
  function onPaste(event: ClipboardEvent) {
    if (typed) return;
    // A text area takes seconds to lay out a few megabytes, so they never enter it.
    event.preventDefault();
    void load(event.clipboardData?.getData("text") ?? "");
  }
  return (
    <section class="card body source" aria-label="Your server’s tools">
      <textarea
        rows={typed ? 5 : 1}
        aria-label="A tools/list result"
        placeholder={isScanning.value ? "Reading the list…" : "Paste or drop a tools/list result"}
        spellcheck={false}
        value={typed}
        onPaste={onPaste}
        onInput={(event) => {
          typedList.value = event.currentTarget.value;
        }}
      />
      <div class="row">
        {typed && (
          <Button look="primary small" onClick={() => load(typed)}>
            Load
          </Button>
        )}
        <FileButton onFiles={openToolsFile}>Open a list</FileButton>
        <FileButton onFiles={openCatalogue} isFolder>
          Open a catalogue
        </FileButton>
        {tools.value && (
          <Button look="small quiet" onClick={removeTools}>
            Remove the list
          </Button>
        )}
      </div>
    </section>
  );
}

function ScanSummary({ scan }: { scan: Scan }) {
  const { name, version, grade, score, flags, notes } = scan.server;
  const counts = CATEGORIES.map((category) => {
    return { category, count: scan.tools.filter((tool) => tool.category === category).length };
  }).filter(({ count }) => count > 0);
  const flagged = scan.tools.filter((tool) => tool.flags.length > 0).length;
  const remarks = [...flags, ...notes];
  return (
    <section class="card body record" aria-label="Risk record">
      <div class="row">
        <GradeMark grade={grade} />
        <div>
          <h2>
            <Text most={80}>{version ? `${name} ${version}` : name}</Text>
          </h2>
          <p class="muted">
            Risk {score} of 100 · {plural(scan.tools.length, "tool")}
          </p>
          <p class="muted small">
            {counts.map(({ category, count }) => `${count} ${category.toLowerCase()}`).join(", ")}
          </p>
        </div>
        <span class="gap" />
        <Button
          look="primary"
          disabled={policy.value === scan.policy}
          onClick={() => adopt(scan.policy, "recommended policy")}
        >
          Use the recommended policy
        </Button>
      </div>
      {scan.ready_policy && <ReadyPolicy text={scan.ready_policy} />}
      {flagged > 0 && <p class="note deny">Suspect text in {plural(flagged, "tool")}.</p>}
      {remarks.slice(0, MAX_NOTES).map((remark) => (
        <p key={remark} class="note approve">
          <Text>{remark}</Text>
        </p>
      ))}
      {remarks.length > MAX_NOTES && <p class="muted">and {remarks.length - MAX_NOTES} more</p>}
      <details>
        <summary>The recommended policy</summary>
        {!scan.is_record && (
          <Checkbox value={recommendsApprovals}>Ask a person, where it would deny</Checkbox>
        )}
        {!scan.is_record && scan.tools.some((tool) => tool.cap) && (
          <SignalField
            label="Budget for any 24 hours"
            placeholder="50000, or 500 USD"
            value={recommendedBudget}
          />
        )}
        {scan.budget_problem && <Failure>{`No budget is used: ${scan.budget_problem}.`}</Failure>}
        <Code label="Recommended policy" text={scan.policy} />
      </details>
    </section>
  );
}

function ReadyPolicy({ text }: { text: string }) {
  return (
    <div class="row">
      <span class="muted">A policy was written for this very server.</span>
      <Button
        look="small"
        disabled={policy.value === text}
        onClick={() => adopt(text, "ready policy")}
      >
        Use the ready policy
      </Button>
    </div>
  );
}

function GradeMark({ grade }: { grade: Grade }) {
  return (
    <span class={`grade ${GRADE_TONES[grade]}`}>
      <span class="offscreen">Grade </span>
      {grade}
    </span>
  );
}
