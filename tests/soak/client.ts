// Sends one call as its caller, in its session, and behaves as badly as its kind says.

import { Agent, type IncomingMessage, request } from "node:http";
import { sealed } from "../runner/format.ts";
import { makeJwt } from "../runner/jwt.ts";
import { AUDIENCE, type Call, GRANT, ISSUER } from "./traffic.ts";

const PAUSE_MS = 50;

/** `undefined` where the connection broke first. */
export type Response = { status: number; body: string } | undefined;

const agent = new Agent({ keepAlive: true, timeout: 4_000 });
const credentials: { authorization: string; "mcp-session-id": string }[] = [];

export function send(url: string, { kind, caller, body }: Call): Promise<Response> {
  const headers = {
    "content-type": "application/json",
    "content-length": body.length,
    ...(kind === "stranger" ? { authorization: "Bearer unknown" } : credentialsOf(caller)),
  };
  return new Promise((resolve) => {
    const sent = request(url, { method: "POST", headers, agent });
    const reset = () => sent.socket?.resetAndDestroy();
    sent.on("error", () => resolve(undefined));
    sent.on("response", (response) => {
      collect(response, resolve);
      if (kind === "reset_in_response" && response.statusCode === 200) response.once("data", reset);
      if (kind === "slow_reader") response.on("data", () => pause(response));
    });
    if (kind === "reset_in_request")
      sent.write(body.slice(0, -1), () => setTimeout(reset, PAUSE_MS));
    else sent.end(body);
  });
}

function collect(response: IncomingMessage, resolve: (response: Response) => void) {
  let body = "";
  response.setEncoding("utf8").on("data", (text) => {
    body += text;
  });
  response.on("error", () => resolve(undefined));
  response.on("end", () => resolve({ status: response.statusCode ?? 0, body }));
}

function pause(response: IncomingMessage) {
  response.pause();
  setTimeout(() => response.resume(), PAUSE_MS);
}

function credentialsOf(caller: number) {
  const sub = `user-${caller}`;
  credentials[caller] ??= {
    authorization: `Bearer ${makeJwt({ iss: ISSUER, aud: AUDIENCE, sub, exp: 4102444800 })}`,
    "mcp-session-id": sealed(`session-${caller}`, `${GRANT}/${sub}`),
  };
  return credentials[caller];
}
