// JSON handled as text. Parsing it would round numbers and drop repeated keys, and so change the
// very things that a policy is tried on.

import { JSON_TOKEN, jsonLines } from "./format.ts";

/** Indentation stops here, or a deep value would grow with the square of its length. */
const MAX_INDENT = 24;

export type Members = [key: string, json: string][];

/** Why the text is not JSON, if it is not. */
export function syntaxErrorOf(text: string): string | undefined {
  try {
    JSON.parse(text);
    return undefined;
  } catch (error) {
    return (error as Error).message;
  }
}

export function isJson(text: string): boolean {
  return syntaxErrorOf(text) === undefined;
}

/** The members of a JSON object, in order. Anything else gives `undefined`. */
export function members(text: string | undefined): Members | undefined {
  if (!text?.trimStart().startsWith("{") || !isJson(text)) return undefined;
  const found: Members = [];
  let depth = 0;
  let key = "";
  let start = -1;
  for (const { 0: token, index } of text.matchAll(JSON_TOKEN)) {
    if (depth === 1 && (token === "," || token === "}")) {
      if (start >= 0) found.push([JSON.parse(key), text.slice(start, index).trim()]);
      start = -1;
    } else if (depth === 1 && start < 0) {
      if (token === ":") start = index + 1;
      else key = token;
    }
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
  }
  return found;
}

export function member(from: Members | undefined, key: string): string | undefined {
  return from?.find(([name]) => name === key)?.[1];
}

/** With one member replaced in its place, added at the end, or removed. */
export function withMember(from: Members, key: string, json: string | undefined): Members {
  if (json === undefined) return from.filter(([name]) => name !== key);
  if (member(from, key) === undefined) return [...from, [key, json]];
  return from.map(([name, old]) => [name, name === key ? json : old]);
}

export function object(from: Members): string {
  return `{${from.map(([key, json]) => `${JSON.stringify(key)}: ${json}`).join(", ")}}`;
}

export function tokens(text: string): string[] {
  return text.match(JSON_TOKEN) ?? [];
}

/** On one line. Text that is not JSON is left as it is. */
export function compact(text: string): string {
  return isJson(text) ? tokens(text).join("") : text;
}

/** Laid out to be read. Text that is not JSON is left as it is. */
export function indent(text: string): string {
  if (!isJson(text)) return text;
  const lines = jsonLines(text).map(({ depth, tokens }) => {
    const content = tokens.map((token) => (token === ":" ? ": " : token)).join("");
    return "  ".repeat(Math.min(depth, MAX_INDENT)) + content;
  });
  return lines.join("\n");
}
