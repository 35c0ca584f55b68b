// A server whose answer has the size and the framing that the call's arguments ask for.

import { createServer } from "node:http";
import { createServer as createHttp2Server } from "node:http2";
import { text } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { listen } from "../support/ports.ts";
import { filled } from "./support.ts";

export async function startUpstream(t: TestContext, http2 = false): Promise<string> {
  async function answer(request, response) {
    const body = await text(request).catch(() => "");
    if (body === "") return response.destroy();
    const { framing = "sized", size = 100, isError = false } = JSON.parse(body).params.arguments;
    const start = `{"id":1,"result":{"isError":${isError},"text":"`;
    const isEvents = framing === "events";
    response.setHeader("content-type", isEvents ? "text/event-stream" : "application/json");
    if (framing === "sized") response.setHeader("content-length", size);
    const parts = isEvents
      ? ["data: ", ...filled(size, start, "x", '"}}'), "\n\n"]
      : filled(size, start, "x", '"}}');
    response.on("error", () => {});
    for (const part of parts) response.write(part);
    if (framing === "trailers") response.addTrailers({ "x-checksum": "abc" });
    response.end();
  }
  const server = http2 ? createHttp2Server(answer) : createServer({ keepAliveTimeout: 0 }, answer);
  return `http://${await listen(t, server)}/mcp`;
}
