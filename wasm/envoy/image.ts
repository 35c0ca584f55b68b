// Writes the filter as an OCI image layout: node image.ts WASM FOLDER
//
// Istio and Envoy Gateway both take an ordinary image whose last layer holds plugin.wasm, and so
// does every registry. Nothing in it tells when, where or by whom it was built.

import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";

const BLOCK = 512;
const OCI = "application/vnd.oci.image";

const [wasm, folder] = process.argv.slice(2);
if (!wasm || !folder) {
  console.error("usage: node image.ts WASM FOLDER");
  process.exit(2);
}
writeLayout(readFileSync(wasm), folder);

function writeLayout(plugin: Buffer, folder: string) {
  const blobs = join(folder, "blobs", "sha256");
  mkdirSync(blobs, { recursive: true });
  const written = new Set<string>();
  function add(mediaType: string, bytes: Buffer) {
    const hash = sha256(bytes);
    writeFileSync(join(blobs, hash), bytes);
    written.add(hash);
    return { mediaType, digest: `sha256:${hash}`, size: bytes.length };
  }

  const archive = tar("plugin.wasm", plugin);
  // No one runs this image. The platform is the one that both meshes ask a registry for.
  const config = {
    architecture: "amd64",
    os: "linux",
    config: {},
    rootfs: { type: "layers", diff_ids: [`sha256:${sha256(archive)}`] },
  };
  const mediaType = `${OCI}.manifest.v1+json`;
  const manifest = {
    schemaVersion: 2,
    mediaType,
    config: add(`${OCI}.config.v1+json`, json(config)),
    layers: [add(`${OCI}.layer.v1.tar+gzip`, gzip(archive))],
    annotations: {
      "module.wasm.image/variant": "compat",
      "org.opencontainers.image.title": "toolweir-envoy",
      "org.opencontainers.image.licenses": "Apache-2.0",
    },
  };
  const annotations = { "org.opencontainers.image.ref.name": "latest" };
  const manifests = [{ ...add(mediaType, json(manifest)), annotations }];
  writeFileSync(join(folder, "oci-layout"), json({ imageLayoutVersion: "1.0.0" }));
  writeFileSync(
    join(folder, "index.json"),
    json({ schemaVersion: 2, mediaType: `${OCI}.index.v1+json`, manifests }),
  );
  for (const name of readdirSync(blobs)) {
    if (!written.has(name)) rmSync(join(blobs, name));
  }
}

/** A ustar archive of one file, which is root's and dates from 1970. */
function tar(name: string, content: Buffer): Buffer {
  const octal = (value: number, width: number) => `${value.toString(8).padStart(width - 1, "0")}\0`;
  const header = Buffer.alloc(BLOCK);
  const [mode, owner, size, time] = [
    octal(0o644, 8),
    octal(0, 8),
    octal(content.length, 12),
    octal(0, 12),
  ];
  header.write(name, 0);
  header.write(mode + owner + owner + size + time, 100);
  // The checksum is taken with spaces in its own place. The "0" after it means a regular file.
  header.write(`${" ".repeat(8)}0`, 148);
  header.write("ustar\x0000", 257);
  const checksum = header.reduce((sum, byte) => sum + byte, 0);
  header.write(octal(checksum, 7), 148);
  const padding = (BLOCK - (content.length % BLOCK)) % BLOCK;
  return Buffer.concat([header, content, Buffer.alloc(padding + 2 * BLOCK)]);
}

function gzip(bytes: Buffer): Buffer {
  const zipped = gzipSync(bytes, { level: 9 });
  // zlib names the operating system here. 255 is "unknown".
  zipped[9] = 255;
  return zipped;
}

function json(value: object): Buffer {
  return Buffer.from(JSON.stringify(value));
}

function sha256(bytes: Buffer): string {
  return createHash("sha256").update(bytes).digest("hex");
}
