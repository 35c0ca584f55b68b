// The ledger as a service: what it keeps, what it refuses, and how it stops and starts.

import assert from "node:assert/strict";
import { copyFile, readFile, stat, writeFile } from "node:fs/promises";
import { describe, test } from "node:test";
import {
  ADMIN_TOKEN,
  charge,
  encodeRequest,
  LEDGER_TOKEN,
  type Ledger,
} from "../support/ledger.ts";
import { fromRoot } from "../support/paths.ts";
import { freePort } from "../support/ports.ts";
import { PASSWORD } from "../support/postgres.ts";
import { eventually, run, startProcess } from "../support/process.ts";
import {
  apply,
  KINDS,
  ledgerOn,
  metric,
  newDatabase,
  postgres,
  scratchPath,
  used,
} from "./support.ts";

const ONE = charge("calls", 1, 1_000_000);

function record(id: string) {
  return { kind: "decision", time: new Date().toISOString(), request_id: id, decision: "allow" };
}

/** Charges from 16 loops, each until it first fails. `answered` grows as they go. */
function chargeUntilFailure(ledger: Ledger) {
  const tally = { sent: 0, answered: 0 };
  const loop = async () => {
    for (;;) {
      await apply(ledger, "global", ONE, record(`r${tally.sent++}`));
      tally.answered++;
    }
  };
  return { tally, ended: Promise.allSettled(Array.from({ length: 16 }, loop)) };
}

function start(database: string, env: Record<string, string> = {}) {
  return run(fromRoot("dist/toolweir"), ["ledger", "--listen=127.0.0.1:0"], {
    env: { TOOLWEIR_LEDGER_TOKEN: LEDGER_TOKEN, TOOLWEIR_LEDGER_DATABASE: database, ...env },
  });
}

for (const kind of KINDS) {
  describe(`on ${kind}`, { concurrency: 3 }, () => {
    test("a kill loses no answered charge, and no charge parts from its record", async (t) => {
      const database = await newDatabase(kind);
      const first = await ledgerOn(t, database);
      const { tally, ended } = chargeUntilFailure(first);
      await eventually("some charges", () => tally.answered > 200);
      await first.kill();
      await ended;

      const second = await ledgerOn(t, database);
      // A charge waits for any transaction that the killed ledger left behind.
      await apply(second, "global", ONE);
      const charged = (await used(second, "global")) - 1;
      assert(tally.answered <= charged && charged <= tally.sent, JSON.stringify([charged, tally]));
      await second.stop();
      assert.equal(await database.sql("SELECT count(*) FROM audit_log"), String(charged));
    });

    test("on SIGTERM it answers what it has begun, and exits with 0", async (t) => {
      const database = await newDatabase(kind);
      const first = await ledgerOn(t, database);
      const { tally, ended } = chargeUntilFailure(first);
      await eventually("some charges", () => tally.answered > 100);
      const groups = await metric(first, "groups_total");
      assert(groups < (await metric(first, 'operations_total{result="answered"}')));
      assert.equal(await first.stop(), 0);
      await ended;
      assert.equal(await used(await ledgerOn(t, database), "global"), tally.answered);
    });

    test("records from two processes make one chain, with repeats kept once", async (t) => {
      const database = await newDatabase(kind);
      const ledgers = [await ledgerOn(t, database), await ledgerOn(t, database)];
      const batches = Array.from({ length: 10 }, (_, batch) =>
        Array.from({ length: 70 }, (_, i) => ({ ...record(`r${batch}-${i}`), tool: "a\0'\"😀" })),
      );
      const posts = batches.flatMap((body) =>
        ledgers.map((ledger) => ledger.post("/ledger/audit", JSON.stringify({ version: 1, body }))),
      );
      for (const response of await Promise.all(posts)) assert.equal(response.status, 204);
      // A charge that is refused leaves its record to the gateway.
      await apply(ledgers[0], "global", charge("calls", 2, 1), record("refused"));

      const waiting = () => database.sql("SELECT count(*) FROM audit_inbox");
      await eventually("an empty inbox", async () => (await waiting()) === "0");
      const lines = (await database.sql("SELECT entry FROM audit_log ORDER BY seq")).split("\n");
      const entries = lines.map((line) => JSON.parse(line));
      assert.equal(entries.length, 700);
      for (const [index, { seq, prev, tool }] of entries.entries()) {
        const before = entries[index - 1]?.hash ?? "0".repeat(64);
        assert.deepEqual([seq, prev, tool], [index + 1, before, "a\0'\"😀"]);
      }
    });

    test("what has expired is swept, and nothing else", async (t) => {
      const database = await newDatabase(kind);
      const ledger = await ledgerOn(t, database);
      await apply(ledger, "caller/a", charge("brief", 1, 1, 1));
      await apply(ledger, "caller/a", ONE);
      await apply(ledger, "caller/refused", charge("calls", 2, 1));
      const count = (table: string) => database.sql(`SELECT count(*) FROM ledger_${table}`);
      await eventually("a sweep", async () => (await metric(ledger, "swept_rows_total")) > 0);
      assert.deepEqual([await count("entries"), await count("accounts")], ["1", "1"]);
      assert.equal(await used(ledger, "caller/a"), 1);
    });

    test("an account's time never goes back", async (t) => {
      const database = await newDatabase(kind);
      const ledger = await ledgerOn(t, database);
      await apply(ledger, "global", charge("calls", 1, 9, 60));
      const ahead = Date.now() + 600_000;
      await database.sql(`UPDATE ledger_accounts SET written = ${ahead}`);
      await apply(ledger, "global", charge("calls", 1, 9, 60));
      assert.equal((await apply(ledger, "global", "usage")).usage[0].frees_at, ahead + 60_000);
    });

    test("an operation that cannot be stored fails alone", async (t) => {
      const ledger = await ledgerOn(t, await newDatabase(kind));
      const unstorable = encodeRequest("a".repeat(2000), charge("b".repeat(2000), 1, 1));
      const bodies = Array.from({ length: 40 }, (_, i) =>
        i % 2 ? unstorable : encodeRequest("global", ONE),
      );
      const responses = await Promise.all(bodies.map((body) => ledger.post("/ledger/apply", body)));
      assert(responses.every((response, i) => response.ok === (i % 2 === 0)));
      assert.equal(await used(ledger, "global"), 20);
    });

    test("a later format is refused and left alone, by a running ledger too", async (t) => {
      const database = await newDatabase(kind);
      const running = await ledgerOn(t, database);
      await database.sql("UPDATE ledger_format SET version = 2");
      const refused = await running.post("/ledger/apply", encodeRequest("global", ONE));
      assert.equal(refused.status, 503);
      assert.equal((await fetch(`${running.url}/healthz`)).status, 503);

      const { status, stderr } = await start(database.location);
      assert.equal(status, 2);
      assert.match(stderr, /format version 2/);
      const state = "SELECT version, (SELECT count(*) FROM ledger_entries) FROM ledger_format";
      assert.equal(await database.sql(state), "2|0");
    });
  });
}

describe("when PostgreSQL", () => {
  test("crashes, the ledger says so, recovers by itself and applies nothing twice", async (t) => {
    const ledger = await ledgerOn(t, await newDatabase("PostgreSQL"));
    const { tally, ended } = chargeUntilFailure(ledger);
    await eventually("some charges", () => tally.answered > 100);
    await (await postgres()).crash();
    await ended;
    assert.equal((await fetch(`${ledger.url}/healthz`)).status, 503);

    await (await postgres()).start();
    assert.equal((await fetch(`${ledger.url}/healthz`)).status, 200);
    const charged = await used(ledger, "global");
    assert(tally.answered <= charged && charged <= tally.sent, JSON.stringify([charged, tally]));
    await apply(ledger, "global", ONE);
    assert.equal(await used(ledger, "global"), charged + 1);
    assert.match(ledger.stderr(), /operations: working again/);
    assert(!ledger.stderr().includes(PASSWORD));
  });

  test("restarts while the ledger is idle, the next charge succeeds", async (t) => {
    const ledger = await ledgerOn(t, await newDatabase("PostgreSQL"));
    await apply(ledger, "global", ONE);
    await (await postgres()).crash();
    await (await postgres()).start();
    await apply(ledger, "global", ONE);
    assert.equal(await used(ledger, "global"), 2);
  });

  test("has an account locked, a charge that waited counts from when it got it", async (t) => {
    const database = await newDatabase("PostgreSQL");
    const ledger = await ledgerOn(t, database);
    await apply(ledger, "global", ONE);
    const hold = "SELECT FROM ledger_accounts FOR UPDATE; SELECT pg_sleep(1.5)";
    const before = Date.now();
    const holder = startProcess((await postgres()).program("psql"), [
      "-c",
      hold,
      database.location,
    ]);
    const sleepers = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    await eventually("the lock", async () => (await database.sql(sleepers)) === "1");
    await apply(ledger, "global", ONE);
    assert(Number(await database.sql("SELECT written FROM ledger_accounts")) >= before + 1500);
    await holder.exited;
  });
});

describe("it refuses", { concurrency: 3 }, () => {
  test("callouts without the gateways' token, and that token as an admin's", async (t) => {
    const ledger = await ledgerOn(t, await newDatabase("SQLite"));
    const body = encodeRequest("global", ONE);
    const wrong = ["", "Bearer", `Bearer ${ADMIN_TOKEN}`, `Bearer ${LEDGER_TOKEN}x`, LEDGER_TOKEN];
    for (const path of ["/ledger/apply", "/ledger/audit"]) {
      for (const authorization of wrong) {
        const init = { method: "POST", headers: { authorization }, body };
        assert.equal((await fetch(ledger.url + path, init)).status, 401);
      }
    }
    assert.equal(await used(ledger, "global"), 0);
    assert.equal(await metric(ledger, "unauthorized_total"), 10);

    const me = (token: string) =>
      fetch(`${ledger.url}/admin/api/me`, { headers: { authorization: `Bearer ${token}` } });
    assert.equal((await me(LEDGER_TOKEN)).status, 401);
    assert.equal((await me(ADMIN_TOKEN)).status, 200);
  });

  test("a callout that is malformed or of a later version, and says why", async (t) => {
    const ledger = await ledgerOn(t, await newDatabase("SQLite"));
    for (const [body, cause] of [
      ["", /malformed/],
      ['{"version":2,"body":{}}', /format version 2/],
      [encodeRequest("two words", ONE), /names an account/],
    ] as const) {
      const response = await ledger.post("/ledger/apply", body);
      assert.equal(response.status, 400);
      assert.match(await response.text(), cause);
    }
  });

  test("to start without a token of its own", async () => {
    for (const [env, cause] of [
      [{ TOOLWEIR_LEDGER_TOKEN: " " }, /set TOOLWEIR_LEDGER_TOKEN/],
      [{ TOOLWEIR_LEDGER_TOKEN: "two words" }, /no spaces/],
      [{ TOOLWEIR_ADMIN_TOKEN: LEDGER_TOKEN }, /give it its own/],
    ] as const) {
      const { status, stderr } = await start(scratchPath("ledger.db"), env);
      assert.equal(status, 2);
      assert.match(stderr, cause);
    }
  });

  test("to start on what is not a database, and shows no password", async () => {
    const notes = scratchPath("notes.txt");
    await writeFile(notes, "Some notes.\n".repeat(100));
    const closed = `toolweir:${PASSWORD}@127.0.0.1:${await freePort()}/ledger`;
    for (const [database, cause] of [
      [notes, /not a database/],
      [`${scratchPath("nowhere")}/ledger.db`, /No such file/],
      [`postgres://${closed}`, /PostgreSQL at 127.0.0.1.*refused/],
      [`postgress://${closed}`, /a SQLite file, or a postgres:/],
      [`postgres://localhost:/${PASSWORD}@127.0.0.1/ledger`, /write \/ as %2F/],
      [`dbname=ledger password=${PASSWORD}`, /a SQLite file, or a postgres:/],
      [`postgres:/${closed}`, /a SQLite file, or a postgres:/],
    ] as const) {
      const { status, stderr } = await start(database);
      assert.equal(status, 2);
      assert.match(stderr, cause);
      assert(!stderr.includes(PASSWORD));
    }
    assert.equal(await readFile(notes, "utf8"), "Some notes.\n".repeat(100));
  });
});

test("a SQLite file is private, and whole in itself after a shutdown", async (t) => {
  const { location } = await newDatabase("SQLite");
  const ledger = await ledgerOn(t, { location });
  await apply(ledger, "global", ONE);
  await ledger.stop();
  assert.equal((await stat(location)).mode & 0o777, 0o600);
  await copyFile(location, `${location}.copy`);
  const { counted } = await apply(
    await ledgerOn(t, { location: `${location}.copy` }),
    "global",
    ONE,
  );
  assert.equal(counted[0].fits.used, "1");
});
