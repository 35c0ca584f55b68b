// A hosted server from a laptop, with a URL and no config: scan it, and then guard it.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { ALLOW_ALL, laptop, textOf } from "../local/support.ts";
import { toolweir } from "../support/cli.ts";
import { signInBy } from "./support.ts";
import { startWorld } from "./world.ts";

test("`scan --login` signs in once, for `run --oauth` too", async (t) => {
  const [world, place] = [await startWorld(t), await laptop(t, ALLOW_ALL)];
  const run = (...flags: string[]) =>
    place.launch(["--policy=policy.json", `--url=${world.url}`, ...flags]);
  const handshake = {
    protocolVersion: "2025-11-25",
    capabilities: {},
    clientInfo: { name: "raw", version: "1" },
  };
  const refusal = async (client) => textOf(await client.request("initialize", handshake));
  assert.match((await place.toolweir("scan", world.url)).stderr, /pass --login/);
  assert.match(await refusal(run()), /sign in with --oauth/);
  assert((await refusal(run("--oauth"))).includes(`toolweir login ${world.url}`));
  assert.match((await place.admin("login", world.url)).stderr, /is not in allow_private_origins/);

  const scan = ["scan", world.url, "--login", `--allow-private-origin=${world.issuer}`];
  const { output } = await signInBy(scan, { TOOLWEIR_STATE: place.path("state") }, "dana");
  assert.match(output, /whoami/);
  assert(world.issued.every((token) => !output.includes(token)));
  assert.equal(await (await run("--oauth").initialize()).call("whoami", { note: "" }), "dana");

  const init = ["init", world.url, "--login", `--dir=${place.path("new")}`];
  assert.equal((await toolweir(init, { env: { TOOLWEIR_STATE: place.path("state") } })).status, 0);
  const { servers } = JSON.parse(await readFile(place.path("new/toolweir.json"), "utf8"));
  assert.deepEqual(Object.values(servers), [
    { url: world.url, oauth: { grant: "authorization_code" } },
  ]);

  assert.equal((await place.admin("login", world.url, "--forget")).status, 0);
  assert.match(await refusal(run("--oauth")), /nobody has signed in/);
});
