// Controls that the console and the playground share.

import type { ComponentChildren } from "preact";

interface ButtonProps {
  onClick(): void;
  children: ComponentChildren;
  /** Class names from the theme, such as `primary`. */
  look?: string;
  label?: string;
  disabled?: boolean;
}

export function Button({ onClick, children, look, label, disabled }: ButtonProps) {
  return (
    <button type="button" class={look} aria-label={label} disabled={disabled} onClick={onClick}>
      {children}
    </button>
  );
}

/** A control with its label above it. */
export function Field({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is in `children`.
    <label class="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

interface TextFieldProps {
  label: string;
  value: string;
  onInput(value: string): void;
  placeholder?: string;
  required?: boolean;
  /** The id of a `datalist` of suggestions. */
  list?: string;
}

/** One line for a name or an address, which a phone must not correct. */
export function TextField({ label, onInput, list, ...attributes }: TextFieldProps) {
  return (
    <Field label={label}>
      <input
        {...attributes}
        {...(list ? { type: "text", list } : { type: "text" })}
        spellcheck={false}
        autocapitalize="off"
        autocomplete="off"
        onInput={(event) => onInput(event.currentTarget.value)}
      />
    </Field>
  );
}

interface SelectProps<T> {
  label: string;
  options: readonly (readonly [value: T, text: string])[];
  value: T;
  onChange(value: T): void;
}

export function Select<T extends string>({ label, options, value, onChange }: SelectProps<T>) {
  return (
    <Field label={label}>
      <select value={value} onChange={(event) => onChange(event.currentTarget.value as T)}>
        {options.map(([each, text]) => (
          <option key={each} value={each}>
            {text}
          </option>
        ))}
      </select>
    </Field>
  );
}
