// Toolweir as a Cloudflare Worker. It carries bytes between the runtime and the core.

import { administer } from "./admin.ts";
import { Call, type Site } from "./call.ts";
import { type Env, gatewayOf, logError, type Settings } from "./core.ts";
import { Ledger } from "./ledger.ts";
import { Verifier } from "./verifier.ts";

export { Account } from "./account.ts";
export { AuditLog } from "./audit-log.ts";

let site: Site | undefined;

export default {
  fetch(request, env, context) {
    const gateway = gatewayOf(env);
    if (gateway instanceof Error) {
      logError("every request is denied until this is mended", gateway);
      return new Response("Toolweir has no valid configuration: see its log.\n", { status: 503 });
    }
    if (!site) {
      const settings: Settings = JSON.parse(gateway.settings());
      const verifier = settings.issuers.length > 0 ? new Verifier(settings.issuers) : undefined;
      site = { env, gateway, ledger: new Ledger(env, gateway, settings), verifier };
    }

    const { url } = request;
    const target = url.slice(url.indexOf("/", "https://".length));
    const response = /^\/admin(?:[/?]|$)/.test(target)
      ? administer(site, request)
      : Call.serve(site, request, target, context);
    // Otherwise a client that leaves would stop this at its next await, with nothing recorded.
    context.waitUntil(response);
    return response;
  },
} satisfies ExportedHandler<Env>;
