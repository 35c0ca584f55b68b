// Work in the fragment of a link, which a browser sends to no server.

import { fromBase64, toBase64 } from "../base64.ts";
import { readWork, type Work } from "./work.ts";

const PREFIX = "#v1.";
export const MAX_LINK = 200_000;
const MAX_UNPACKED = 4 << 20;

const TOO_LARGE = "This link is too large to open.";
const DAMAGED = "This link is damaged. It may have been cut short when it was copied.";

/** The fragment, or `undefined` if the work is too large for one. */
export async function toFragment(work: Work): Promise<string | undefined> {
  const json = new Blob([JSON.stringify(work)]);
  if (json.size > MAX_UNPACKED) return undefined;
  // Gzip has a checksum, so a link that lost a character cannot open as some other policy.
  const packed = new Response(json.stream().pipeThrough(new CompressionStream("gzip")));
  const fragment = PREFIX + toBase64(new Uint8Array(await packed.arrayBuffer()));
  return fragment.length <= MAX_LINK ? fragment : undefined;
}

/** Throws an error whose message is for the user. */
export async function fromFragment(fragment: string): Promise<Work> {
  if (fragment.length > MAX_LINK) throw new Error(TOO_LARGE);
  if (!fragment.startsWith(PREFIX)) {
    const isLater = /^#v\d+\./.test(fragment);
    throw new Error(isLater ? "This link is from another version of the playground." : DAMAGED);
  }
  let size = 0;
  const capped = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, stream) {
      size += chunk.length;
      if (size > MAX_UNPACKED) stream.error();
      else stream.enqueue(chunk);
    },
  });
  try {
    const packed = new Blob([fromBase64(fragment.slice(PREFIX.length))]).stream();
    const json = packed.pipeThrough(new DecompressionStream("gzip")).pipeThrough(capped);
    return readWork(await new Response(json).json());
  } catch {
    throw new Error(size > MAX_UNPACKED ? TOO_LARGE : DAMAGED);
  }
}
