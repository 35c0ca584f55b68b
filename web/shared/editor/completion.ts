// Completion, from the engine's JSON Schema and the tools that are loaded.

import {
  acceptCompletion,
  autocompletion,
  type Completion,
  type CompletionContext,
  type CompletionResult,
  moveCompletionSelection,
} from "@codemirror/autocomplete";
import type { Extension } from "@codemirror/state";
import { type EditorView, keymap } from "@codemirror/view";
import type { ScannedTool } from "../../../wasm/playground/package/types.ts";
import { isJsonLike, type Position, positionAfter } from "./position.ts";

/** What there is to suggest. */
export interface Vocabulary {
  /** The JSON Schema of a policy, once it is known. */
  schema: object | undefined;
  toolNames: string[];
  /** The tools whose descriptions and arguments are known, by name. */
  tools: Map<string, ScannedTool>;
}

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

/**
 * Nothing is selected until the typist chooses, so Enter always ends the line as it was typed. Tab
 * takes the best suggestion.
 */
export function completion(vocabulary: () => Vocabulary): Extension {
  const acceptBest = (view: EditorView) =>
    acceptCompletion(view) || (moveCompletionSelection(true)(view) && acceptCompletion(view));
  return [
    autocompletion({
      override: [(context) => complete(context, vocabulary())],
      icons: false,
      selectOnOpen: false,
      interactionDelay: 0,
    }),
    keymap.of([{ key: "Tab", run: acceptBest }]),
  ];
}

function complete(context: CompletionContext, vocabulary: Vocabulary): CompletionResult | null {
  const word = context.matchBefore(/"?(?:[\w$.*][\w$.*/-]*)?/);
  const root = vocabulary.schema;
  if (!word || !root || (!word.text && !context.explicit)) return null;
  const before = context.state.sliceDoc(0, word.from);
  const line = before.slice(before.lastIndexOf("\n") + 1).replace(/"(?:[^"\\]|\\.)*"/g, "");
  if (/"|(^|\s)(#|\/\/)/.test(line)) return null;

  const isQuoted = word.text.startsWith('"');
  const needsQuotes = isQuoted || isJsonLike(before);
  const offers = suggestionsAt(root, vocabulary, positionAfter(before));
  // A list that stayed open on a finished value would take the arrow keys.
  const isFinished = (text: string) =>
    !context.explicit && offers.some(({ value, isKey }) => !isKey && String(value) === text);
  if (isFinished(word.text)) return null;
  const options = [...new Map(offers.map((offer) => [String(offer.value), offer]))].map(
    ([label, offer]): Completion => ({
      label,
      info: offer.info,
      apply: (view, _, from, to) => insert(view, offer, needsQuotes, from - Number(isQuoted), to),
    }),
  );
  const validFor = (text: string) => /^[\w$.*/-]*$/.test(text) && !isFinished(text);
  return { from: word.from + Number(isQuoted), options, validFor };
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

function suggestionsAt(
  root: Schema,
  vocabulary: Vocabulary,
  { path, wants }: Position,
): Suggestion[] {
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
  const offers = [...keys, ...values, ...namesAt(path, vocabulary)];
  return offers.filter(({ isKey }) => wants === "either" || isKey === (wants === "key"));
}

/** Suggests this server's tools and their arguments, which the policy's schema cannot know. */
function namesAt(path: Position["path"], { toolNames, tools }: Vocabulary): Suggestion[] {
  const key = path.findLast((step) => step !== null) ?? "";
  const isKey = path.length === 1 && (key === "tools" || key === "pins");
  if (isKey || TOOL_LISTS.includes(key)) {
    const info = (name: string) => tools.get(name)?.description.slice(0, 300);
    return toolNames.map((value) => ({ value, isKey, info: info(value) || undefined }));
  }
  if (!PATHS.includes(key)) return [];
  const names = path[0] === "tools" ? (path[1] ?? "").split(",") : [];
  const fields = names.flatMap((name) => tools.get(name.trim())?.fields ?? []);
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
