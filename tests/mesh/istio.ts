// The inbound side of the sidecar that Istio would make of our manifests. This is our reading of
// Istio's source, for the fields that we use: paths are those of its repository.

import assert from "node:assert/strict";
import {
  cluster,
  type FakeCluster,
  httpFilter,
  listener,
  pluginConfiguration,
  pull,
} from "./support.ts";

const FAILURE_POLICIES = {
  FAIL_CLOSE: "FAIL_CLOSED",
  FAIL_OPEN: "FAIL_OPEN",
  FAIL_RELOAD: "FAIL_RELOAD",
};
const CONTAINER_PORT = 3001;

export async function translate(manifests, fake: FakeCluster) {
  const { WasmPlugin, RequestAuthentication, AuthorizationPolicy, EnvoyFilter, Patch } = manifests;
  const inbound = `inbound|${CONTAINER_PORT}||`;
  // pilot/pkg/networking/core/route/route.go, and route/retry/retry.go
  const route = {
    match: { prefix: "/" },
    route: {
      cluster: inbound,
      timeout: "0s",
      retry_policy: { retry_on: "reset-before-request", num_retries: 2 },
    },
  };
  // pilot/pkg/networking/core/listener_builder.go
  const phase = (name: string) => (WasmPlugin.spec.phase === name ? [wasmFilter(WasmPlugin)] : []);
  const filters = [
    ...phase("AUTHN"),
    await jwtFilter(RequestAuthentication.spec),
    ...phase("AUTHZ"),
    denyFilter(AuthorizationPolicy.spec),
    ...phase("STATS"),
    httpFilter("router", "Router"),
  ];
  const manager = {
    stat_prefix: "inbound",
    normalize_path: true,
    use_remote_address: false,
    stream_idle_timeout: "0s",
    upgrade_configs: [{ upgrade_type: "websocket" }],
    route_config: { virtual_hosts: [{ name: "inbound", domains: ["*"], routes: [route] }] },
    http_filters: filters,
  };
  const virtualInbound = { name: "virtualInbound", ...listener(fake, manager, true) };

  // pilot/pkg/networking/core/envoyfilter/
  for (const { applyTo, match, patch } of EnvoyFilter.spec.configPatches) {
    assert.deepEqual([match.context, patch.operation], ["SIDECAR_INBOUND", "MERGE"]);
    const { name, portNumber, filterChain } = match.listener ?? match.routeConfiguration;
    const network = virtualInbound.filter_chains[0].filters.find(
      (it) => it.name === filterChain?.filter.name,
    );
    const targets = {
      LISTENER: name === virtualInbound.name && virtualInbound,
      NETWORK_FILTER: network,
      HTTP_FILTER: network && filters.find((it) => it.name === filterChain.filter.subFilter?.name),
      HTTP_ROUTE: route,
    };
    // The one inbound listener has a port of its own, so a patch that named ours would miss it.
    assert.equal(portNumber, applyTo === "LISTENER" ? undefined : CONTAINER_PORT);
    merge(targets[applyTo] || assert.fail(`a patch of ${applyTo} matches nothing`), patch.value);
  }

  const clusters = Object.entries(fake.services).map(([address, port]) => {
    const [host, servicePort] = address.split(":");
    return cluster(`outbound|${servicePort}||${host}`, port);
  });
  clusters.push(cluster(inbound, fake.services["broker.trading.svc.cluster.local:3001"]));
  const sidecar = Patch.spec.template.spec.containers.find(({ name }) => name === "istio-proxy");
  return {
    bootstrap: { static_resources: { listeners: [virtualInbound], clusters } },
    env: sidecar.env,
  };
}

/** pilot/pkg/model/extensions.go. It sets no vm_id, and never allow_on_headers_stop_iteration. */
function wasmFilter({ metadata, spec }) {
  assert.deepEqual(spec.match, [{ mode: "SERVER", ports: [{ number: CONTAINER_PORT }] }]);
  const fromHost = spec.vmConfig.env.filter(({ valueFrom }) => valueFrom === "HOST");
  return httpFilter("wasm", "Wasm", {
    config: {
      name: `${metadata.namespace}.${metadata.name}`,
      configuration: pluginConfiguration(spec.pluginConfig),
      failure_policy: FAILURE_POLICIES[spec.failStrategy],
      vm_config: {
        runtime: "envoy.wasm.runtime.v8",
        code: pull(spec.url),
        environment_variables: { host_env_keys: fromHost.map(({ name }) => name) },
      },
    },
  });
}

/** pilot/pkg/security/authn/policy_applier.go, for one issuer. It is istiod that fetches the keys. */
async function jwtFilter({ jwtRules }) {
  assert.equal(jwtRules.length, 1);
  const [{ issuer, jwksUri, fromHeaders, forwardOriginalToken }] = jwtRules;
  const provider = {
    issuer,
    forward: forwardOriginalToken,
    from_headers: fromHeaders.map(({ name, prefix }) => ({ name, value_prefix: prefix })),
    payload_in_metadata: "payload",
    normalize_payload_in_metadata: { space_delimited_claims: ["permission", "scope"] },
    local_jwks: { inline_string: await (await fetch(jwksUri)).text() },
  };
  const requirements = [{ provider_name: "origins-0" }, { allow_missing: {} }];
  return httpFilter("jwt_authn", "JwtAuthentication", {
    providers: { "origins-0": provider },
    rules: [{ match: { prefix: "/" }, requires: { requires_any: { requirements } } }],
    bypass_cors_preflight: true,
  });
}

/** pilot/pkg/security/authz/model/, on HTTP. The port is left out, as the test's is another. */
function denyFilter({ action, rules }) {
  assert.deepEqual(rules, [
    { to: [{ operation: { ports: [`${CONTAINER_PORT}`], notMethods: ["*"] } }] },
  ]);
  const permissions = [{ not_rule: { header: { name: ":method", present_match: true } } }];
  const policies = { toolweir: { permissions, principals: [{ any: true }] } };
  return httpFilter("rbac", "RBAC", { rules: { action, policies } });
}

/** As protobuf merges: a list grows, and a zero changes nothing. */
function merge(target: object, patch: object) {
  for (const [key, value] of Object.entries(patch)) {
    if (Array.isArray(value)) target[key] = [...(target[key] ?? []), ...value];
    else if (typeof value === "object" && key in target) merge(target[key], value);
    else if (value) target[key] = value;
  }
}
