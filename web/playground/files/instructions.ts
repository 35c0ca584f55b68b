// What to do with an export. The page shows these steps, and the export has them as its README.

export interface Instruction {
  /** Code stands between backticks. */
  text: string;
  commands?: string[];
}

export interface Target {
  folder: string;
  /** The name of the policy's file in the export. */
  policyFile: string;
  /** The names of the secrets that the gateway needs. */
  secrets: string[];
  worker: { name?: string };
  envoy?: { port?: number; ledger?: string };
}

const ADMIN_TOKEN = "TOOLWEIR_ADMIN_TOKEN";
const LEDGER_TOKEN = "TOOLWEIR_LEDGER_TOKEN";
const OPEN_TO_ALL =
  "Every caller shares this policy, and a client needs no token: anyone who can reach the " +
  "address can call. To give each client a token of its own, see `toolweir init`.";

export function instructions(target: Target): Instruction[] {
  return target.envoy ? forEnvoy(target, target.envoy) : forWorker(target);
}

export function readme(target: Target): string {
  const steps = instructions(target).map(({ text, commands }, index) => {
    const block = commands && ["", "```sh", ...commands, "```"].map((line) => line && `   ${line}`);
    return [`${index + 1}. ${text}`, ...(block ?? [])].join("\n");
  });
  const title = `# Toolweir ${target.envoy ? "in Envoy" : "as a Cloudflare Worker"}`;
  const source = `\`${target.policyFile}\` is the policy as you wrote it. The other files are made from it, so export again after a change.`;
  return `${[title, source, ...steps].join("\n\n")}\n`;
}

function forWorker({ folder, secrets, worker }: Target): Instruction[] {
  const origin = `https://${worker.name}.YOUR-SUBDOMAIN.workers.dev`;
  const hasAdmin = secrets.includes(ADMIN_TOKEN);
  return [
    unpack(folder, `cp dist/worker/* ${folder}/src/`),
    ...when(secrets.length > 0, {
      text:
        `Set ${named(secrets)}, or the deploy fails. ` +
        "Make a value with `openssl rand -hex 32`, and keep it.",
      commands: secrets.map((name) => `npx wrangler secret put ${name}`),
    }),
    { text: "Deploy it.", commands: ["npx wrangler deploy"] },
    {
      text: `Point your MCP client at \`${origin}/mcp\`. The deploy prints your subdomain. ${OPEN_TO_ALL}`,
    },
    ...when(hasAdmin, approve(origin)),
  ];
}

function forEnvoy(
  { folder, secrets }: Target,
  { port, ledger }: Target["envoy"] & {},
): Instruction[] {
  const tokens = [...secrets, ...(secrets.includes(LEDGER_TOKEN) ? [ADMIN_TOKEN] : [])];
  const origin = ledger?.replace(/\/+$/, "") ?? "";
  const listen = /^http:\/\/(127\.0\.0\.1:\d+)$/.exec(origin)?.[1];
  return [
    unpack(folder, `cp dist/toolweir-envoy.wasm dist/toolweir ${folder}/`),
    ...when(tokens.length > 0, {
      text:
        `Set ${named(tokens)}, and keep the values. ` +
        `Envoy and the ledger need the same \`${LEDGER_TOKEN}\`.`,
      commands: tokens.map((name) => `export ${name}=$(openssl rand -hex 32)`),
    }),
    ...when(origin !== "", {
      text: `Start the ledger, unless one runs at \`${origin}\` already: then use its tokens.`,
      commands: [`./toolweir ledger${listen ? ` --listen ${listen}` : ""} &`],
    }),
    { text: "Start Envoy.", commands: ["envoy --config-path envoy.yaml"] },
    { text: `Point your MCP client at \`http://127.0.0.1:${port}/mcp\`. ${OPEN_TO_ALL}` },
    ...when(origin !== "", approve(origin)),
  ];
}

function unpack(folder: string, copy: string): Instruction {
  return {
    text: "Add the gateway itself to the files, in a checkout of Toolweir after `make build`.",
    commands: [`unzip ${folder}.zip -d ${folder}`, copy, `cd ${folder}`],
  };
}

function approve(origin: string): Instruction {
  return {
    text: `To approve calls, open \`${origin}/admin/\` and sign in with \`${ADMIN_TOKEN}\`.`,
  };
}

function named(secrets: string[]): string {
  return secrets.map((name) => `\`${name}\``).join(" and ");
}

function when(isNeeded: boolean, instruction: Instruction): Instruction[] {
  return isNeeded ? [instruction] : [];
}
