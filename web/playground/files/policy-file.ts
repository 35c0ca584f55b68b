// A policy as a file, so that it is saved under its own name and as it was encoded.

import { fromBase64, toBase64 } from "../base64.ts";
import { withLineFeeds } from "../state/work.ts";

export interface PolicyFile {
  name: string;
  /** What most of its lines end with. */
  lineEnd: string;
  /** Its bytes, if UTF-8 with those line ends would not give them back, and the policy in them. */
  original?: { policy: string; base64: string };
}

/** `text` is what the bytes decode to. */
export function describeFile(name: string, bytes: Uint8Array, text: string): PolicyFile {
  const ends = text.match(/\r\n?|\n/g) ?? [];
  const isUsual = (end: string) => ends.filter((it) => it === end).length > ends.length / 2;
  const lineEnd = ["\r\n", "\r"].find(isUsual) ?? "\n";
  const policy = withLineFeeds(text);
  const plain = bytesOf(policy, { name, lineEnd });
  const isPlain = plain.length === bytes.length && plain.every((byte, at) => byte === bytes[at]);
  return { name, lineEnd, original: isPlain ? undefined : { policy, base64: toBase64(bytes) } };
}

/** The file's own bytes while the policy is unedited, and after that UTF-8 with its line ends. */
export function bytesOf(policy: string, file: PolicyFile | undefined): Uint8Array<ArrayBuffer> {
  if (file?.original?.policy === policy) return fromBase64(file.original.base64);
  return new TextEncoder().encode(policy.replaceAll("\n", file?.lineEnd ?? "\n"));
}
