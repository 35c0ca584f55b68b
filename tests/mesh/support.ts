// Exports manifests, and holds what the translations of both meshes have in common.

import assert from "node:assert/strict";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import type { Credentials } from "../identity/certificates.ts";
import { fromRoot } from "../support/paths.ts";
import { run } from "../support/process.ts";

/** As old as those that Istio ships. It keeps a wasm VM when only its environment variables change. */
export const OLD_ENVOY = "envoy-1.37";

export const IMAGE = "registry.example/toolweir-envoy:1";
export const WITH_LEDGER = ["--ledger-image", "registry.example/toolweir:1"];
export const WITH_TLS = ["--tls-secret", "mcp-tls", "--client-ca", "spiffe-ca"];

/** For the server of the examples. An option that is given takes the place of its default. */
export function runExport(mesh: string, config: string, out: string, options: string[] = []) {
  const defaults = {
    "--namespace": "trading",
    "--service": "broker",
    "--port": "3001",
    "--image": IMAGE,
  };
  const rest = Object.entries(defaults).filter(([name]) => !options.includes(name));
  const args = ["export", mesh, config, "--out", out, ...rest.flat(), ...options];
  return run(fromRoot("dist/toolweir"), args);
}

export async function readFolder(folder: string): Promise<Record<string, string>> {
  const read = async (name: string) => [name, await readFile(join(folder, name), "utf8")];
  return Object.fromEntries(await Promise.all((await readdir(folder)).map(read)));
}

/** The objects in a folder by their kind. The patch for a sidecar, which has none, is `Patch`. */
export async function readManifests(folder: string) {
  const documents = Object.values(await readFolder(folder)).flatMap((it) => parseAllDocuments(it));
  assert.deepEqual(
    documents.flatMap(({ errors }) => errors),
    [],
  );
  const objects = documents.map((document) => document.toJS());
  return Object.fromEntries(objects.map((object) => [object.kind ?? "Patch", object]));
}

/** What stands in for the cluster around one proxy. */
export interface FakeCluster {
  /** Where the proxy is to listen. */
  port: number;
  /** The loopback port of each Service, by its `HOST:PORT` in the cluster. */
  services: Record<string, number>;
  /** The proxy's certificate, and the authority of its clients'. */
  tls: Credentials & { ca: string };
}

/** A container's `env`, with each reference to a Secret looked up. */
export function environment(env, secrets: Record<string, Record<string, string>>) {
  const lookUp = ({ secretKeyRef: { name, key } }) => secrets[name][key] ?? assert.fail(key);
  return Object.fromEntries(
    env.map(({ name, value, valueFrom }) => [name, value ?? lookUp(valueFrom)]),
  );
}

export const typed = (type: string, fields: object = {}) => ({
  "@type": `type.googleapis.com/envoy.extensions.${type}`,
  ...fields,
});

export const httpFilter = (name: string, type: string, fields: object = {}) => ({
  name: `envoy.filters.http.${name}`,
  typed_config: typed(`filters.http.${name}.v3.${type}`, fields),
});

/** Both meshes hand the filter its config as JSON, in a string. */
export const pluginConfiguration = (config: object) => ({
  "@type": "type.googleapis.com/google.protobuf.StringValue",
  value: JSON.stringify(config),
});

/** In place of pulling the image. */
export function pull(url: string) {
  assert.equal(url, `oci://${IMAGE}`);
  return { local: { filename: fromRoot("dist/toolweir-envoy.wasm") } };
}

export function loopback(port: number) {
  return {
    socket_address: { address: "127.0.0.1", port_value: port ?? assert.fail("no such Service") },
  };
}

export function cluster(name: string, port: number, fields: object = {}) {
  const endpoints = [{ lb_endpoints: [{ endpoint: { address: loopback(port) } }] }];
  return { name, load_assignment: { cluster_name: name, endpoints }, ...fields };
}

/** One filter chain, which ends TLS and has this connection manager. */
export function listener(
  { port, tls }: FakeCluster,
  manager: object,
  requiresCertificate: boolean,
) {
  const inline = (inline_string: string) => ({ inline_string });
  const context = typed("transport_sockets.tls.v3.DownstreamTlsContext", {
    require_client_certificate: requiresCertificate,
    common_tls_context: {
      alpn_protocols: ["h2", "http/1.1"],
      tls_certificates: [{ certificate_chain: inline(tls.cert), private_key: inline(tls.key) }],
      validation_context: { trusted_ca: inline(tls.ca) },
    },
  });
  const filter = {
    name: "envoy.filters.network.http_connection_manager",
    typed_config: typed(
      "filters.network.http_connection_manager.v3.HttpConnectionManager",
      manager,
    ),
  };
  const transport_socket = { name: "tls", typed_config: context };
  return { address: loopback(port), filter_chains: [{ filters: [filter], transport_socket }] };
}
