// CodeMirror, for JSON or YAML, as a controlled component.

import { closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import {
  bracketMatching,
  HighlightStyle,
  indentOnInput,
  StreamLanguage,
  syntaxHighlighting,
} from "@codemirror/language";
import { json } from "@codemirror/legacy-modes/mode/javascript";
import { search, searchKeymap } from "@codemirror/search";
import { Annotation, Compartment, EditorState, type Extension } from "@codemirror/state";
import { EditorView, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { useLayoutEffect, useRef } from "preact/hooks";
import { isJsonLike } from "./position.ts";

const LANGUAGES = { json: StreamLanguage.define(json), yaml: yaml() };
const language = new Compartment();
const fromOutside = Annotation.define<boolean>();

const colours = HighlightStyle.define([
  { tag: [tags.propertyName, tags.definition(tags.propertyName)], class: "code-key" },
  { tag: [tags.string, tags.content], class: "code-string" },
  { tag: [tags.number, tags.atom, tags.bool, tags.null], class: "code-number" },
  { tag: tags.comment, class: "code-comment" },
]);

const BASICS = [
  lineNumbers(),
  history(),
  highlightSpecialChars(),
  indentOnInput(),
  bracketMatching(),
  closeBrackets(),
  search({ top: true }),
  syntaxHighlighting(colours),
  // Tab is left to the browser, so that the keyboard can leave the editor.
  keymap.of([...closeBracketsKeymap, ...defaultKeymap, ...searchKeymap, ...historyKeymap]),
];

interface Props {
  label: string;
  text: string;
  onChange(text: string): void;
  /** Only the first value of this is used. */
  extensions?: Extension;
  /** Called once; the function that it returns is called when the editor is removed. */
  onReady?(view: EditorView): () => void;
}

export function Editor({ label, text, onChange, extensions = [], onReady }: Props) {
  const parent = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView | undefined>(undefined);
  const held = useRef(text);

  useLayoutEffect(() => {
    const editor = new EditorView({
      parent: parent.current ?? undefined,
      doc: text,
      extensions: [
        BASICS,
        extensions,
        language.of(languageOf(text)),
        EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
        EditorState.transactionExtender.of(({ startState, newDoc }) => {
          const wanted = languageOf(newDoc.sliceString(0, 200));
          const isSet = language.get(startState) === wanted;
          return isSet ? null : { effects: language.reconfigure(wanted) };
        }),
        EditorView.updateListener.of(({ docChanged, transactions, state }) => {
          if (!docChanged || transactions.some((it) => it.annotation(fromOutside))) return;
          held.current = state.doc.toString();
          onChange(held.current);
        }),
      ],
    });
    view.current = editor;
    const leave = onReady?.(editor);
    return () => {
      leave?.();
      editor.destroy();
    };
  }, []);

  useLayoutEffect(() => {
    if (text === held.current) return;
    const changes = difference(held.current, text);
    held.current = text;
    view.current?.dispatch({
      changes,
      annotations: fromOutside.of(true),
      effects: EditorView.scrollIntoView(changes.from, { yMargin: 60 }),
    });
  }, [text]);

  return <div class="editor" ref={parent} />;
}

function languageOf(text: string) {
  return LANGUAGES[isJsonLike(text) ? "json" : "yaml"];
}

/** Only what differs is replaced, so that the cursor stays, and undo takes back just that. */
function difference(old: string, text: string) {
  const most = Math.min(old.length, text.length);
  let from = 0;
  let tail = 0;
  while (from < most && old[from] === text[from]) from++;
  while (tail < most - from && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  return { from, to: old.length - tail, insert: text.slice(from, text.length - tail) };
}
