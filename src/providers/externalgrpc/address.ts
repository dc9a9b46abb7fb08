/** Where a server is and how it is reached, by the rules of Go's gRPC. */
import { isIP } from "node:net";
import { type Environment, proxyFor } from "../../kube/transport.ts";
import { InputError } from "../../model/errors.ts";

export type Address =
  | { readonly kind: "unix"; readonly path: string }
  | {
      readonly kind: "tcp";
      readonly host: string;
      /** `host:port`, with brackets around IPv6. */
      readonly authority: string;
    };

export interface Proxy {
  readonly authority: string;
  /** `user:password`. */
  readonly credentials: string | undefined;
}

/** A URL cannot hold the zone of an IPv6 address. */
const urlOf = (authority: string): string => `https://${authority.replace(/%[^\]]+\]/, "]")}`;

export function parseAddress(text: string, where: string): Address {
  const target = text.trim();
  const [, path] = /^unix:(?:\/\/(?=\/)|(?!\/\/))(.+)$/.exec(target) ?? [];
  if (path) return { kind: "unix", path };

  const authority = target.replace(/^(dns|passthrough):\/\/\//, "").replace(/^:/, "localhost:");
  const [, ipv6, name, port] = /^(?:\[([^\]%]+)(?:%[^\]]+)?\]|([^\s:/[\]]+)):(\d{1,5})$/.exec(authority) ?? [];
  const host = ipv6 ?? name;
  if (!host || Number(port) < 1 || (ipv6 && isIP(ipv6) !== 6) || !URL.canParse(urlOf(authority))) {
    throw new InputError(`${where}: expected host:port, [IPv6]:port, :port or unix:///path, not "${text}"`);
  }
  return { kind: "tcp", host, authority };
}

/** HTTPS_PROXY counts whether or not the calls are encrypted. Errors never repeat it: it may hold a password. */
export function proxyOf(address: Address, env: Environment): Proxy | undefined {
  const url = address.kind === "tcp" ? proxyFor(urlOf(address.authority), env) : undefined;
  if (!url) return undefined;
  if (url.protocol !== "http:") {
    throw new InputError("HTTPS_PROXY: gRPC needs an http:// proxy; use one, or list the server in NO_PROXY");
  }
  try {
    const credentials = url.username ? decodeURIComponent(`${url.username}:${url.password}`) : undefined;
    return { authority: `${url.hostname}:${url.port || 80}`, credentials };
  } catch {
    throw new InputError("HTTPS_PROXY: a % in the user or the password must be written as %25");
  }
}
