import { Visible } from "./Visible.tsx";

/** One line of JSON, in colour. */
export function JsonTokens({ tokens }: { tokens: string[] }) {
  return tokens.map((token, index) => {
    if (/^[{}[\],:]$/.test(token)) return token === ":" ? ": " : token;
    const kind = tokens[index + 1] === ":" ? "key" : token.startsWith('"') ? "string" : "number";
    return (
      <span key={index} class={`code-${kind}`}>
        <Visible>{token}</Visible>
      </span>
    );
  });
}
