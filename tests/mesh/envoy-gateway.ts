// The proxy that Envoy Gateway would make of our manifests. This is our reading of its source, for
// the fields that we use: file names are those in its internal/xds/translator/.

import assert from "node:assert/strict";
import { parse } from "yaml";
import {
  cluster,
  type FakeCluster,
  httpFilter,
  listener,
  loopback,
  pluginConfiguration,
  pull,
  typed,
} from "./support.ts";

const WASM = "envoy.filters.http.wasm/envoyextensionpolicy/wasm/0";

export async function translate(manifests, fake: FakeCluster) {
  const { Gateway, HTTPRoute, EnvoyProxy } = manifests;
  const { name, namespace } = Gateway.metadata;
  const attached = (kind: string) => {
    const { spec } = manifests[kind];
    assert.deepEqual(spec.targetRefs, [
      { group: "gateway.networking.k8s.io", kind: "Gateway", name },
    ]);
    return spec;
  };
  const [client, backend] = ["ClientTrafficPolicy", "BackendTrafficPolicy"].map(attached);
  assert.deepEqual(HTTPRoute.spec.parentRefs, [{ name }]);
  assert.equal(Gateway.spec.infrastructure.parametersRef.name, EnvoyProxy.metadata.name);

  const clusters = staticClusters(EnvoyProxy.spec.bootstrap, fake);
  const routes = HTTPRoute.spec.rules.flatMap((rule, index) => {
    const [{ name, port }] = rule.backendRefs;
    const service = fake.services[`${name}.${namespace}.svc.cluster.local:${port}`];
    clusters.push(backendCluster(`rule/${index}`, service, backend));
    return rule.matches.map(({ path }) =>
      route(path, `rule/${index}`, rule.filters[0].urlRewrite, backend),
    );
  });
  const { jwt } = attached("SecurityPolicy");
  for (const { name, remoteJWKS } of jwt.providers) {
    clusters.push(cluster(name, Number(new URL(remoteJWKS.uri).port)));
  }

  // listener.go, with the order of httpfilters.go
  const timeouts = client.timeout.http;
  const underscores =
    client.headers?.withUnderscoresAction === "Allow" ? "ALLOW" : "REJECT_REQUEST";
  const manager = {
    stat_prefix: "https",
    use_remote_address: true,
    normalize_path: true,
    merge_slashes: true,
    common_http_protocol_options: { headers_with_underscores_action: underscores },
    http2_protocol_options: {
      initial_stream_window_size: Number(client.http2?.initialStreamWindowSize ?? 65_536),
      initial_connection_window_size: 1_048_576,
    },
    request_headers_timeout: seconds(timeouts.requestHeadersReceivedTimeout),
    request_timeout: seconds(timeouts.requestReceivedTimeout),
    stream_idle_timeout: seconds(timeouts.streamIdleTimeout),
    route_config: { virtual_hosts: [{ name: "any", domains: ["*"], routes }] },
    http_filters: [
      jwtFilter(jwt),
      wasmFilter(attached("EnvoyExtensionPolicy").wasm[0]),
      httpFilter("router", "Router", { suppress_envoy_headers: true }),
    ],
  };
  const requiresCertificate = { VerifyIfGiven: false, RequireAndVerify: true }[
    client.tls.clientValidation.mode
  ];
  const https = {
    ...listener(fake, manager, requiresCertificate ?? assert.fail("certificates go unverified")),
    per_connection_buffer_limit_bytes: Number(client.connection?.bufferLimit ?? 32_768),
  };
  const { env } = EnvoyProxy.spec.provider.kubernetes.envoyDeployment.container;
  return { bootstrap: { static_resources: { listeners: [https], clusters } }, env };
}

/** Those that the EnvoyProxy merges into the bootstrap, with the cluster's DNS done here. */
function staticClusters({ type, value }, { services }: FakeCluster) {
  assert.equal(type, "Merge");
  const { clusters } = parse(value).static_resources;
  for (const { endpoint } of clusters.flatMap(
    (it) => it.load_assignment.endpoints[0].lb_endpoints,
  )) {
    const { address, port_value } = endpoint.address.socket_address;
    endpoint.address = loopback(services[`${address}:${port_value}`]);
  }
  return clusters;
}

/** cluster.go */
function backendCluster(name: string, port: number, { timeout }) {
  const options = typed("upstreams.http.v3.HttpProtocolOptions", {
    explicit_http_config: { http_protocol_options: {} },
    common_http_protocol_options: { idle_timeout: seconds(timeout.http.connectionIdleTimeout) },
  });
  return cluster(name, port, {
    per_connection_buffer_limit_bytes: 32_768,
    typed_extension_protocol_options: {
      "envoy.extensions.upstreams.http.v3.HttpProtocolOptions": options,
    },
  });
}

/** route.go. Both filters are off unless a route turns them on. */
function route({ type, value }, cluster: string, { hostname, path }, { timeout, retry }) {
  return {
    match: { [{ Exact: "path", PathPrefix: "path_separated_prefix" }[type]]: value },
    route: {
      cluster,
      host_rewrite_literal: hostname,
      regex_rewrite: path && { pattern: { regex: "^/.*$" }, substitution: path.replaceFullPath },
      timeout: seconds(timeout.http.requestTimeout),
      retry_policy: retry && {
        retry_on: "connect-failure,refused-stream,unavailable,cancelled,retriable-status-codes",
        retriable_status_codes: [503],
        num_retries: retry.numRetries ?? 2,
      },
    },
    typed_per_filter_config: {
      [WASM]: { "@type": "type.googleapis.com/envoy.config.route.v3.FilterConfig", config: {} },
      "envoy.filters.http.jwt_authn": typed("filters.http.jwt_authn.v3.PerRouteConfig", {
        requirement_name: "route",
      }),
    },
  };
}

/** wasm.go. It sets no failure_policy, and never allow_on_headers_stop_iteration. */
function wasmFilter({ name, code, config, failOpen, env }) {
  const vm_config = {
    vm_id: WASM,
    runtime: "envoy.wasm.runtime.v8",
    code: pull(code.image.url),
    environment_variables: { host_env_keys: env.hostKeys },
  };
  const plugin = {
    name,
    vm_config,
    configuration: pluginConfiguration(config),
    fail_open: failOpen,
  };
  return { ...httpFilter("wasm", "Wasm", { config: plugin }), name: WASM, disabled: true };
}

/** jwt.go */
function jwtFilter({ providers, failOpen }) {
  const provider = ({ name, issuer, remoteJWKS, extractFrom }) => ({
    issuer,
    forward: true,
    from_headers: extractFrom.headers.map((it) => ({
      name: it.name,
      value_prefix: it.valuePrefix,
    })),
    payload_in_metadata: name,
    normalize_payload_in_metadata: { space_delimited_claims: ["scope", "scp"] },
    remote_jwks: {
      http_uri: { uri: remoteJWKS.uri, cluster: name, timeout: "10s" },
      cache_duration: seconds(remoteJWKS.cacheDuration),
      async_fetch: {},
    },
  });
  const requirements = providers.map(({ name }) => ({ provider_name: name }));
  if (failOpen) requirements.push({ allow_missing_or_failed: {} });
  return httpFilter("jwt_authn", "JwtAuthentication", {
    providers: Object.fromEntries(providers.map((it) => [it.name, provider(it)])),
    requirement_map: { route: { requires_any: { requirements } } },
  });
}

function seconds(duration?: string) {
  return (
    duration && `${Number.parseInt(duration, 10) * { s: 1, m: 60, h: 3600 }[duration.at(-1)]}s`
  );
}
