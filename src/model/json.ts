const MARK = "\0infinite";

/** JSON in which Infinity survives, as a number too large for a double: `JSON.parse` needs no help to read it. */
export function toJson(value: unknown): string {
  const marked = (_key: string, inner: unknown): unknown =>
    inner === Infinity ? `+${MARK}` : inner === -Infinity ? `-${MARK}` : inner;
  return JSON.stringify(value, marked).replace(/"\+?(-?)\\u0000infinite"/g, (_, sign: string) => `${sign}1e999`);
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);
