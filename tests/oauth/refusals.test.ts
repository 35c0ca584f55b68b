// What a sign-in refuses. The token broker decides all of it, and runs in a ledger or in a Worker.

import assert from "node:assert/strict";
import { createServer } from "node:http";
import { test } from "node:test";
import { person } from "../identity/provider.ts";
import { workspace } from "../support/cli.ts";
import { listen } from "../support/ports.ts";
import { eventually } from "../support/process.ts";
import { BY_PERSON, CLIENT, configFor, outcome, startGateway } from "./support.ts";
import { startWorld } from "./world.ts";

const isCallback = (url: URL) => url.pathname === "/toolweir/oauth/callback";

for (const host of ["native", "worker"]) {
  test(`sign-ins that fail on ${host}`, async (t) => {
    const world = await startWorld(t);
    const gateway = await startGateway(t, host, world, BY_PERSON);
    const start = () => gateway.admin.api("logins/start", { server: "broker" });
    const reached = [];
    const bystander = createServer((request, response) =>
      response.end(reached.push(request.url) && ""),
    );
    const elsewhere = `http://${await listen(t, bystander)}`;

    for (const [resourceMetadata, providerMetadata, error] of [
      [{ resource: `${elsewhere}/mcp` }, {}, /metadata is for another resource/],
      [{ resource: `${world.url}2` }, {}, /metadata is for another resource/],
      [
        { authorization_servers: [elsewhere] },
        {},
        /at a private address, and ".*" is not in allow_private_origins/,
      ],
      [{ authorization_servers: [] }, {}, /does not name an authorization server/],
      [{}, { token_endpoint: `${elsewhere}/token` }, /the token endpoint is at a private address/],
      [
        {},
        { authorization_endpoint: "javascript:alert(1)" },
        /authorization endpoint must start with http/,
      ],
      [{}, { issuer: "https://other.example" }, /is for another issuer/],
      [{}, { code_challenge_methods_supported: ["plain"] }, /no sign-in with PKCE/],
    ]) {
      await t.test(
        `metadata with ${Object.keys({ ...resourceMetadata, ...providerMetadata })}: ${error}`,
        async () => {
          Object.assign(world, { resourceMetadata, providerMetadata });
          const { status, stderr } = await gateway.admin.run("login", "broker");
          assert.match(stderr, error);
          assert.deepEqual([status, reached], [1, []]);
        },
      );
    }
    Object.assign(world, { resourceMetadata: {}, providerMetadata: {} });

    await t.test("an authorization server that is down", async () => {
      world.isProviderDown = true;
      assert.match((await start()).error, /the authorization server cannot be reached/);
      world.isProviderDown = false;
    });

    await t.test("a link that has been changed", async () => {
      assert.match(
        (await person("dana")((await start()).url.slice(0, -2))).page,
        /incomplete or has expired/,
      );
    });

    await t.test("a wrong state, a wrong issuer, and another browser", async () => {
      const browse = person("dana");
      const { url } = await browse((await start()).url, isCallback);
      async function changed(members: object) {
        const copy = new URL(url);
        for (const [name, value] of Object.entries(members)) {
          if (value) copy.searchParams.set(name, value);
          else copy.searchParams.delete(name);
        }
        const { status, page } = await browse(copy);
        assert.equal(status, 400);
        return page;
      }
      for (const state of ["guess", ""]) assert.match(await changed({ state }), /`state` is not/);
      for (const iss of [elsewhere, `${world.issuer}/`, ""])
        assert.match(await changed({ iss }), /`iss` is not/);
      assert.match(
        await changed({ code: "", error: "access_denied" }),
        /refused with access_denied/,
      );
      assert.match(
        await changed({ code: "", error: "<b>call us</b>" }),
        /refused with an unknown error/,
      );
      assert.match((await person("eve")(url)).page, /`state` is not/);
      assert.deepEqual(world.issued, []);
      assert.match((await browse(url)).page, /Signed in to broker/);
    });

    await t.test("a grant's token", async () => {
      for (const route of ["logins/start", "logins/forget"]) {
        assert.equal(
          (await gateway.admin.api(route, { server: "broker" }, "test-token-ann")).status,
          401,
        );
      }
    });

    await t.test("the client ID metadata document names this gateway", async () => {
      const id = new URL("/toolweir/oauth/client.json", gateway.url).href;
      const { client_id, redirect_uris } = await (await fetch(id)).json();
      assert.deepEqual([client_id, redirect_uris], [id, [new URL("callback", id).href]]);
    });
  });
}

test("a client's secret goes only to the authorization server that was first named", async (t) => {
  const [world, other] = [await startWorld(t), await startWorld(t)];
  const oauth = { grant: "client_credentials", ...CLIENT };
  const first = await startGateway(t, "native", world, oauth);
  assert.equal(await (await first.connect())(), "gateway");
  await first.stop();

  await world.revoke();
  world.resourceMetadata = { authorization_servers: [other.issuer] };
  const second = await startGateway(t, "native", { ...world, issuer: other.issuer }, oauth, first);
  await eventually("the refusal", async () =>
    /now names the issuer/.test(await outcome(second.connect())),
  );
  assert.deepEqual(other.issued, []);
});

test("a server's metadata cannot send the gateway to another of its servers", async (t) => {
  const [world, other] = [await startWorld(t), await startWorld(t)];
  world.resourceMetadata = { authorization_servers: [new URL(other.url).origin] };
  const config = configFor(world, BY_PERSON, 8080);
  const servers = { ...config.servers, other: { url: other.url } };
  const place = await workspace(t, {
    "config.json": { ...config, servers, grants: undefined, issuers: undefined },
  });
  const { stderr } = await place.toolweir(
    "login",
    "broker",
    "--config=config.json",
    "--state=state",
  );
  assert.match(stderr, /is at a private address/);
});

test("configs that cannot sign in are refused with the cause", async (t) => {
  const world = { issuer: "https://login.example", url: "https://broker.example/mcp" };
  const withOAuth = (oauth: object, more = {}) => ({ ...configFor(world, oauth, 8080), ...more });
  for (const [config, error, ...command] of [
    [withOAuth({ grant: "client_credentials" }), /needs client_id and client_secret/, "check"],
    [
      withOAuth({ grant: "token_exchange", ...CLIENT, per_caller: true }),
      /only for the grant authorization_code/,
      "check",
    ],
    [
      withOAuth({ ...BY_PERSON, per_caller: true }, { public_url: undefined }),
      /per_caller needs public_url/,
      "check",
    ],
    [withOAuth(BY_PERSON), /nowhere to keep tokens/, "export", "envoy", "--out=out"],
    [
      withOAuth(BY_PERSON),
      /no other --upstream/,
      "export",
      "envoy",
      "--out=out",
      "--ledger=http://ledger.example",
      "--upstream=https://other.example/mcp",
    ],
  ]) {
    const place = await workspace(t, { "config.json": config });
    const { status, stdout, stderr } = await place.toolweir(...command, "config.json");
    assert.notEqual(status, 0);
    assert.match(stdout + stderr, error);
  }
});
