import { STATUS_CODES } from "node:http";
import { Cursor } from "./message.ts";
import { isProtobuf, unwrap } from "./protobuf.ts";
import { STATUS } from "./schemas.ts";

const LONGEST_MESSAGE = 1000;

interface Status {
  readonly message?: string;
  readonly details?: { readonly causes?: readonly { readonly message?: string }[] };
}

function describe({ message = "", details }: Status): string {
  // An eviction's refusal names the budget only among its causes.
  const causes = (details?.causes ?? []).map((cause) => cause.message ?? "");
  return [message, ...causes.filter((cause) => !message.includes(cause))].join(" ").slice(0, LONGEST_MESSAGE);
}

/** What a refusal says, or the meaning of its code when the body is no Status, such as a proxy's page. */
export function failureMessage(code: number, body: Buffer): string {
  const plain = `${code} ${STATUS_CODES[code] ?? "from the API server"}`;
  try {
    const status: unknown = isProtobuf(body)
      ? unwrap(new Cursor(body), STATUS, body.length)
      : JSON.parse(body.toString());
    return describe(status as Status) || plain;
  } catch {
    return plain;
  }
}
