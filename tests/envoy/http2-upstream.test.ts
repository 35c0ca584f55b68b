// Envoy speaks HTTP/1.1 to the server unless it is told otherwise, and then drops a response's
// trailers before any filter sees them. Meshes use HTTP/2, so the scenarios run that way here too.

import { readFile, writeFile } from "node:fs/promises";
import { test } from "node:test";
import { parse, stringify } from "yaml";
import { loadSuite } from "../runner/format.ts";
import { between } from "../runner/real-host.ts";
import { type Host, runSuite } from "../runner/run.ts";
import { startUpstream } from "../runner/upstream.ts";
import { fromRoot } from "../support/paths.ts";
import { exportConfig, startEnvoy } from "./support.ts";

const OPTIONS = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";

test("trailers, with HTTP/2 all the way to the server", async (t) => {
  const suite = loadSuite(fromRoot("tests/scenarios/trailers.yaml"));
  const host: Host = {
    name: "envoy with an HTTP/2 server",
    offers: ["http2"],
    holdsHeaders: true,
    async start({ config }) {
      const upstream = await startUpstream({ http2: true });
      const files = await exportConfig(t, config, upstream.url);
      const bootstrap = parse(await readFile(files.bootstrap, "utf8"));
      bootstrap.static_resources.clusters[0].typed_extension_protocol_options = {
        [OPTIONS]: {
          "@type": `type.googleapis.com/${OPTIONS}`,
          explicit_http_config: { http2_protocol_options: {} },
        },
      };
      await writeFile(files.bootstrap, stringify(bootstrap));
      return between(await startEnvoy(t, files), upstream);
    },
  };
  await runSuite(t, host, suite);
});
