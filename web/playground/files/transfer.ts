// Text into the page and out of it: files, and the clipboard.

import { notice, showError } from "../state/store.ts";
import { MAX_TEXT } from "../state/work.ts";

/** UTF-8, or UTF-16 with a byte order mark, as PowerShell writes it. */
export async function readText(file: File): Promise<string> {
  if (file.size > MAX_TEXT) throw new Error(`${file.name} is larger than ${MAX_TEXT >> 20} MiB.`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = bytes[0] === 0xff ? "utf-16le" : bytes[0] === 0xfe ? "utf-16be" : "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`${file.name} is not a text file.`);
  }
}

export function download(name: string, content: string | Blob): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export async function copy(text: string): Promise<boolean> {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return false;
  }
}

export async function copyWithNotice(text: string, what: string): Promise<void> {
  if (await copy(text)) notice.value = { text: `Copied ${what}.` };
  else showError("The browser does not let this page copy. Select the text instead.");
}
