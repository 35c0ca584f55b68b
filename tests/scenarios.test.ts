// Every scenario, on every host that can carry it.

import { globSync } from "node:fs";
import { describe, test } from "node:test";
import { coreHost } from "./fake-host/host.ts";
import { loadDecisions } from "./runner/decisions.ts";
import { loadSuite } from "./runner/format.ts";
import { REAL_HOSTS } from "./runner/real-host.ts";
import { runSuite, scenariosFor } from "./runner/run.ts";
import { fromRoot } from "./support/paths.ts";

const hosts = [coreHost, ...REAL_HOSTS];
const suites = [
  ...globSync(fromRoot("tests/scenarios/*.yaml")).sort().map(loadSuite),
  ...loadDecisions(fromRoot("tests/scenarios/decisions.jsonl")),
];

// A suite mostly waits, for its host to start or for a line of its log, so several run at once.
describe("scenarios", { concurrency: 4 }, () => {
  for (const suite of suites) {
    for (const host of hosts.filter((host) => scenariosFor(host, suite).length > 0)) {
      test(`${suite.name} on ${host.name}`, { concurrency: 1 }, (t) => runSuite(t, host, suite));
    }
  }
});
