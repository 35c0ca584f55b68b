// A gauge for each counter that has been charged, grouped by whom it limits.

import { useEffect, useRef, useState } from "preact/hooks";
import { amount, plural } from "../../shared/format.ts";
import { Visible } from "../../shared/Visible.tsx";
import type { Api, Gauge, UsagePage } from "../api.ts";
import { type PageProps, useAction } from "../hooks.ts";
import { More } from "./actions.tsx";
import { Code, Empty, Heading, Problem, RelativeTime } from "./parts.tsx";

/** Reading accounts costs more than a poll of the status does, so it is done at fewer polls. */
const REFRESH_MS = 15_000;
/** A counter with no window is never freed, and has a time far in the future. */
const NEVER_MS = 400 * 86_400_000;

export function Usage({ api, freezes }: PageProps) {
  const [pages, setPages] = useState<UsagePage[]>([]);
  const [refresh, more] = [useAction(), useAction()];
  const loadedAt = useRef(0);

  async function load(count: number) {
    const started = Date.now();
    loadedAt.current = started;
    const loaded = await readPages(api, count);
    if (loadedAt.current === started) setPages(loaded);
  }
  // This follows the polls, so that a hidden tab reads nothing.
  useEffect(() => {
    const isDue = !more.isBusy && Date.now() - loadedAt.current > REFRESH_MS;
    if (isDue) refresh.run(() => load(Math.max(1, pages.length)));
  }, [freezes.last]);

  const groups = byOwner(pages.flatMap(({ gauges }) => gauges));
  const omitted = pages.reduce((sum, page) => sum + page.omitted, 0);
  return (
    <>
      <Heading title="Usage">How much of each limit is used now.</Heading>
      <Problem error={refresh.error} />
      <div class="gauges">
        {groups.map(({ kind, name, gauges }) => (
          <section key={`${kind}/${name}`} class="card">
            <header>
              <h2>
                <Visible>{name}</Visible>
              </h2>
              <span class="badge">{kind}</span>
            </header>
            {gauges.map((gauge, index) => (
              <Meter key={index} gauge={gauge} />
            ))}
          </section>
        ))}
        {pages.length > 0 && groups.length === 0 && (
          <Empty title="Nothing is counted yet">
            A limit appears here once a call is charged to it.
          </Empty>
        )}
      </div>
      {omitted > 0 && (
        <p class="muted small">
          {plural(omitted, "quieter counter")} of sessions and keys left out.
        </p>
      )}
      {(pages.at(-1)?.next ?? null) !== null && (
        <More action={more} onClick={() => more.run(() => load(pages.length + 1))}>
          Show more callers
        </More>
      )}
    </>
  );
}

function Meter({ gauge }: { gauge: Gauge }) {
  const { counter, key, scope, whose, window, shadow, used, max, in_force, frees_at } = gauge;
  const name = key === undefined ? counter : `${counter} for ${key}`;
  if (in_force === false) {
    return (
      <div class="gauge">
        <p>
          <Code>{name}</Code>
          <strong>{amount(used)}</strong>
        </p>
        <p class="muted small">per {window} · no limit is in force</p>
      </div>
    );
  }
  const share = Number(max) > 0 ? Math.min(1, Number(used) / Number(max)) : 1;
  const tone = share >= 1 ? "deny" : share >= 0.8 ? "approve" : "";
  const terms = [
    `per ${window}`,
    scope === "session" && `session ${whose?.slice(0, 8)}`,
    shadow && "shadow",
  ];
  return (
    <div class={`gauge ${tone}`}>
      <p>
        <Code>{name}</Code>
        <span>
          <strong>{amount(used)}</strong> of {amount(max)}
        </span>
      </p>
      {/* biome-ignore lint/a11y/useSemanticElements: each browser styles <meter> in its own way. */}
      <div
        class="meter"
        role="meter"
        aria-label={name}
        aria-valuenow={Math.floor(100 * share)}
        aria-valuetext={`${amount(used)} of ${amount(max)}`}
      >
        <span style={{ width: `${100 * share}%` }} />
      </div>
      <p class="muted small">
        <span>{terms.filter(Boolean).join(" · ")}</span>
        {Date.parse(frees_at) - Date.now() < NEVER_MS && (
          <span>
            {share >= 1 ? "Full; frees " : "Frees "}
            <RelativeTime time={frees_at} />
          </span>
        )}
      </p>
    </div>
  );
}

/** The first `count` pages, or as many as there are. */
async function readPages(api: Api, count: number): Promise<UsagePage[]> {
  const pages: UsagePage[] = [];
  for (let after: string | null = ""; after !== null && pages.length < count; ) {
    const page: UsagePage = await api.get("usage", { after });
    pages.push(page);
    after = page.next;
  }
  return pages;
}

function byOwner(gauges: Gauge[]) {
  const groups = new Map<string, { kind: string; name: string; gauges: Gauge[] }>();
  for (const gauge of gauges) {
    const [kind, name] = ownerOf(gauge);
    const group = groups.get(`${kind}/${name}`) ?? { kind, name, gauges: [] };
    groups.set(`${kind}/${name}`, group);
    group.gauges.push(gauge);
  }
  return [...groups.values()];
}

function ownerOf({ scope, grant, caller, whose }: Gauge): [kind: string, name: string] {
  if (grant === null) return [scope, whose ?? "All callers"];
  return caller === grant ? ["grant", grant] : ["caller", `${caller} (${grant})`];
}
