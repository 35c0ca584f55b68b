// dist/playground on the plainest of static hosts, and the means to drive it.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { extname } from "node:path";
import { gzipSync } from "node:zlib";
import type { Page } from "playwright-core";
import type { Work } from "../../web/playground/state/work.ts";
import { fromRoot } from "../support/paths.ts";

const PATH = "/any/sub/path/";
/** The media types that the site knows. Like many hosts, it lacks the one for wasm. */
const TYPES: Record<string, string> = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
};

export async function servePlayground() {
  const server = createServer(async ({ url = "" }, response) => {
    try {
      const { pathname } = new URL(url, "http://127.0.0.1");
      assert(pathname.startsWith(PATH));
      const file = pathname.slice(PATH.length) || "index.html";
      const body = await readFile(fromRoot("dist/playground", file));
      response.setHeader("content-type", TYPES[extname(file)] ?? "application/octet-stream");
      response.end(body);
    } catch {
      response.writeHead(404).end();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${PATH}`,
    close: () => server.close().closeAllConnections(),
  };
}

export function callOf(name: string, args: object = {}): string {
  const params = { name, arguments: args };
  return JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
}

export function messageOf(body: string) {
  return { body, caller: "", claims: "", session: "", result: "" };
}

/** The fragment of a link, made without the page's own code. */
export function fragmentOf(work: Partial<Work>): string {
  const blank = { example: "", policy: "", earlier: "", tools: "", steps: [] };
  const json = JSON.stringify({ ...blank, message: messageOf(callOf("read")), ...work });
  return `#v1.${gzipSync(json).toString("base64url")}`;
}

/** Waits for this verdict, and for it to hold this text. */
export async function expectVerdict(page: Page, decision: string, text = ""): Promise<void> {
  await page.locator(`[data-decision="${decision}"]`).filter({ hasText: text }).waitFor();
}
