// A real authorization server, and an MCP server that the official SDK protects with it.

import { createPublicKey } from "node:crypto";
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  createMcpHandler,
  getOAuthProtectedResourceMetadataUrl,
  McpServer,
  OAuthError,
  OAuthErrorCode,
  oauthMetadataResponse,
  requireBearerAuth,
} from "@modelcontextprotocol/server";
import { jwtVerify, SignJWT } from "jose";
import { errors } from "oidc-provider";
import { z } from "zod";
import { startProvider } from "../identity/provider.ts";
import { listen } from "../support/ports.ts";

/** It has characters that HTTP Basic must encode twice. */
export const CLIENT_SECRET = "test secret: of+the/gateway%";
export const AUDIENCE = "https://gateway.example/mcp";
/** On a busy machine a call can wait in the server for longer than a short token lives. */
const LEEWAY = 600;
const EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange";

/** Access tokens live `seconds`. Each refresh token works once, and to use it again revokes the login. */
export async function startWorld(t, seconds = 600) {
  const client = {
    client_id: "gateway",
    client_secret: CLIENT_SECRET,
    grant_types: ["client_credentials", EXCHANGE],
    response_types: [],
  };
  const lifetimes = ["Grant", "IdToken", "Interaction", "RefreshToken", "Session"].map((it) => [
    it,
    600,
  ]);
  const ttl = {
    ...Object.fromEntries(lifetimes),
    AccessToken: seconds,
    ClientCredentials: seconds,
  };
  const more = { clients: [client], ttl, rotateRefreshToken: true, clockTolerance: 0 };
  const { issuer, provider, privateKey, close } = await startProvider({}, more);
  t.after(close);
  const publicKey = createPublicKey(privateKey);
  const sign = (sub: string, aud: string) =>
    new SignJWT({ sub, aud, scope: "mcp" })
      .setProtectedHeader({ alg: "RS256" })
      .setIssuer(issuer)
      .setExpirationTime("10m")
      .sign(privateKey);

  const world = {
    issuer,
    url: "",
    /** A caller's own JWT, for the gateway. */
    jwtOf: (sub: string) => sign(sub, AUDIENCE),
    /** Every token that has been issued, and every refresh token that has been presented. */
    issued: [] as string[],
    presented: [] as string[],
    /** The `note` of each call that has run. */
    ran: [] as string[],
    /** The tokens that those calls came with. */
    used: new Set<string>(),
    isProviderDown: false,
    /** What to change in the metadata of the server, and of the provider. */
    resourceMetadata: {},
    providerMetadata: {},
    /** Revokes every token so far, at the provider and at the server. */
    async revoke() {
      for (const token of world.issued) {
        revoked.add(token);
        await (await provider.RefreshToken.find(token))?.destroy();
      }
    },
  };
  const revoked = new Set<string>();

  async function exchange(context) {
    const { subject_token, resource } = context.oidc.params;
    const { payload } = await jwtVerify(subject_token, publicKey, { audience: AUDIENCE }).catch(
      () => {
        throw new errors.InvalidGrant();
      },
    );
    context.body = {
      access_token: await sign(payload.sub, resource),
      token_type: "Bearer",
      expires_in: 600,
    };
  }
  provider.registerGrantType(EXCHANGE, exchange, [
    "subject_token",
    "subject_token_type",
    "resource",
  ]);
  provider.use(async (context, next) => {
    if (world.isProviderDown && context.path !== "/jwks") return context.req.destroy();
    await next();
    if (context.path.startsWith("/.well-known/") && context.body)
      Object.assign(context.body, world.providerMetadata);
    // Its own pages would fetch a font from the web.
    if (typeof context.body === "string")
      context.body = context.body.replace(/@import url\(.*?\);/g, "");
    if (context.path !== "/token") return;
    world.presented.push(...[context.oidc.params.refresh_token].filter(Boolean));
    world.issued.push(...[context.body.access_token, context.body.refresh_token].filter(Boolean));
  });

  const mcp = createMcpHandler(({ authInfo }) => {
    const server = new McpServer({ name: "protected", version: "1" });
    server.registerTool("whoami", { inputSchema: z.object({ note: z.string() }) }, ({ note }) => {
      world.ran.push(note);
      world.used.add(authInfo.token);
      return { content: [{ type: "text", text: authInfo.extra.sub }] };
    });
    return server;
  });
  t.after(() => mcp.close());
  async function verifyAccessToken(token: string) {
    const verified = await jwtVerify(token, publicKey, {
      issuer,
      audience: world.url,
      clockTolerance: LEEWAY,
    }).catch(() => {});
    if (!verified || revoked.has(token)) throw new OAuthError(OAuthErrorCode.InvalidToken, "no");
    const { sub, scope = "", exp } = verified.payload;
    return {
      token,
      clientId: "",
      scopes: scope.split(" "),
      expiresAt: exp + LEEWAY,
      extra: { sub },
    };
  }
  async function serve(request: Request) {
    const resourceServerUrl = new URL(world.url);
    const oauthMetadata = { issuer };
    const metadata = oauthMetadataResponse(request, {
      oauthMetadata,
      resourceServerUrl,
      scopesSupported: ["mcp"],
    });
    if (metadata) return Response.json({ ...(await metadata.json()), ...world.resourceMetadata });
    const authInfo = await requireBearerAuth({
      verifier: { verifyAccessToken },
      requiredScopes: ["mcp"],
      resourceMetadataUrl: getOAuthProtectedResourceMetadataUrl(resourceServerUrl),
    })(request);
    return authInfo instanceof Response ? authInfo : mcp.fetch(request, { authInfo });
  }
  const server = createServer({ keepAliveTimeout: 0 }, toNodeHandler({ fetch: serve }));
  world.url = `http://${await listen(t, server)}/mcp`;
  return world;
}
