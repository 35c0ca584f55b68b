// Figures as Markdown, ready for the docs.

export function quantile(values: number[], share: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (sorted.length - 1) * share;
  return (Number(sorted[Math.floor(at)]) + Number(sorted[Math.ceil(at)])) / 2;
}

/** The median, and the range. */
export function summary(values: number[], digits: number): string {
  if (values.length === 0) return "";
  const [least, median, most] = [0, 0.5, 1].map((it) => quantile(values, it).toFixed(digits));
  return `${median} (${least} to ${most})`;
}

export function printTable([header = [], ...rows]: string[][]): void {
  const widths = header.map((_, i) => Math.max(...[header, ...rows].map((r) => r[i]?.length ?? 0)));
  for (const row of [header, widths.map((width) => "-".repeat(width)), ...rows]) {
    console.log(`| ${row.map((cell, i) => cell.padEnd(widths[i] ?? 0)).join(" | ")} |`);
  }
}
