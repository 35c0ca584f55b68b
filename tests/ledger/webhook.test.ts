// The webhook's outbox: notices outlive the ledger's process, and only one ledger sends each.

import assert from "node:assert/strict";
import { createServer, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { describe, type TestContext, test } from "node:test";
import { isListening, listen } from "../support/ports.ts";
import { eventually } from "../support/process.ts";
import { type Database, KINDS, ledgerOn, metric, newDatabase, requestApproval } from "./support.ts";

/** A receiver that keeps the `webhook-id` of each attempt. `respond` may be replaced at any time. */
async function startReceiver(t: TestContext, respond: (response: ServerResponse) => unknown) {
  const server = createServer(async (request, response) => {
    await text(request);
    receiver.attempts.push(String(request.headers["webhook-id"]));
    receiver.respond(response);
  });
  const env = {
    TOOLWEIR_WEBHOOK_URL: `http://${await listen(t, server)}/secret-path`,
    TOOLWEIR_WEBHOOK_SECRET: "signing-secret",
  };
  const receiver = { attempts: [] as string[], respond, env };
  return receiver;
}

const status =
  (code: number, headers = {}) =>
  (response: ServerResponse) =>
    response.writeHead(code, headers).end();

const outboxEmpties = ({ sql }: Database) =>
  eventually("an empty outbox", async () => (await sql("SELECT * FROM webhook_outbox")) === "");

/** Waits until the outbox's only notice is put off for longer than any claim lasts. */
const retryIsStored = ({ sql }: Database) =>
  eventually("a retry to be stored", async () => {
    return Number(await sql("SELECT due FROM webhook_outbox")) > Date.now() + 200_000;
  });

const makeDue = ({ sql }: Database) => sql("UPDATE webhook_outbox SET due = 0");

for (const kind of KINDS) {
  describe(`on ${kind}`, { concurrency: 3 }, () => {
    test("a retry keeps to Retry-After, holds no arguments, and survives kill -9", async (t) => {
      const database = await newDatabase(kind);
      const receiver = await startReceiver(t, status(429, { "retry-after": "300" }));
      const first = await ledgerOn(t, database, { env: receiver.env });
      const id = await requestApproval(first, "bot");
      await retryIsStored(database);
      assert.doesNotMatch(await database.sql("SELECT approval FROM webhook_outbox"), /private/);
      await first.kill();

      receiver.respond = status(200);
      await ledgerOn(t, database, { env: receiver.env });
      await makeDue(database);
      await outboxEmpties(database);
      assert.deepEqual(receiver.attempts, [id, id]);
    });

    test("another ledger takes over a notice whose sender was killed while posting it", async (t) => {
      const database = await newDatabase(kind);
      const receiver = await startReceiver(t, () => {});
      const first = await ledgerOn(t, database, { env: receiver.env });
      const id = await requestApproval(first, "bot");
      await eventually("the first attempt", () => receiver.attempts.length === 1);
      await first.kill();

      receiver.respond = status(200);
      await ledgerOn(t, database, { env: receiver.env });
      await makeDue(database);
      await outboxEmpties(database);
      assert.deepEqual(receiver.attempts, [id, id]);
    });

    test("among three ledgers, each notice is sent once", async (t) => {
      const database = await newDatabase(kind);
      const receiver = await startReceiver(t, status(200));
      const start = () => ledgerOn(t, database, { env: receiver.env });
      const ledgers = [await start(), await start(), await start()];
      // Each call is asked for twice, through different ledgers, and is one approval.
      const ids = await Promise.all(
        Array.from({ length: 120 }, (_, i) => requestApproval(ledgers[i % 3], `bot-${i >> 1}`)),
      );
      await outboxEmpties(database);
      await Promise.all(ledgers.map((ledger) => ledger.stop()));
      assert.equal(receiver.attempts.length, 60);
      assert.deepEqual(new Set(receiver.attempts), new Set(ids));
    });
  });
}

describe("a notice", { concurrency: 3 }, () => {
  test("that is refused is counted and logged as lost, without the URL", async (t) => {
    const database = await newDatabase("SQLite");
    const receiver = await startReceiver(t, status(404));
    const ledger = await ledgerOn(t, database, { env: receiver.env });
    const id = await requestApproval(ledger, "bot");
    await eventually("the log", () => new RegExp(`${id} was not.*404`).test(ledger.stderr()));
    assert.equal(await metric(ledger, 'webhooks_total{result="lost"}'), 1);
    assert.equal(await database.sql("SELECT count(*) FROM webhook_outbox"), "0");
    assert.doesNotMatch(ledger.stderr(), /secret-path/);
  });

  test("whose approval has expired meanwhile is not sent", async (t) => {
    const database = await newDatabase("SQLite");
    const receiver = await startReceiver(t, status(503, { "retry-after": "300" }));
    const ledger = await ledgerOn(t, database, { env: receiver.env });
    await requestApproval(ledger, "bot");
    await retryIsStored(database);
    await database.sql(
      "UPDATE webhook_outbox SET approval = json_set(approval, '$.expires_at', 1)",
    );
    await makeDue(database);
    await eventually("the log", () => /the approval expired first/.test(ledger.stderr()));
    assert.equal(receiver.attempts.length, 1);
  });

  test("that is being posted at SIGTERM is finished, and not sent again", async (t) => {
    const database = await newDatabase("SQLite");
    const { promise: posted, resolve } = Promise.withResolvers<ServerResponse>();
    const ledger = await ledgerOn(t, database, { env: (await startReceiver(t, resolve)).env });
    await requestApproval(ledger, "bot");
    const response = await posted;
    const exited = ledger.stop();
    await eventually("the port to close", async () => !(await isListening(ledger.port)));
    response.end();
    assert.equal(await exited, 0);
    assert.equal(await database.sql("SELECT count(*) FROM webhook_outbox"), "0");
  });

  test("is not stored by a ledger that has no webhook, and the format stays 1", async (t) => {
    const database = await newDatabase("SQLite");
    await requestApproval(await ledgerOn(t, database), "bot");
    const state = "SELECT version, (SELECT count(*) FROM webhook_outbox) FROM ledger_format";
    assert.equal(await database.sql(state), "1|0");
  });
});
