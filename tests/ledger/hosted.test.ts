// PostgreSQL as it is hosted: behind PgBouncer, or reached only by TLS.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { describe, test } from "node:test";
import { newAuthority } from "../identity/certificates.ts";
import { charge } from "../support/ledger.ts";
import { startPgBouncer } from "../support/pgbouncer.ts";
import { listen } from "../support/ports.ts";
import { startPostgres } from "../support/postgres.ts";
import { eventually } from "../support/process.ts";
import { runContract } from "./contract.ts";
import {
  adminApi,
  apply,
  awaitDecision,
  ledgerOn,
  longPollsReach,
  metric,
  newDatabase,
  requestApproval,
  scratchPath,
  used,
} from "./support.ts";

describe("hosted PostgreSQL", { concurrency: true }, () => {
  for (const mode of ["session", "transaction"] as const) {
    test(`two ledgers work behind PgBouncer in ${mode} mode`, { concurrency: 4 }, async (t) => {
      const notices: unknown[] = [];
      const receiver = createServer((request, response) => {
        notices.push(request.headers["webhook-id"]);
        response.end();
      });
      const env = {
        TOOLWEIR_WEBHOOK_URL: `http://${await listen(t, receiver)}/`,
        TOOLWEIR_WEBHOOK_SECRET: "signing-secret",
      };
      const location = await startPgBouncer(t, (await newDatabase("PostgreSQL")).location, mode);
      const ledgers = await Promise.all([1, 2].map(() => ledgerOn(t, { location }, { env })));
      let turn = 0;
      const next = () => ledgers[turn++ % ledgers.length];

      const record = (id: number) => ({
        kind: "decision",
        time: new Date().toISOString(),
        request_id: `r${id}`,
        decision: "allow",
      });
      const race = (_: unknown, id: number) =>
        apply(next(), "caller/racer", charge("calls", 1, 50), record(id));
      await Promise.all(Array.from({ length: 80 }, race));
      assert.equal(await used(next(), "caller/racer"), 50);
      const log = await (await adminApi(next(), "audit/entries")).text();
      assert.equal(log.match(/request_id/g)?.length, 50);

      const id = await requestApproval(next(), "bot");
      await eventually("the notice", () => notices.includes(id));
      const decision = awaitDecision(ledgers[0], "bot", id);
      await longPollsReach(ledgers[0], 1);
      await adminApi(ledgers[1], `approvals/${id}/approve`, {});
      assert.equal(await decision, "approved");

      for (const route of ["audit", "audit/counts", "usage", "approvals"]) {
        assert.equal((await adminApi(next(), route)).status, 200, route);
      }
      await runContract(t, (request) => next().apply(request));
      for (const ledger of ledgers) assert.equal(await metric(ledger, "database_errors_total"), 0);
    });
  }

  test("a user who does not own the tables adds those that are missing", async (t) => {
    const { location, sql } = await newDatabase("PostgreSQL");
    await (await ledgerOn(t, { location })).stop();
    const tables = () =>
      sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1");
    const all = await tables();
    const added = all.split("\n").filter((name) => !/^ledger_|^audit_(log|inbox)$/.test(name));
    await sql(`DROP TABLE ${added.join(", ")}; CREATE ROLE guest LOGIN;
      GRANT CREATE ON SCHEMA public TO guest; GRANT ALL ON ALL TABLES IN SCHEMA public TO guest`);
    await ledgerOn(t, { location: location.replace("//toolweir:", "//guest:") });
    assert.equal(await tables(), all);
  });

  test("a ledger connects by TLS, and verify-full refuses another authority", async (t) => {
    const authority = newAuthority();
    const server = await startPostgres(authority.server());
    t.after(server.stop);
    const url = await server.createDatabase();
    const start = (query: string) => ledgerOn(t, { location: `${url}?${query}` });
    async function verifiedBy({ cert }: { cert: string }) {
      const file = scratchPath("authority.pem");
      await writeFile(file, cert);
      return `sslmode=verify-full&sslrootcert=${file}`;
    }

    const ledger = await start(await verifiedBy(authority));
    await apply(ledger, "global", charge("calls", 1, 9));
    assert.equal(await used(await start("sslmode=require"), "global"), 1);
    await assert.rejects(start(await verifiedBy(newAuthority())), /cannot use .*certificate/);
    await assert.rejects(start("sslmode=disable"), /cannot use .*no encryption/);
  });
});
