import { load } from "../../../wasm/playground/package/engine.ts";
import { jobs } from "./jobs.ts";
import type { Reply, Request } from "./protocol.ts";

addEventListener("message", async ({ data }: MessageEvent<Request>) => {
  postMessage(await replyTo(data));
});

async function replyTo({ job, input, wasm }: Request): Promise<Reply> {
  try {
    if (wasm) await load(wasm);
    return { output: await jobs[job](input as never) };
  } catch (error) {
    // After a trap, such as running out of memory, the instance cannot be trusted.
    const isFatal = error instanceof WebAssembly.RuntimeError;
    const { message } = error as Error;
    return { error: isFatal ? `The engine failed on this input (${message}).` : message, isFatal };
  }
}
