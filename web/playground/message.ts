// The text of a JSON-RPC message, seen as a call of a tool.

import { indent, type Members, member, members, object, withMember } from "../shared/json.ts";

export interface ToolCall {
  tool: string;
  args: Members;
}

export function callBody({ tool, args }: ToolCall): string {
  const params = `{"name": ${JSON.stringify(tool)}, "arguments": ${object(args)}}`;
  return indent(`{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": ${params}}`);
}

/** The call in a message, if it is one that a form can show. */
export function readCall(body: string): ToolCall | undefined {
  const message = members(body);
  const params = members(member(message, "params"));
  const name = member(params, "name");
  const args = members(member(params, "arguments") ?? "{}");
  if (member(message, "method") !== '"tools/call"' || !name?.startsWith('"') || !args) {
    return undefined;
  }
  const isAmbiguous = new Set(args.map(([key]) => key)).size < args.length;
  return isAmbiguous ? undefined : { tool: JSON.parse(name), args };
}

/** The same message with other arguments. Its id and `_meta` stay. */
export function withArguments(body: string, args: Members): string {
  const message = members(body) ?? [];
  const params = withMember(members(member(message, "params")) ?? [], "arguments", object(args));
  return indent(object(withMember(message, "params", object(params))));
}

/** The server's response to a message. */
export function responseBody(body: string, result: string): string {
  return `{"jsonrpc":"2.0","id":${member(members(body), "id") ?? "null"},"result":${result}}`;
}
