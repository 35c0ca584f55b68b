// Small things that several views show.

import type { Signal } from "@preact/signals";
import { useRef } from "preact/hooks";
import type { Decision, Diagnostic } from "../../../wasm/playground/package/types.ts";
import { Button, TextField } from "../../shared/controls.tsx";
import { Visible } from "../../shared/Visible.tsx";
import { revealed } from "../state/store.ts";

const MAX_PROBLEMS = 20;

export const DECISIONS: Record<Decision, string> = {
  allow: "Allowed",
  approve: "Needs approval",
  deny: "Denied",
  refuse: "Refused",
};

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

export function Badge({ decision, count = 1 }: { decision: Decision; count?: number }) {
  return (
    <span class={`badge ${decision}`}>
      {DECISIONS[decision]}
      {count > 1 && ` × ${count}`}
    </span>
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

/** A list of diagnostics. With `isOfPolicy`, each links to its place in the policy's editor. */
export function Problems({ found, isOfPolicy }: { found: Diagnostic[]; isOfPolicy?: boolean }) {
  return (
    <ul class="problems">
      {found.slice(0, MAX_PROBLEMS).map(({ severity, line, column, span, message, help }) => (
        <li key={`${span.from}${message}`} class={severity === "error" ? "deny" : "approve"}>
          <Button
            look="link"
            label={`${severity} at line ${line}, column ${column}`}
            disabled={!isOfPolicy}
            onClick={() => {
              revealed.value = { ...span };
            }}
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

/** Such as "1 h 5 min". */
export function duration(seconds: number): string {
  const parts = [
    [Math.floor(seconds / 86_400), "d"],
    [Math.floor(seconds / 3600) % 24, "h"],
    [Math.floor(seconds / 60) % 60, "min"],
    [Math.ceil(seconds % 60), "s"],
  ] as const;
  return parts.flatMap(([count, unit]) => (count ? `${count} ${unit}` : [])).join(" ") || "0 s";
}
