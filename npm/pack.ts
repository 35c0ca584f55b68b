// usage: node npm/pack.ts FOLDER
// Packs what `make build` wrote into FOLDER/toolweir-VERSION.tgz, and prints that path.
//
// As with esbuild and Biome, `toolweir` is a launcher, and the native command is in an optional
// dependency for one platform. That one is bundled, so the tarball installs without a registry.

import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { buildSync } from "esbuild";
import { PLATFORM_PACKAGE, PROGRAM } from "./platform.ts";

const ROOT = join(import.meta.dirname, "..");
/** `toolweir export` looks for the filter and the Worker beside the command. */
const BUILT = [PROGRAM, "toolweir-envoy.wasm", "worker", "playground"];
const DOCUMENTS = ["LICENSE", "README.md", "SECURITY.md", "docs", "schema"];

function copy(names: string[], from: string, to: string) {
  for (const name of names) cpSync(join(from, name), join(to, name), { recursive: true });
}

function writeManifest(folder: string, manifest: object) {
  writeFileSync(join(folder, "package.json"), `${JSON.stringify(manifest, null, 2)}\n`);
}

function writePlatformPackage(folder: string, version: string) {
  copy(BUILT, join(ROOT, "dist"), folder);
  copy(["LICENSE"], ROOT, folder);
  writeManifest(folder, {
    name: PLATFORM_PACKAGE,
    version,
    description: `Toolweir's command for ${process.platform} on ${process.arch}`,
    license: "Apache-2.0",
    os: [process.platform],
    cpu: [process.arch],
    // Yarn would otherwise keep the command in a zip file, from which it cannot be started.
    preferUnplugged: true,
  });
}

function writeLauncherPackage(folder: string, version: string) {
  copy(DOCUMENTS, ROOT, folder);
  buildSync({
    entryPoints: ["npm/launcher.ts"],
    absWorkingDir: ROOT,
    outfile: join(folder, "bin/toolweir.js"),
    bundle: true,
    format: "esm",
    platform: "node",
    target: "node18",
  });
  writeManifest(folder, {
    name: "toolweir",
    version,
    description: "A policy gateway for the Model Context Protocol",
    license: "Apache-2.0",
    type: "module",
    engines: { node: ">=18" },
    bin: { toolweir: "bin/toolweir.js" },
    // Only what is bundled is named: npm would fetch any other name, from whoever registered it.
    optionalDependencies: { [PLATFORM_PACKAGE]: version },
    bundleDependencies: [PLATFORM_PACKAGE],
  });
}

const [out] = process.argv.slice(2);
if (!out) throw new Error("usage: node npm/pack.ts FOLDER");
const banner = execFileSync(join(ROOT, "dist", PROGRAM), ["--version"], { encoding: "utf8" });
const version = banner.replace("toolweir", "").trim();
const tarball = resolve(out, `toolweir-${version}.tgz`);
const work = mkdtempSync(join(tmpdir(), "toolweir-npm-"));
try {
  writeLauncherPackage(join(work, "package"), version);
  writePlatformPackage(join(work, "package/node_modules", PLATFORM_PACKAGE), version);
  mkdirSync(out, { recursive: true });
  // Without this variable, the tar of macOS adds a file of attributes beside each file.
  const env = { ...process.env, COPYFILE_DISABLE: "1" };
  execFileSync("tar", ["-czf", tarball, "package"], { cwd: work, env });
} finally {
  rmSync(work, { recursive: true });
}
console.log(tarball);
