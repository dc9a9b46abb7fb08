import type { Page } from "../../inspect/views/page.ts";
import type { Comparison } from "../comparison.ts";
import { figureRows, groupRows, notesOf, periodOf, verdictOf } from "./words.ts";

const MOST_GROUPS = 20;
const COLUMNS = [">RECORDED", ">REPLAYED", ">CHANGE"];

export function showComparison(page: Page, comparison: Comparison): void {
  const { changes } = comparison;
  const table = (title: string, rows: readonly string[][]): Page =>
    page.blank().table(
      [title, ...COLUMNS],
      rows.map((cells) => ({ cells })),
    );
  page.line(verdictOf(comparison), "bold").blank();
  page.item("Played:  ", `${periodOf(comparison)}.`);
  page.item("Changes: ", changes.length > 0 ? changes.join(" ") : undefined);
  table("", figureRows(comparison));
  const groups = groupRows(comparison);
  table("GROUP", groups.slice(0, MOST_GROUPS));
  if (groups.length > MOST_GROUPS) page.line(`  And ${groups.length - MOST_GROUPS} more, which -o json lists.`);
  for (const [i, note] of notesOf(comparison).entries()) (i === 0 ? page.blank() : page).item("Note: ", note, "yellow");
}
