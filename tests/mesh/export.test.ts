import assert from "node:assert/strict";
import { readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { fromRoot } from "../support/paths.ts";
import { scratchFolder } from "../support/scratch.ts";
import { readFolder, readManifests, runExport, WITH_LEDGER, WITH_TLS } from "./support.ts";

const policy = (rules: object) => ({ version: "1", default: "allow", tools: { buy: rules } });
const OPEN = policy({});
const withGrant = (proof: object, rest: object = {}) => ({
  version: "1",
  policies: { open: { default: "allow" } },
  grants: { bot: { policy: "open", ...proof } },
  ...rest,
});

async function exported(t: TestContext, mesh: string, config: object, options: string[] = []) {
  const file = join(await scratchFolder(t), "config.json");
  const out = await scratchFolder(t);
  await writeFile(file, JSON.stringify(config));
  const result = await runExport(mesh, file, out, options);
  return { ...result, files: await readdir(out), manifests: await readManifests(out) };
}

async function assertRefused(t: TestContext, mesh: string, config, options: string[], why: RegExp) {
  const { status, stderr, files } = await exported(t, mesh, config, options);
  assert.match(stderr, why);
  assert.deepEqual([status, files], [2, []]);
}

const filterOf = ({ WasmPlugin, EnvoyExtensionPolicy }) =>
  JSON.parse((WasmPlugin?.spec.pluginConfig ?? EnvoyExtensionPolicy.spec.wasm[0].config).document);

for (const [mesh, own] of Object.entries({ istio: [], "envoy-gateway": WITH_TLS })) {
  test(`envoy/${mesh}/ is the export of envoy/mesh.yaml`, async (t) => {
    const out = await scratchFolder(t);
    const { stderr } = await runExport(mesh, fromRoot("envoy/mesh.yaml"), out, [
      ...WITH_LEDGER,
      ...own,
    ]);
    assert.match(
      stderr,
      /Secret "toolweir" with BROKER_TOKEN, TOOLWEIR_LEDGER_TOKEN, TOOLWEIR_SECRET/,
    );
    const hint = "export it again, as docs/mesh.md says";
    assert.deepEqual(await readFolder(fromRoot("envoy", mesh)), await readFolder(out), hint);
  });

  test(`${mesh}: a policy with no state and no secrets is one file, with no warning`, async (t) => {
    const { status, stderr, files, manifests } = await exported(t, mesh, {
      ...OPEN,
      hold_headers: true,
    });
    assert.deepEqual([status, files], [0, [`${mesh}.yaml`]]);
    assert.doesNotMatch(stderr, /warning|Secret/);
    assert.doesNotMatch(JSON.stringify(manifests), /jwt|ledger|"env"|:null/i);
    assert.equal(filterOf(manifests).hold_headers, false, "a mesh would hang on held headers");
  });

  test(`${mesh}: limits and history are warned of, unless there is a ledger`, async (t) => {
    const config = policy({ rate_limit: "1/hour", not_after: [{ tools: ["read"], within: "1h" }] });
    const { status, stderr } = await exported(t, mesh, config);
    assert.equal(status, 0, stderr);
    assert.match(stderr, /warning: .*"\/tools\/buy\/rate_limit".*N replicas.*--ledger-image/);
    assert.match(stderr, /warning: .*"\/tools\/buy\/not_after.*seen itself/);
    assert.doesNotMatch((await exported(t, mesh, config, WITH_LEDGER)).stderr, /warning/);

    const elsewhere = await exported(t, mesh, { ...config, ledger_cluster: "ours" });
    assert.doesNotMatch(elsewhere.stderr, /warning/);
    assert.match(elsewhere.stderr, /TOOLWEIR_LEDGER_TOKEN/);
    assert.equal(filterOf(elsewhere.manifests).ledger_cluster, "ours");
  });

  test(`${mesh}: the options reach the manifests`, async (t) => {
    const options = [
      ...WITH_LEDGER,
      "--postgres",
      "--pull-secret",
      "pull",
      "--cluster-domain",
      "k8s.test",
    ];
    const { manifests } = await exported(t, mesh, OPEN, options);
    const { Deployment, PersistentVolumeClaim, WasmPlugin, EnvoyExtensionPolicy } = manifests;
    const { containers, imagePullSecrets } = Deployment.spec.template.spec;
    assert.deepEqual([Deployment.spec.replicas, PersistentVolumeClaim], [2, undefined]);
    assert.ok(containers[0].env.find(({ name }) => name.endsWith("DATABASE")).valueFrom);
    const forFilter =
      WasmPlugin?.spec.imagePullSecret ??
      EnvoyExtensionPolicy.spec.wasm[0].code.image.pullSecretRef.name;
    assert.deepEqual([forFilter, imagePullSecrets], ["pull", [{ name: "pull" }]]);
    assert.match(JSON.stringify(manifests), /toolweir-ledger\.trading\.svc\.k8s\.test/);
  });

  test(`${mesh}: with pass_authorization, JWTs are read from the other header`, async (t) => {
    const config = withGrant(
      { jwt: { audience: "us" } },
      {
        servers: { broker: { pass_authorization: true } },
        issuers: { "https://login.test": { jwks_url: "https://login.test/jwks" } },
      },
    );
    const { RequestAuthentication, SecurityPolicy } = (await exported(t, mesh, config)).manifests;
    const headers =
      RequestAuthentication?.spec.jwtRules[0].fromHeaders ??
      SecurityPolicy.spec.jwt.providers[0].extractFrom.headers;
    assert.deepEqual(
      headers.map(({ name }) => name),
      ["Toolweir-Authorization"],
    );
  });

  test(`${mesh}: what could not work is refused, with its cause`, async (t) => {
    await assertRefused(
      t,
      mesh,
      policy({ action: "require_approval" }),
      [],
      /approval.*--ledger-image/,
    );
    await assertRefused(t, mesh, { ...OPEN, servers: { a: {}, b: {} } }, [], /--server/);
    const flaws = {
      "--namespace": "Trading",
      "--service": "a: b",
      "--port": "0",
      "--image": "https://x/y",
    };
    for (const flaw of Object.entries(flaws)) {
      await assertRefused(t, mesh, OPEN, flaw, new RegExp(`${flaw[0]} (takes|must)`));
    }
  });
}

test("istio: every resource selects the same pods", async (t) => {
  const { manifests } = await exported(t, "istio", OPEN, [
    "--selector",
    "tier=1",
    "--selector",
    "a.b/c=no",
  ]);
  const { WasmPlugin, AuthorizationPolicy, EnvoyFilter } = manifests;
  const selectors = [WasmPlugin, AuthorizationPolicy].map(({ spec }) => spec.selector.matchLabels);
  assert.deepEqual(
    [...selectors, EnvoyFilter.spec.workloadSelector.labels],
    Array(3).fill({ tier: "1", "a.b/c": "no" }),
  );
  await assertRefused(t, "istio", OPEN, ["--selector", "broker"], /KEY=VALUE/);
});

test("the filter is told the path at which it sees the MCP endpoint", async (t) => {
  async function pathsOf(mesh: string, config: object, ...options: string[]) {
    const { manifests } = await exported(t, mesh, { ...OPEN, ...config }, options);
    return filterOf(manifests).endpoint_paths;
  }
  const servers = { broker: { url: "http://broker/rpc" } };
  const behindEdge = { servers, public_url: "https://a.test/edge" };
  assert.deepEqual(await pathsOf("istio", {}), ["/mcp"]);
  assert.deepEqual(await pathsOf("istio", behindEdge), ["/rpc"]);
  assert.deepEqual(await pathsOf("istio", { servers, endpoint_paths: ["/", "/b"] }), ["/", "/b"]);
  assert.deepEqual(await pathsOf("istio", { servers }, "--path", "/own"), ["/own"]);
  assert.deepEqual(await pathsOf("envoy-gateway", { servers }), ["/mcp"]);
  assert.deepEqual(await pathsOf("envoy-gateway", behindEdge), ["/edge"]);
  await assertRefused(
    t,
    "istio",
    { ...OPEN, bypass: ["/rpc"] },
    ["--path", "/rpc"],
    /not be checked/,
  );
  await assertRefused(t, "istio", OPEN, ["--path", "/rpc?a=1"], /--path takes/);
  await assertRefused(t, "istio", OPEN, ["--path", "/rpc/*"], /must be exact/);

  const secret = { servers: { broker: { url: `http://broker/\${KEY}` } } };
  assert.match((await exported(t, "istio", { ...OPEN, ...secret })).stderr, /warning: .*--path/);
});

test("a config that is over a limit of the platform's is warned of", async (t) => {
  const numbered = (count: number, entry: (index: number) => [string, unknown]) =>
    Object.fromEntries(Array.from({ length: count }, (_, index) => entry(index)));
  const withIssuers = (issuers: object) => ({ version: "1", policies: {}, grants: {}, issuers });
  const limits: [mesh: string, most: number, config: (count: number) => object][] = [
    [
      "istio",
      256,
      (count) => ({
        ...OPEN,
        servers: { broker: { headers: numbered(count, (n) => [`x-${n}`, `\${KEY_${n}}`]) } },
      }),
    ],
    [
      "envoy-gateway",
      16,
      (count) =>
        withIssuers(
          numbered(count, (n) => [`https://${n}.test`, { jwks_url: "https://a.test/k" }]),
        ),
    ],
    [
      "envoy-gateway",
      253,
      (count) =>
        withIssuers({ "https://a.test": { jwks_url: "https://a.test/".padEnd(count, "k") } }),
    ],
    [
      "envoy-gateway",
      64,
      (count) => ({
        ...OPEN,
        bypass: Array.from({ length: count }, (_, n) => `/open/${n}`),
      }),
    ],
  ];
  for (const [mesh, most, config] of limits) {
    assert.doesNotMatch((await exported(t, mesh, config(most))).stderr, /the limit is/);
    const { stderr } = await exported(t, mesh, config(most + 1));
    assert.match(stderr, new RegExp(`warning: the config has ${most + 1} .*the limit is ${most}:`));
  }
  const large = { ...OPEN, tools: numbered(12_000, (n) => [`${n}`.padEnd(90, "x"), {}]) };
  assert.match((await exported(t, "istio", large)).stderr, /bytes, and the limit is 1048576/);
});

test("istio: with secrets, the export says to restart the pods after it is applied", async (t) => {
  const { stderr } = await exported(t, "istio", withGrant({ spiffe_id: "spiffe://test/a" }));
  assert.match(stderr, /patch deployment.*apply --server-side.*old policy.*rollout restart/s);
  assert.doesNotMatch((await exported(t, "istio", OPEN)).stderr, /restart/);
});

test("envoy-gateway: without TLS it stays in the cluster, and takes no SPIFFE id", async (t) => {
  const { EnvoyProxy } = (await exported(t, "envoy-gateway", OPEN)).manifests;
  assert.equal(EnvoyProxy.spec.provider.kubernetes.envoyService.type, "ClusterIP");
  await assertRefused(
    t,
    "envoy-gateway",
    withGrant({ spiffe_id: "spiffe://test/a" }),
    [],
    /--client-ca/,
  );
});

test("envoy-gateway: the route leads from the public path to the server's", async (t) => {
  const mesh = "envoy-gateway";
  const at = (url: string) => ({
    ...OPEN,
    public_url: "https://a.test/edge",
    servers: { broker: { url } },
  });
  const [rule] = (await exported(t, mesh, at("http://broker/rpc"))).manifests.HTTPRoute.spec.rules;
  const paths = [rule.matches[0].path.value, rule.filters[0].urlRewrite.path.replaceFullPath];
  assert.deepEqual(paths, ["/edge", "/rpc"]);
  await assertRefused(t, mesh, at("http://broker/rpc?key=1"), [], /query.*--path/);
  await assertRefused(t, mesh, OPEN, ["--path", "rpc"], /--path takes/);
  await assertRefused(
    t,
    mesh,
    { ...at("http://broker/rpc"), bypass: ["/edge"] },
    [],
    /not be checked/,
  );
  await assertRefused(t, mesh, { ...OPEN, bypass: ["/rpc"] }, ["--path", "/rpc"], /not be checked/);
});
