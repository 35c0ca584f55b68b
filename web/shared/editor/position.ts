// Where the cursor stands in JSON or YAML that is half written, and so has no tree.

export interface Position {
  /** The keys that lead here from the top; `null` is an item of a list. */
  path: (string | null)[];
  /** In YAML, a bare word at the start of a line or an item may become a key or a value. */
  wants: "key" | "value" | "either";
}

interface Frame {
  /** The column of a YAML block. Brackets have none. */
  column?: number;
  isList: boolean;
  key?: string;
}

const COMMON = /"(?:[^"\\\n]|\\.)*"?|[{}[\],:\n]/.source;
const JSON_TOKEN = new RegExp(`//.*|/\\*[^]*?\\*/|${COMMON}|[^\\s"{}[\\],:]+`, "g");
const YAML_WORDS = /[^\s{}[\],:](?:[^\n{}[\],:#]|:(?=\S)|(?<=\S)#)*/.source;
const YAML_TOKEN = new RegExp(`#.*|'[^'\\n]*'?|-(?= )|${COMMON}|${YAML_WORDS}`, "g");

/** Whether a text starts as JSON does: with a comment, or a bracket that no bare word follows. */
export function isJsonLike(text: string): boolean {
  return /^\s*(\/|[{[]\s*(?![\s\w#]))/.test(text);
}

/** The position at the end of `before`. */
export function positionAfter(before: string): Position {
  const frames: Frame[] = [];
  const isInBrackets = () => frames.length > 0 && frames.at(-1)?.column === undefined;
  const closeBlocks = (column: number) => {
    while ((frames.at(-1)?.column ?? -1) >= column) frames.pop();
  };
  let lineStart = 0;
  let lineHasKey = false;
  let word = "";
  let wordStart = -1;

  for (const { 0: token, index } of before.matchAll(isJsonLike(before) ? JSON_TOKEN : YAML_TOKEN)) {
    const top = frames.at(-1);
    if (token === "\n") [lineStart, lineHasKey] = [index + 1, false];
    else if (token === "{" || token === "[") frames.push({ isList: token === "[" });
    else if (token === "}" || token === "]") {
      if (isInBrackets()) frames.pop();
    } else if (token === ",") {
      if (top && isInBrackets()) top.key = undefined;
    } else if (token === ":") {
      if (top && isInBrackets()) top.key = word;
      else if (!lineHasKey) {
        const column = Math.max(wordStart - lineStart, 0);
        closeBlocks(column);
        frames.push({ column, isList: false, key: word });
        lineHasKey = true;
      }
    } else if (token === "-" && !isInBrackets()) {
      // A list may stand in the same column as its key.
      const column = index - lineStart + 0.5;
      closeBlocks(column);
      frames.push({ column, isList: true });
    } else if (!/^(#|\/[/*])/.test(token)) {
      // Outside brackets a comma separates nothing, so a key starts where its line's first word does.
      if (isInBrackets() || wordStart < lineStart) wordStart = index;
      word = before
        .slice(wordStart, index + token.length)
        .trim()
        .replace(/^["']|["']$/g, "");
    }
  }

  let wants: Position["wants"] = "value";
  if (!isInBrackets() && !lineHasKey) {
    closeBlocks(before.length - lineStart);
    wants = "either";
  } else if (!frames.at(-1)?.isList && frames.at(-1)?.key === undefined) {
    frames.pop();
    wants = "key";
  }
  return { path: frames.map(({ isList, key }) => (isList ? null : (key ?? ""))), wants };
}
