// The timeline as a file for `toolweir test`, which expects what the page showed.

import { compact, type Members, member, members, object } from "../../shared/json.ts";
import type { Outcome, PlayedStep } from "../engine/replay.ts";
import { callBody, readCall } from "../message.ts";
import { type Message, START, type TimelineStep } from "../state/work.ts";

/** `policy` is plain JSON, and goes inside, so that the file needs no other. */
export function testFile(policy: string, steps: TimelineStep[], played: PlayedStep[]): string {
  const lines = steps.flatMap((step, index): Members[] => {
    const { runs = [], decided } = played[index] ?? {};
    if (step.kind === "wait") return [[["advance", `"${step.seconds}s"`]]];
    if (step.kind === "at") return [[["at", `"${new Date(step.time).toISOString()}"`]]];
    if (step.kind === "person") {
      const decision = step.approves ? '"approve"' : '"refuse"';
      return decided ? [[["person", decision], ...request(decided.body), ...sender(decided)]] : [];
    }
    return runs.map(({ outcome, count }) => sendStep(step.message, outcome, count));
  });
  return `{
  "now": "${new Date(START).toISOString()}",
  "tests": [
    {
      "name": "the timeline from the playground",
      "steps": [
        ${lines.map(object).join(",\n        ")}
      ]
    }
  ],
  "policy": ${policy.trimEnd().replaceAll("\n", "\n  ")}
}
`;
}

function sendStep(message: Message, outcome: Outcome, count: number): Members {
  const { body, result } = message;
  const gets = member(members(outcome.relayed), "result");
  const expectations = given([
    ["repeat", count > 1 && String(count)],
    ["expect", JSON.stringify(outcome.decision)],
    ["rule", outcome.rule && JSON.stringify(outcome.rule)],
    ["result", outcome.relayed && compact(result)],
    ["client_gets", gets && compact(gets)],
  ]);
  const sent = outcome.decision === "refuse" ? asText(body) : request(body);
  return [...sent, ...sender(message), ...expectations];
}

function sender({ caller, claims, session }: Message): Members {
  if (claims.trim() && !members(claims)) {
    throw new Error(
      "A call in the timeline has claims that are not a JSON object. Remove it first.",
    );
  }
  return given([
    ["caller", caller && JSON.stringify(caller)],
    ["claims", compact(claims.trim())],
    ["session", session && JSON.stringify(session)],
  ]);
}

/** The short form is used only where it cannot be read as some other message. */
function request(body: string): Members {
  const call = readCall(body);
  if (!call || compact(callBody(call)) !== JSON.stringify(JSON.parse(body))) return asText(body);
  return [
    ["call", JSON.stringify(call.tool)],
    ["args", compact(object(call.args))],
  ];
}

function asText(body: string): Members {
  return [["body", JSON.stringify(body)]];
}

function given(optional: [key: string, json: string | false | null | undefined][]): Members {
  return optional.flatMap(([key, json]): Members => (json ? [[key, json]] : []));
}
