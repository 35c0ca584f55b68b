// One tab of the console, and what its tests do to it.

import type { Browser, BrowserContextOptions, Locator } from "playwright-core";
import { openTab } from "../../support/browser.ts";
import type { Gateway } from "../support.ts";

export type Desk = Awaited<ReturnType<typeof openConsole>>;

export async function openConsole(
  browser: Browser,
  gateway: Gateway,
  device: BrowserContextOptions,
) {
  // A zone that is not UTC, and a clock with AM and PM.
  const { page, problems } = await openTab(browser, {
    ...device,
    locale: "en-US",
    timezoneId: "Asia/Seoul",
  });
  const url = `${gateway.adminUrl}/admin/`;
  return {
    page,
    problems,
    gateway,
    url,
    button: (name: string, within: Pick<Locator, "getByRole"> = page) =>
      within.getByRole("button", { name, exact: true }),

    /** Loads the console afresh at an address. */
    async open(fragment: string) {
      await page.goto("about:blank");
      await page.goto(url + fragment);
    },

    /** Makes the console poll now, as it does when its tab is shown again. */
    poll: () => page.evaluate("document.dispatchEvent(new Event('visibilitychange'))"),

    /** Where each of these is on the whole page, shown or not. */
    places: (selector = "nav a, button, input") =>
      page.locator(selector).evaluateAll((all) =>
        all.map((element) => {
          const { x, y, width, height } = element.getBoundingClientRect();
          return [x + scrollX, y + scrollY, width, height].map(Math.round);
        }),
      ),

    /** Gives a function that clicks or taps where a control is now, whatever is there by then. */
    async aimAt(control: Locator) {
      await control.evaluate((element) => element.scrollIntoView({ block: "center" }));
      const { x, y, width, height } = await control.boundingBox();
      const point = [x + width / 2, y + height / 2] as const;
      return () => (device.hasTouch ? page.touchscreen.tap(...point) : page.mouse.click(...point));
    },

    /** Holds back the next request to a route, until the function that it gives is called. */
    async holdBack(route: string) {
      const { promise, resolve } = Promise.withResolvers<void>();
      await page.route(`**/api/${route}`, (it) => promise.then(() => it.continue()), { times: 1 });
      return resolve;
    },

    /** Fails every request that matches, until the function that it gives is called. */
    async breakRoute(pattern: string | RegExp) {
      const json = { error: "the ledger failed" };
      await page.route(pattern, (route) => route.fulfill({ status: 503, json }));
      return () => page.unroute(pattern);
    },
  };
}
