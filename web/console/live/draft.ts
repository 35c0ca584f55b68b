// A policy while it is edited. The gateway's own engine checks it, and makes the table's edits.

import { useEffect, useRef, useState } from "preact/hooks";
import type {
  Diagnostic,
  Shelf,
  Standing,
  Treatment,
} from "../../../wasm/playground/package/types.ts";
import type { Api } from "../api.ts";

/** How long the typist pauses before the text is checked. */
const PAUSE_MS = 300;

interface Checked {
  text: string;
  shelf: Shelf | null;
  problems: Diagnostic[];
  standings: Standing[] | null;
}

/** Edits that are not live yet, by the policy's name. They outlast a visit to another page. */
const unsaved = new Map<string, { text: string; madeFrom: string }>();
addEventListener("beforeunload", (event) => unsaved.size > 0 && event.preventDefault());

export type Draft = ReturnType<typeof useDraft>;

/** With no `api`, the text is only read. */
export function useDraft(api: Api | null, name: string, stored: string, tools: string[]) {
  const [, redraw] = useState({});
  const [checked, setChecked] = useState<Checked & { tools: string[] }>();
  const [error, setError] = useState<unknown>();
  const own = useRef({ shelves: new Map<string, Shelf>(), edits: Promise.resolve() }).current;
  const current = () => unsaved.get(name)?.text ?? stored;
  const text = current();

  function setText(next: string) {
    const madeFrom = unsaved.get(name)?.madeFrom ?? stored;
    if (next === stored) unsaved.delete(name);
    else unsaved.set(name, { text: next, madeFrom });
    redraw({});
  }

  /** An answer for a text that has been changed since is dropped. */
  async function check(edit?: object): Promise<Checked | undefined> {
    const sent = current();
    try {
      const answer = await api?.post<Checked>("live/check", { text: sent, tools, edit });
      if (!answer || current() !== sent) return undefined;
      setChecked({ ...answer, tools });
      setError(undefined);
      setText(answer.text);
      return answer;
    } catch (failure) {
      setError(failure);
      return undefined;
    }
  }

  useEffect(() => {
    if (checked?.text === text && checked.tools === tools) return;
    const timer = setTimeout(check, checked?.tools === tools ? PAUSE_MS : 0);
    return () => clearTimeout(timer);
  }, [text, tools]);

  /** Clicks may come faster than answers, so each edit waits for the one before. */
  function inTurn(edit: () => Promise<unknown>) {
    own.edits = own.edits.then(edit).then(() => undefined);
  }

  return {
    text,
    setText,
    error,
    isEdited: unsaved.has(name),
    isOvertaken: (unsaved.get(name)?.madeFrom ?? stored) !== stored,
    problems: checked?.problems ?? [],
    /** Null if the policy has errors, and undefined until it is checked with these tools. */
    standings: checked?.tools === tools ? checked.standings : undefined,
    discard: () => setText(stored),
    treat: (tool: string, treatment: Treatment) =>
      inTurn(async () => {
        const answer = await check({
          treat: { tool, treatment, shelf: own.shelves.get(tool) ?? {} },
        });
        if (answer?.shelf) own.shelves.set(tool, answer.shelf);
      }),
    setRules: (tool: string, rules: string) => inTurn(() => check({ set_rules: { tool, rules } })),
  };
}
