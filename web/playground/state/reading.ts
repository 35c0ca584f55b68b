// Checks on JSON that came from a link or from storage. Each throws if the value is another kind.

export function fields(value: unknown): Record<string, unknown> {
  if (typeof value !== "object" || value === null) throw new Error("not an object");
  return value as Record<string, unknown>;
}

export function list(value: unknown): unknown[] {
  if (!Array.isArray(value)) throw new Error("not a list");
  return value;
}

export function text(value: unknown): string {
  if (typeof value !== "string") throw new Error("not text");
  return value;
}

/** An object whose every value is text. */
export function texts(value: unknown): Record<string, string> {
  return Object.fromEntries(Object.entries(fields(value)).map(([key, it]) => [key, text(it)]));
}

export function count(value: unknown, least: number, most = Number.MAX_SAFE_INTEGER): number {
  if (typeof value === "number" && Number.isInteger(value) && value >= least && value <= most) {
    return value;
  }
  throw new Error("not a count");
}
