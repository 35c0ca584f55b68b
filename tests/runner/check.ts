// The one judge of every host. Each outcome implies most of what must be true of an exchange, so that a
// scenario only states what is special about it.

import assert from "node:assert/strict";
import type { AuditLine } from "./audit.ts";
import { type Exchange, type HeaderList, header, numbered } from "./exchange.ts";
import type { Outcome } from "./format.ts";
import { assertMatches, assertSameBytes, show } from "./match.ts";

export function isAudited(outcome: Outcome): boolean {
  return !["bypass", "preflight", "metadata"].includes(outcome);
}

export function checkUpstream(exchange: Exchange, outcome: Outcome, holdsHeaders: boolean): void {
  const { arrivals, request, step } = exchange;
  if (!isForwarded(outcome)) {
    // Whatever the headers alone decide is decided before any host releases them.
    const held =
      holdsHeaders || !isAudited(outcome) || (exchange.received.status === 401 && !step.late);
    if (held) assert.equal(arrivals.length, 0, "the request's headers reached the server");
    for (const { chunks, complete } of arrivals) {
      assertSameBytes(Buffer.concat(chunks), Buffer.alloc(0), "the body that reached the server");
      assert.ok(!complete, "the server got a complete request");
    }
    return;
  }
  assert.equal(arrivals.length, 1, `the server got the request ${arrivals.length} times`);
  const [arrival] = arrivals;
  assert.ok(arrival.complete, "the server never got the end of the request");
  assert.equal(arrival.method, request.method);
  let body = Buffer.concat(request.chunks);
  for (const key of step.upstream.blanked ?? []) {
    const member = `,"${key}":${JSON.stringify(exchange.message?.params?.[key])}`;
    body = Buffer.from(body.toString().replace(member, " ".repeat(Buffer.byteLength(member))));
  }
  assertSameBytes(Buffer.concat(arrival.chunks), body, "the forwarded body");
  checkHeaders(arrival.headers, step.upstream.headers, "upstream.headers");
}

export function checkClient(
  exchange: Exchange,
  outcome: Outcome,
  last: Exchange | undefined,
): void {
  const { received, step } = exchange;
  const { client } = step;
  const body = Buffer.concat(received.chunks);

  if (!exchange.brokenOff) {
    assert.ok(received.complete, "the client never got the end of the response");
    assertMatches(
      received.status,
      client.status ?? usualStatus(exchange, outcome),
      "client.status",
    );
    const length = header(received.headers, "content-length");
    if (length)
      assert.equal(Number(length), body.length, "content-length is not the body's length");
  }
  checkHeaders(received.headers, client.headers, "client.headers");

  if (outcome === "deny" || outcome === "approve") checkDenial(exchange, outcome);
  else if (outcome === "refuse" || outcome === "unreadable") checkError(exchange, outcome);
  else if (outcome === "preflight") assert.equal(body.length, 0, "a preflight's answer has a body");
  else if (
    outcome !== "withheld" &&
    !client.body &&
    !client.messages &&
    !step.answer?.lost &&
    !exchange.brokenOff
  ) {
    assertSameBytes(
      body,
      Buffer.concat(exchange.answer.parts.filter(Buffer.isBuffer)),
      "the relayed body",
    );
  }

  if (client.body) assertSameBytes(body, client.body, "client.body");
  if (client.messages) assertMatches(messagesOf(exchange), client.messages, "client.messages");
  if (client.code) assertMatches(lastMessage(exchange).error?.code, client.code, "client.code");
  if (client.says) {
    const { error, result } = lastMessage(exchange);
    const text = error?.message ?? result?.content?.[0]?.text;
    if (client.says instanceof RegExp) assertMatches(text, client.says, "the text");
    else assert.ok(text?.includes(client.says), `${show(text)} does not say ${show(client.says)}`);
  }
  if (client.retry_after !== undefined) {
    assertMatches(
      verdictOf(exchange)?.["toolweir/retryAfterSeconds"],
      client.retry_after,
      "retry_after",
    );
  }
  for (const text of client.contains ?? [])
    assert.ok(body.includes(text), `the client missed ${show(text)}`);
  for (const text of client.lacks ?? [])
    assert.ok(!body.includes(text), `the client saw ${show(text)}`);
  if (client.same_as_last) {
    assert.ok(last, "same_as_last needs an earlier step");
    assertSameBytes(body, Buffer.concat(last.received.chunks), "the answer, beside the last one,");
  }
}

export function checkAudit(exchange: Exchange, outcome: Outcome, line: AuditLine): void {
  const { step, message, received } = exchange;
  const usual: Record<string, unknown> = {
    decision: isForwarded(outcome) ? "allow" : outcome,
    cause: outcome === "refuse" || outcome === "unreadable" ? /./ : null,
    shadow: null,
    unpinned: null,
    redacted: null,
  };
  if (outcome === "withheld" || step.answer?.lost || exchange.brokenOff) delete usual.cause;
  if (received.status) usual.status = received.status;
  if (!step.answer?.lost)
    usual.upstream_status = isForwarded(outcome) ? exchange.answer.status : null;
  if (step.rule) usual.rule = step.rule;
  if (outcome !== "refuse") {
    usual.server = /./;
    if (step.as) usual.grant = step.as;
    if (message)
      Object.assign(usual, {
        method: message.method,
        rpc_id: message.id ?? null,
        tool: step.call === undefined ? null : numbered(step.call, message.id),
      });
    if (step.call !== undefined && !("arguments" in step.audit)) {
      assert.deepEqual(
        line.arguments?.toSorted() ?? [],
        Object.keys(step.args ?? {}).sort(),
        "audit.arguments",
      );
    }
  }
  assertMatches(line, { ...usual, ...step.audit }, "audit");

  if (outcome === "deny" || outcome === "approve") {
    assertMatches(line.rule, /^\//, "audit.rule");
    // Only the log may know that a tool is hidden.
    const told = verdictOf(exchange)?.["toolweir/rule"];
    if (line.rule?.startsWith("/hide"))
      assert.ok(!told?.startsWith("/hide"), "the client learnt of a hidden tool");
    else assert.equal(told, line.rule, "the client and the log name different rules");
  }
}

function isForwarded(outcome: Outcome): boolean {
  return ["allow", "unreadable", "withheld", "bypass"].includes(outcome);
}

function usualStatus(exchange: Exchange, outcome: Outcome): number | RegExp {
  switch (outcome) {
    case "deny":
    case "approve":
    case "metadata":
      return 200;
    case "refuse":
      return 400;
    case "preflight":
      return 204;
    case "unreadable":
    case "withheld":
      return new RegExp(`^(200|502|${exchange.answer.status})$`);
    default:
      return exchange.step.answer?.lost ? /^50[234]$/ : exchange.answer.status;
  }
}

function checkHeaders(
  headers: HeaderList,
  expected: Record<string, unknown> = {},
  path: string,
): void {
  for (const [name, value] of Object.entries(expected))
    assertMatches(header(headers, name), value, `${path}.${name}`);
}

/** Stock clients carry on after a denial only if it is an ordinary answer to their request. */
function checkDenial(exchange: Exchange, outcome: Outcome): void {
  const { id, method, params } = JSON.parse(
    Buffer.concat(exchange.request.chunks).toString() || "{}",
  );
  const verdict = { "toolweir/decision": outcome, "toolweir/rule": /^\// };
  const result = {
    resultType: "complete",
    isError: true,
    content: [{ type: "text", text: /\w/ }],
    _meta: verdict,
  };
  let shape: object = { result: null, error: { code: -31001, message: /\w/, data: verdict } };
  if (exchange.step.client.code === -32602) shape = { result: null, error: { data: null } };
  else if (method === "tools/call" && !params.task) shape = { result, error: null };
  if (exchange.step.client.asks) {
    const form = { method: "elicitation/create", params: { message: exchange.step.client.asks } };
    const round = { inputRequests: { "toolweir/approval": form }, requestState: /\w/ };
    shape = { result: { resultType: "input_required", ...round, _meta: verdict }, error: null };
  }

  assertMatches(
    header(exchange.received.headers, "content-type"),
    /^application\/json/,
    "content-type",
  );
  assertMatches(
    messagesOf(exchange),
    [{ jsonrpc: "2.0", id: id ?? null, ...shape }],
    "client.messages",
  );
}

function checkError(exchange: Exchange, outcome: Outcome): void {
  const message = lastMessage(exchange);
  const code = outcome === "unreadable" ? -32603 : /^-\d+$/;
  assertMatches(
    message,
    { jsonrpc: "2.0", result: null, error: { code, message: /\w/ } },
    "the error",
  );
  assert.notEqual(message.id, null, "`id: null` hangs some clients: leave an unknown id out");
  if (outcome === "unreadable" && exchange.message)
    assertMatches(message.id, exchange.message.id, "the error's id");
}

function verdictOf(exchange: Exchange) {
  const { result, error } = lastMessage(exchange);
  return result?._meta ?? error?.data;
}

function lastMessage(exchange: Exchange) {
  return messagesOf(exchange).at(-1) ?? assert.fail("the client got no message");
}

/** The JSON-RPC messages that a client would read, going by the response's label as clients do. */
function messagesOf({ received }: Exchange) {
  const body = new TextDecoder().decode(Buffer.concat(received.chunks));
  const isStream = /^text\/event-stream/i.test(header(received.headers, "content-type") ?? "");
  return (isStream ? eventData(body) : [body])
    .filter((data) => data !== "")
    .map((data) => JSON.parse(data));
}

function eventData(stream: string): string[] {
  const events = stream.replace(/\r\n?/g, "\n").split("\n\n").slice(0, -1);
  return events.map((event) =>
    event
      .split("\n")
      .filter((line) => /^data(:|$)/.test(line))
      .map((line) => line.replace(/^data:? ?/, ""))
      .join("\n"),
  );
}
