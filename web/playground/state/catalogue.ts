// A catalogue from `toolweir scan --out`, and search in it.

import { computed, signal } from "@preact/signals";
import type { CatalogueEntry } from "../../../wasm/playground/package/types.ts";
import { generalEngine } from "./results.ts";
import { showError } from "./store.ts";

/** How many records are read at once. */
const BATCH = 100;

export interface Server {
  entry: CatalogueEntry;
  /** `undefined` if the folder lacks it. */
  record: File | undefined;
}

export interface Match extends Server {
  /** The tools that match, if the server's own names do not. */
  tools: string[];
}

/** The index has no tool's name, so `toolNames` is read from the records, and comes later. */
export const catalogue = signal<{ servers: Server[]; toolNames?: string[][] } | undefined>(
  undefined,
);
export const search = signal("");

export function isIndex(file: File): boolean {
  return file.name === "index.json";
}

export async function openCatalogue(files: File[]): Promise<void> {
  try {
    const index = files.find(isIndex);
    if (!index) {
      throw new Error("That folder has no index.json. Choose one that toolweir scan --out wrote.");
    }
    const byName = new Map(files.map((file) => [file.name, file]));
    const servers = (await generalEngine.run("catalogue", { index })).map((entry) => {
      return { entry, record: byName.get(entry.record.slice(entry.record.lastIndexOf("/") + 1)) };
    });
    search.value = "";
    catalogue.value = { servers };

    const toolNames: string[][] = [];
    while (toolNames.length < servers.length && catalogue.value?.servers === servers) {
      const batch = servers.slice(toolNames.length, toolNames.length + BATCH);
      toolNames.push(...(await Promise.all(batch.map(toolNamesOf))));
    }
    if (catalogue.value?.servers === servers) catalogue.value = { servers, toolNames };
  } catch (error) {
    showError(error);
  }
}

/** A record that is missing or damaged has none. Opening it says what is wrong. */
async function toolNamesOf({ record }: Server): Promise<string[]> {
  try {
    const { tools } = JSON.parse((await record?.text()) ?? "");
    return tools.map(({ name }: { name: unknown }) => String(name));
  } catch {
    return [];
  }
}

/** The servers with just that name, then those whose name has it, then those with such a tool. */
export const matches = computed((): Match[] => {
  const { servers = [], toolNames } = catalogue.value ?? {};
  const wanted = search.value.trim().toLowerCase();
  const has = (name: string) => name.toLowerCase().includes(wanted);
  const [exact, partial, byTool]: [Match[], Match[], Match[]] = [[], [], []];
  for (const [index, server] of servers.entries()) {
    const { name, label, source } = server.entry;
    if ([name, label, source].some((it) => wanted && it.toLowerCase() === wanted)) {
      exact.push({ ...server, tools: [] });
    } else if (has(name) || has(label)) partial.push({ ...server, tools: [] });
    else {
      const tools = toolNames?.[index]?.filter(has) ?? [];
      if (tools.length) byTool.push({ ...server, tools });
    }
  }
  return [...exact, ...partial, ...byTool];
});
