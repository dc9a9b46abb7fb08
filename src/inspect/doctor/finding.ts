import { counted } from "../../report/wording/phrases.ts";
import type { Page, Style } from "../views/page.ts";

export interface Finding {
  readonly area: "Settings" | "Rights" | "Provider" | "Groups" | "Policy" | "Cluster" | "Scheduler";
  /** A `problem` stops scaling or makes it wrong; a `warning` may. */
  readonly level: "ok" | "skipped" | "warning" | "problem";
  readonly message: string;
  readonly fix?: string | undefined;
}

const STYLES: Record<Finding["level"], Style> = { ok: "green", skipped: "dim", warning: "yellow", problem: "red" };
const LABEL_WIDTH = 11;

export function showFindings(page: Page, findings: readonly Finding[]): void {
  for (const area of new Set(findings.map((finding) => finding.area))) {
    page.heading(area);
    for (const { level, message, fix } of findings.filter((finding) => finding.area === area)) {
      page.item(`  ${level}`.padEnd(LABEL_WIDTH), `${message}.`, STYLES[level]);
      page.item(`${" ".repeat(LABEL_WIDTH)}Fix: `, fix && `${fix}.`, "green");
    }
  }
  const tally = (wanted: Finding["level"]): string =>
    counted(findings.filter(({ level }) => level === wanted).length, wanted);
  page.heading(`${tally("problem")}, ${tally("warning")}.`);
}
