// Bare workerd with a config of the test's own, for what scripts/serve has no option for.

import assert from "node:assert/strict";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fromRoot } from "../support/paths.ts";
import { freePort } from "../support/ports.ts";
import { startServer } from "../support/process.ts";
import { exportWorker } from "../support/wrangler.ts";

export const NO_ADMIN = { TOOLWEIR_SECRET: "0123456789abcdef" };
export const WITH_ADMIN = { ...NO_ADMIN, TOOLWEIR_ADMIN_TOKEN: "admin" };

interface Options {
  config: object;
  upstream?: string;
  secrets?: Record<string, string>;
  /** Changes the text of workerd's config. */
  edit?: (capnp: string) => string;
  /** Further files, by their path in the exported folder. */
  files?: Record<string, string>;
}

/** `start` runs it on the same state each time, with other secrets if it is given any. */
export async function prepareWorkerd(
  t,
  { config, upstream, secrets = {}, edit = (it) => it, files = {} }: Options,
) {
  const folder = await exportWorker(config, ...(upstream ? ["--upstream", upstream] : []));
  const capnp = await readFile(fromRoot("scripts/workerd.capnp"), "utf8");
  for (const [path, text] of Object.entries(files)) await writeFile(join(folder, path), text);
  await mkdir(join(folder, "state"));
  const running = [];
  t.after(async () => {
    await Promise.all(running.map((workerd) => workerd.kill()));
    await rm(folder, { recursive: true });
  });

  async function start(withSecrets = secrets) {
    const bindings = Object.entries(withSecrets).map(
      ([name, text]) => `(name = "${name}", text = "${text}"),`,
    );
    const bound = capnp.replace("# secrets\n", `${bindings.join("")}# more\n`);
    await writeFile(join(folder, "workerd.capnp"), edit(bound));
    const [port, audit] = [await freePort(), []];
    const args = [
      "serve",
      "workerd.capnp",
      "--socket-addr",
      `http=127.0.0.1:${port}`,
      "--directory-path",
      "state=state",
    ];
    const server = await startServer(fromRoot("node_modules/workerd/bin/workerd"), args, {
      port,
      cwd: folder,
      onLine: (line) => audit.push(JSON.parse(line)),
    });
    let isAlive = true;
    function kill() {
      if (isAlive) process.kill(server.pid, "SIGKILL");
      isAlive = false;
      return server.exited;
    }
    running.push({ kill });
    const origin = `http://127.0.0.1:${port}`;
    /** Calls the admin API: a POST if there is a body. */
    async function admin(route: string, body?: object) {
      const response = await fetch(`${origin}/admin/api/${route}`, {
        method: body ? "POST" : "GET",
        headers: { authorization: `Bearer ${WITH_ADMIN.TOOLWEIR_ADMIN_TOKEN}` },
        body: JSON.stringify(body),
      });
      const text = await response.text();
      assert.equal(response.status, 200, text);
      return route.startsWith("audit/entries") ? text : JSON.parse(text);
    }
    return { ...server, port, origin, url: `${origin}/mcp`, audit, admin, kill };
  }
  return { state: join(folder, "state"), start };
}

/** Puts a module of the test's in front of the Worker's own, which it imports as worker.js. */
export function wrapped(source: string): Pick<Options, "edit" | "files"> {
  const edit = (capnp) =>
    capnp.replace("modules = [", 'modules = [(name = "test.js", esModule = embed "test.js"),');
  return { edit, files: { "test.js": source } };
}
