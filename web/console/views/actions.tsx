// Buttons that send something, and the line that says what came of it. Neither ever changes its
// size, so that no control moves under a pointer that is on its way.

import type { ComponentChildren, Ref } from "preact";
import type { Action } from "../hooks.ts";
import { Sentence } from "./parts.tsx";

interface SendButtonProps {
  children: string;
  /** Whether its request is under way. */
  isBusy: boolean;
  /** Without this, it submits its form. */
  onClick?(): void;
  /** It stays in its place, and keeps the keyboard's focus. */
  isOff?: boolean;
  /** Class names, such as `primary`. */
  look?: string;
  label?: string;
}

export function SendButton({ children, isBusy, onClick, isOff, look, label }: SendButtonProps) {
  return (
    <button
      type={onClick ? "button" : "submit"}
      class={look}
      aria-label={label}
      aria-busy={isBusy}
      aria-disabled={isOff}
      // The second click of a double click is meant for what was there at the first.
      onClick={(event) => (isOff || event.detail > 1 ? event.preventDefault() : onClick?.())}
    >
      {children}
    </button>
  );
}

interface StatusLineProps {
  action: Action;
  /** What it says unless the action is under way or has failed. */
  children?: ComponentChildren;
  lineRef?: Ref<HTMLParagraphElement>;
}

/** Text that is too long for it scrolls, so the keyboard can reach it. */
export function StatusLine({ action: { isBusy, error }, children, lineRef }: StatusLineProps) {
  const failure = !!error && (
    <span class="problem">
      <Sentence of={error} />
    </span>
  );
  return (
    <p ref={lineRef} class="status" role="status" tabIndex={failure || children ? 0 : -1}>
      <span>
        {isBusy ? "Sending…" : failure} {!isBusy && children}
      </span>
    </p>
  );
}

/** Ends a list that has more to show. A failure is told beside the button, and so is in view. */
export function More(props: { action: Action; onClick(): void; children: string; note?: string }) {
  return (
    <div class="more">
      <SendButton isBusy={props.action.isBusy} onClick={props.onClick}>
        {props.children}
      </SendButton>
      <StatusLine action={props.action}>{props.note}</StatusLine>
    </div>
  );
}
