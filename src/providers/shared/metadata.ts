import { get, type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { SECOND_MS } from "../../model/duration.ts";

const TIMEOUT_MS = 5 * SECOND_MS;

/** Reads a value from the machine's own metadata server, which no proxy could reach. */
export async function readMetadata(url: string, headers: Readonly<Record<string, string>>): Promise<string> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    get(url, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) }, resolve).on("error", reject);
  });
  const body = await text(response);
  if (response.statusCode !== 200) throw new Error(`${url} answered with status ${response.statusCode}`);
  return body.trim();
}
