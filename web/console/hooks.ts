// State that several views need: the address, the polled lists, and an action under way.

import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { type Api, type BriefApproval, type Freeze, isSignedOut, type OAuthServer } from "./api.ts";
import { type Session, signOut } from "./session.ts";

export const POLL_MS = 3_000;

/** A list that is asked for again and again. */
export interface Polled<T> {
  /** As the last poll found it. */
  last: T[] | undefined;
  /** The same, but undefined until a poll has been answered since the page was opened. */
  fresh: T[] | undefined;
  error: unknown;
  /** Polls now. */
  refresh(): Promise<void>;
}

export interface PageProps extends Session {
  /** What follows the page's name in the address, after a `/` or a `?`. */
  argument: string;
  approvals: Polled<BriefApproval>;
  freezes: Polled<Freeze>;
  logins: Polled<OAuthServer>;
}

/** The part of the address after `#/`. `visit` counts its changes, other than of the query. */
export function useAddress() {
  const [{ hash, visit }, setAddress] = useState({ hash: location.hash, visit: 0 });
  useEffect(() => {
    const update = () =>
      setAddress((old) => {
        const isSamePage = old.hash.split("?")[0] === location.hash.split("?")[0];
        return { hash: location.hash, visit: old.visit + Number(!isSamePage) };
      });
    addEventListener("hashchange", update);
    update();
    return () => removeEventListener("hashchange", update);
  }, []);
  const [, name, argument = ""] = /^#\/(\w+)[/?]?(.*)$/.exec(hash) ?? [];
  return { name, argument, visit };
}

/** Each is polled apart, so that no number of waiting calls can hold up the freezes. */
export function useLists({ api, me }: Session, visit: number) {
  return {
    approvals: usePoll<BriefApproval>(api, "approvals?brief=true", "approvals", visit),
    freezes: usePoll<Freeze>(api, "freezes", "freezes", visit),
    logins: usePoll<OAuthServer>(api, me.keeps_logins ? "logins" : "", "servers", visit),
  };
}

/** Polls at each new `visit`, and then every few seconds while the tab can be seen. With no `route` it does nothing. */
function usePoll<T>(api: Api, route: string, member: string, visit: number): Polled<T> {
  const [polled, setPolled] = useState<{ list: T[] | undefined; visit: number }>();
  const [error, setError] = useState<unknown>();
  const polls = useRef({ open: 0, newest: 0 }).current;

  const refresh = useCallback(async () => {
    if (!route) return;
    const number = ++polls.newest;
    polls.open++;
    try {
      const answer = await api.get<Record<string, T[]>>(route);
      // An answer that was overtaken would undo what a newer one showed.
      if (number !== polls.newest) return;
      setPolled({ list: answer[member], visit });
      setError(undefined);
    } catch (failure) {
      if (isSignedOut(failure)) signOut();
      // The first error stays, so that a screen reader does not announce it at every poll.
      else setError((first: unknown) => first ?? failure);
    } finally {
      polls.open--;
    }
  }, [api, route, member, polls, visit]);

  useEffect(() => {
    const poll = () => !document.hidden && polls.open === 0 && refresh();
    const timer = setInterval(poll, POLL_MS);
    document.addEventListener("visibilitychange", poll);
    refresh();
    return () => {
      clearInterval(timer);
      document.removeEventListener("visibilitychange", poll);
    };
  }, [polls, refresh]);

  const last = polled?.list;
  return { last, fresh: polled?.visit === visit ? last : undefined, error, refresh };
}

/** `run` does one action at a time, and `error` is the last one's failure. */
export function useAction(initialError?: unknown) {
  const [{ error, isBusy }, setState] = useState({ error: initialError, isBusy: false });
  // State changes only with the next render, which a second click may come before.
  const isRunning = useRef(false);
  const run = useCallback(async (action: () => Promise<unknown>) => {
    if (isRunning.current) return;
    isRunning.current = true;
    setState(({ error }) => ({ error, isBusy: true }));
    const error = await action().then(
      () => undefined,
      (failure: unknown) => failure,
    );
    isRunning.current = false;
    setState({ error, isBusy: false });
  }, []);
  return { error, isBusy, run };
}

export type Action = ReturnType<typeof useAction>;
