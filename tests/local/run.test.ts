// `toolweir run`: what passes between a client and its server, and how each of them ends.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { eventually } from "../support/process.ts";
import { ALLOW_ALL, allEnded, laptop, policy, textOf } from "./support.ts";

describe("messages", () => {
  test("standard output has only protocol, and the server's other output goes to standard error", async (t) => {
    const client = await (await laptop(t, ALLOW_ALL)).start();
    assert.equal(await client.call("chatter"), "ok");
    await client.logged(/^Server started on stdio$/m);
    await client.logged(/^a line of the server's log$/m);
    assert.equal(client.messages.length, 2);
  });

  test("the server has the client's environment, without Toolweir's own", async (t) => {
    const me = await laptop(t, ALLOW_ALL);
    const env = { BROKER_KEY: "key", TOOLWEIR_ADMIN_TOKEN: "token" };
    const client = me.launch(["--policy=policy.json", "--", ...me.fake], env);
    const seen = JSON.parse(await client.call("env"));
    assert.equal(seen.BROKER_KEY, "key");
    assert.deepEqual(
      Object.keys(seen).filter((name) => name.startsWith("TOOLWEIR_")),
      [],
    );
  });

  test("a thousand calls in flight each get their own answer", async (t) => {
    const client = await (await laptop(t, ALLOW_ALL)).start();
    const sizes = Array.from({ length: 1000 }, (_, index) => index);
    const texts = await Promise.all(sizes.map((bytes) => client.call("big", { bytes })));
    assert.deepEqual(
      texts.map((text) => text.length),
      sizes,
    );
  });

  test("an id that is in flight is refused, however it is written, and also after a cancellation", async (t) => {
    const me = await laptop(t, ALLOW_ALL);
    const client = await me.start();
    client.send({ id: 7, method: "tools/call", params: { name: "hang" } });
    assert.match(await client.call("buy", {}, "7"), /earlier request has this id/);
    client.send({ method: "notifications/cancelled", params: { requestId: 7 } });
    assert.match(await client.call("buy", {}, 7), /earlier request has this id/);
    await client.call("release");
    assert.equal(await client.call("quote", {}, 7), "ok");
    assert.deepEqual(me.ran(), ["hang", "release", "quote"]);
  });

  test("an answer to no open request does not reach the client", async (t) => {
    const client = await (await laptop(t, ALLOW_ALL)).start();
    assert.equal(await client.call("twice"), "first");
    await client.logged(/answer to no open request was dropped/);
    assert.doesNotMatch(JSON.stringify(client.messages), /second/);
  });

  test("calls that are piped in are all answered before it ends", async (t) => {
    const me = await laptop(t, policy({ buy: { rate_limit: "2/day" } }));
    const client = me.launch(["--policy=policy.json", "--", ...me.fake]);
    const answers = [1, 2, 3].map(() => client.call("buy"));
    assert.equal(await client.end(), 0);
    assert.deepEqual(
      (await Promise.all(answers)).map((it) => it === "ok"),
      [true, true, false],
    );
  });
});

describe("approval in a legacy client", () => {
  const BY_USER = { action: "require_approval", approval: { by: "user" } };
  const YES = { action: "accept", content: { approve: true } };
  async function start(t, tools, capabilities = { elicitation: {} }) {
    const me = await laptop(t, policy({ quote: {}, ...tools }));
    const client = me.launch(["--policy=policy.json", "--", ...me.fake]);
    return { me, client: await client.initialize(capabilities) };
  }

  test("a question blocks no other call, its yes works once, and the server sees neither", async (t) => {
    const { me, client } = await start(t, { buy: BY_USER });
    const bought = client.call("buy", { quantity: 5 });
    const { id, params } = await client.take("elicitation/create");
    assert.match(params.message, /Tool: buy\nArguments: \{"quantity":5\}/);
    assert.match(id, /[0-9a-f]{32}/);
    assert.equal(await client.call("quote"), "ok");
    client.send({ id, result: YES });
    assert.equal(await bought, "ok");

    const again = client.call("buy", { quantity: 5 });
    const second = await client.take("elicitation/create");
    client.send({ id, result: YES });
    client.send({ id: second.id, result: { action: "accept", content: {} } });
    assert.match(await again, /the user did not approve/);
    assert.deepEqual(me.ran(), ["quote", "buy"]);
    assert(!JSON.stringify(me.received()).includes("toolweir"));
  });

  test("a call that is cancelled takes its question back, and a late yes runs nothing", async (t) => {
    const { me, client } = await start(t, { buy: BY_USER });
    client.send({ id: "mine", method: "tools/call", params: { name: "buy" } });
    const { id } = await client.take("elicitation/create");
    client.send({ method: "notifications/cancelled", params: { requestId: "mine" } });
    assert.equal((await client.take("notifications/cancelled")).params.requestId, id);
    client.send({ id, result: YES });
    await client.call("quote");
    assert.deepEqual(me.ran(), ["quote"]);
  });

  for (const [why, tools, capabilities] of [
    ["the client cannot ask", { buy: BY_USER }, {}],
    ["another entry wants an approver", { buy: BY_USER, "b*": { action: "require_approval" } }],
  ]) {
    test(`an approver decides if ${why}`, async (t) => {
      const { client } = await start(t, tools, capabilities);
      assert.match(await client.call("buy"), /approval id is/);
    });
  }
});

describe("its end", () => {
  for (const [how, end] of Object.entries({
    "the end of its input": (client) => client.end(),
    SIGTERM: (client) => client.stop(),
    SIGHUP: (client) => client.stop("SIGHUP"),
    SIGKILL: (client) => client.stop("SIGKILL"),
  })) {
    test(`${how} leaves no child, not even one that ignores SIGTERM`, async (t) => {
      const me = await laptop(t, ALLOW_ALL);
      const client = await me.start();
      await client.call("cling");
      await end(client);
      assert.equal(me.pids().length, 2);
      await allEnded(me.pids());
    });
  }

  test("a server that dies fails its open calls, keeps their charges, and gives its status", async (t) => {
    const me = await laptop(t, { ...ALLOW_ALL, tools: { hang: { rate_limit: "1/day" } } });
    const client = await me.start();
    const open = client.request("tools/call", { name: "hang" });
    await eventually("the call", () => me.ran().length);
    client.call("exit", { code: 17 });
    assert.match(
      textOf(await open),
      /The server has ended \(exit status: 17\)\. The request may have run/,
    );
    assert.equal(await client.exited, 17);
    assert.match(await (await me.start()).call("hang"), /1 per day/);
  });

  for (const [what, args, said] of [
    [
      "a program that does not exist",
      ["--policy=policy.json", "--", "no-such-server"],
      /cannot start no-such-server/,
    ],
    [
      "a policy that does not exist",
      ["--policy=absent.json", "--", "true"],
      /cannot read .*absent\.json/,
    ],
    [
      "a policy that does not load",
      ["--policy=broken.yaml", "--", "true"],
      /broken\.yaml:2:\d+.*dney/,
    ],
    ["no server", ["--policy=policy.json"], /give the server's command after --/],
    ["no policy", ["--", "true"], /--policy/],
  ]) {
    test(`${what} is an error that says so`, async (t) => {
      const me = await laptop(t, ALLOW_ALL);
      await me.write("broken.yaml", 'version: "1"\ndefault: dney\n');
      const client = me.launch(args);
      assert.equal(await client.exited, 2);
      assert.match(client.stderr, said);
      assert.deepEqual(client.messages, []);
    });
  }
});
