// Envoy three ways. Each runs the bootstrap that `toolweir export envoy` writes, so the listener,
// routes and cluster are the same for all; only the HTTP filters and the access log differ.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { fromRoot } from "../tests/support/paths.ts";
import { freePort } from "../tests/support/ports.ts";
import { startServer } from "../tests/support/process.ts";
import type { Lineup, Subject } from "./measure.ts";
import { POLICY, SUCCESS, TOOL } from "./workloads.ts";

const ENVOY = process.env.ENVOY || "envoy";

/** The part of an HttpConnectionManager that differs between subjects. */
interface Pipeline {
  http_filters: object[];
  access_log: object[];
}

export async function startEnvoys(upstream: string, scratch: string): Promise<Lineup> {
  const policy = join(scratch, "policy.json");
  writeFileSync(policy, JSON.stringify(POLICY));

  async function start(name: string, enforces: boolean, pipeline?: Pipeline): Promise<Subject> {
    const port = await freePort();
    const out = join(scratch, `envoy-${port}`);
    const options = ["--out", out, "--upstream", upstream, "--port", `${port}`];
    execFileSync(fromRoot("dist/toolweir"), ["export", "envoy", policy, ...options], {
      stdio: "pipe",
    });
    const bootstrap = parse(readFileSync(join(out, "envoy.yaml"), "utf8"));
    const manager = bootstrap.static_resources.listeners[0].filter_chains[0].filters[0];
    assert(manager.typed_config.http_filters, "the exported listener has changed shape");
    Object.assign(manager.typed_config, pipeline);
    return { name, enforces, ...(await startEnvoy(bootstrap, port, scratch)) };
  }

  const bare = await start("no filter", false, { http_filters: [ROUTER], access_log: [] });
  const peer = await start("native mcp + rbac", true, NATIVE);
  const ours = await start("Toolweir", true);
  const version = execFileSync(ENVOY, ["--version"], { encoding: "utf8" }).split("/")[1];
  return { runtime: `Envoy ${version}, one worker thread`, subjects: [bare, peer, ours], peer };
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

async function startEnvoy(bootstrap: object, port: number, scratch: string) {
  const file = join(scratch, `envoy-${port}.json`);
  writeFileSync(file, JSON.stringify(bootstrap));
  const options = ["--concurrency", "1", "--disable-hot-restart", "--log-level", "error"];
  let logged = 0;
  // The log goes to `wc`, which takes less from the machine than reading it here would.
  const envoy = await startServer(
    "bash",
    ["-c", 'exec "$@" > >(wc -l)', "bash", ENVOY, "--config-path", file, ...options],
    {
      port,
      onLine: (count) => {
        logged = Number(count);
      },
    },
  );
  return {
    url: `http://127.0.0.1:${port}/mcp`,
    pid: envoy.pid,
    stop: () => envoy.stop().then(() => logged),
  };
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
