// The core on its own, natively: the programs in bench/core.

import { runShown } from "./measure.ts";
import { FORBIDDEN, SMALL, UNCOUNTED_POLICY } from "./workloads.ts";

/** A call that breaks each rule, to show that every engine has the same policy. */
const DENIED = [
  FORBIDDEN.body,
  SMALL.body.replace('"limit"', '"market"'),
  SMALL.body.replace('"ACME"', '"INIT"'),
  SMALL.body.replace('"quantity":5', '"quantity":101'),
];

export function benchCore(): void {
  run("peers", JSON.stringify(UNCOUNTED_POLICY), SMALL.body, ...DENIED);
  run("size");
  run("growth");
  run("desk");
}

function run(program: string, ...args: string[]): void {
  runShown("cargo", [
    ...["run", "--quiet", "--locked", "--release", "--features", "peers", "--bin", program],
    ...["--manifest-path", "bench/core/Cargo.toml", "--target-dir", "build/bench", "--", ...args],
  ]);
  console.log();
}
