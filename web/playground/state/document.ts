// A document: one piece of work, with its name and all that stays in this browser.

import type { Shelf } from "../../../wasm/playground/package/types.ts";
import type { PolicyFile } from "../files/policy-file.ts";
import { count, fields, list, text, texts } from "./reading.ts";
import { BLANK, readWork, type Work } from "./work.ts";

export interface Doc {
  id: string;
  name: string;
  /** As `Date.now()`. It is 0 for an example or a blank start that nobody has changed. */
  changedAt: number;
  work: Work;
  /** The file that the policy was opened from. */
  file?: PolicyFile;
  /** What the table of tools has taken out of each tool's entry. */
  shelves: [tool: string, shelf: Shelf][];
  deploy: DeployOptions;
  /** The newest first. */
  versions: Version[];
}

/** Parts of the work, as they were before something replaced them. */
export interface Version {
  time: number;
  /** What replaced them, such as "Cleared the timeline". */
  cause: string;
  parts: Partial<Work>;
}

/** As they are typed. */
export type DeployOptions = Record<"host" | "upstream" | "name" | "port" | "ledger", string>;

const DEPLOY: DeployOptions = {
  host: "worker",
  upstream: "https://mcp.example.com/mcp",
  name: "toolweir",
  port: "8080",
  ledger: "",
};

export function newDocument(name: string, work: Work): Doc {
  return { id: newId(), name, changedAt: 0, work, shelves: [], deploy: DEPLOY, versions: [] };
}

export function newId(): string {
  return crypto.getRandomValues(new Uint32Array(2)).join("-");
}

/** Checks a stored document, whose work stands at its top level. Release 0.1.0 stored only that. */
export function readDocument(id: string, value: unknown): Doc {
  const stored = fields(value);
  const { name = "Earlier work", changedAt = 1, shelves = [], deploy = {}, versions } = stored;
  return {
    id,
    name: text(name),
    changedAt: count(changedAt, 1),
    work: readWork(stored),
    file: stored.file === undefined ? undefined : readFile(stored.file),
    shelves: list(shelves).map((it) => [text(list(it)[0]), texts(list(it)[1])]),
    deploy: { ...DEPLOY, ...texts(deploy) },
    versions: list(versions).map(readVersion),
  };
}

function readFile(value: unknown): PolicyFile {
  const { name, lineEnd, original } = fields(value);
  const { policy = "", base64 = "" } = texts(original ?? {});
  return {
    name: text(name),
    lineEnd: text(lineEnd),
    original: base64 ? { policy, base64 } : undefined,
  };
}

function readVersion(value: unknown): Version {
  const { time, cause, parts } = fields(value);
  const work = readWork({ ...BLANK, ...fields(parts) });
  return { time: count(time, 0), cause: text(cause), parts: partsOf(work, fields(parts)) };
}

/** The parts of the work that `like` has keys for. */
export function partsOf(work: Work, like: object): Partial<Work> {
  return Object.fromEntries(Object.entries(work).filter(([key]) => key in like));
}
