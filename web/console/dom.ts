// Building the page. Text only ever becomes text nodes: the CSP makes innerHTML throw.

import { visible } from "../shared/visible.ts";
import type { Api, Approval, Freeze, Me } from "./api.ts";

export type Child = Node | string | false | null | undefined;
type Attributes = Record<string, string | boolean | ((event: Event) => unknown)>;

/** What the shell gives each page. */
export interface Context {
  api: Api;
  me: Me;
  /** Asks for news now, rather than at the next poll. */
  refresh(): Promise<void>;
}

/** What the shell polls for. */
export interface News {
  approvals: Approval[];
  freezes: Freeze[];
}

export interface Page {
  content: Child[];
  update?(news: News): void;
}

/** An element. An attribute whose value is a function listens for the event of that name. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes | string = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill<E extends Element>(element: E, ...children: Child[]): E {
  element.replaceChildren(...children.filter((child): child is Node | string => !!child));
  return element;
}

export function form(attributes: Attributes, submit: () => unknown, ...children: Child[]) {
  const listener = (event: Event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { ...attributes, submit: listener }, ...children);
}

export function field(label: string, control: HTMLElement): HTMLElement {
  return h("label", "field", h("span", {}, label), control);
}

/** A field for a name, which a phone must not correct. */
export function nameInput(attributes: Attributes): HTMLInputElement {
  const plain = { autocapitalize: "none", autocomplete: "off", spellcheck: "false" };
  return h("input", { ...plain, ...attributes });
}

export function select(name: string, options: [string, string][], chosen = ""): HTMLSelectElement {
  const option = ([value, label]: [string, string]) =>
    h("option", { value, selected: value === chosen }, label);
  return h("select", { name }, ...options.map(option));
}

export function heading(title: string, lead: string): HTMLElement {
  return h("div", "heading", h("h1", { tabindex: "-1" }, title), h("p", "muted", lead));
}

export function empty(title: string, text: string): HTMLElement {
  return h("div", "empty", h("p", {}, h("strong", {}, title)), h("p", "muted", text));
}

export function facts(pairs: [string, Child][]): HTMLElement {
  const pair = ([name, value]: [string, Child]) =>
    value && h("div", {}, h("dt", {}, name), h("dd", {}, value));
  return h("dl", "facts", ...pairs.map(pair));
}

export function code(text: string): HTMLElement {
  return h("code", {}, visible(text));
}

export function sentence(error: unknown): HTMLElement {
  const text = error instanceof Error ? error.message : String(error);
  return visible(/[.?]$/.test(text) ? text : `${text}.`);
}

/** A place for what went wrong. It takes no room until something has. */
export function alarm(): HTMLElement {
  return h("p", { class: "notice deny problem", role: "alert" });
}

/** Runs one action at a time, and shows its failure in `place`. */
export async function attempt(place: HTMLElement, action: () => Promise<unknown>): Promise<void> {
  if (place.dataset.busy) return;
  place.dataset.busy = "yes";
  try {
    await action();
    fill(place);
  } catch (error) {
    fill(place, sentence(error));
  } finally {
    delete place.dataset.busy;
  }
}
