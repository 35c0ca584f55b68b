// Called from src/http.rs. One string crosses into wasm far faster than two for each header.

/** Names and values by turns, each on a line. No header can hold a line feed. */
export function headerLines(headers: Headers): string {
  let lines = "";
  headers.forEach((value, name) => {
    lines += `${name}\n${value}\n`;
  });
  return lines;
}
