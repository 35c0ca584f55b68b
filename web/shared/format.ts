// Amounts and JSON as people read them. Both stay text, so that no digit is lost.

/** A decimal with its thousands marked. */
export function amount(decimal: string | number): string {
  return String(decimal).replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

export function plural(count: number, noun: string): string {
  return `${amount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** A string, a bracket, a comma, a colon, or a number or other literal. */
export const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s"{}[\],:]+/g;

export interface JsonLine {
  depth: number;
  tokens: string[];
}

/** Valid JSON cut into lines, one for each member or item. Repeated keys are all kept. */
export function jsonLines(text: string): JsonLine[] {
  const lines: JsonLine[] = [];
  let depth = 0;
  let previous = "";
  for (const token of text.match(JSON_TOKEN) ?? []) {
    const hasOpened = previous === "{" || previous === "[";
    const closes = token === "}" || token === "]";
    if (closes) depth--;
    // An empty object or list both opens and closes, and stays on its line.
    if (hasOpened !== closes || previous === "," || previous === "") {
      lines.push({ depth, tokens: [] });
    }
    lines.at(-1)?.tokens.push(token);
    if (token === "{" || token === "[") depth++;
    previous = token;
  }
  return lines;
}
