// The timeline's clock, and the ways to move it.

import { Button } from "../../shared/controls.tsx";
import { setTime, setWaited, waited } from "../state/calls.ts";
import { steps } from "../state/store.ts";
import { LAST_TIME, timeAfter } from "../state/work.ts";
import { duration, minuteOf } from "../words.ts";

const MINUTE = 60;
const HOUR = 3600;
const DAY = 86_400;
/** The slider's stops, which lie closest around the usual windows. */
const STOPS = [
  ...[0, 1, 2, 5, 10, 20, 30, 45, 59, 61],
  ...[2, 5, 10, 15, 30, 45, 59, 61].map((minutes) => minutes * MINUTE),
  ...[2, 4, 8, 12, 18, 23, 25].map((hours) => hours * HOUR),
  ...[2, 7, 14, 31].map((days) => days * DAY),
];
const DATES = new Intl.DateTimeFormat("en-GB", {
  timeZone: "UTC",
  weekday: "short",
  day: "numeric",
  month: "short",
});

export function Clock() {
  const now = new Date(timeAfter(steps.value));
  function setIfValid(time: number) {
    if (time >= 1 && time <= LAST_TIME) setTime(time);
  }
  return (
    <div class="clock">
      <p class="row">
        <time>{now.toISOString().slice(11, 19)}</time>
        <span class="muted">{DATES.format(now)}, UTC</span>
      </p>
      <input
        type="datetime-local"
        aria-label="Date and time, in UTC"
        max={minuteOf(LAST_TIME)}
        value={minuteOf(now.getTime())}
        onChange={(event) => setIfValid(event.currentTarget.valueAsNumber)}
      />
      <input
        type="range"
        aria-label="Time since the last step"
        aria-valuetext={duration(waited.value)}
        max={STOPS.length - 1}
        value={STOPS.findLastIndex((stop) => stop <= waited.value)}
        onInput={(event) => setWaited(STOPS[event.currentTarget.valueAsNumber] ?? 0)}
      />
      <div class="row">
        {[1, MINUTE, HOUR, DAY].map((more) => (
          <Button key={more} look="small" onClick={() => setWaited(waited.value + more)}>
            +{duration(more)}
          </Button>
        ))}
      </div>
    </div>
  );
}
