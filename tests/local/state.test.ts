// What `toolweir run` keeps in its state folder, and the commands that read it.

import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { launchBrowser } from "../support/browser.ts";
import { toolweir } from "../support/cli.ts";
import { Dice } from "../support/dice.ts";
import { eventually, startProcess } from "../support/process.ts";
import { allEnded, laptop, policy, TOOLWEIR } from "./support.ts";

const spend = (max) => ({
  limits: [{ counter: "spend", window: "30d", max, increment_from: "args.amount" }],
});

test("a cap holds across restarts, by the policy's real path or by --name", async (t) => {
  const me = await laptop(t, policy({ buy: spend(100) }));
  const first = await me.start();
  assert.equal(await first.call("buy", { amount: 60 }), "ok");
  await first.end();
  const respelt = me.launch(["--policy=files/../policy.json", "--", ...me.fake]);
  assert.notEqual(await respelt.call("buy", { amount: 60 }), "ok");
  assert.equal(await (await me.start("--name=paper")).call("buy", { amount: 70 }), "ok");

  await me.write("policy.json", policy({ buy: spend(65) }));
  await (await me.start()).end();
  const { stdout } = await me.admin("usage");
  assert.match(stdout, /policy\.json: spend 60 of 65/);
  assert.match(stdout, /paper: spend 70 of 65/);
  assert.equal(statSync(me.path("state")).mode & 0o077, 0);
});

test("two processes that are killed at random under load never pass a cap, and leave no child", async (t) => {
  const CAP = 400;
  const me = await laptop(t, policy({ buy: spend(CAP) }));
  const dice = new Dice(16);
  let [kills, isSpent] = [0, false];
  async function client() {
    while (!isSpent) {
      const process = me.launch(["--policy=policy.json", "--", ...me.fake]);
      let left = 1 + dice.below(30);
      const agent = async () => {
        for (let text = ""; text !== "gone"; ) {
          text = await process.call("buy", { amount: 1 });
          isSpent ||= text.includes(String(CAP));
          if (--left === 0) sleep(dice.below(5)).then(() => process.stop("SIGKILL"));
        }
      };
      await Promise.all(Array.from({ length: 8 }, agent));
      assert.equal(await process.exited, null, process.stderr);
      kills++;
    }
  }
  await Promise.all([client(), client()]);
  await allEnded(me.pids());

  t.diagnostic(`${me.ran().length} of ${CAP} calls ran, over ${kills} kills`);
  assert(kills >= 4);
  assert(me.ran().length <= CAP && me.ran().length >= CAP - 16 * kills);
  const allowed = (await me.audit()).filter(
    (it) => it.kind === "decision" && it.decision === "allow",
  );
  assert(allowed.length >= me.ran().length, "a call ran with no record");
  assert.equal((await me.admin("audit", "verify")).status, 0);
});

test("the servers of one config share notes", async (t) => {
  const me = await laptop(t, "");
  const [command, ...args] = me.fake;
  await me.write("policy.json", {
    version: "1",
    servers: { mail: { command, args }, web: { command, args } },
    policies: {
      mail: policy({ read_inbox: { remember: [{ as: "private", for: "1h" }] } }),
      web: policy({
        post: { deny_if: [{ conditions: [{ path: "memory.private", op: "exists" }] }] },
      }),
    },
  });
  const [mail, web] = ["mail", "web"].map((name) =>
    me.launch(["--config=policy.json", `--name=${name}`]),
  );
  assert.equal(await web.call("post"), "ok", web.stderr);
  assert.equal(await mail.call("read_inbox"), "ok");
  assert.notEqual(await web.call("post"), "ok");
});

test("approvals, freezes and the log need no server and no token", async (t) => {
  const held = { action: "require_approval", approval: { wait: "50s" } };
  const me = await laptop(t, policy({ buy: held, quote: {} }));
  const client = await me.start("--name=broker");
  const bought = client.call("buy", { amount: 5 });
  const pending = async () => JSON.parse((await me.admin("approvals", "list", "--json")).stdout)[0];
  const { id } = await eventually("the approval", pending);
  assert.equal(await client.call("quote"), "ok", "a held call blocks no other");
  assert.equal((await me.admin("approvals", "approve", id)).status, 0);
  assert.equal(await bought, "ok");

  assert.match((await me.admin("freeze", "--server=brokr")).stderr, /did you mean "broker"/);
  assert.equal((await me.admin("freeze", "--server=broker")).status, 0);
  await eventually("the freeze", async () => /frozen/.test(await client.call("quote")));
  await client.end();
  const restarted = me.launch(["--policy=policy.json", "--name=broker", "--", ...me.fake]);
  assert.match(await restarted.call("quote"), /frozen/);
  const actions = (await me.audit()).flatMap((it) => it.action ?? []);
  assert.deepEqual(actions, ["approve", "freeze"]);
});

test("a command finds the user's own state, but not with a token set, or in a mistyped folder", async (t) => {
  const me = await laptop(t, policy({}));
  await (await me.start()).end();
  const env = { TOOLWEIR_STATE: me.path("state") };
  assert.equal((await toolweir(["usage"], { env })).stdout, "Nothing is counted.\n");
  const remote = await toolweir(["usage"], { env: { ...env, TOOLWEIR_ADMIN_TOKEN: "set" } });
  assert.match(remote.stderr, /set TOOLWEIR_URL/);
  assert.match(
    (await me.toolweir("usage", "--state=stat")).stderr,
    /no gateway has kept its state/,
  );
});

test("the console opens with its launch's link, and with no earlier one", async (t) => {
  const me = await laptop(t, policy({ buy: { action: "require_approval" } }));
  const client = await me.start();
  await client.call("buy", { amount: 5 });
  const links = [];
  for (const count of [1, 2]) {
    t.after(
      startProcess(TOOLWEIR, ["console", me.state], { onLine: (it) => links.push(new URL(it)) })
        .stop,
    );
    await eventually("the link", () => links.length === count);
  }
  const [earlier, link] = links;
  assert.equal(link.hostname, "127.0.0.1");
  for (const token of ["", earlier.hash.replace("#token=", "")]) {
    const headers = { authorization: `Bearer ${token}` };
    assert.equal((await fetch(new URL("api/approvals", link), { headers })).status, 401);
  }

  const browser = await launchBrowser();
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(link.href);
  await page.getByRole("button", { name: /^Approve/ }).click();
  await eventually(
    "the call to pass",
    async () => (await client.call("buy", { amount: 5 })) === "ok",
  );
  assert.doesNotMatch(page.url(), /token/);
});
