// With `per_caller`, each caller signs in by a link that is of no use to anybody else.

import assert from "node:assert/strict";
import { test } from "node:test";
import { person } from "../identity/provider.ts";
import { eventually } from "../support/process.ts";
import { BY_PERSON, HTTP_HOSTS, outcome, startGateway } from "./support.ts";
import { startWorld } from "./world.ts";

const OPENS_LINKS = { capabilities: { elicitation: { url: {} } } };

for (const host of HTTP_HOSTS) {
  test(`a login for each caller on ${host}`, async (t) => {
    const world = await startWorld(t);
    const gateway = await startGateway(t, host, world, { ...BY_PERSON, per_caller: true });
    const linkFor = (token: string) =>
      eventually(
        "a link",
        async () => /sign in at (\S+)/.exec(await outcome(gateway.connect(token)))?.[1],
      );
    const connect = (token: string, options = {}) =>
      eventually("the login", () => gateway.connect(token, options).catch(() => {}));
    const [ann, bob] = ["test-token-ann", "test-token-bob"];

    await t.test("a link that is passed on borrows nobody's account", async () => {
      const link = await linkFor(ann);
      assert.match((await person("bob", bob)(link)).page, /not a token of this grant/);
      const body = new URLSearchParams({ token: ann });
      const headers = { origin: "https://elsewhere.example" };
      const forged = await fetch(link, { method: "POST", body, headers, redirect: "manual" });
      assert.match(await forged.text(), /sent from another site/);

      const danas = await linkFor(await world.jwtOf("dana"));
      assert.match((await person("eli")(danas)).page, /link is for another person/);
      assert.match(await gateway.logins(), /no login/);
    });

    await t.test("callers with a token, or a JWT, each act as themselves", async () => {
      const tokens = { ann, bob, dana: await world.jwtOf("dana"), eli: await world.jwtOf("eli") };
      const calls = [];
      for (const [name, token] of Object.entries(tokens)) {
        assert.match((await person(name, token)(await linkFor(token))).page, /Signed in to broker/);
        calls.push(await connect(token));
      }
      const rounds = Array.from({ length: 10 }, () => Promise.all(calls.map((call) => call())));
      for (const round of await Promise.all(rounds)) assert.deepEqual(round, Object.keys(tokens));
    });

    await t.test("a call whose login has lapsed sends its user to sign in", async () => {
      const legacy = await connect(bob, OPENS_LINKS);
      const modern = await connect(ann, { ...OPENS_LINKS, versionNegotiation: { mode: "auto" } });
      await world.revoke();
      world.ran.length = 0;

      const asked = await eventually("-32042", () =>
        legacy("no").then(
          () => {},
          (error) => error.code === -32042 && error.data.elicitations[0],
        ),
      );
      assert.match((await person("bob", bob)(asked.url)).page, /Signed in/);

      // A client answers as soon as it has opened the link.
      let signingIn: Promise<unknown>;
      modern.client.setRequestHandler("elicitation/create", ({ params }) => {
        signingIn ??= person("ann", ann)(params.url);
        return { action: "accept" };
      });
      await eventually("the call", async () => (await outcome(modern("once"))) === "ann");
      assert.match((await signingIn).page, /Signed in/);
      assert.deepEqual(world.ran, ["once"]);
    });

    await t.test("an admin deletes one caller's login, and no other", async () => {
      const forgotten = await gateway.admin.run(
        "login",
        "broker",
        "--forget",
        "--caller=caller/ann",
      );
      assert.equal(forgotten.status, 0, forgotten.stderr);
      assert.deepEqual((await gateway.logins()).match(/caller\/\w+(?=:)/g), ["caller/bob"]);
    });
  });
}
