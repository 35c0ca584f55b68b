// A zip archive without compression: a browser can save one file, and an export is a folder.

import type { ExportedFile } from "../../../wasm/playground/package/types.ts";

const VERSION = 20;
const UTF8_NAMES = 0x0800;
/** 1 January 1980, the format's first day, so that the same files give the same archive. */
const DATE = 0x21;

export function zip(files: ExportedFile[]): Blob {
  const encoder = new TextEncoder();
  const entries: Blob[] = [];
  const directory: Blob[] = [];
  let offset = 0;
  for (const { path, text } of files) {
    const [name, data] = [encoder.encode(path), encoder.encode(text)];
    const shared = [
      shorts(VERSION, UTF8_NAMES, 0, 0, DATE),
      longs(crc32(data), data.length, data.length),
      shorts(name.length, 0),
    ];
    const entry = new Blob([longs(0x04034b50), ...shared, name, data]);
    const place = [shorts(0, 0, 0), longs(0, offset)];
    directory.push(new Blob([longs(0x02014b50), shorts(VERSION), ...shared, ...place, name]));
    entries.push(entry);
    offset += entry.size;
  }
  const listing = new Blob(directory);
  const counts = shorts(0, 0, files.length, files.length);
  const end = [longs(0x06054b50), counts, longs(listing.size, offset), shorts(0)];
  return new Blob([...entries, listing, ...end], { type: "application/zip" });
}

// The format is little-endian, as is every platform that runs WebAssembly in a browser.
const shorts = (...values: number[]) => Uint16Array.from(values);
const longs = (...values: number[]) => Uint32Array.from(values);

function crc32(bytes: Uint8Array): number {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc >>> 0;
}
