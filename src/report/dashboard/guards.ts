/** What keeps other sites, open in the same browser, away from the page. */

import type { IncomingMessage } from "node:http";
import { isIP } from "node:net";

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // The browser then refuses to read any string as markup, whatever the page's code does.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

export const SAFETY_HEADERS = {
  "Content-Security-Policy": POLICY.join("; "),
  "Cross-Origin-Resource-Policy": "same-origin",
  "Cross-Origin-Opener-Policy": "same-origin",
  "X-Content-Type-Options": "nosniff",
  "Referrer-Policy": "same-origin",
  "Cache-Control": "no-store",
};

export const isLoopback = (host: string): boolean =>
  host === "localhost" || host === "::1" || (isIP(host) !== 0 && /^(::ffff:)?127\./.test(host));

/** Without the port, which a port-forward changes. */
export const hostOf = ({ headers: { host = "" } }: IncomingMessage): string =>
  host
    .toLowerCase()
    .replace(/:\d+$/, "")
    .replace(/^\[(.*)\]$/, "$1");

/** Another site can point its own name at this machine, so a name other than localhost proves nothing. */
export function isFromOwnPage(request: IncomingMessage): boolean {
  const host = hostOf(request);
  return (host === "localhost" || isIP(host) !== 0) && request.headers.origin === `http://${request.headers.host}`;
}
