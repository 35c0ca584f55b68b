// Turns decisions.jsonl into suites. Each case gets a grant and a policy of its own, so that one start
// of a host serves them all.

import { readFileSync } from "node:fs";
import { z } from "zod";
import { type Need, type Suite, tokenHash, toSuite } from "./format.ts";

export function loadDecisions(file: string): Suite[] {
  const lines = readFileSync(file, "utf8").trimEnd().split("\n");
  const cases = lines.map((line) => decisionCase.parse(JSON.parse(line)));
  // A host with nowhere to keep approvals refuses the whole config, so those cases stand apart.
  const asks = ({ policy }: Case) => /"(approve_if|require_approval)"/.test(JSON.stringify(policy));
  const others = cases.filter((each) => !asks(each));
  return [
    suiteOf("decisions", others, []),
    suiteOf("decisions with approvals", cases.filter(asks), ["approvals"]),
  ];
}

type Case = z.infer<typeof decisionCase>;

const decisionCase = z.strictObject({
  case: z.string(),
  policy: z.record(z.string(), z.unknown()),
  messages: z.array(z.strictObject({ body: z.string(), expect: z.string() })),
});

function suiteOf(name: string, cases: Case[], needs: Need[]): Suite {
  const named = cases.map((each, index) => ({ ...each, key: `case-${index + 1}` }));
  return toSuite(name, {
    config: {
      version: "1",
      servers: { broker: {} },
      policies: Object.fromEntries(named.map(({ key, policy }) => [key, policy])),
      grants: Object.fromEntries(
        named.map(({ key }) => [
          key,
          { server: "broker", policy: key, token_sha256: tokenHash(key) },
        ]),
      ),
    },
    scenarios: named.map((each) => ({
      name: each.case,
      needs,
      defaults: { as: each.key },
      steps: each.messages,
    })),
  });
}
