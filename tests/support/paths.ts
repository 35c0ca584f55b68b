import { join } from "node:path";

/** An absolute path, from one that is relative to the root of the repository. */
export function fromRoot(...segments: string[]): string {
  return join(import.meta.dirname, "..", "..", ...segments);
}

/** A program that `cargo test` builds from an `[[example]]` of the root's Cargo.toml. */
export function exampleBinary(name: string): string {
  return join(process.env.CARGO_TARGET_DIR ?? fromRoot("target"), "debug", "examples", name);
}
