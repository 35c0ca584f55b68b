// The timeline as a file for `toolweir test`, which expects what the page showed.

import type { Outcome, PlayedStep } from "../engine/replay.ts";
import { compact, type Members, member, members, object } from "../json.ts";
import { callBody, readCall } from "../message.ts";
import { type Message, START, type TimelineStep } from "../state/work.ts";

/** `policy` is plain JSON, and goes inside, so that the file needs no other. */
export function testFile(policy: string, steps: TimelineStep[], played: PlayedStep[]): string {
  const lines = steps.flatMap((step, index): Members[] => {
    const { runs = [], hasDecided } = played[index] ?? {};
    if (step.kind === "wait") return [[["advance", `"${step.seconds}s"`]]];
    if (step.kind === "at") return [[["at", `"${new Date(step.time).toISOString()}"`]]];
    if (step.kind === "person") {
      return hasDecided ? [[["person", step.approves ? '"approve"' : '"refuse"']]] : [];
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
  const { caller, claims, session, result } = message;
  if (claims.trim() && !members(claims)) {
    throw new Error(
      "A call in the timeline has claims that are not a JSON object. Remove it first.",
    );
  }
  const gets = member(members(outcome.relayed), "result");
  const optional: [string, string | false | null | undefined][] = [
    ["caller", caller && JSON.stringify(caller)],
    ["claims", compact(claims.trim())],
    ["session", session && JSON.stringify(session)],
    ["repeat", count > 1 && String(count)],
    ["expect", JSON.stringify(outcome.decision)],
    ["rule", outcome.rule && JSON.stringify(outcome.rule)],
    ["result", outcome.relayed && compact(result)],
    ["client_gets", gets && compact(gets)],
  ];
  const given = optional.flatMap(([key, json]): Members => (json ? [[key, json]] : []));
  return [...request(message.body, outcome), ...given];
}

/** The short form is used only where it cannot be read as some other message. */
function request(body: string, outcome: Outcome): Members {
  const call = readCall(body);
  const isPlain = call && compact(callBody(call)) === JSON.stringify(JSON.parse(body));
  if (!isPlain || outcome.decision === "refuse") return [["body", JSON.stringify(body)]];
  return [
    ["call", JSON.stringify(call.tool)],
    ["args", compact(object(call.args))],
  ];
}
