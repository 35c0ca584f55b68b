// Small things that several views show.

import type { Signal } from "@preact/signals";
import { useRef } from "preact/hooks";
import type { Diagnostic, Span } from "../../wasm/playground/package/types.ts";
import { Button, TextField } from "./controls.tsx";
import { amount } from "./format.ts";
import { Visible } from "./Visible.tsx";

const MAX_PROBLEMS = 20;

/** Text that someone else may have written: cut short, and with its invisible characters marked. */
export function Text({ children, most = 600 }: { children: string; most?: number }) {
  const text = children.length > most ? `${children.slice(0, most)}…` : children;
  return <Visible>{text}</Visible>;
}

export function Code({ label, text }: { label: string; text: string }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it.
    <section class="code" aria-label={label} tabIndex={0}>
      <pre>
        <Text most={30_000}>{text}</Text>
      </pre>
    </section>
  );
}

interface RowButtonProps {
  children: string;
  onClick(): void;
  look: string;
  label?: string;
}

/**
 * A button that takes its own row away. The next row then moves under the pointer, so the second
 * click of a double click is ignored.
 */
export function RowButton({ children, onClick, look, label }: RowButtonProps) {
  return (
    <button
      type="button"
      class={look}
      aria-label={label}
      onClick={({ detail }) => detail < 2 && onClick()}
    >
      {children}
    </button>
  );
}

/** The end of a list that is shown a page at a time. */
export function ShowMore(props: { shown: number; of: string; onClick(): void }) {
  return (
    <div class="body row">
      <span class="muted">
        {amount(props.shown)} of {props.of}
      </span>
      <Button look="small" onClick={props.onClick}>
        Show more
      </Button>
    </div>
  );
}

interface SwitchProps<T> {
  label: string;
  options: [value: T, text: string][];
  value: T;
  onChange(value: T): void;
}

/** A row of buttons, of which one is pressed. */
export function Switch<T extends string>({ label, options, value, onChange }: SwitchProps<T>) {
  return (
    <fieldset class="switch" aria-label={label}>
      {options.map(([each, text]) => (
        <button
          key={each}
          type="button"
          class={each}
          aria-pressed={each === value}
          onClick={() => onChange(each)}
        >
          {text}
        </button>
      ))}
    </fieldset>
  );
}

/** A text field that shows and sets a signal. */
export function SignalField(props: { label: string; value: Signal<string>; placeholder?: string }) {
  const set = (text: string) => {
    props.value.value = text;
  };
  return <TextField {...props} value={props.value.value} onInput={set} />;
}

export function Checkbox({ children, value }: { children: string; value: Signal<boolean> }) {
  return (
    <label class="row check">
      <input
        type="checkbox"
        checked={value.value}
        onChange={(event) => {
          value.value = event.currentTarget.checked;
        }}
      />
      {children}
    </label>
  );
}

interface FileButtonProps {
  children: string;
  onFiles(files: File[]): void;
  isFolder?: boolean;
  takesSeveral?: boolean;
}

export function FileButton({ children, onFiles, isFolder, takesSeveral }: FileButtonProps) {
  const input = useRef<HTMLInputElement>(null);
  return (
    <>
      <Button look="small" onClick={() => input.current?.click()}>
        {children}
      </Button>
      <input
        ref={input}
        type="file"
        hidden
        multiple={takesSeveral}
        {...(isFolder && { webkitdirectory: true })}
        onChange={({ currentTarget }) => {
          const files = [...(currentTarget.files ?? [])];
          currentTarget.value = "";
          if (files.length) onFiles(files);
        }}
      />
    </>
  );
}

export function Failure({ children }: { children: string }) {
  return (
    <p class="note deny" role="alert">
      <Text>{children.charAt(0).toUpperCase() + children.slice(1)}</Text>
    </p>
  );
}

/** A list of diagnostics. With `onReveal`, each links to its place in the text. */
export function Problems({ found, onReveal }: { found: Diagnostic[]; onReveal?(at: Span): void }) {
  return (
    <ul class="problems">
      {found.slice(0, MAX_PROBLEMS).map(({ severity, line, column, span, message, help }) => (
        <li key={`${span.from}${message}`} class={severity === "error" ? "deny" : "approve"}>
          <Button
            look="link"
            label={`${severity} at line ${line}, column ${column}`}
            disabled={!onReveal}
            onClick={() => onReveal?.(span)}
          >
            line {line}
          </Button>
          <span>
            <Text>{message}</Text>{" "}
            <span class="muted">
              <Text>{help ? `(${help})` : ""}</Text>
            </span>
          </span>
        </li>
      ))}
      {found.length > MAX_PROBLEMS && <li class="muted">and {found.length - MAX_PROBLEMS} more</li>}
    </ul>
  );
}
