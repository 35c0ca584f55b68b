// CodeMirror, for JSON or YAML, as a controlled component.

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
import { difference } from "./difference.ts";
import { tabIndentation, yamlIndentation } from "./indentation.ts";
import { isJsonLike } from "./position.ts";

const LANGUAGES = { json: StreamLanguage.define(json), yaml: [yaml(), yamlIndentation] };
const language = new Compartment();
const fromOutside = Annotation.define<boolean>();

const colours = HighlightStyle.define([
  { tag: [tags.propertyName, tags.definition(tags.propertyName)], class: "code-key" },
  { tag: [tags.string, tags.content], class: "code-string" },
  { tag: [tags.number, tags.atom, tags.bool, tags.null], class: "code-number" },
  { tag: tags.comment, class: "code-comment" },
]);

/** Brackets and quotes are not closed for the typist, so a text that is typed out arrives as it is. */
const BASICS = [
  lineNumbers(),
  history(),
  highlightSpecialChars(),
  indentOnInput(),
  bracketMatching(),
  search({ top: true }),
  syntaxHighlighting(colours),
  tabIndentation,
  keymap.of([...defaultKeymap, ...searchKeymap, ...historyKeymap]),
];

interface Props {
  label: string;
  text: string;
  onChange(text: string): void;
  /** Only the first value of this is used. */
  extensions?: Extension;
  viewRef?: { current: EditorView | undefined };
}

export function Editor({ label, text, onChange, extensions = [], viewRef }: Props) {
  const parent = useRef<HTMLDivElement>(null);
  const ownRef = useRef<EditorView | undefined>(undefined);
  const view = viewRef ?? ownRef;
  const report = useRef(onChange);
  report.current = onChange;
  const held = useRef(text);

  useLayoutEffect(() => {
    const editor = new EditorView({
      parent: parent.current ?? undefined,
      doc: text,
      extensions: [
        extensions,
        BASICS,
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
          report.current(held.current);
        }),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, []);

  useLayoutEffect(() => {
    if (text === held.current) return;
    // Only what differs is replaced, so that the cursor stays, and undo takes back just that.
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
