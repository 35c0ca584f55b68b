// The versions of the config: which gateways run which, how two differ, and going back to one.

import { useCallback, useEffect, useState } from "preact/hooks";
import { Button, Select } from "../../shared/controls.tsx";
import { plural } from "../../shared/format.ts";
import { Visible } from "../../shared/Visible.tsx";
import type { Comparison, GatewayGroup, Versions as History, Version } from "../api.ts";
import { POLL_MS } from "../hooks.ts";
import { clockTime } from "../time.ts";
import { Code, Empty, Problem } from "../views/parts.tsx";
import { Changes } from "./Changes.tsx";
import { livePage } from "./LivePage.tsx";
import { type LiveProps, useLoaded } from "./state.ts";

const DEPLOYED = "deployed";

export const Versions = livePage(
  "Versions",
  "Each change is a version, and every gateway runs it within 5 seconds.",
  Content,
);

function Content(page: LiveProps) {
  const { api, live, isAdmin, propose } = page;
  const load = useCallback(() => api.get<History>("live/versions"), [api, live.newest]);
  const { value, error, reload } = useLoaded(load);
  const [restore_tokens, setRestoring] = useState(false);
  useEffect(() => {
    const timer = setInterval(() => document.hidden || reload(), POLL_MS);
    return () => clearInterval(timer);
  }, [reload]);
  if (!value) return <Problem error={error} />;
  const { in_force, versions, gateways } = value;

  const standing = (version: string) =>
    version === in_force ? (
      <span class="badge allow">In force</span>
    ) : (
      isAdmin && (
        <Button
          look="small"
          label={`Roll back to ${version}`}
          onClick={() => propose({ rollback: { version, restore_tokens } })}
        >
          Roll back
        </Button>
      )
    );

  return (
    <>
      <Problem error={error} />
      <Gateways groups={gateways} />
      {versions.length === 0 ? (
        <Empty title="No version is stored yet">The deployed config is in force.</Empty>
      ) : (
        <>
          <Compare key={versions[0]?.hash} page={page} versions={versions} />
          <section class="card item" aria-labelledby="history-title">
            <h2 id="history-title">History</h2>
            {isAdmin && (
              <label class="row">
                <input
                  type="checkbox"
                  checked={restore_tokens}
                  onChange={(event) => setRestoring(event.currentTarget.checked)}
                />
                Let a rollback bring back revoked tokens
              </label>
            )}
            <ul class="changes">
              {versions.map((version) => (
                <li key={version.hash} class="version">
                  <Description {...version} />
                  {standing(version.hash)}
                </li>
              ))}
              <li class="version">
                <p>The deployed config</p>
                {standing(DEPLOYED)}
              </li>
            </ul>
          </section>
        </>
      )}
    </>
  );
}

function Description({ hash, by, time, summary, reason, is_of_other_deploy }: Version) {
  return (
    <div>
      <p class="capital">
        <Visible>{reason ? `${summary}: ${reason}` : summary}</Visible>
      </p>
      <p class="muted small">
        <Code>{hash}</Code> by <Visible>{by}</Visible>, {clockTime(time)}
        {is_of_other_deploy && ", on another deploy"}
      </p>
    </div>
  );
}

function Gateways({ groups }: { groups: GatewayGroup[] }) {
  return (
    <section class="card item" aria-labelledby="gateways-title">
      <h2 id="gateways-title">Gateways</h2>
      {groups.length === 0 && <p class="muted">No gateway is checked in now.</p>}
      {groups.map(({ count, version, behind }) => (
        <p key={`${version} ${behind}`}>
          <span class={`badge ${behind ? "deny" : "allow"}`}>{behind ? "Behind" : "Current"}</span>{" "}
          {plural(count, "gateway")} on {version ? <Code>{version}</Code> : "no version"}
          {behind && <Visible>{`: ${behind}`}</Visible>}
        </p>
      ))}
    </section>
  );
}

function Compare({ page: { api }, versions }: { page: LiveProps; versions: Version[] }) {
  const [old, setOld] = useState(versions[1]?.hash ?? DEPLOYED);
  const [now, setNow] = useState(versions[0]?.hash ?? DEPLOYED);
  const load = useCallback(
    () => api.get<Comparison>("live/compare", { old, new: now }),
    [api, old, now],
  );
  const { value, error, isBusy } = useLoaded(load);
  const options = [
    ...versions.map(({ hash, summary }) => [hash, `${hash}: ${summary}`] as const),
    [DEPLOYED, "The deployed config"] as const,
  ];
  return (
    <section class="card item" aria-labelledby="compare-title" aria-busy={isBusy}>
      <h2 id="compare-title">Compare</h2>
      <div class="fields halves">
        <Select label="From" options={options} value={old} onChange={setOld} />
        <Select label="To" options={options} value={now} onChange={setNow} />
      </div>
      <Problem error={error} />
      {value && !error && <Changes diff={value} />}
    </section>
  );
}
