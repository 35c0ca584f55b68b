import type { Gateway } from "#worker-core";
import { logError, type Notice } from "./core.ts";

/** The seconds between one attempt and the next. */
const PAUSES = [1, 4, 15, 60, 120, 300];
const TIMEOUT_MS = 10_000;

/** Announces a call that waits. Gives the milliseconds until another attempt, if one is due. */
export async function postNotice(
  gateway: Gateway | Error,
  approval: string,
  failures: number,
): Promise<number | undefined> {
  const notice = gateway instanceof Error ? undefined : gateway.notice(approval, Date.now());
  if (!notice) return undefined;
  const { url, ...message }: Notice = JSON.parse(notice);
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  // An error could name the URL, which is a secret.
  const response = await fetch(url, {
    ...message,
    method: "POST",
    redirect: "manual",
    signal,
  }).catch(() => undefined);
  await response?.body?.cancel();
  if (response?.ok) return undefined;

  const mayPass = !response || response.status >= 500 || [408, 429].includes(response.status);
  const pause = mayPass ? PAUSES[failures] : undefined;
  if (pause !== undefined) return pause * 1000;
  const cause = response ? `it was answered with ${response.status}` : "it was not answered";
  logError(`the webhook for approval ${JSON.parse(approval).id} was not delivered`, cause);
  return undefined;
}
