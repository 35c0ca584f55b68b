// The files that put the policy in front of a server.

import { computed } from "@preact/signals";
import type { Deployment } from "../../../wasm/playground/package/types.ts";
import { Button, TextField } from "../../shared/controls.tsx";
import { Code, Failure, Switch, Text } from "../../shared/parts.tsx";
import { watchJob } from "../engine/client.ts";
import type { Input } from "../engine/protocol.ts";
import { type Instruction, instructions, readme, type Target } from "../files/instructions.ts";
import { usualName } from "../files/save.ts";
import { copyWithNotice, download } from "../files/transfer.ts";
import { zip } from "../files/zip.ts";
import type { DeployOptions } from "../state/document.ts";
import { generalEngine, played } from "../state/results.ts";
import { doc, editDocument, policy, tab } from "../state/store.ts";

const LOCAL_LEDGER = "http://127.0.0.1:8470";

const options = computed(() => doc.value.deploy);

function set(change: Partial<DeployOptions>) {
  editDocument({ deploy: { ...options.value, ...change } });
}

const exported = watchJob(generalEngine, "export", () => {
  if (tab.value !== "export") return undefined;
  const { host, upstream, name, port, ledger } = options.value;
  const server = { upstream: upstream.trim() };
  const envoy = { ...server, port: Number(port), ledger: ledger.trim() || undefined };
  return {
    policy: policy.value,
    envoy: host === "envoy" ? envoy : undefined,
    worker: { ...server, name },
  };
});

export function Export() {
  const { input, output, error } = exported.value;
  const isEnvoy = options.value.host === "envoy";
  const files = output?.files;
  const flaw = policy.value.trim()
    ? "The policy has errors: mend them first."
    : "There is no policy yet.";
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
            value={options.value.host}
            onChange={(host) => set({ host })}
          />
        </div>
        <div class="body">
          <div class="fields options">
            <Option name="upstream" label="URL of the MCP server" />
            {!isEnvoy && <Option name="name" label="Name of the Worker" />}
            {isEnvoy && <Option name="port" label="Port" />}
            {isEnvoy && <Option name="ledger" label="URL of a ledger" placeholder="none" />}
          </div>
          {error && <Failure>{played.value ? error : flaw}</Failure>}
          {error?.includes("--ledger") && (
            <div class="row">
              <Button onClick={() => set({ ledger: LOCAL_LEDGER })}>
                Use a ledger at {LOCAL_LEDGER}
              </Button>
            </div>
          )}
          {input && output && <Download input={input} deployment={output} />}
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

function Option({
  name,
  ...field
}: {
  name: keyof DeployOptions;
  label: string;
  placeholder?: string;
}) {
  return (
    <TextField {...field} value={options.value[name]} onInput={(text) => set({ [name]: text })} />
  );
}

function Download({ input, deployment }: { input: Input<"export">; deployment: Deployment }) {
  const { files, secrets, warnings } = deployment;
  const folder = `toolweir-${input.envoy ? "envoy" : "worker"}`;
  const target: Target = { ...input, folder, policyFile: usualName.value, secrets };
  function save() {
    const source = { path: target.policyFile, text: input.policy };
    download(`${folder}.zip`, zip([...files, source, { path: "README.md", text: readme(target) }]));
  }
  return (
    <>
      {warnings.map((warning) => (
        <p key={warning} class="note approve">
          <Text>{`Before you deploy: ${warning}.`}</Text>
        </p>
      ))}
      <div class="row">
        <Button look="primary" onClick={save}>
          Download {folder}.zip
        </Button>
        <span class="muted">Its README has these steps.</span>
      </div>
      <ol class="instructions">
        {instructions(target).map((step, index) => (
          <Step key={index} number={index + 1} {...step} />
        ))}
      </ol>
    </>
  );
}

function Step({ number, text, commands }: Instruction & { number: number }) {
  return (
    <li>
      <p>{text.split("`").map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part))}</p>
      {commands && <Code label={`The commands of step ${number}`} text={commands.join("\n")} />}
    </li>
  );
}
