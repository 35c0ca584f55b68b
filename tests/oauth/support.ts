// A gateway in front of the protected server, with the same handles on every host.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { person } from "../identity/provider.ts";
import { adminOf, desk, SECRET } from "../live/support.ts";
import { TOOLWEIR } from "../local/support.ts";
import { toolweir } from "../support/cli.ts";
import { startHost } from "../support/hosts.ts";
import { ADMIN_TOKEN } from "../support/ledger.ts";
import { freePort } from "../support/ports.ts";
import { eventually, startProcess } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { AUDIENCE, CLIENT_SECRET } from "./world.ts";

export const HTTP_HOSTS = ["worker", "native", "envoy", "envoy-unheld"];
export const ALL_HOSTS = [...HTTP_HOSTS, "run"];
export const ENV = { TOOLWEIR_ADMIN_TOKEN: ADMIN_TOKEN, TOOLWEIR_SECRET: SECRET, CLIENT_SECRET };
export const CLIENT = { client_id: "gateway", client_secret: `\${CLIENT_SECRET}` };
export const BY_PERSON = { grant: "authorization_code" };

/** The grants `ann` and `bob` have tokens, and `staff` takes the provider's JWTs. */
export function configFor(world, oauth: object, port: number, tools = {}) {
  const config = desk(tools);
  return {
    ...config,
    grants: { ...config.grants, staff: { policy: "desk", jwt: { audience: AUDIENCE } } },
    issuers: { [world.issuer]: { jwks_url: `${world.issuer}/jwks` } },
    servers: { broker: { url: world.url, oauth } },
    public_url: `http://127.0.0.1:${port}/mcp`,
    allow_private_origins: [world.issuer],
    ledger_timeout_ms: 30_000,
  };
}

/** Runs a command that prints a link, and has a person open that. */
export async function signInBy(args: string[], env: object, login: string) {
  const lines = [];
  const command = startProcess(TOOLWEIR, args, { env, onLine: (line) => lines.push(line) });
  const link = await Promise.race([
    eventually(
      "a link",
      () => /^http\S+ticket=\S+/m.exec([...lines, command.stderr()].join("\n"))?.[0],
    ),
    command.exited.then(() => assert.fail(command.stderr())),
  ]);
  const { page } = await person(login)(link);
  if (!page.includes("Signed in to")) await command.stop().then(() => assert.fail(page));
  assert.equal(await command.exited, 0, command.stderr());
  return { link, output: lines.join("\n") };
}

/** An official client. Its function calls `whoami`, and gives the text of the result. */
export async function agent(t, transport, options = {}) {
  const client = new Client({ name: "agent", version: "1" }, options);
  t.after(() => client.close());
  await client.connect(transport);
  const whoami = async (note = "") =>
    (await client.callTool({ name: "whoami", arguments: { note } })).content[0].text;
  return Object.assign(whoami, { client });
}

export function httpTransport(url: string, token: string) {
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  return new StreamableHTTPClientTransport(new URL(url), { requestInit });
}

/** To restart it, stop it and pass its `state` and `port`. */
export async function startGateway(t, host: string, world, oauth: object, options = {}) {
  const { state = await scratchFolder(t), port = await freePort(), tools } = options;
  const [config, env] = [configFor(world, oauth, port, tools), { ...ENV, ...options.env }];
  if (host === "run") return startLaptop(t, config, state, env);
  const gateway = await startHost(host, { config, port, state, env });
  t.after(gateway.stop);
  const admin = adminOf(gateway.adminUrl);
  return {
    ...gateway,
    state,
    admin,
    connect: (token = "test-token-ann", options = {}) =>
      agent(t, httpTransport(gateway.url, token), options),
    signIn: (login: string) =>
      signInBy(["login", "broker"], { ...env, TOOLWEIR_URL: gateway.adminUrl }, login),
    logins: async () => (await admin.run("login")).stdout,
    /** All that it has written, for people or for files. */
    written: async () =>
      gateway.stderr() +
      JSON.stringify(gateway.audit) +
      (await admin.run("audit", "export")).stdout,
  };
}

async function startLaptop(t, config: object, state: string, env: object) {
  const file = `${state}/config.json`;
  await writeFile(file, JSON.stringify(config));
  const [own, agents] = [[`--state=${state}`, `--config=${file}`], []];
  const args = ["run", ...own, "--name=broker", "--grant=ann"];
  return {
    state,
    async connect(_?: string, options = {}) {
      agents.push(
        await agent(t, new StdioClientTransport({ command: TOOLWEIR, args, env }), options),
      );
      return agents.at(-1);
    },
    signIn: (login: string) => signInBy(["login", "broker", ...own], env, login),
    logins: async () => (await toolweir(["login", ...own], { env })).stdout,
    written: async () => (await toolweir(["audit", "export", `--state=${state}`])).stdout,
    stop: () => Promise.all(agents.map(({ client }) => client.close())),
  };
}

/** The text of a call's result, or of the error that it or its handshake failed with. */
export function outcome(call: Promise<string>): Promise<string> {
  return call.catch((error) => error.message);
}
