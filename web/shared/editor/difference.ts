/** The one stretch of `old` that must be replaced to make `text` of it. */
export function difference(old: string, text: string) {
  const most = Math.min(old.length, text.length);
  let from = 0;
  let tail = 0;
  while (from < most && old[from] === text[from]) from++;
  while (tail < most - from && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  return { from, to: old.length - tail, insert: text.slice(from, text.length - tail) };
}
