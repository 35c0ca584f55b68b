// One entry of the audit log: a line that opens to show all of it.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { amount, plural } from "../../shared/format.ts";
import { Visible } from "../../shared/Visible.tsx";
import type { AuditRecord } from "../api.ts";
import { pageAddress } from "../live/state.ts";
import { addressOf } from "../search.ts";
import { clockTime } from "../time.ts";
import { Code, DECISIONS, Facts, Json } from "./parts.tsx";

const ACTIONS: Record<string, string> = {
  apply: "stored the version",
  approve: "approved",
  deny: "denied",
  freeze: "froze",
  lapse: "A login lapsed at",
  reopen: "took back the decision on",
  rollback: "rolled back, as the version",
  sign_in: "signed in to",
  sign_out: "deleted a login to",
  unfreeze: "unfroze",
  void: "voided approvals of",
};

export function AuditRow({ record }: { record: AuditRecord }) {
  const [wasOpened, setOpened] = useState(false);
  const { tone, badge, subject } = summarise(record);
  const who = [first(record, "caller", "grant"), first(record, "server")].filter(Boolean);
  const shadow = (record.shadow as { decision: string } | null | undefined)?.decision;
  const why = first(record, "cause", "rule", "summary") || (shadow && `shadow: ${shadow}`);
  const reason = explain(record);
  return (
    <details onToggle={() => setOpened(true)}>
      <summary>
        <time class="muted">{record.time && clockTime(record.time, true)}</time>
        <span class="verdict">
          <span class={`badge ${tone}`}>{badge}</span>
        </span>
        <span class="what">{subject}</span>
        <span class="whom">
          <Visible>{who.join(" → ")}</Visible>
        </span>
        <span class="why muted">{why && <Visible>{why}</Visible>}</span>
        {reason && (
          <span class="reason">
            <Visible>{reason}</Visible>
          </span>
        )}
      </summary>
      {wasOpened && <Detail record={record} />}
    </details>
  );
}

/** The reason that the agent or the admin gave or got, and how the limit's counter stood. */
function explain({ reason, shadow_reason, counter }: AuditRecord): string {
  const words = reason ?? (shadow_reason && `In shadow mode: ${shadow_reason}`);
  const reading =
    counter &&
    `(${counter.name}: ${amount(counter.used)} of ${amount(counter.max)} per ${counter.window})`;
  return [words, reading].filter(Boolean).join(" ");
}

function summarise(record: AuditRecord): {
  tone: string;
  badge: string;
  subject: ComponentChildren;
} {
  switch (record.kind) {
    case "decision": {
      const [tone, badge] = DECISIONS.find(([name]) => name === record.decision) ?? ["", "Unknown"];
      const name = first(record, "tool", "method", "path");
      return { tone, badge, subject: name ? <Code>{name}</Code> : "A request that was not read" };
    }
    case "admin": {
      const action = first(record, "action");
      const isOfLogin = ["lapse", "sign_in", "sign_out"].includes(action);
      const what = first(record, ...(isOfLogin ? [] : ["tool", "grant"]), "server", "version");
      const subject = (
        <>
          <strong>
            <Visible>{action === "lapse" ? "" : first(record, "admin", "caller")}</Visible>
          </strong>{" "}
          {ACTIONS[action] ?? action} <Code>{what}</Code>
        </>
      );
      return { tone: "", badge: isOfLogin ? "Login" : "Admin", subject };
    }
    case "approval": {
      const subject = (
        <>
          <Code>{first(record, "tool")}</Code>,{" "}
          {record.was === "approved" ? "approved but not used" : "never decided"}
        </>
      );
      return { tone: "", badge: record.action === "expire" ? "Expired" : "Voided", subject };
    }
    case "gap":
      return { tone: "deny", badge: "Gap", subject: describeGap(record) };
    case "retention":
      return { tone: "", badge: "Retention", subject: "Older entries were removed" };
    default:
      return {
        tone: "deny",
        badge: "Unreadable",
        subject: (
          <>
            Run <Code>toolweir audit verify</Code>
          </>
        ),
      };
  }
}

/** A gateway that stops cannot say how many records it still held, so `lost` is then null. */
function describeGap({ lost, time, until, gateways }: AuditRecord): string {
  if (typeof lost === "number") return `${plural(lost, "record")} lost`;
  const count = Array.isArray(gateways) ? gateways.length : 1;
  const who = count > 1 ? plural(count, "gateway") : "A gateway";
  const end = typeof until === "string" ? `to ${clockTime(until, true)}` : "on";
  return `${who} stopped. Records from ${clockTime(time ?? "", true)} ${end} may be missing`;
}

function Detail({ record: { values, prev, hash, ...members } }: { record: AuditRecord }) {
  const text = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));
  return (
    <div class="detail">
      <Facts
        pairs={Object.entries(members).map(([name, value]) => [
          name,
          value !== null && <Code>{text(value)}</Code>,
        ])}
      />
      {typeof values === "string" && <Json text={values} />}
      <RuleLink record={members} />
      {typeof members.approval === "string" && (
        <p>
          <a href={addressOf({ approval: members.approval })}>See this approval's history</a>
        </p>
      )}
      {typeof hash === "string" && (
        <p class="muted small">
          Hash <Code>{hash}</Code>
        </p>
      )}
    </div>
  );
}

/** Only a live config has a page for its policies, and only its records name a version. */
function RuleLink({ record }: { record: AuditRecord }) {
  const keys = ["grant", "server", "rule", "version"];
  const query = Object.fromEntries(keys.map((key) => [key, first(record, key)]));
  if (
    !Object.values(query).every(Boolean) ||
    ["/freeze", "/grants"].includes(String(record.rule))
  ) {
    return null;
  }
  return (
    <p>
      <a href={pageAddress("policies", query)}>See the rule that decided</a>
    </p>
  );
}

/** The first of these members that the record has, as text. */
function first(record: AuditRecord, ...names: string[]): string {
  return String(names.map((name) => record[name]).find(Boolean) ?? "");
}
