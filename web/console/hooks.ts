// State that several views need: the address, the polled status, and an action under way.

import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { type Api, type Approval, type Freeze, isSignedOut } from "./api.ts";
import { type Session, signOut } from "./session.ts";

const POLL_MS = 3_000;

/** The open approvals and the freezes, as the last poll found them. */
export interface Status {
  approvals: Approval[];
  freezes: Freeze[];
}

export interface PageProps extends Session {
  /** What follows the page's name in the address, after a `/` or a `?`. */
  argument: string;
  /** Undefined until a poll has been answered since the page was opened. */
  status: Status | undefined;
  /** Polls now. */
  refresh(): Promise<void>;
}

/** The part of the address after `#/`. `visit` counts how often it has changed. */
export function useAddress() {
  const [{ hash, visit }, setAddress] = useState({ hash: location.hash, visit: 0 });
  useEffect(() => {
    const update = () => setAddress(({ visit }) => ({ hash: location.hash, visit: visit + 1 }));
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  const [, name, argument = ""] = /^#\/(\w+)[/?]?(.*)$/.exec(hash) ?? [];
  return { name, argument, visit };
}

/** Polls at each new `visit`, and then every few seconds while the tab can be seen. */
export function useStatus(api: Api, visit: number) {
  const [polled, setPolled] = useState<{ status: Status; visit: number }>();
  const [error, setError] = useState<unknown>();
  const polls = useRef({ open: 0, newest: 0 }).current;

  const refresh = useCallback(async () => {
    const number = ++polls.newest;
    polls.open++;
    try {
      const [{ approvals }, { freezes }] = await Promise.all([
        api.get<{ approvals: Approval[] }>("approvals"),
        api.get<{ freezes: Freeze[] }>("freezes"),
      ]);
      // An answer that was overtaken would undo what a newer one showed.
      if (number !== polls.newest) return;
      setPolled({ status: { approvals, freezes }, visit });
      setError(undefined);
    } catch (failure) {
      if (isSignedOut(failure)) signOut();
      // The first error stays, so that a screen reader does not announce it at every poll.
      else setError((first: unknown) => first ?? failure);
    } finally {
      polls.open--;
    }
  }, [api, polls, visit]);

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

  return { status: polled?.status, isFresh: polled?.visit === visit, error, refresh };
}

/** `run` does one action at a time, and `error` is the last one's failure. */
export function useAction(initialError?: unknown) {
  const [error, setError] = useState(initialError);
  const isBusy = useRef(false);
  const run = useCallback(async (action: () => Promise<unknown>) => {
    if (isBusy.current) return;
    isBusy.current = true;
    try {
      await action();
      setError(undefined);
    } catch (failure) {
      setError(failure);
    } finally {
      isBusy.current = false;
    }
  }, []);
  return { error, run };
}
