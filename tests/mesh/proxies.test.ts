// Real Envoys, with the config that each mesh would give them, and the ledger of the Deployment.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { connect } from "node:http2";
import { Agent } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, type TestContext, test } from "node:test";
import { callBody, ENVOY, startEnvoy } from "../envoy/support.ts";
import { newAuthority } from "../identity/certificates.ts";
import { LIST_TOOLS, send, toolNames } from "../identity/https.ts";
import { startUpstream } from "../identity/upstream.ts";
import { makeJwt, startKeyServer } from "../runner/jwt.ts";
import { toolweir } from "../support/cli.ts";
import { ADMIN_TOKEN } from "../support/ledger.ts";
import { fromRoot } from "../support/paths.ts";
import { freePort } from "../support/ports.ts";
import { eventually, startServer } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import * as envoyGateway from "./envoy-gateway.ts";
import * as istio from "./istio.ts";
import {
  environment,
  OLD_ENVOY,
  readManifests,
  runExport,
  WITH_LEDGER,
  WITH_TLS,
} from "./support.ts";

const MESHES = {
  istio: { translate: istio.translate, options: [], envoy: OLD_ENVOY },
  "envoy-gateway": { translate: envoyGateway.translate, options: WITH_TLS, envoy: ENVOY },
};
const SECRETS = {
  toolweir: {
    BROKER_TOKEN: "known-only-to-the-gateway",
    TOOLWEIR_LEDGER_TOKEN: "test-token-ledger",
    TOOLWEIR_SECRET: "a secret for this test alone",
  },
};
const ISSUER = "https://login.test";
const PUBLIC_URL = "https://gateway.test/mcp";
/** A double cannot tell it from the number before it. */
const ACCOUNT = "9007199254740993";

const CONFIG = `
version: "1"
public_url: ${PUBLIC_URL}
bypass: [/healthz]
servers: { broker: { headers: { authorization: "Bearer \${BROKER_TOKEN}" } } }
issuers: { "${ISSUER}": { jwks_url: "${await startKeyServer()}" } }
policies:
  research: { default: deny, hide_denied: true, tools: { quote: {} } }
  trading:
    default: deny
    hide_denied: true
    tools:
      quote: {}
      buy: { rate_limit: 3/hour }
      balance: { require: [{ conditions: [{ path: args.account, op: eq, value: ${ACCOUNT} }] }] }
grants:
  agents: { policy: research, spiffe_id: "spiffe://test/ns/research/sa/*" }
  traders: { policy: trading, jwt: { audience: "${PUBLIC_URL}", claims: { scope: trade } } }
  script: { policy: research, token_sha256: "${createHash("sha256").update("own").digest("hex")}" }
`;

const authority = newAuthority();
const workload = (id: string) => ({
  ca: authority.cert,
  ...authority.workload(`spiffe://test/${id}`),
});
/** A workload with no grant of its own, such as an ingress gateway. */
const INGRESS = workload("ns/edge/sa/ingress");
const withToken = (token: string) => ({
  ...INGRESS,
  headers: { authorization: `Bearer ${token}` },
});
const CLAIMS = { iss: ISSUER, aud: PUBLIC_URL, sub: "dana", exp: 4102444800, scope: "read trade" };
const DANA = withToken(makeJwt(CLAIMS));

const outcome = ({ status, body }) =>
  status === 200 ? (JSON.parse(body).result._meta?.["toolweir/decision"] ?? "allow") : status;

/** Runs the Deployment's container, with its volumes in `folder`. */
async function startLedger(t: TestContext, { Deployment, ConfigMap, Service }, folder: string) {
  const [{ args, env: variables }] = Deployment.spec.template.spec.containers;
  const env = environment(variables, SECRETS);
  const port = await freePort();
  const [{ port: servicePort }] = Service.spec.ports;
  assert.equal(env.TOOLWEIR_LEDGER_LISTEN, `0.0.0.0:${servicePort}`);
  env.TOOLWEIR_LEDGER_LISTEN = `127.0.0.1:${port}`;
  env.TOOLWEIR_ADMIN_TOKEN = ADMIN_TOKEN;
  env.TOOLWEIR_LEDGER_CONFIG = env.TOOLWEIR_LEDGER_CONFIG.replace("/etc/toolweir", folder);
  env.TOOLWEIR_LEDGER_DATABASE = env.TOOLWEIR_LEDGER_DATABASE.replace("/data", folder);
  for (const [name, text] of Object.entries(ConfigMap.data))
    await writeFile(join(folder, name), text);
  const ledger = await startServer(fromRoot("dist/toolweir"), args, { port, env });
  t.after(ledger.stop);
  const { name, namespace } = Service.metadata;
  return {
    ...ledger,
    url: `http://127.0.0.1:${port}`,
    service: { [`${name}.${namespace}.svc.cluster.local:${servicePort}`]: port },
  };
}

async function deploy(t: TestContext, mesh: string) {
  const folder = await scratchFolder(t);
  const out = await scratchFolder(t);
  await writeFile(join(folder, "source.yaml"), CONFIG);
  const options = [...WITH_LEDGER, ...MESHES[mesh].options];
  const { status, stderr } = await runExport(mesh, join(folder, "source.yaml"), out, options);
  assert.equal(status, 0, stderr);
  const manifests = await readManifests(out);

  const upstream = await startUpstream(["quote", "buy", "withdraw"]);
  t.after(upstream.close);
  const ledger = await startLedger(t, manifests, folder);
  const services = { "broker.trading.svc.cluster.local:3001": upstream.port, ...ledger.service };
  async function startReplica() {
    const port = await freePort();
    const tls = { ca: authority.cert, ...authority.server() };
    const { bootstrap, env } = await MESHES[mesh].translate(manifests, { port, services, tls });
    const file = join(folder, `envoy-${port}.json`);
    await writeFile(file, JSON.stringify(bootstrap));
    const envoy = await startEnvoy(
      t,
      { bootstrap: file, port, adminPort: 0, threads: 1 },
      environment(env, SECRETS),
      MESHES[mesh].envoy,
    );
    return { ...envoy, url: `https://127.0.0.1:${port}/mcp` };
  }
  return { upstream, ledger, startReplica };
}

async function sendHttp2(url: string, { headers, ...tls }, body: string) {
  const session = connect(url, tls);
  try {
    const head = { ":method": "POST", ":path": "/mcp", "content-type": "application/json" };
    const stream = session.request({ ...head, ...headers }).end(body);
    const [response] = await once(stream, "response");
    return { status: response[":status"], body: await text(stream) };
  } finally {
    session.destroy();
  }
}

describe("a mesh's proxies", { concurrency: true }, () => {
  for (const mesh of Object.keys(MESHES)) {
    test(mesh, { concurrency: false }, async (t) => {
      const { upstream, ledger, startReplica } = await deploy(t, mesh);
      const proxy = await startReplica();
      const { url } = proxy;
      const seen = (tool: string) => upstream.requests.filter((it) => it.tool === tool).length;
      // Longer than Envoy's default time-out. It runs beside the other cases.
      const slow = send(url, DANA, callBody("quote", { pause: 15_500 })).catch((error) => error);
      await eventually("the slow call to arrive", () => seen("quote"));

      await t.test("a JWT, a certificate and a token each open their own grant", async () => {
        const callers = [DANA, workload("ns/research/sa/bot"), withToken("own")];
        const lists = await Promise.all(callers.map((it) => send(url, it, LIST_TOOLS)));
        assert.deepEqual(lists.map(toolNames), [["quote", "buy"], ["quote"], ["quote"]]);
        const credentials = new Set(upstream.requests.map(({ headers }) => headers.authorization));
        assert.deepEqual([...credentials], [`Bearer ${SECRETS.toolweir.BROKER_TOKEN}`]);
      });

      await t.test("a workload keeps its grant on a resumed TLS session", async () => {
        const agent = new Agent(workload("ns/research/sa/bot"));
        await send(url, { agent }, LIST_TOOLS);
        const { isResumed, status } = await send(url, { agent }, LIST_TOOLS);
        assert.deepEqual([isResumed, status], [true, 200]);
      });

      await t.test("every 401 is Toolweir's, and leads to the metadata", async () => {
        const path = "/.well-known/oauth-protected-resource/mcp";
        const tokens = [
          makeJwt({ ...CLAIMS, exp: 1e9 }),
          makeJwt({ ...CLAIMS, aud: "https://other.test" }),
          makeJwt({ ...CLAIMS, scope: "read" }),
          ...(["none", "unknown_key", "wrong_key"] as const).map((it) => makeJwt(CLAIMS, it)),
        ];
        for (const caller of [INGRESS, ...tokens.map(withToken)]) {
          const { status, headers } = await send(url, caller, LIST_TOOLS);
          assert.equal(status, 401);
          assert.ok(headers["www-authenticate"].includes(`"https://gateway.test${path}"`));
        }
        const { body } = await send(new URL(path, url).href, INGRESS);
        assert.deepEqual(JSON.parse(body).authorization_servers, [ISSUER]);
      });

      await t.test("a denied call does not arrive, and is in the proxy's log", async () => {
        const { body } = await send(url, DANA, callBody("withdraw"));
        assert.match(body, /withdraw/);
        await eventually("an audit line", () => /"tool":"withdraw"/.test(proxy.stderr()), 10_000);
        assert.equal(seen("withdraw"), 0);
      });

      await t.test("a bypassed path needs no grant, and is not rewritten", async () => {
        assert.equal((await send(new URL("/healthz", url).href, INGRESS)).status, 200);
        const { path, headers } = upstream.requests.at(-1);
        assert.deepEqual([path, headers.authorization], ["/healthz", undefined]);
      });

      await t.test("no other path reaches the server, or is charged", async () => {
        const before = upstream.requests.length;
        const at = (path: string) => new URL(path, url).href;
        const answers = [
          await send(at("/api/users/7"), { ...DANA, method: "DELETE" }),
          await send(at("/api/users/7"), DANA, '{"jsonrpc":"2.0","id":1,"method":"ping"}'),
          await send(at("/mcp/admin"), DANA, callBody("buy")),
          await send(at("/.well-known/oauth-protected-resource/mcp"), DANA, callBody("buy")),
        ];
        assert.deepEqual(
          answers.map(({ status }) => status),
          [404, 404, 404, 404],
        );
        assert.equal(upstream.requests.length, before);
        // Envoy Gateway has no route for that path, so its filter never runs.
        if (mesh !== "istio") return;
        await eventually("an audit line", () => proxy.stderr().includes('"path":"/api/users/7"'));
      });

      await t.test("a mirrored argument with an underscore in its name arrives", async () => {
        const caller = { ...DANA, headers: { ...DANA.headers, "Mcp-Param-tenant_id": "7" } };
        assert.equal(
          outcome(await send(url, caller, callBody("quote", { tenant_id: 7 }))),
          "allow",
        );
        assert.equal(upstream.requests.at(-1).headers["mcp-param-tenant_id"], "7");
      });

      await t.test("a policy's numbers keep every digit", async () => {
        const body = (account: string) =>
          callBody("balance", { account: 0 }).replace(":0", `:${account}`);
        assert.equal(outcome(await send(url, DANA, body(ACCOUNT))), "allow");
        assert.equal(outcome(await send(url, DANA, body("9007199254740992"))), "deny");
      });

      await t.test("a call near max_body_bytes passes, in HTTP/1.1 and in HTTP/2", async () => {
        const body = callBody("quote", { note: "x".repeat(4_000_000) });
        assert.equal(outcome(await send(url, DANA, body)), "allow");
        assert.equal(outcome(await sendHttp2(url, DANA, body)), "allow");
      });

      await t.test("a call that fails is not sent again, even if the client asks", async () => {
        const retries = { "x-envoy-retry-on": "5xx,reset", "x-envoy-max-retries": "3" };
        const insistent = { ...DANA, headers: { ...DANA.headers, ...retries } };
        const before = seen("quote");
        for (const args of [{ status: 503 }, { hang_up: true }]) {
          assert.equal((await send(url, insistent, callBody("quote", args))).status, 503);
        }
        assert.equal(seen("quote"), before + 2);
      });

      await t.test("two replicas share a limit", async () => {
        const other = await startReplica();
        const outcomes = [];
        for (const replica of [proxy, other, proxy, other, proxy]) {
          outcomes.push(outcome(await send(replica.url, DANA, callBody("buy"))));
        }
        assert.deepEqual(outcomes, ["allow", "allow", "allow", "deny", "deny"]);
      });

      await t.test("a frozen grant sends the server nothing, on any path", async () => {
        const env = { TOOLWEIR_URL: ledger.url, TOOLWEIR_ADMIN_TOKEN: ADMIN_TOKEN };
        assert.equal((await toolweir(["freeze", "--grant", "script"], { env })).status, 0);
        const frozen = withToken("own");
        await eventually(
          "the freeze",
          async () => outcome(await send(url, frozen, callBody("quote"))) === "deny",
        );
        const before = upstream.requests.length;
        for (const path of ["/mcp", "/api/users/7"]) {
          for (const method of ["GET", "DELETE"])
            await send(new URL(path, url).href, { ...frozen, method });
        }
        assert.equal(upstream.requests.length, before);
      });

      await t.test("without the ledger, a call that counts is denied", async () => {
        await ledger.stop();
        const eli = withToken(makeJwt({ ...CLAIMS, sub: "eli" }));
        assert.equal(outcome(await send(url, eli, callBody("buy"))), "deny");
        assert.equal(seen("buy"), 3);
      });

      await t.test("an answer may take longer than 15 seconds", async () => {
        assert.equal(outcome(await slow), "allow");
      });
    });
  }
});
