// Saving the policy as a file.

import { computed } from "@preact/signals";
import { isJsonLike } from "../../shared/editor/position.ts";
import { played } from "../state/results.ts";
import { doc, policy } from "../state/store.ts";
import { bytesOf } from "./policy-file.ts";
import { download } from "./transfer.ts";

const JSON_NAME = /\.jsonc?$/i;

const isJson = computed(() => played.value?.isJson ?? isJsonLike(policy.value));

export const usualName = computed(() => `policy.${isJson.value ? "json" : "yaml"}`);

/** The document's name if that is a file's, and else the name of the file that was opened. */
export const fileName = computed(() => {
  const { name, file } = doc.value;
  const own = /\.(jsonc?|ya?ml)$/i.test(name) ? name : (file?.name ?? usualName.value);
  // The command line reads YAML that starts with a brace only from a file that is named as YAML.
  const needsYamlName = played.value?.isJson === false && /^\s*\{/.test(policy.value);
  return needsYamlName && !/\.ya?ml$/i.test(own) ? `${own.replace(JSON_NAME, "")}.yaml` : own;
});

export function savePolicy(): void {
  download(fileName.value, bytesOf(policy.value, doc.value.file));
}
