// Lists, in chunks, and watch events as the API server sends them, in JSON and in protobuf.
import { LIST_METADATA, NODE, POD, STATUS } from "../../src/kube/wire/schemas.ts";

export const JSON_ENCODING = {
  mediaType: "application/json",
  list: (metadata, items) => [JSON.stringify({ metadata, items })],
  event: (type, object) => `${JSON.stringify({ type, object })}\n`,
};

// Protobuf is put together in strings of one byte a character, which join far faster than buffers do.
const bytesOf = (text) => Buffer.from(text, "latin1");
const utf8 = (text) => (Buffer.byteLength(text) === text.length ? text : Buffer.from(text).toString("latin1"));

const MAGIC = "k8s\0";
/** No schema reads this field, so a decoder has to skip it as it does a pod's environment and managed fields. */
const UNREAD_FIELD = 1000;
const ITEMS_PER_CHUNK = 100;

const varint = (value) =>
  value < 128 ? String.fromCharCode(value) : String.fromCharCode((value % 128) + 128) + varint(Math.floor(value / 128));
const numeric = (number, value) => varint(number << 3) + varint(Number(value));
const header = (number, length) => varint((number << 3) | 2) + varint(length);
const delimited = (number, content) => header(number, content.length) + content;

function encodeValue(number, type, value) {
  if (type === "int" || type === "bool") return numeric(number, value);
  if (type === "text") return delimited(number, utf8(value));
  if (type === "quantity") return delimited(number, delimited(1, value));
  if (type === "time") return delimited(number, numeric(1, Math.floor(Date.parse(value) / 1000)));
  return delimited(number, encode(type, value));
}

function encodeField(number, field, value) {
  if (!field) return encodeValue(number, "text", JSON.stringify(value));
  if (field.form === "one") return encodeValue(number, field.type, value);
  if (field.form === "list") return value.map((item) => encodeValue(number, field.type, item)).join("");
  const entry = ([key, item]) => delimited(number, encodeValue(1, "text", key) + encodeValue(2, field.type, item));
  return Object.entries(value).map(entry).join("");
}

const fieldsBySchema = new Map();

function encode(schema, object) {
  if (!fieldsBySchema.has(schema)) {
    const entries = Object.entries(schema).map(([number, field]) => [field.name, { number: Number(number), field }]);
    fieldsBySchema.set(schema, new Map(entries));
  }
  const fields = fieldsBySchema.get(schema);
  let encoded = "";
  for (const name in object) {
    const value = object[name];
    if (value === undefined) continue;
    const last = fields.get(name) ?? fields.set(name, { number: UNREAD_FIELD }).get(name);
    // A pod shares most of its parts with the one before it.
    if (last.value !== value) Object.assign(last, { value, encoded: encodeField(last.number, last.field, value) });
    encoded += last.encoded;
  }
  return encoded;
}

function protobuf(schema) {
  const items = new WeakMap();
  const item = (object) => items.get(object) ?? items.set(object, bytesOf(encodeValue(2, schema, object))).get(object);
  return {
    mediaType: "application/vnd.kubernetes.protobuf",
    /** Encodes an object ahead of its list, so that the server's own work is not what a benchmark measures. */
    prepare: item,
    *list(metadata, objects) {
      const parts = [bytesOf(encodeValue(1, LIST_METADATA, metadata)), ...objects.map(item)];
      const length = parts.reduce((total, part) => total + part.length, 0);
      yield bytesOf(MAGIC + header(2, length));
      for (let at = 0; at < parts.length; at += ITEMS_PER_CHUNK) {
        yield Buffer.concat(parts.slice(at, at + ITEMS_PER_CHUNK));
      }
    },
    event(type, object) {
      const message = type === "ERROR" ? encodeValue(2, STATUS, object) : item(object).toString("latin1");
      const frame = bytesOf(`\0\0\0\0${delimited(1, type)}${delimited(2, delimited(1, MAGIC + message))}`);
      frame.writeUInt32BE(frame.length - 4);
      return frame;
    },
  };
}

export const PROTOBUF_ENCODINGS = { pods: protobuf(POD), nodes: protobuf(NODE) };
