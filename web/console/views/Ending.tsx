// What became of an approval that is no longer open. Only the audit log knows.

import { useEffect, useRef, useState } from "preact/hooks";
import { Visible } from "../../shared/Visible.tsx";
import type { Api, AuditPage, AuditRecord } from "../api.ts";
import { addressOf } from "../search.ts";

/** An entry reaches the log within seconds. A denial that runs out leaves none. */
const MAX_ATTEMPTS = 10;

/** It asks again at each new `poll`, until the log has the answer. */
export function Ending({ api, id, poll }: { api: Api; id: string; poll: unknown }) {
  const [ending, setEnding] = useState<string>();
  const attempts = useRef(0);
  useEffect(() => {
    if (ending || attempts.current++ >= MAX_ATTEMPTS) return;
    api.get<AuditPage>("audit", { approval: id }).then(
      ({ records }) => setEnding((known) => known ?? records.map(describe).find(Boolean)),
      () => attempts.current--,
    );
  }, [api, id, poll]);
  return (
    <>
      <Visible>{ending ?? "It is no longer open."}</Visible>{" "}
      <a href={addressOf({ approval: id })}>See its history</a>
    </>
  );
}

function describe({ kind, action, decision, admin, reason }: AuditRecord): string | undefined {
  if (decision === "allow") return "It was used: the call was let through.";
  if (action === "expire") return "It expired unused.";
  if (action !== "void") return undefined;
  return `It was voided unused: ${kind === "admin" ? `${admin} froze its grant or server` : reason}.`;
}
