import { chromium } from "playwright-core";
import { toolOrSkip } from "./tools.ts";

// A browser under test has no business with its makers' servers.
const QUIET = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export const launchBrowser = (executablePath) => chromium.launch({ executablePath, args: QUIET });

/** A Chromium that closes with the test `t`, or undefined when the test is skipped for lack of one. */
export async function browserOrSkip(t) {
  const executablePath = await toolOrSkip(t, "chromium");
  if (!executablePath) return undefined;
  const browser = await launchBrowser(executablePath);
  t.after(() => browser.close());
  return browser;
}
