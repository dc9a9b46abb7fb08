import assert from "node:assert/strict";
import { test } from "node:test";
import { isExact, parseQuery } from "../../src/report/dashboard/page/query.js";

for (const [search, kind, words, times = []] of [
  ["Pending", undefined, ["pending"]],
  ["no node for", undefined, ["no", "node", "for"]],
  ["ml/train-2", undefined, ["ml/train-2"]],
  ["pod/train-2", "pod", ["train-2"]],
  ["pods/ml/train-2", "pod", ["ml/train-2"]],
  ["pod train-2", "pod", ["train-2"]],
  ["no/spot-1", "node", ["spot-1"]],
  ["-n shop deployment.apps/web", "pod", ["shop/", "web"]],
  ["namespace/shop", undefined, ["shop/"]],
  ["namespace/jobs", undefined, ["jobs/"]],
  ["9:30", undefined, [], ["T09:30"]],
  ["removing 10:20:05", undefined, ["removing"], ["T10:20:05"]],
  ["5 Jan 10:20", undefined, [], ["T10:20", "-01-05T"]],
  ["2026-01-05T10:20:00Z", undefined, [], ["2026-01-05T10:20:00"]],
]) {
  test(`the search ${JSON.stringify(search)} is understood`, () =>
    assert.deepEqual(parseQuery(search), { kind, words, times }));
}

test("a name is exact without its namespace or domain, and not by its beginning", () => {
  const names = ["spot-1", "spot-10", "shop/spot-1", "spot-1.ec2.internal", "spot-1/web"];
  const exact = names.filter((name) => isExact(parseQuery("SPOT-1"), name));
  assert.deepEqual(exact, ["spot-1", "shop/spot-1", "spot-1.ec2.internal"]);
});
