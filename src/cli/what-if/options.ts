/** The flags with which plan, replay and advise try what is not so. */
import { InputError } from "../../model/errors.ts";
import { MIB, parseAmount } from "../../model/quantity.ts";
import type { GroupWish } from "../../replay/new-groups.ts";
import { own } from "../flags/flag.ts";
import type { Parsed } from "../flags/syntax.ts";
import {
  bool,
  count,
  type FlagType,
  float,
  oneOf,
  positiveCount,
  refuse,
  repeated,
  string,
  where,
} from "../flags/types.ts";

const price = where(float, (value) => value > 0, "is not above zero");
const effect = oneOf("NoSchedule", "PreferNoSchedule", "NoExecute");

function quantity(resource: string, text: string): number {
  const amount = parseAmount(resource, text);
  return amount && amount > 0 ? amount : refuse(text, `is not an amount of ${resource}`);
}

function split(text: string): [key: string, value: string] {
  const [key = "", ...rest] = text.split("=");
  return [key.trim(), rest.join("=").trim()];
}

const FIELDS = {
  name: (name) => ({ name }),
  like: (like) => ({ like }),
  type: (type) => ({ type }),
  cpu: (text) => ({ millicores: quantity("cpu", text) }),
  memory(text) {
    const memoryBytes = quantity("memory", text);
    return memoryBytes >= MIB ? { memoryBytes } : refuse(text, `is in bytes; did you mean ${text}Gi?`);
  },
  gpus: (text) => ({ gpus: count.read(text) }),
  pods: (text) => ({ pods: positiveCount.read(text) }),
  price: (text) => ({ pricePerHour: price.read(text) }),
  min: (text) => ({ min: count.read(text) }),
  max: (text) => ({ max: count.read(text) }),
  zone: (zone) => ({ zone }),
  label: (text, { labels }) => ({ labels: { ...labels, ...Object.fromEntries([split(text)]) } }),
  taint(text, { taints = [] }) {
    const [, pair = "", kind = ""] = /^(.+):(\w+)$/.exec(text) ?? refuse(text, "is not KEY=VALUE:EFFECT");
    const [key, value] = split(pair);
    return { taints: [...taints, { key, value, effect: effect.read(kind) }] };
  },
} satisfies Record<string, (text: string, sofar: Partial<GroupWish>) => Partial<GroupWish>>;

const fieldName = oneOf(...(Object.keys(FIELDS) as (keyof typeof FIELDS)[]));

const groupWish: FlagType<GroupWish> = {
  name: "key=value,...",
  read(text) {
    const wish: Partial<GroupWish> = {};
    for (const [key, value] of text.split(",").map(split)) {
      const read = FIELDS[fieldName.read(key)];
      Object.assign(wish, read(value || refuse(key, "needs a value"), wish));
    }
    const name = wish.name ?? wish.type;
    if (name === undefined) throw new InputError("give the group a name=");
    return { ...wish, name };
  },
};

// biome-ignore format: one flag a line
export const WHAT_IF_OPTIONS = {
  "add-group": own(repeated(groupWish), "", "A group that does not exist yet, such as name=big,like=general,cpu=32,memory=128Gi,price=1.54. Further keys: type, gpus, pods, min, max, zone, label and taint."),
  "drop-group": own(repeated(string), "", "A group that may no longer grow, and may shrink to nothing."),
  "machine-types": own(string, "", "Path of a CSV file of machine types and prices. Without one, --cloud-provider lists them where it can."),
  "packing-scheduler": own(bool, "false", "As if kube-scheduler scored nodes by MostAllocated."),
  "unblock": own(repeated(string), "", "As if a workload's pods were safe to evict, or a budget were gone: \"Deployment shop/web\" or \"PodDisruptionBudget shop/web\"."),
};

export type WhatIfFlags = Omit<Parsed<typeof WHAT_IF_OPTIONS>, "given">;
