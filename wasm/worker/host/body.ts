/** Up to this size, a body of a stated length is read in one step. */
const SMALL_BYTES = 128 << 10;

export const NO_BYTES = new Uint8Array();

/** A request's body, or as much as had come when `mayHold` said no to a size. */
export async function readBody(
  request: Request,
  mayHold: (bytes: number) => boolean,
): Promise<Uint8Array> {
  const stated = Number(request.headers.get("content-length") ?? Number.POSITIVE_INFINITY);
  if (stated <= SMALL_BYTES && mayHold(stated)) return new Uint8Array(await request.arrayBuffer());

  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
    chunks.push(chunk);
    size += chunk.length;
    if (!mayHold(size)) break;
  }
  const body = new Uint8Array(size);
  for (const chunk of chunks.reverse()) {
    size -= chunk.length;
    body.set(chunk, size);
  }
  return body;
}
