import assert from "node:assert/strict";
import { test } from "node:test";
import { askSample, fileOf } from "./sample.ts";

async function complaintsOf(flags, policy) {
  const policyFlags = policy ? ["--policy-file", fileOf({ version: 1, ...policy })] : [];
  const { findings } = JSON.parse(await askSample("doctor", "-ojson", ...flags, ...policyFlags));
  return findings
    .filter(({ level }) => level === "warning" || level === "problem")
    .map(({ level, message }) => `${level}: ${message}`)
    .join("\n");
}

const slots = (rule) => ({ headroom: [{ name: "web", slot: { cpu: "1" }, slots: 2, ...rule }] });
const SUNDAY_NIGHT = [{ days: ["Sun"], start: "03:00", end: "04:00" }];

// biome-ignore format: one case a line
const CASES = [
  ["nothing in a sound setup", [], { ...slots(), prices: [{ group: "large", perHour: 1 }, { group: ".", discount: 0.1 }] }, /^$/],
  ["flags that conflict", ["--leader-elect-lease-duration=5s"], undefined, /^problem: The autoscaler would not start: --leader-elect-lease-duration must be longer/],
  ["an expander without its address", ["--expander=grpc"], undefined, /^problem: .* needs --grpc-expander-url/],
  ["a certificate that is not there", ["--expander=grpc", "--grpc-expander-url=127.0.0.1:1", "--grpc-expander-cert=/no/such.pem"], undefined, /^problem: .*--grpc-expander-cert.*such\.pem/],
  ["a model group that is not there", ["--node-autoprovisioning-enabled", "--autoprovisioning-model-group=base"], undefined, /^problem: .*there is no group base/],
  ["a flag with no effect", ["--force-ds"], undefined, /^warning: --force-ds has no effect/],
  ["a limit that is reached", ["--cores-total=0:20"], undefined, /^warning: The cluster has 36 cores and --cores-total allows 20 cores/],
  ["scale-down that is off", ["--scale-down-enabled=false"], undefined, /^warning: Scale-down is off/],
  ["a list of schedulers without the default", ["--allowed-scheduler-names=volcano"], undefined, /^warning: No node is bought for the pods of default-scheduler/],
  ["a slot that is too large, outside its window too", [], slots({ slot: { cpu: "64" }, windows: SUNDAY_NIGHT }), /^problem: No group can hold a slot of headroom web.*large offers 16 CPU/],
  ["a slot that no group has the labels for", [], slots({ nodeSelector: { disk: "ssd" } }), /^problem: No group can hold .* has no label disk/],
  ["more slots than the maximums allow", ["--nodes=0:4:general", "--nodes=0:1:large"], slots({ slots: 50 }), /^warning: No group can take \d+ of the 50 slots of headroom web: a slot fits general and large/],
  ["a price rule that matches nothing", [], { prices: [{ group: "^spot", perHour: 1 }] }, /^warning: prices\[0\] has no effect: no group matches \^spot$/],
  ["a price rule behind a wider one", [], { prices: [{ group: ".", discount: 0.1 }, { group: "large", perHour: 1 }] }, /^warning: prices\[1\] has no effect: an earlier rule/],
  ["a prepaid rule that matches nothing", [], { prepaid: [{ group: "^spot", nodes: 1 }] }, /^warning: prepaid\[0\] has no effect: no group matches/],
  ["a prepaid rule behind a wider one", [], { prepaid: [{ group: ".", perHour: 1 }, { group: "large", nodes: 1 }] }, /^warning: prepaid\[1\] has no effect: an earlier rule/],
  ["a spending cap that matches nothing", [], { spendingCaps: [{ name: "gpu", group: "gpu", perHour: 1 }] }, /^warning: Rule gpu under spendingCaps .* no group matches gpu$/],
  ["a pause", [], { disruption: { paused: true } }, /^warning: Disruption is paused/],
] as const;

for (const [name, flags, policy, complaint] of CASES)
  test(`doctor reports ${name}`, async () => assert.match(await complaintsOf(flags, policy), complaint));
