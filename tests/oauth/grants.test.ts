// Each OAuth grant on each host, and what a login goes through.

import assert from "node:assert/strict";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { person } from "../identity/provider.ts";
import { eventually } from "../support/process.ts";
import { ALL_HOSTS, BY_PERSON, CLIENT, outcome, startGateway } from "./support.ts";
import { CLIENT_SECRET, startWorld } from "./world.ts";

const MODERN = { versionNegotiation: { mode: "auto" } };

async function assertNothingLeaks(gateway, world) {
  await eventually("a call's record", async () => (await gateway.written()).includes("whoami"));
  let text = await gateway.written();
  await gateway.stop();
  for (const file of await readdir(gateway.state, { recursive: true, withFileTypes: true })) {
    if (file.isFile()) text += await readFile(join(file.parentPath, file.name), "latin1");
  }
  assert.notEqual(world.issued.length, 0);
  for (const secret of [...world.issued, CLIENT_SECRET]) assert(!text.includes(secret));
}

for (const host of ALL_HOSTS) {
  test(`one login for all callers on ${host}`, async (t) => {
    const world = await startWorld(t);
    const tools = { whoami: { limits: [{ counter: "calls", window: "1d", max: 6 }] } };
    let gateway = await startGateway(t, host, world, BY_PERSON, { tools });
    let call: Awaited<ReturnType<typeof gateway.connect>>;

    await t.test("the agent is told who must sign in, and how", async () => {
      await assert.rejects(gateway.connect(), /nobody has signed in.*toolweir login broker/);
    });

    await t.test("every caller acts as whoever has signed in, in either era", async () => {
      const { link } = await gateway.signIn("dana");
      call = await eventually("the login", () => gateway.connect().catch(() => {}));
      assert.equal(await call("1"), "dana");
      assert.equal(await (await gateway.connect("test-token-bob", MODERN))("2"), "dana");
      if (host !== "run") assert.match((await person("eve")(link)).page, /link has been used/);
    });

    await t.test("a restart keeps the login, and no token is in a log or a file", async () => {
      await assertNothingLeaks(gateway, world);
      gateway = await startGateway(t, host, world, BY_PERSON, { ...gateway, tools });
      call = await gateway.connect();
      assert.equal(await call("3"), "dana");
    });

    await t.test("a revoked login lapses, and no call is sent again", async () => {
      await world.revoke();
      assert.match(await outcome(call("4")), /rejected the gateway's token/);
      const lapsed = /login to the server "broker" has lapsed.*Ask an admin/;
      await eventually("the lapse", async () => lapsed.test(await outcome(call("5"))));
      assert.match(
        await gateway.logins(),
        /has lapsed, as the authorization server refused with invalid_grant/,
      );
      assert.equal(world.presented.length, 1);
      await eventually("its record", async () =>
        (await gateway.written()).includes('"action":"lapse"'),
      );
    });

    await t.test("a new sign-in mends it, and nothing was charged meanwhile", async () => {
      for (let i = 0; i < 6; i++) assert.match(await outcome(call("6")), /has lapsed|rejected/);
      await gateway.signIn("eli");
      await eventually("the new login", async () => (await outcome(call("7"))) === "eli");
      assert.deepEqual(world.ran, ["1", "2", "3", "7"]);
    });
  });

  test(`client credentials on ${host}`, async (t) => {
    const world = await startWorld(t);
    const gateway = await startGateway(t, host, world, { grant: "client_credentials", ...CLIENT });
    const call = await gateway.connect();
    assert.deepEqual(await Promise.all([call("1"), call("2")]), ["gateway", "gateway"]);
    assert.equal(world.issued.length, 1);

    await world.revoke();
    world.isProviderDown = true;
    const down = /the authorization server cannot be reached.*has not run: retry later/;
    await eventually("the failure", async () => down.test(await outcome(call("3"))));
    assert.match(
      await gateway.logins(),
      /is failing, as the authorization server cannot be reached/,
    );

    world.isProviderDown = false;
    await eventually("a new token", async () => (await outcome(call("4"))) === "gateway");
    assert.deepEqual(world.ran.toSorted(), ["1", "2", "4"]);
    await assertNothingLeaks(gateway, world);
  });

  test(`token exchange on ${host}`, async (t) => {
    const world = await startWorld(t);
    const [dana, eli] = [await world.jwtOf("dana"), await world.jwtOf("eli")];
    // The caller of `run` sends no token, so its JWT is in the environment.
    const own = host === "run" ? { subject_token: `\${MY_JWT}` } : {};
    const oauth = { grant: "token_exchange", ...CLIENT, ...own };
    const gateway = await startGateway(t, host, world, oauth, { env: { MY_JWT: dana } });
    const call = await eventually("the issuer's keys", () => gateway.connect(dana).catch(() => {}));
    assert.equal(await call(), "dana");
    if (host !== "run") {
      const other = await gateway.connect(eli, MODERN);
      assert.deepEqual(await Promise.all([other(), call(), other()]), ["eli", "dana", "eli"]);
      await assert.rejects(
        gateway.connect("test-token-ann"),
        /caller's own JWT, and this caller has none/,
      );
    }
    await assertNothingLeaks(gateway, world);
  });
}
