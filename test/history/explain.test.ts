import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { answerFromHistory } from "../../src/cli/inspection/stories.ts";
import { storyRoute } from "../../src/history/story/route.ts";
import { referencesIn } from "../../src/inspect/subject.ts";
import { Page } from "../../src/inspect/views/page.ts";
import { serve } from "../../src/report/http.ts";

const STORED = { "history-dir": join(import.meta.dirname, "version-1") };

async function explain(flags, ...words) {
  const page = new Page({ colour: false, width: Infinity });
  (await answerFromHistory(flags, referencesIn(words)[0] ?? {}, () => {})).show(page);
  return page.text;
}

test("a story is asked for as kubectl names things", async () => {
  assert.match(await explain(STORED, "no/big-1"), /^Node big-1 left the cluster at 2026-01-05 00:37:07 UTC\./);
  assert.match(await explain(STORED, "big-0"), /^The story of node big-0 so far\.[^]*ends at 2026-01-05 00:41:30 UTC/);
  for (const words of [["pod", "web-0"], ["pod/default/web-0"], ["web-0"]])
    assert.match(await explain(STORED, ...words), /^Pod default\/web-0 left the cluster/);
});

test("what a history cannot tell is refused with the cause", async () => {
  await assert.rejects(explain(STORED, "node/big"), /no node big in the history, which begins at 2026-01-05/);
  await assert.rejects(explain({ ...STORED, scope: { namespace: "shop" } }, "pod/web-0"), /no pod shop\/web-0/);
  for (const words of [[], ["deploy/web"]]) await assert.rejects(explain(STORED, ...words), /tells of nodes and pods/);
  await assert.rejects(explain({ ...STORED, "history-url": "x" }, "no/a"), /not both/);
  await assert.rejects(explain({ "history-url": "no address" }, "no/a"), /--history-url: .*no address: Invalid URL/);
});

test("a running Bellows is asked over its route, and what it says cannot steer a terminal", async (t) => {
  const stop = new AbortController();
  t.after(() => stop.abort());
  const told = { summary: ["\u001b[2J"], entries: [{ atMs: 0, kind: "gone", text: "It left." }] };
  const archive = { story: async (subject) => (subject.name === "a&b" ? { ...subject, ...told } : undefined) };
  const routes = new Map([["/storyz", storyRoute(archive)]]);
  const url = `http://127.0.0.1:${(await serve({ host: "127.0.0.1", port: 0 }, routes, stop.signal)).address().port}`;

  assert.match(await explain({ "history-url": url }, "no/a&b"), /node a&b so far\.\n\\u001b\[2J\n[^]*It left\./);
  assert.match(await explain({ "history-url": url.replace("http://", "") }, "no/a&b"), /It left\./);
  await assert.rejects(explain({ "history-url": url }, "no/c"), /knows no node c/);
  await assert.rejects(explain({ "history-url": `${url}/other` }, "no/c"), /serves no stories/);
});
