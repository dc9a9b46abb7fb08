import { randomUUID } from "node:crypto";
import path from "node:path";
import { pluralOf } from "./api.ts";
import { launch, reservePort } from "./processes.ts";
import { inParallel, until } from "./wait.ts";

const OBJECTS_PER_TRANSACTION = 100;

function* batches(items, size) {
  let batch = [];
  for (const item of items) {
    if (batch.push(item) < size) continue;
    yield batch;
    batch = [];
  }
  if (batch.length > 0) yield batch;
}

function keyOf({ apiVersion, kind, metadata }) {
  const group = apiVersion.split("/").at(-2) ?? "";
  const isCustom = group.includes(".") && !group.endsWith(".k8s.io");
  const folder = kind === "Node" ? "minions" : pluralOf(kind);
  return ["/registry", isCustom && group, folder, metadata.namespace, metadata.name].filter(Boolean).join("/");
}

export async function startEtcd(bin, dir) {
  const [url, peer] = [`http://127.0.0.1:${await reservePort()}`, `http://127.0.0.1:${await reservePort()}`];
  const flags = [
    `--data-dir=${path.join(dir, "etcd")}`,
    `--listen-client-urls=${url}`,
    `--advertise-client-urls=${url}`,
    `--listen-peer-urls=${peer}`,
    `--initial-advertise-peer-urls=${peer}`,
    `--initial-cluster=default=${peer}`,
    "--heartbeat-interval=20",
    "--election-timeout=100",
    "--unsafe-no-fsync",
    "--quota-backend-bytes=8000000000",
  ];
  const child = launch(path.join(bin, "etcd"), flags, { logFile: path.join(dir, "etcd.log") });
  await until("etcd", async () => {
    child.assertAlive();
    return (await fetch(`${url}/health`).catch(() => undefined))?.ok;
  });

  // The API server reads JSON values as they are, with no admission and no validation.
  async function put(objects) {
    const base64 = (text) => Buffer.from(text).toString("base64");
    const success = objects.map((object) => {
      const metadata = { uid: randomUUID(), creationTimestamp: new Date().toISOString(), ...object.metadata };
      return { requestPut: { key: base64(keyOf(object)), value: base64(JSON.stringify({ ...object, metadata })) } };
    });
    const response = await fetch(`${url}/v3/kv/txn`, { method: "POST", body: JSON.stringify({ success }) });
    const reply = await response.text();
    if (!response.ok) throw new Error(`etcd: ${reply}`);
  }

  return {
    url,
    stop: () => child.stop(),
    preload: (objects) => inParallel(batches(objects, OBJECTS_PER_TRANSACTION), put, 4),
    // Once watches run, each object needs a revision of its own, or a resumed watch would skip some.
    store: (objects) => inParallel(objects, (object) => put([object])),
  };
}
