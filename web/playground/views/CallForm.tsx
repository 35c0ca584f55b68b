// A form for a tool's arguments. It holds nothing itself, and edits the message's text.

import { useMemo, useState } from "preact/hooks";
import type { Field } from "../../../wasm/playground/package/types.ts";
import { Button, TextField } from "../../shared/controls.tsx";
import { compact, isJson, member, withMember } from "../../shared/json.ts";
import { Text } from "../../shared/parts.tsx";
import { callBody, type ToolCall, withArguments } from "../message.ts";
import { editMessage, tryMessage } from "../state/calls.ts";
import { knownTools, selectedOutcome, toolNames } from "../state/results.ts";
import { message } from "../state/store.ts";

/** A longer menu is of no use. The table of tools has a search, and reaches them all. */
const MAX_TOOLS = 300;
const MAX_FIELDS = 60;

/** Puts a call of this tool in the form, with a value for each argument that its schema requires. */
export function tryTool(tool: string): void {
  const required = knownTools.value.get(tool)?.fields.filter((field) => field.required) ?? [];
  const body = callBody({ tool, args: required.map(({ name, example }) => [name, example]) });
  tryMessage({ ...message.value, body });
}

export function CallForm({ call }: { call: ToolCall | undefined }) {
  return (
    <>
      <ToolChoice call={call} />
      {call ? (
        <Arguments key={call.tool} call={call} />
      ) : (
        <p class="muted">
          This message is not a call that a form can show. Edit it as JSON-RPC, or choose a tool.
        </p>
      )}
    </>
  );
}

function ToolChoice({ call }: { call: ToolCall | undefined }) {
  const [isTyping, setTyping] = useState(false);
  const options = useMemo(
    () =>
      [...new Set([...toolNames.value.slice(0, MAX_TOOLS), call?.tool ?? ""])].map((name) => (
        <option key={name} value={name}>
          {name.slice(0, 100) || "Choose a tool"}
        </option>
      )),
    [toolNames.value, call?.tool],
  );
  return (
    <div class="row tool-choice">
      {isTyping ? (
        <TextField
          label="Tool"
          value={call?.tool ?? ""}
          onInput={(tool) => editMessage({ body: callBody({ tool, args: call?.args ?? [] }) })}
        />
      ) : (
        <select
          aria-label="Tool"
          value={call?.tool ?? ""}
          onChange={(event) => tryTool(event.currentTarget.value)}
        >
          {options}
        </select>
      )}
      <Button look="link" onClick={() => setTyping(!isTyping)}>
        {isTyping ? "Pick from the list" : "Type a name"}
      </Button>
    </div>
  );
}

function Arguments({ call: { tool, args } }: { call: ToolCall }) {
  const declared = knownTools.value.get(tool)?.fields ?? [];
  // A field stays once it has appeared, or emptying it would take it from under the cursor.
  const [seen] = useState(() => new Set<string>());
  const [added, setAdded] = useState<string | undefined>(undefined);
  for (const [name] of args) seen.add(name);
  for (const { conditions } of declared.length ? [] : (selectedOutcome.value?.trace ?? [])) {
    for (const { condition } of conditions) {
      for (const [, name = ""] of condition.matchAll(/\bargs\.(\w+)/g)) {
        if (selectedOutcome.value?.subject === tool) seen.add(name);
      }
    }
  }
  const others = [...seen].filter((name) => !declared.some((field) => field.name === name));
  const fields = [...declared, ...others.map(undeclared)];

  const set = (name: string, json: string | undefined) =>
    editMessage({ body: withArguments(message.value.body, withMember(args, name, json)) });
  function add(event: Event) {
    event.preventDefault();
    if (added) seen.add(added);
    setAdded(undefined);
  }

  return (
    <div class="fields arguments">
      {fields.slice(0, MAX_FIELDS).map((field) => (
        <Argument
          key={field.name}
          field={field}
          json={member(args, field.name)}
          onChange={(json) => set(field.name, json)}
        />
      ))}
      {fields.length > MAX_FIELDS && <p class="muted whole">Write the others as JSON-RPC.</p>}
      {added === undefined ? (
        <Button look="link add" onClick={() => setAdded("")}>
          + Argument
        </Button>
      ) : (
        <form class="row whole" onSubmit={add}>
          <TextField label="Name of the argument" value={added} onInput={setAdded} />
          <button type="submit">Add</button>
        </form>
      )}
    </div>
  );
}

function undeclared(name: string): Field {
  return { name, kind: null, required: false, description: "", choices: [], example: "" };
}

interface ArgumentProps {
  field: Field;
  json: string | undefined;
  onChange(json: string | undefined): void;
}

function Argument({ field, json, onChange }: ArgumentProps) {
  const value = json && compact(json);
  // What was typed stays as it is, spaces and all, for as long as it means the message's value.
  const [typed, setTyped] = useState("");
  const text = encode(field, typed) === value ? typed : decode(field, value);
  const choices = field.kind === "boolean" ? ["true", "false"] : field.choices.slice(0, MAX_TOOLS);
  const isMistyped = field.kind && field.kind !== "string" && value?.startsWith('"');
  const control = choices.length ? (
    <select
      value={value ?? ""}
      onChange={(event) => onChange(event.currentTarget.value || undefined)}
    >
      {[...new Set([...choices, value ?? "", ""])].map((choice) => (
        <option key={choice} value={choice}>
          {decode(field, choice).slice(0, 100) || "(absent)"}
        </option>
      ))}
    </select>
  ) : (
    <input
      value={text}
      placeholder={value ? "" : "(absent)"}
      spellcheck={false}
      autocapitalize="off"
      onInput={({ currentTarget }) => {
        setTyped(currentTarget.value);
        onChange(encode(field, currentTarget.value));
      }}
    />
  );
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: `control` is one.
    <label
      class={
        field.kind === "string" && !choices.length && text.length > 14 ? "field long" : "field"
      }
      title={field.description.slice(0, 300)}
    >
      <span>
        <code>
          <Text most={60}>{field.name}</Text>
        </code>{" "}
        {isMistyped && <span class="flaw">sent as text</span>}
      </span>
      {control}
    </label>
  );
}

/** Anything that is not JSON is sent as a string, which is how a model gets a type wrong. */
function encode({ kind }: Field, text: string): string | undefined {
  if (!text) return undefined;
  return kind !== "string" && isJson(text) ? compact(text) : JSON.stringify(text);
}

function decode({ kind }: Field, json = ""): string {
  if (!json.startsWith('"')) return json;
  const text: string = JSON.parse(json);
  return kind === "string" || !isJson(text) ? text : json;
}
