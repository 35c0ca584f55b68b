// The files that put the policy in front of a server.

import { signal } from "@preact/signals";
import { Button } from "../../shared/controls.tsx";
import { watchJob } from "../engine/client.ts";
import { copyWithNotice, download } from "../files/transfer.ts";
import { zip } from "../files/zip.ts";
import { generalEngine, played } from "../state/results.ts";
import { policy, tab } from "../state/store.ts";
import { policyFile } from "./Policy.tsx";
import { Code, Failure, SignalField, Switch } from "./parts.tsx";

const LOCAL_LEDGER = "http://127.0.0.1:8470";

const host = signal<"worker" | "envoy">("worker");
const upstream = signal("https://mcp.example.com/mcp");
const name = signal("toolweir");
const port = signal("8080");
const ledger = signal("");

const exported = watchJob(generalEngine, "export", () => {
  if (tab.value !== "export") return undefined;
  const server = { upstream: upstream.value.trim() };
  const envoy = { ...server, port: Number(port.value), ledger: ledger.value.trim() || undefined };
  return {
    policy: policy.value,
    envoy: host.value === "envoy" ? envoy : undefined,
    worker: { ...server, name: name.value },
  };
});

export function Export() {
  const { input, output: files, error } = exported.value;
  const isEnvoy = host.value === "envoy";
  const folder = `toolweir-${input?.envoy ? "envoy" : "worker"}`;
  const commands = [
    `unzip ${folder}.zip -d ${folder}`,
    isEnvoy ? `cp dist/toolweir-envoy.wasm ${folder}/` : `cp dist/worker/* ${folder}/src/`,
    `cd ${folder}`,
    isEnvoy ? "envoy --config-path envoy.yaml" : "npx wrangler deploy",
  ];
  const source = { path: policyFile.value, text: input?.policy ?? "" };
  const addLedger = () => {
    ledger.value = LOCAL_LEDGER;
  };
  return (
    <>
      <section class="card" aria-labelledby="export-title">
        <div class="bar">
          <h2 id="export-title">Deploy to</h2>
          <Switch
            label="Host"
            options={[
              ["worker", "Cloudflare Worker"],
              ["envoy", "Envoy"],
            ]}
            value={host.value}
            onChange={(next) => {
              host.value = next;
            }}
          />
        </div>
        <div class="body">
          <div class="fields options">
            <SignalField label="URL of the MCP server" value={upstream} />
            {!isEnvoy && <SignalField label="Name of the Worker" value={name} />}
            {isEnvoy && <SignalField label="Port" value={port} />}
            {isEnvoy && <SignalField label="URL of a ledger" value={ledger} placeholder="none" />}
          </div>
          {error && (
            <Failure>{played.value ? error : "The policy has errors: mend them first."}</Failure>
          )}
          {error?.includes("--ledger") && (
            <div class="row">
              <Button onClick={addLedger}>Use a ledger at {LOCAL_LEDGER}</Button>
            </div>
          )}
          {files && (
            <>
              <div class="row">
                <Button
                  look="primary"
                  onClick={() => download(`${folder}.zip`, zip([...files, source]))}
                >
                  Download {folder}.zip
                </Button>
              </div>
              <p class="muted">
                Then, in a checkout of Toolweir after <code>make build</code>
                {input?.envoy?.ledger && ", with toolweir ledger running and its token exported"}:
              </p>
              <Code label="Commands" text={commands.join("\n")} />
              <p class="muted">
                Every caller shares this policy, and none needs a token. To give each its own, see{" "}
                <code>toolweir init</code>.
              </p>
            </>
          )}
        </div>
      </section>
      {files?.map(({ path, text }) => (
        <section key={path} class="card file" aria-label={path}>
          <div class="bar">
            <h3>
              <code>{path}</code>
            </h3>
            <span class="gap" />
            <Button look="small" label={`Copy ${path}`} onClick={() => copyWithNotice(text, path)}>
              Copy
            </Button>
          </div>
          <Code label={`The text of ${path}`} text={text} />
        </section>
      ))}
    </>
  );
}
