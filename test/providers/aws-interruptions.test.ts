import assert from "node:assert/strict";
import { test } from "node:test";
import { event, QUEUE, QUEUE_URL, spotWarning } from "../fakes/aws-sqs.ts";
import { setUp } from "../support/aws.ts";
import { until } from "../support/wait.ts";

const { signal } = new AbortController();
const SPOT = "a spot interruption";
const MINUTE_MS = 60_000;
const stateChange = (id, state) =>
  event("aws.ec2", "EC2 Instance State-change Notification", { "instance-id": id, state });

function health(id, startMs, { code = "PERSISTENT_INSTANCE_RETIREMENT", statusCode = "upcoming", atMs } = {}) {
  const detail = {
    eventArn: `arn:aws:health:eu-west-1::event/EC2/${code}`,
    eventTypeCode: `AWS_EC2_${code}_SCHEDULED`,
    statusCode,
    startTime: new Date(startMs).toUTCString(),
    affectedEntities: [{ entityValue: "i-0ther" }, { entityValue: id }],
  };
  return event("aws.health", "AWS Health Event", detail, atMs);
}

/** A group of two, and the means to start a leader that reads the queue. */
async function withQueue(t) {
  const { aws, account, clock, open } = await setUp(t, { a: { size: 2 } });
  const { queue, faults } = aws;
  async function lead(flags = {}) {
    const { provider, observe, log } = await open({ awsInterruptionQueue: QUEUE, ...flags });
    const heard = [];
    provider.onChange(() => heard.push(clock.now()));
    await observe();
    provider.prepare(signal);
    const causes = async () => (await observe()).a.instances.map(({ interruption }) => interruption?.cause);
    return { provider, observe, causes, heard, log };
  }
  const read = () => until("the queue to be read", () => queue.isRead);
  function send(...bodies) {
    queue.send(...bodies);
    return read();
  }
  const ids = account.machines("a").map(({ InstanceId }) => InstanceId);
  return { account, clock, queue, faults, lead, read, send, ids };
}

test("a spot warning is told at once and once, outweighs its shutdown, and stays until the instance has gone", async (t) => {
  const { account, clock, queue, lead, read, send, ids } = await withQueue(t);
  const { observe, causes, heard } = await lead();
  const warning = spotWarning(ids[1]);
  await send(warning, warning);
  queue.redeliver();
  await read();
  assert.deepEqual([heard.length, await causes(), queue.messages.length], [1, [undefined, SPOT], 2]);

  await send(stateChange(ids[1], "shutting-down"));
  assert.deepEqual((await observe()).a.instances[1].interruption, { cause: SPOT, reclaimed: true });
  account.terminate(ids[1], false);
  account.settle();
  clock.advance(MINUTE_MS);
  assert.deepEqual(await causes(), [undefined, undefined]);
  queue.redeliver();
  await read();
  assert.deepEqual(queue.messages, []);
});

test("a new leader reads what the former one had read, here by the queue's URL", async (t) => {
  const { queue, faults, lead, send, ids } = await withQueue(t);
  const former = await lead();
  await send(spotWarning(ids[0]));
  former.provider.close();
  queue.redeliver();
  // The poll that was cut off takes the message, as it may on SQS.
  await until("the last poll to end", () => queue.waiting === 0);
  queue.redeliver();
  const { causes, heard } = await lead({ awsInterruptionQueue: QUEUE_URL });
  await until("the notice", () => heard.length > 0);
  assert.deepEqual([await causes(), faults.count(/GetQueueUrl/)], [[SPOT, undefined], 1]);
});

test("other clusters' instances, harmless events and old notices mark nothing, and are deleted", async (t) => {
  const { clock, queue, lead, send, ids } = await withQueue(t);
  const { causes, log } = await lead();
  await send(
    ...Array.from({ length: 25 }, (_, i) => spotWarning(`i-f${i}`)),
    stateChange(ids[0], "running"),
    event("aws.ec2", "EC2 Instance Rebalance Recommendation", { "instance-id": ids[0] }),
    health(ids[0], clock.now(), { code: "INSTANCE_REBOOT_MAINTENANCE" }),
    spotWarning(ids[0], clock.now() - 16 * MINUTE_MS),
  );
  assert.deepEqual([await causes(), queue.messages, log], [[undefined, undefined], [], []]);
});

test("a notice that comes before its instance is listed counts once it is", async (t) => {
  const { account, clock, lead, send } = await withQueue(t);
  const { causes, heard } = await lead();
  account.setDesired("a", 3);
  account.settle();
  await send(spotWarning(account.machines("a")[2].InstanceId));
  clock.advance(MINUTE_MS);
  assert.deepEqual([heard, await causes()], [[], [undefined, undefined, SPOT]]);
});

test("a termination is an interruption, unless Bellows asked for it", async (t) => {
  const { lead, send, ids } = await withQueue(t);
  const { provider, causes } = await lead();
  await provider.remove("a", [ids[0]], signal);
  await send(
    ...ids.map((id) => event("aws.autoscaling", "EC2 Instance-terminate Lifecycle Action", { EC2InstanceId: id })),
  );
  assert.deepEqual(await causes(), [undefined, "a termination by Auto Scaling"]);
});

test("a retirement counts from ten minutes before, unless a later event has called it off", async (t) => {
  const { clock, lead, send, ids } = await withQueue(t);
  const { causes } = await lead();
  const [nowMs, startMs] = [clock.now(), clock.now() + 60 * MINUTE_MS];
  await send(
    ...ids.map((id) => health(id, startMs, { atMs: nowMs })),
    health(ids[1], startMs, { statusCode: "closed", atMs: nowMs + 1000 }),
  );
  clock.advance(49 * MINUTE_MS);
  assert.deepEqual(await causes(), [undefined, undefined]);
  clock.advance(MINUTE_MS);
  assert.deepEqual(await causes(), ["a scheduled retirement", undefined]);
});

test("what is no event stays in the queue, is named once and not quoted, and holds up nothing", async (t) => {
  const { queue, lead, send, ids } = await withQueue(t);
  const { causes, log } = await lead();
  const bodies = [
    "hush",
    "null",
    "[]",
    '{"order":"hush"}',
    spotWarning(7),
    spotWarning(ids[1]).replace(/"time":"/, "$&x!"),
  ];
  await send(spotWarning(ids[0]), ...bodies);
  assert.deepEqual([await causes(), queue.messages.length], [[SPOT, undefined], 7]);
  assert.deepEqual(log, ["warn: Message message-7 is left in the interruption queue: its time is missing or wrong."]);
});

test("a denied read is logged once, leaves scaling alone, and is tried again a minute later", async (t) => {
  const { clock, faults, lead, send, ids } = await withQueue(t);
  faults.inject(/ReceiveMessage/, { kind: "deny" }, 2);
  const { causes, log } = await lead();
  await until("a warning", () => log.length > 0);
  assert.deepEqual([await causes(), faults.count(/ReceiveMessage/)], [[undefined, undefined], 1]);
  await until("a third read", () => clock.advance(MINUTE_MS) ?? faults.count(/ReceiveMessage/) === 3);
  await send(spotWarning(ids[0], clock.now()));
  assert.deepEqual(await causes(), [SPOT, undefined]);
  assert.match(log.join("\n"), /^warn: The interruption queue cannot be read.*not authorized[^\n]*$/);
});

test("without the right to delete, notices are still read", async (t) => {
  const { faults, lead, send, ids } = await withQueue(t);
  faults.inject(/DeleteMessage/, { kind: "deny" });
  const { causes, log } = await lead();
  await send(spotWarning("i-f"));
  await send(spotWarning(ids[0]), spotWarning("i-e"));
  assert.deepEqual(await causes(), [SPOT, undefined]);
  assert.match(log.join("\n"), /^warn: sqs:DeleteMessage is denied[^\n]*$/);
});

test("a queue that does not exist is reported", async (t) => {
  const { log } = await (await withQueue(t)).lead({ awsInterruptionQueue: "other" });
  await until("a warning", () => log.length > 0);
  assert.match(log[0], /queue does not exist/);
});

test("a dry run and a standby leave the queue untouched", async (t) => {
  const { aws, open } = await setUp(t, { a: {} });
  aws.queue.send(spotWarning("i-f"));
  const dry = await open({ awsInterruptionQueue: QUEUE, dryRun: true });
  dry.provider.prepare(signal);
  await (await open({ awsInterruptionQueue: QUEUE })).observe();
  await dry.observe();
  assert.deepEqual([aws.faults.count(/Queue|Message/), aws.queue.messages.length], [0, 1]);
  assert.match(dry.log.join(), /dry run does not read/);
});

for (const value of ["arn:aws:sqs:eu-west-1:123456789012:q", "q.fifo", "https://sqs.invalid/q"]) {
  test(`${value} is refused`, async (t) => {
    const { open } = await setUp(t, { a: {} });
    const message = /^--aws-interruption-queue: .* is not the name or the URL/;
    await assert.rejects(open({ awsInterruptionQueue: value }), { name: "InputError", message });
  });
}
