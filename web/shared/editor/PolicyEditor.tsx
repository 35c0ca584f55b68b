// The editor of a policy, with completion and marks. All that it shows comes in as props.

import { type EditorView, placeholder } from "@codemirror/view";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Diagnostic, Span } from "../../../wasm/playground/package/types.ts";
import { completion, type Vocabulary } from "./completion.ts";
import { Editor } from "./Editor.tsx";
import { bringIntoView, markDeciding, markProblems, marks, reveal } from "./marks.ts";

const OUTLINE = `# Type or paste a policy, such as:
version: 1
default: deny
tools:
  get_quote: {}
  place_order:
    rate_limit: 3/hour`;

/**
 * The engine answers later than the keys, and offsets are good only for the text that it read. So
 * each finding comes with that text, and is drawn only while the editor holds the same.
 */
interface Props {
  /** With LF line ends. */
  text: string;
  onChange(text: string): void;
  vocabulary: Vocabulary;
  problems: { text: string | undefined; found: Diagnostic[] };
  /** The rule that decides a call, and its colour as a class of the theme. */
  deciding?: { text: string | undefined; rule: string; span: Span | undefined; tone: string };
  /** The cursor goes here whenever this is a new object. */
  revealed?: Span;
}

export function PolicyEditor({ text, onChange, vocabulary, problems, deciding, revealed }: Props) {
  const view = useRef<EditorView | undefined>(undefined);
  const latest = useRef(vocabulary);
  latest.current = vocabulary;
  const extensions = useMemo(
    () => [marks, completion(() => latest.current), placeholder(OUTLINE)],
    [],
  );

  useLayoutEffect(() => {
    if (view.current && problems.text === text) markProblems(view.current, problems.found);
  }, [problems, problems.text === text]);

  const lastRule = useRef("");
  useLayoutEffect(() => {
    if (!view.current || deciding?.text !== text) return;
    const { rule, span, tone } = deciding;
    markDeciding(view.current, span, tone);
    // The editor is never scrolled while the user types in it.
    if (span && rule !== lastRule.current && !view.current.hasFocus) {
      bringIntoView(view.current, span);
    }
    lastRule.current = rule;
  }, [deciding, deciding?.text === text]);

  const lastRevealed = useRef(revealed);
  useLayoutEffect(() => {
    if (view.current && revealed && revealed !== lastRevealed.current) {
      reveal(view.current, revealed);
    }
    lastRevealed.current = revealed;
  }, [revealed]);

  return (
    <Editor
      label="Policy text"
      text={text}
      onChange={onChange}
      extensions={extensions}
      viewRef={view}
    />
  );
}
