import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";
import { fromRoot } from "../support/paths.ts";
import { scratchFolder } from "../support/scratch.ts";

const LAYOUT = fromRoot("dist/toolweir-envoy.oci");
const WASM = fromRoot("dist/toolweir-envoy.wasm");

const digestOf = (bytes: Buffer) => `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
const readJson = async (name: string) => JSON.parse(await readFile(join(LAYOUT, name), "utf8"));

async function follow({ mediaType, digest, size }, expectedType: string) {
  const bytes = await readFile(join(LAYOUT, "blobs", ...digest.split(":")));
  assert.deepEqual([mediaType, digest, size], [expectedType, digestOf(bytes), bytes.length]);
  return bytes;
}

test("the image holds the filter where both meshes look for it", async () => {
  assert.deepEqual(await readJson("oci-layout"), { imageLayoutVersion: "1.0.0" });
  const { manifests } = await readJson("index.json");
  const manifest = JSON.parse(
    await follow(manifests[0], "application/vnd.oci.image.manifest.v1+json"),
  );
  assert.deepEqual([manifests.length, manifest.schemaVersion, manifest.layers.length], [1, 2, 1]);
  const config = JSON.parse(
    await follow(manifest.config, "application/vnd.oci.image.config.v1+json"),
  );
  const archive = gunzipSync(
    await follow(manifest.layers[0], "application/vnd.oci.image.layer.v1.tar+gzip"),
  );
  assert.deepEqual(config.rootfs.diff_ids, [digestOf(archive)]);

  const tar = (mode: string) =>
    execFileSync("tar", [mode, "-"], { input: archive, maxBuffer: 1 << 28 });
  assert.equal(tar("-tf").toString(), "plugin.wasm\n");
  assert.equal(digestOf(tar("-xOf")), digestOf(await readFile(WASM)));
});

test("the same filter gives the same image, and nothing of an older one stays", async (t) => {
  const folder = await scratchFolder(t);
  const older = join(await scratchFolder(t), "older.wasm");
  await writeFile(older, "older");
  for (const wasm of [older, WASM]) {
    execFileSync(process.execPath, [fromRoot("wasm/envoy/image.ts"), wasm, folder]);
  }
  const contents = async (layout: string) => [
    await readFile(join(layout, "index.json"), "utf8"),
    await readdir(join(layout, "blobs/sha256")),
  ];
  assert.deepEqual(await contents(folder), await contents(LAYOUT));
});
