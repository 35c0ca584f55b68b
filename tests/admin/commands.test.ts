// The admin commands and the webhook, against both hosts.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHmac } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { startRecorder } from "../envoy/support.ts";
import { tokenHash } from "../runner/format.ts";
import { jsonLines, toolweir, workspace } from "../support/cli.ts";
import { startHost } from "../support/hosts.ts";
import { listen } from "../support/ports.ts";
import { eventually } from "../support/process.ts";
import { CONFIG, RUNTIMES, startGateway } from "./support.ts";

/** A webhook receiver that answers its first message with an error. */
async function startWebhook(t) {
  const posts = [];
  const server = createServer(async (request, response) => {
    posts.push({ headers: request.headers, body: await text(request) });
    response.writeHead(posts.length === 1 ? 503 : 200).end();
  });
  const address = await listen(t, server);
  const env = {
    TOOLWEIR_WEBHOOK_URL: `http://${address}/hook`,
    TOOLWEIR_WEBHOOK_SECRET: "signing-secret",
  };
  return { posts, env };
}

/** Each row by its columns' names, as Python's `csv` reads the dialect of Excel. */
function readCsv(input: string): Record<string, string>[] {
  const script = "import csv, json, sys; json.dump(list(csv.DictReader(sys.stdin)), sys.stdout)";
  return JSON.parse(
    execFileSync("python3", ["-X", "utf8", "-c", script], { input, encoding: "utf8" }),
  );
}

for (const runtime of RUNTIMES) {
  test(`an admin's day on ${runtime}`, async (t) => {
    const webhook = await startWebhook(t);
    // Unless it is told another address, scripts/serve links to the console's own port.
    const told = runtime === "worker" ? "https://console.test" : "";
    const env = { ...webhook.env, TOOLWEIR_CONSOLE_URL: told };
    const gateway = await startGateway(t, runtime, { env });
    const output = async (...args) => {
      const { status, stdout, stderr } = await gateway.toolweir(...args);
      assert.equal(status, 0, stderr);
      return stdout;
    };

    await t.test(
      "a waiting call is announced, signed and without its arguments, until that is heard",
      async () => {
        assert.equal(await gateway.call("reset", { note: "private\u202e" }), "/tools/reset/action");
        const [{ id }] = JSON.parse(await output("approvals", "list", "--json"));
        const { headers, body } = await eventually("a second attempt", () => webhook.posts[1]);
        const signed = createHmac("sha256", "signing-secret").update(
          `${id}.${headers["webhook-timestamp"]}.${body}`,
        );
        assert.equal(headers["webhook-signature"], `v1,${signed.digest("base64")}`);
        assert(
          JSON.parse(body).text.includes(`<${told || gateway.adminUrl}/admin/#/approvals/${id}|`),
          body,
        );
        assert.doesNotMatch(body, /private/);

        assert.match(await output("approvals", "list"), /private\\u\{?202e/);
        await output("approvals", "approve", id);
        assert.equal(await gateway.call("reset", { note: "private\u202e" }), "allow");
        const again = await gateway.toolweir("approvals", "approve", id);
        assert.deepEqual([again.status, /no approval/.test(again.stderr)], [1, true]);
      },
    );

    await t.test(
      "usage shows what was spent, and a freeze is listed until it is lifted",
      async () => {
        await gateway.call("buy", { amount: 12.5 });
        assert.equal(await output("usage"), "grant ann: spend 12.5 of 100 per day\n");
        assert.match(
          (await gateway.toolweir("freeze", "--grant", "bobb")).stderr,
          /did you mean "bob"/,
        );
        await output("freeze", "--grant", "bob", "--reason", "runaway");
        assert.match(await output("freeze"), /The grant bob is frozen: .* admin runaway/);
        await output("unfreeze", "--grant", "bob");
        assert.match(await output("freeze"), /Nothing is frozen/);
      },
    );

    await gateway.call('=HYPERLINK("x"),\n');
    await gateway.call("quote", {}, "nobody");
    const log = await eventually("every record to be in the log", async () => {
      const text = await output("audit", "export");
      return jsonLines(text).length >= 10 && text;
    });

    await t.test(
      "the log has every decision and admin action, and values only where asked",
      async () => {
        const gist = ({ kind, action, decision }) => `${kind} ${action ?? decision}`;
        assert.deepEqual(jsonLines(log).map(gist).sort(), [
          ...["admin approve", "admin freeze", "admin unfreeze"],
          ...[
            "decision allow",
            "decision allow",
            "decision approve",
            "decision deny",
            "decision refuse",
          ],
          ...["outcome allow", "outcome allow"],
        ]);
        assert.deepEqual(
          jsonLines(log).flatMap(({ values }) => values ?? []),
          [{ amount: 12.5 }],
        );
        assert.doesNotMatch(log, /private|test-token/);
        assert.equal((await output("audit", "tail", "-n", "3")).split("\n").length, 4);
        assert(
          (await output("audit", "export", "--csv")).includes(
            String.raw`,"'=HYPERLINK(""x""),\n",`,
          ),
        );
      },
    );

    await t.test(
      "verify catches an edited, removed or reordered record, and a cut tail",
      async (t) => {
        const [, head] = (await output("audit", "verify")).match(/head: (\w+)/);
        const { write, toolweir } = await workspace(t);
        const lines = log.trimEnd().split("\n");
        for (const [kept, expected] of [
          [lines, /^ok: 10 entries/],
          [lines.map((line) => line.replace("12.5", "1.25")), /was edited/],
          [lines.toSpliced(4, 1), /removed or reordered/],
          [lines.toSpliced(4, 2, lines[5], lines[4]), /removed or reordered/],
          [lines.slice(1), /starts at entry 2/],
          [lines.slice(0, -1), /cut short/],
        ]) {
          await write("log", kept.join("\r\n"));
          const { status, stdout } = await toolweir("audit", "verify", "log", "--head", head);
          assert.match(stdout, expected);
          assert.equal(status, kept === lines ? 0 : 1);
        }
      },
    );

    await t.test("the exported log can be replayed", async (t) => {
      const stricter = structuredClone(CONFIG);
      stricter.policies.desk.tools.buy.limits[0].max = 10;
      const { toolweir } = await workspace(t, { log, stricter });
      assert.match(
        (await toolweir("replay", "--policy", "stricter", "log")).stdout,
        /^\S+ ann buy: allow → deny \S+\n$/,
      );
    });

    await gateway.call("buy", { amount: 1, name: "삼성전자" }, "ann-new");
    await gateway.call("buy", { amount: 500 }, "ann-new");
    const calls = await eventually("every call's outcome", async () => {
      const calls = jsonLines(await output("audit", "export", "--calls"));
      return calls.length === 7 && calls.every(({ status }) => status) && calls;
    });

    await t.test("the sheet for Excel has one row for each call, with its outcome", async () => {
      const sheet = await output("audit", "export", "--calls", "--csv");
      assert(sheet.startsWith("\ufeffseq,time,"));
      const rows = readCsv(sheet.slice(1));
      assert.deepEqual(rows.map(({ decision, status }) => `${decision} ${status}`).sort(), [
        ...["allow 200", "allow 200", "allow 200", "approve 200"],
        ...["deny 200", "deny 200", "refuse 401"],
      ]);
      assert.partialDeepStrictEqual(
        rows.find(({ values }) => values.includes("삼성전자")),
        {
          decision: "allow",
          upstream_status: "200",
          shadow_decision: "deny",
          shadow_rule: "/tools/buy/deny_if/0",
        },
      );
      assert.partialDeepStrictEqual(
        rows.find(({ counter_name }) => counter_name),
        {
          reason: 'this call would add 500 to "spend", which has used 13.5 of its 100 per day.',
          counter_used: "13.5",
          counter_max: "100",
        },
      );
      assert(rows.some(({ tool }) => tool.startsWith("'=HYPERLINK")));
    });

    await t.test("the CSV of entries keeps its released columns in their places", async () => {
      const released =
        "seq,time,kind,request_id,server,grant,caller,method,tool,target,arguments,values,policy," +
        "decision,rule,cause,approval,status,latency_ms,admin,action,reason,lost,hash,";
      assert((await output("audit", "export", "--csv")).startsWith(released));
    });

    await t.test("tail and export take the API's filters", async () => {
      const found = async (...args) => jsonLines(await output("audit", ...args));
      const { approval } = calls.find((call) => call.approval);
      const story = await found("export", "--approval", approval);
      assert.deepEqual(story.map((it) => it.action ?? it.decision).sort(), [
        "allow",
        "approve",
        "approve",
      ]);
      const last = await found("tail", "--json", "-n2", "--tool=buy", "--grant=ann", "--since=1h");
      assert.deepEqual(last.map(({ values }) => values.amount).sort(), [1, 500]);
      assert.deepEqual(await found("export", "--until=2020-01-01"), []);
      assert.match(
        await output("audit", "tail", "--decision=deny", "--tool=buy"),
        /^.* deny ann .*would add 500.* \[spend: 13.5 of 100\]\n$/,
      );
      const { status, stderr } = await gateway.toolweir("audit", "export", "--since=tuesday");
      assert.deepEqual([status, /`since` must be an RFC 3339 time/.test(stderr)], [1, true]);
    });

    await t.test("grant list says when each token was last used", async (t) => {
      const { path } = await workspace(t, { config: CONFIG });
      const list = await output(
        "grant",
        "list",
        "--last-used",
        "--json",
        "--config",
        path("config"),
      );
      const lastUsed = JSON.parse(list).map(({ tokens }) => tokens.map((it) => it.last_used));
      const latest = (token: string) => {
        const id = `sha256:${tokenHash(token).slice(0, 8)}`;
        return calls
          .filter((call) => call.token_id === id)
          .map(({ time }) => time)
          .sort()
          .at(-1);
      };
      assert.deepEqual(lastUsed, [[latest("ann"), latest("ann-new")], [null]]);
    });

    await t.test("a refusal can be taken back", async () => {
      await gateway.call("reset");
      const [{ id }] = JSON.parse(await output("approvals", "list", "--json"));
      await output("approvals", "deny", id);
      assert.match(await output("approvals", "reopen", id), / pending\n/);
      await output("approvals", "approve", id);
      assert.equal(await gateway.call("reset"), "allow");
    });
  });
}

test("the Worker's admin API is closed unless a token is configured", async (t) => {
  const host = await startHost("worker", {
    config: { version: "1", default: "allow" },
    upstream: (await startRecorder(t)).url,
  });
  t.after(host.stop);
  const env = { TOOLWEIR_URL: `http://127.0.0.1:${host.port}`, TOOLWEIR_ADMIN_TOKEN: "any" };
  assert.match((await toolweir(["usage"], { env })).stderr, /the admin API is closed/);
});
