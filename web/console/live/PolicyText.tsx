// A policy's text. It is a plain text area, so that the console stays small enough to be built into
// every gateway, and Tab moves on as it does anywhere else.

import { useLayoutEffect, useRef } from "preact/hooks";
import type { Span } from "../../../wasm/playground/package/types.ts";

/** How many lines stay in view above one that is revealed. */
const CONTEXT_LINES = 3;

interface Props {
  text: string;
  /** Without this, the text is only read. */
  onChange: ((text: string) => void) | undefined;
  /** This is selected whenever it is a new object. */
  revealed: Span | null;
}

export function PolicyText({ text, onChange, revealed }: Props) {
  const area = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    const element = area.current;
    if (!element || !revealed) return;
    element.focus({ preventScroll: true });
    element.setSelectionRange(revealed.from, revealed.to);
    const line = text.slice(0, revealed.from).split("\n").length - 1;
    element.scrollTop =
      (line - CONTEXT_LINES) * Number.parseFloat(getComputedStyle(element).lineHeight);
  }, [revealed]);
  return (
    <textarea
      ref={area}
      class="policy-text"
      aria-label="Policy text"
      wrap="off"
      spellcheck={false}
      autocapitalize="off"
      autocomplete="off"
      readOnly={!onChange}
      value={text}
      onInput={(event) => onChange?.(event.currentTarget.value)}
    />
  );
}
