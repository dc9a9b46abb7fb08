/** Proxies and trusted certificates, read from the environment by the rules of Go's standard library. */
import { X509Certificate } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { BlockList, isIP } from "node:net";
import { delimiter, join } from "node:path";
import { checkServerIdentity, createSecureContext, type PeerCertificate, rootCertificates } from "node:tls";
import { InputError, messageOf } from "../model/errors.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

export interface TlsSettings {
  /** PEM. When given, nothing else is trusted. */
  readonly ca?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
  /** The name that the server's certificate must bear, when it is not the URL's. */
  readonly serverName?: string | undefined;
  readonly insecure?: boolean | undefined;
}

export interface AgentOptions {
  readonly env: Environment;
  readonly tls?: TlsSettings | undefined;
  /** Wins over the environment. */
  readonly proxy?: URL | undefined;
}

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;
/** Each call under way has a connection, and a handshake for each of hundreds takes longer than waiting does. */
export const MOST_CONNECTIONS = 32;

// Certificate directories also hold subdirectories and dangling links.
function orNothing<Value>(read: () => Value[]): Value[] {
  try {
    return read();
  } catch {
    return [];
  }
}

const certificatesIn = (path: string): string[] => readFileSync(path, "latin1").match(CERTIFICATE) ?? [];

/** Node's roots with those of SSL_CERT_FILE and SSL_CERT_DIR, or undefined when the two add none. */
function trustedCertificates(env: Environment): string[] | undefined {
  const directories = env.SSL_CERT_DIR?.split(delimiter) ?? [];
  const files = directories.flatMap((directory) =>
    orNothing(() => readdirSync(directory).map((name) => join(directory, name))),
  );
  const read = (path: string | undefined): string[] => (path ? orNothing(() => certificatesIn(path)) : []);
  const added = [env.SSL_CERT_FILE, ...files].flatMap(read);
  if (added.length === 0) return undefined;
  return [...new Set([...rootCertificates, ...read(env.NODE_EXTRA_CA_CERTS), ...added])];
}

/** Why SSL_CERT_FILE adds nothing, if it is set and does not. As in Go, that is no error. */
export function certificateFileFault({ SSL_CERT_FILE: path }: Environment): string | undefined {
  try {
    return path && certificatesIn(path).length === 0 ? `SSL_CERT_FILE: ${path} holds no PEM certificate` : undefined;
  } catch (error) {
    return `SSL_CERT_FILE: cannot read ${path}: ${messageOf(error)}`;
  }
}

const bare = (host: string): string => host.replace(/^\[(.*)\]$/, "$1");

function inRange(address: string, range: string): boolean {
  const [network = "", bits] = range.split("/");
  if (isIP(address) === 0 || isIP(address) !== isIP(network)) return false;
  const [family, width] = isIP(network) === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  const prefix = Number(bits ?? width);
  if (bits === "" || !Number.isInteger(prefix) || prefix < 0 || prefix > width) return false;
  const list = new BlockList();
  list.addSubnet(network, prefix, family);
  return list.check(address, family);
}

function exempts(entry: string, host: string, port: string): boolean {
  if (entry === "*" || inRange(host, entry)) return true;
  const [, name = entry, onlyPort] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (name === "" || (onlyPort !== undefined && onlyPort !== port)) return false;
  if (isIP(host)) return inRange(host, bare(name));
  const domain = name.replace(/^\*\./, ".");
  return domain.startsWith(".") ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

/** `what` names the setting in errors, which never repeat the value: it may hold a password. */
export function parseProxy(what: string, text: string): URL {
  const whole = text.includes("://") ? text.trim() : `http://${text.trim()}`;
  const url = URL.canParse(whole) ? new URL(whole) : undefined;
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw new InputError(`${what} must be an http:// or https:// URL`);
}

/** The proxy for a URL. NO_PROXY takes names, domains, addresses and CIDR ranges; loopback is never proxied. */
export function proxyFor(target: string | URL, env: Environment): URL | undefined {
  const url = new URL(target);
  const secure = url.protocol === "https:";
  const variable = secure ? "HTTPS_PROXY" : "HTTP_PROXY";
  const proxy = env[variable] || env[variable.toLowerCase()];
  if (!proxy) return undefined;
  const listed = (env.NO_PROXY || env.no_proxy || "").toLowerCase().split(/[\s,]+/);
  const [host, port] = [bare(url.hostname), url.port || (secure ? "443" : "80")];
  const direct = ["localhost", "127.0.0.0/8", "::1", ...listed].some((entry) => exempts(entry, host, port));
  return direct ? undefined : parseProxy(variable, proxy);
}

/** Addresses are not left to Node, some of whose releases refuse every IPv6 address. */
function checkIdentity(name: string, certificate: PeerCertificate): Error | undefined {
  if (!isIP(name)) return checkServerIdentity(name, certificate);
  if (new X509Certificate(certificate.raw).checkIP(name)) return undefined;
  const message = `${name} is not among the certificate's altnames: ${certificate.subjectaltname ?? "it has none"}`;
  return Object.assign(new Error(message), { code: "ERR_TLS_CERT_ALTNAME_INVALID" });
}

function tlsOptions({ env, tls = {} }: AgentOptions): https.AgentOptions {
  const { ca = trustedCertificates(env), cert, key, serverName } = tls;
  try {
    return {
      // Made once: Node would otherwise parse every certificate again for each connection.
      // As in Go, any certificate of the bundle is an anchor, an intermediate one too.
      secureContext: createSecureContext({ ca, cert, key, allowPartialTrustChain: true }),
      rejectUnauthorized: !tls.insecure,
      checkServerIdentity: (host, certificate) => checkIdentity(bare(serverName ?? host), certificate),
      // TLS allows no address as the server's name, and "" sends none.
      ...(serverName && { servername: isIP(bare(serverName)) ? "" : serverName }),
    };
  } catch (error) {
    throw new InputError(`the client certificate or its key cannot be used: ${messageOf(error)}`);
  }
}

/** A keep-alive agent for one server, with its TLS settings and its proxy built in. */
export async function createAgent(target: string | URL, options: AgentOptions): Promise<http.Agent> {
  const pool = { keepAlive: true, maxFreeSockets: MOST_CONNECTIONS };
  const secure = new URL(target).protocol === "https:";
  const tls = secure ? tlsOptions(options) : {};
  const proxy = options.proxy ?? proxyFor(target, options.env);
  if (!proxy) return secure ? new https.Agent({ ...pool, ...tls }) : new http.Agent(pool);

  const { HttpsProxyAgent } = await import("https-proxy-agent");
  // The constructor's TLS options are for the proxy; those for the server go with each connection.
  const agent = new HttpsProxyAgent(proxy, { ...pool, ca: trustedCertificates(options.env) });
  const connect = agent.connect.bind(agent);
  agent.connect = (request, connection) => connect(request, Object.assign({}, connection, tls));
  return agent;
}
