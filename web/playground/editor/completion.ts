// Completion, from the engine's JSON Schema and the tools that are loaded.

import type { Completion, CompletionContext, CompletionResult } from "@codemirror/autocomplete";
import type { EditorView } from "@codemirror/view";
import { knownTools, schema, toolNames } from "../state/results.ts";
import { isJsonLike, type Position, positionAfter } from "./position.ts";

interface Schema {
  $ref?: string;
  $defs?: Record<string, Schema>;
  definitions?: Record<string, Schema>;
  anyOf?: Schema[];
  oneOf?: Schema[];
  allOf?: Schema[];
  type?: string | string[];
  description?: string;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  enum?: unknown[];
  const?: unknown;
  examples?: unknown[];
}

interface Suggestion {
  value: unknown;
  isKey: boolean;
  info?: string;
}

/** The keys whose values are names of tools. */
const TOOL_LISTS = ["hide", "except", "tools", "void_after"];
const PATHS = ["path", "value_from", "increment_from", "per", "key"];

export function complete(context: CompletionContext): CompletionResult | null {
  const word = context.matchBefore(/"?(?:[\w$.*][\w$.*/-]*)?/);
  const root = schema.value.output;
  if (!word || !root || (!word.text && !context.explicit)) return null;
  const before = context.state.sliceDoc(0, word.from);
  const line = before.slice(before.lastIndexOf("\n") + 1).replace(/"(?:[^"\\]|\\.)*"/g, "");
  if (/"|(^|\s)(#|\/\/)/.test(line)) return null;

  const isQuoted = word.text.startsWith('"');
  const needsQuotes = isQuoted || isJsonLike(before);
  const offers = suggestionsAt(root, positionAfter(before));
  const options = [...new Map(offers.map((offer) => [String(offer.value), offer]))].map(
    ([label, offer]): Completion => ({
      label,
      info: offer.info,
      apply: (view, _, from, to) => insert(view, offer, needsQuotes, from - Number(isQuoted), to),
    }),
  );
  return { from: word.from + Number(isQuoted), options, validFor: /^[\w$.*/-]*$/ };
}

function insert(
  view: EditorView,
  offer: Suggestion,
  needsQuotes: boolean,
  from: number,
  to: number,
) {
  const { value, isKey } = offer;
  const isBare = !needsQuotes && /^[a-z][\w.]*$/i.test(String(value));
  const after = view.state.sliceDoc(to, view.state.doc.lineAt(to).to);
  const rest = (view.state.sliceDoc(from, from + 1) === '"' ? /^\w*"?/ : /^\w*/).exec(after);
  const replaced = rest?.[0].length ?? 0;
  const colon = isKey && !/^\s*:/.test(after.slice(replaced)) ? ": " : "";
  const text = (isBare ? String(value) : JSON.stringify(value)) + colon;
  view.dispatch({
    changes: { from, to: to + replaced, insert: text },
    selection: { anchor: from + text.length },
    userEvent: "input.complete",
  });
}

function suggestionsAt(root: Schema, { path, wants }: Position): Suggestion[] {
  const here = path.reduce(
    (schemas, step) => schemas.flatMap((it) => alternatives(root, child(it, step))),
    alternatives(root, root),
  );
  const keys = here.flatMap(({ properties = {} }) =>
    Object.entries(properties).map(([value, property]) => {
      const info = alternatives(root, property).find((it) => it.description)?.description;
      return { value, isKey: true, info };
    }),
  );
  const values = here.flatMap((it) => {
    const given = it.enum ?? (it.const === undefined ? it.examples : [it.const]);
    const all = given ?? (it.type === "boolean" ? [true, false] : []);
    return all.map((value) => ({ value, isKey: false, info: it.description }));
  });
  const offers = [...keys, ...values, ...namesAt(path)];
  return offers.filter(({ isKey }) => wants === "either" || isKey === (wants === "key"));
}

/** Suggests this server's tools and their arguments, which the policy's schema cannot know. */
function namesAt(path: Position["path"]): Suggestion[] {
  const key = path.findLast((step) => step !== null) ?? "";
  const isKey = path.length === 1 && (key === "tools" || key === "pins");
  if (isKey || TOOL_LISTS.includes(key)) {
    const info = (name: string) => knownTools.value.get(name)?.description.slice(0, 300);
    return toolNames.value.map((value) => ({ value, isKey, info: info(value) || undefined }));
  }
  if (!PATHS.includes(key)) return [];
  const names = path[0] === "tools" ? (path[1] ?? "").split(",") : [];
  const fields = names.flatMap((name) => knownTools.value.get(name.trim())?.fields ?? []);
  return [
    ...fields.map(({ name, description }) => ({
      value: /^\w+$/.test(name) ? `args.${name}` : `args[${JSON.stringify(name)}]`,
      isKey: false,
      info: description.slice(0, 300) || undefined,
    })),
    ...["caller.id", "caller.claims.sub"].map((value) => ({ value, isKey: false })),
  ];
}

function child({ items, properties = {}, additionalProperties }: Schema, step: string | null) {
  if (step === null) return items;
  if (Object.hasOwn(properties, step)) return properties[step];
  return typeof additionalProperties === "object" ? additionalProperties : undefined;
}

/** A schema, and all that it refers to or combines. */
function alternatives(root: Schema, schema: Schema | undefined): Schema[] {
  if (!schema) return [];
  const { $ref, anyOf = [], oneOf = [], allOf = [] } = schema;
  const named = (root.$defs ?? root.definitions)?.[$ref?.split("/").at(-1) ?? ""];
  return [schema, ...[named, ...anyOf, ...oneOf, ...allOf].flatMap((it) => alternatives(root, it))];
}
