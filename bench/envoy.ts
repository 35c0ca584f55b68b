// Envoy with each filter, and with none. Each runs the bootstrap that `toolweir export envoy` writes,
// so all have the same listener, routes and cluster. Only the HTTP filters and the access log differ.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { freePort } from "../tests/support/ports.ts";
import {
  builds,
  exportFor,
  type Lineup,
  type Setting,
  type Subject,
  startProxy,
} from "./measure.ts";
import {
  LEGACY,
  LEGACY_OBJECTS,
  LEGACY_TEXT,
  OBJECTS,
  POLICY,
  SMALL,
  SUCCESS,
  TEXT,
  TOKEN,
  TOOL,
  withGrant,
} from "./workloads.ts";

const ENVOY = process.env.ENVOY || "envoy";

/** The part of an HttpConnectionManager that differs between subjects. */
interface Pipeline {
  http_filters: object[];
  access_log: object[];
}

export async function startEnvoys(setting: Setting): Promise<Lineup> {
  const bare = await startBareEnvoy(setting);
  const peer = await startNativeEnvoy(setting);
  const idle = await startIdleFilter(setting);
  const ours = await startFilter(setting);
  const granted = await startWithGrant(setting);
  const otlp = { endpoint: new URL(setting.upstream).origin };
  const traced = {
    ...(await startFilter(setting, { ...POLICY, otlp })),
    name: "Toolweir with traces",
    only: SMALL,
  };
  const others: Subject[] = [];
  for (const [suffix, own] of builds(setting).slice(1)) {
    others.push({ ...(await startFilter(own)), name: `Toolweir${suffix}` });
  }
  const version = execFileSync(ENVOY, ["--version"], { encoding: "utf8" }).split("/")[1];
  return {
    runtime: `Envoy ${version}, one worker thread`,
    subjects: [bare, peer, idle, ours, granted, traced, ...others],
    workloads: [SMALL, LEGACY, TEXT, LEGACY_TEXT, OBJECTS, LEGACY_OBJECTS],
    ratios: [
      [idle, peer],
      [ours, peer],
      [granted, peer],
      [traced, ours],
      ...others.map((other): [Subject, Subject] => [ours, other]),
    ],
  };
}

export async function startBareEnvoy(setting: Setting): Promise<Subject> {
  const pipeline = { http_filters: [ROUTER], access_log: [] };
  return { name: "no filter", enforces: false, ...(await start(POLICY, setting, pipeline)) };
}

export async function startNativeEnvoy(setting: Setting): Promise<Subject> {
  return { name: "native mcp + rbac", enforces: true, ...(await start(POLICY, setting, NATIVE)) };
}

export async function startFilter(setting: Setting, policy: object = POLICY): Promise<Subject> {
  return { name: "Toolweir", enforces: true, ...(await start(policy, setting)) };
}

/** What proxy-wasm itself costs: a module that makes Toolweir's host calls, and decides nothing. */
async function startIdleFilter(setting: Setting): Promise<Subject> {
  const dist = mkdtempSync(join(setting.scratch, "idle-"));
  copyFileSync(join(setting.dist, "toolweir"), join(dist, "toolweir"));
  const source = join(import.meta.dirname, "idle-filter.wat");
  execFileSync("wasm-as", [source, "--output", join(dist, "toolweir-envoy.wasm")]);
  const proxy = await start(POLICY, { ...setting, dist });
  return { name: "a wasm filter that decides nothing", enforces: false, ...proxy };
}

async function startWithGrant(setting: Setting): Promise<Subject> {
  const config = withGrant(setting.upstream);
  const name = "Toolweir with a token grant";
  const headers = { authorization: `Bearer ${TOKEN}` };
  return { name, headers, enforces: true, only: SMALL, ...(await start(config, setting)) };
}

async function start(config: object, setting: Setting, pipeline?: Pipeline) {
  const port = await freePort();
  const folder = exportFor("envoy", config, port, setting);
  const bootstrap = parse(readFileSync(join(folder, "envoy.yaml"), "utf8"));
  const manager = bootstrap.static_resources.listeners[0].filter_chains[0].filters[0];
  assert(manager.typed_config.http_filters, "the exported listener has changed shape");
  Object.assign(manager.typed_config, pipeline);
  return startEnvoy(bootstrap, port, setting.scratch);
}

/** An MCP server that costs next to nothing: it reads the whole request, and always says the same. */
export async function startUpstream(scratch: string) {
  const port = await freePort();
  const route = {
    match: { prefix: "/" },
    direct_response: { status: 200, body: { inline_string: SUCCESS } },
    response_headers_to_add: [
      {
        header: { key: "content-type", value: "application/json" },
        append_action: "OVERWRITE_IF_EXISTS_OR_ADD",
      },
    ],
  };
  const manager = extension("filters.network.http_connection_manager.v3.HttpConnectionManager", {
    stat_prefix: "upstream",
    route_config: { virtual_hosts: [{ name: "any", domains: ["*"], routes: [route] }] },
    http_filters: [extension("filters.http.buffer.v3.Buffer", { max_request_bytes: MIB }), ROUTER],
  });
  const listener = {
    address: { socket_address: { address: "127.0.0.1", port_value: port } },
    filter_chains: [{ filters: [manager] }],
  };
  return startEnvoy({ static_resources: { listeners: [listener] } }, port, scratch);
}

function startEnvoy(bootstrap: object, port: number, scratch: string) {
  const file = join(scratch, `envoy-${port}.json`);
  writeFileSync(file, JSON.stringify(bootstrap));
  const options = ["--concurrency", "1", "--disable-hot-restart", "--log-level", "error"];
  return startProxy([ENVOY, "--config-path", file, ...options], port);
}

function extension(type: string, config: object = {}) {
  return {
    name: type,
    typed_config: { "@type": `type.googleapis.com/envoy.extensions.${type}`, ...config },
  };
}

const MIB = 1024 * 1024;
const ROUTER = extension("filters.http.router.v3.Router");
const MCP_METADATA = "envoy.filters.http.mcp";

const TOOL_IS_ALLOWED = {
  sourced_metadata: {
    metadata_matcher: {
      filter: MCP_METADATA,
      path: [{ key: "params" }, { key: "name" }],
      value: { string_match: { exact: TOOL } },
    },
  },
};

/** Envoy's own C++ filters. They do less: check the tool's name, and log a short line. */
const NATIVE: Pipeline = {
  http_filters: [
    {
      ...extension("filters.http.mcp.v3.Mcp", {
        traffic_mode: "REJECT_NO_MCP",
        max_request_body_size: MIB,
      }),
      name: MCP_METADATA,
    },
    extension("filters.http.rbac.v3.RBAC", {
      rules: {
        action: "ALLOW",
        policies: { tool: { principals: [{ any: true }], permissions: [TOOL_IS_ALLOWED] } },
      },
    }),
    ROUTER,
  ],
  access_log: [
    extension("access_loggers.stream.v3.StdoutAccessLog", {
      log_format: {
        text_format_source: {
          inline_string: `%START_TIME% %DYNAMIC_METADATA(${MCP_METADATA}:params:name)% %RESPONSE_CODE% %DURATION%\n`,
        },
      },
    }),
  ],
};
