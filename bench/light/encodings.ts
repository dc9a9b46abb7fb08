// Lists and watch events as the API server sends them, in JSON and in protobuf.
import { LIST_METADATA, NODE, POD, STATUS } from "../../src/kube/wire/schemas.ts";

export const JSON_ENCODING = {
  mediaType: "application/json",
  list: (metadata, items) => JSON.stringify({ metadata, items }),
  event: (type, object) => `${JSON.stringify({ type, object })}\n`,
};

const MAGIC = Buffer.from("k8s\0");
/** No schema reads this field, so a decoder has to skip it as it does a pod's environment and managed fields. */
const UNREAD_FIELD = 1000;

function varint(value) {
  const bytes = [];
  for (; value > 127; value = Math.floor(value / 128)) bytes.push((value % 128) + 128);
  return [...bytes, value];
}

const numeric = (number, value) => Buffer.from([...varint(number << 3), ...varint(Number(value))]);

function delimited(number, ...parts) {
  const length = parts.reduce((total, part) => total + part.length, 0);
  return Buffer.concat([Buffer.from([...varint((number << 3) | 2), ...varint(length)]), ...parts]);
}

function encodeValue(number, type, value) {
  if (type === "int" || type === "bool") return numeric(number, value);
  if (type === "text") return delimited(number, Buffer.from(value));
  if (type === "quantity") return delimited(number, encodeValue(1, "text", value));
  if (type === "time") return delimited(number, numeric(1, Math.floor(Date.parse(value) / 1000)));
  return delimited(number, encode(type, value));
}

function encodeField(number, { form, type }, value) {
  if (form === "list") return value.map((item) => encodeValue(number, type, item));
  if (form === "one") return [encodeValue(number, type, value)];
  const entry = ([key, item]) => delimited(number, encodeValue(1, "text", key), encodeValue(2, type, item));
  return Object.entries(value).map(entry);
}

// The pods of a workload share most of their parts, so each part is encoded once.
const encodedFields = new WeakMap();
const fieldsByName = new WeakMap();

function encode(schema, object) {
  if (!fieldsByName.has(schema)) {
    const entries = Object.entries(schema).map(([number, field]) => [field.name, [Number(number), field]]);
    fieldsByName.set(schema, new Map(entries));
  }
  const parts = [];
  for (const [name, value] of Object.entries(object)) {
    if (value === undefined) continue;
    const [number, field] = fieldsByName.get(schema).get(name) ?? [UNREAD_FIELD];
    let bytes = encodedFields.get(value)?.[number];
    if (!bytes) {
      bytes = field
        ? Buffer.concat(encodeField(number, field, value))
        : encodeValue(number, "text", JSON.stringify(value));
      if (typeof value === "object") encodedFields.set(value, { [number]: bytes });
    }
    parts.push(bytes);
  }
  return Buffer.concat(parts);
}

const enveloped = (...parts) => Buffer.concat([MAGIC, delimited(2, ...parts)]);

function protobuf(schema) {
  const items = new WeakMap();
  const item = (object) => items.get(object) ?? items.set(object, encodeValue(2, schema, object)).get(object);
  return {
    mediaType: "application/vnd.kubernetes.protobuf",
    /** Encodes an object ahead of its list, so that the server's own work is not what a benchmark measures. */
    prepare: item,
    list: (metadata, objects) => enveloped(encodeValue(1, LIST_METADATA, metadata), ...objects.map(item)),
    event(type, object) {
      const raw = type === "ERROR" ? enveloped(encode(STATUS, object)) : Buffer.concat([MAGIC, item(object)]);
      const frame = Buffer.concat([Buffer.alloc(4), encodeValue(1, "text", type), delimited(2, delimited(1, raw))]);
      frame.writeUInt32BE(frame.length - 4);
      return frame;
    },
  };
}

export const PROTOBUF_ENCODINGS = { pods: protobuf(POD), nodes: protobuf(NODE) };
