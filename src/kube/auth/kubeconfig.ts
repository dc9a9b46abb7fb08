import { existsSync } from "node:fs";
import { delimiter, dirname, resolve, sep } from "node:path";
import { InputError } from "../../model/errors.ts";
import { MIB } from "../../model/quantity.ts";
import { readUserFile } from "../../ports/files.ts";
import { type Environment, parseProxy } from "../transport.ts";
import { ANONYMOUS, bearer, type Credentials, type Endpoint, type LoadCredentials, REREAD_MS } from "./credentials.ts";
import { execCredentials } from "./exec.ts";
import { parseServer } from "./server.ts";
import { tokenFile } from "./service-account.ts";

const LIMIT_BYTES = 16 * MIB;

/** A mapping in a kubeconfig. Its errors name the place and never the value, which may be secret. */
class Section {
  readonly file: string;
  readonly place: string;
  readonly #fields: Readonly<Record<string, unknown>>;

  constructor(file: string, place: string, fields: unknown) {
    if (fields != null && (typeof fields !== "object" || Array.isArray(fields))) {
      throw new InputError(`${place} must be a mapping`);
    }
    this.file = file;
    this.place = place;
    this.#fields = { ...fields };
  }

  get names(): string[] {
    return Object.keys(this.#fields);
  }

  raw(name: string): unknown {
    return this.#fields[name] ?? undefined;
  }

  text(name: string): string | undefined {
    const value = this.raw(name) ?? "";
    if (typeof value === "string" || typeof value === "number") return String(value) || undefined;
    throw new InputError(`${this.place}: ${name} must be text`);
  }

  required(name: string): string {
    const value = this.text(name);
    if (value === undefined) throw new InputError(`${this.place}: ${name} is missing`);
    return value;
  }

  flag(name: string): boolean {
    const value = this.raw(name) ?? false;
    if (typeof value === "boolean") return value;
    // kubectl reads YAML 1.1, where these words are booleans too.
    if (typeof value === "string" && /^(true|false|yes|no|on|off)$/i.test(value)) return /^(true|yes|on)$/i.test(value);
    throw new InputError(`${this.place}: ${name} must be true or false`);
  }

  list(name: string): unknown[] {
    const value = this.raw(name) ?? [];
    if (Array.isArray(value)) return value;
    throw new InputError(`${this.place}: ${name} must be a list`);
  }

  sections(name: string): Section[] {
    return this.list(name).map((item, index) => new Section(this.file, `${this.place}: ${name}[${index}]`, item));
  }

  path(name: string): string | undefined {
    const path = this.text(name);
    return path && resolve(dirname(this.file), path);
  }

  /** PEM from `NAME-data`, or else from the file that `NAME` gives. */
  async pem(name: string): Promise<string | undefined> {
    const [data, path] = [this.text(`${name}-data`), this.path(name)];
    const pem = data ? fromBase64(data) : path && (await readUserFile(`${this.place}: ${name}`, path));
    if (pem === undefined || pem.includes("-----BEGIN ")) return pem;
    throw new InputError(`${this.place}: ${data ? `${name}-data is not base64 of PEM` : `${path} is not PEM`}`);
  }
}

const fromBase64 = (base64: string): string => Buffer.from(base64, "base64").toString();

async function parseFile(path: string): Promise<Section> {
  const text = await readUserFile("kubeconfig", path, LIMIT_BYTES);
  const { parseDocument } = await import("yaml");
  const document = parseDocument(text, { merge: true, uniqueKeys: false });
  const place = `kubeconfig ${path}`;
  const [error] = document.errors;
  // The parser's message quotes the line, which may hold a token.
  if (error) throw new InputError(`${place}: line ${error.linePos?.[0].line} is not valid YAML (${error.code})`);
  let content: unknown;
  try {
    content = document.toJS();
  } catch {
    throw new InputError(`${place}: its YAML aliases cannot be resolved`);
  }
  return new Section(path, place, content);
}

/** The first file that defines a name wins, as in kubectl. */
function lookUp(files: readonly Section[], kind: "context" | "cluster" | "user", name: string): Section {
  const entries = files.flatMap((file) => file.sections(`${kind}s`));
  const entry = entries.find((candidate) => candidate.text("name") === name);
  if (entry) return new Section(entry.file, `kubeconfig ${entry.file}: ${kind} "${name}"`, entry.raw(kind));
  const known = entries.map((other) => other.text("name")).join(", ") || "none";
  throw new InputError(
    `kubeconfig ${files.map(({ file }) => file).join(", ")} has no ${kind} "${name}"; it has ${known}`,
  );
}

function plugin(user: Section, cluster: Section, ca: string | undefined, env: Environment): LoadCredentials {
  const exec = new Section(user.file, `${user.place}: exec`, user.raw("exec"));
  const command = exec.required("command");
  const variables = exec.sections("env").map((entry) => [entry.required("name"), entry.text("value") ?? ""]);
  const extension = cluster.sections("extensions").find((e) => e.text("name") === "client.authentication.k8s.io/exec");
  const clusterInfo = {
    server: cluster.text("server"),
    "tls-server-name": cluster.text("tls-server-name"),
    "insecure-skip-tls-verify": cluster.flag("insecure-skip-tls-verify"),
    "certificate-authority-data": ca && Buffer.from(ca).toString("base64"),
    "proxy-url": cluster.text("proxy-url"),
    config: extension?.raw("extension"),
  };
  return execCredentials({
    apiVersion: exec.required("apiVersion"),
    command: command.includes("/") || command.includes(sep) ? resolve(dirname(user.file), command) : command,
    args: exec.list("args").map(String),
    env: { ...env, ...Object.fromEntries(variables) },
    installHint: exec.text("installHint"),
    cluster: exec.flag("provideClusterInfo") ? clusterInfo : undefined,
  });
}

async function staticCredentials(user: Section, nowMs: number): Promise<Credentials> {
  const [cert, key] = [await user.pem("client-certificate"), await user.pem("client-key")];
  if (!cert !== !key) throw new InputError(`${user.place}: client-certificate and client-key must come together`);
  const [tokenPath, name] = [user.path("tokenFile"), user.text("username")];
  const token = bearer(user.text("token"));
  const reading = tokenPath ? tokenFile(`${user.place}: tokenFile`, tokenPath)(nowMs) : undefined;
  // As in kubectl, a token beside the file serves while the file cannot be read.
  const fromFile = await (token ? reading?.catch(() => undefined) : reading);
  const basic = name && `Basic ${Buffer.from(`${name}:${user.text("password") ?? ""}`).toString("base64")}`;
  const authorization = fromFile?.authorization ?? token ?? basic;
  return { authorization, cert, key, expiresMs: nowMs + REREAD_MS };
}

async function credentialsOf(user: Section, viaPlugin: () => LoadCredentials): Promise<LoadCredentials> {
  // Read once now, so that a wrong path is reported at start.
  const { authorization, cert } = await staticCredentials(user, 0);
  if (authorization || cert) return (nowMs) => staticCredentials(user, nowMs);
  if (user.raw("exec")) return viaPlugin();
  if (user.raw("auth-provider")) throw new InputError(`${user.place}: auth-provider is not supported; use exec`);
  return ANONYMOUS;
}

/** The API server undoes the percent-encoding. */
const headerName = (key: string): string => encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29");

function impersonation(user: Section): Endpoint["headers"] {
  const [name, uid] = [user.text("as"), user.text("as-uid")];
  if (!name) return undefined;
  const groups = user.list("as-groups").map(String);
  const extra = new Section(user.file, `${user.place}: as-user-extra`, user.raw("as-user-extra"));
  const extras = extra.names.map((key) => [`impersonate-extra-${headerName(key)}`, extra.list(key).map(String)]);
  return {
    "impersonate-user": name,
    "impersonate-group": groups,
    ...(uid && { "impersonate-uid": uid }),
    ...Object.fromEntries(extras),
  };
}

/** `paths` is one file, or a list as in KUBECONFIG, whose missing files are passed over. */
async function open(paths: string, context: string | undefined) {
  const listed = existsSync(paths) ? [paths] : paths.split(delimiter).filter((path) => existsSync(path));
  const files = await Promise.all((listed.length > 0 ? listed : [paths]).map(parseFile));
  return { files, chosen: context || files.map((file) => file.text("current-context")).find(Boolean) };
}

/** The names of all contexts, and the namespace of the chosen one. */
export async function readContexts(
  paths: string,
  context: string | undefined,
): Promise<{ names: string[]; namespace: string | undefined }> {
  const { files, chosen } = await open(paths, context);
  const names = files.flatMap((file) => file.sections("contexts")).flatMap((entry) => entry.text("name") ?? []);
  return { names, namespace: chosen && lookUp(files, "context", chosen).text("namespace") };
}

/** `address` replaces the server that the kubeconfig gives. */
export async function readKubeconfig(
  paths: string,
  context: string | undefined,
  env: Environment,
  address?: URL,
): Promise<Endpoint> {
  const { files, chosen } = await open(paths, context);
  if (!chosen) throw new InputError(`kubeconfig ${paths} sets no current-context`);

  const pair = lookUp(files, "context", chosen);
  const cluster = lookUp(files, "cluster", pair.required("cluster"));
  const userName = pair.text("user");
  const user = userName ? lookUp(files, "user", userName) : new Section(pair.file, pair.place, {});
  const [ca, proxy] = [await cluster.pem("certificate-authority"), cluster.text("proxy-url")];
  const insecure = cluster.flag("insecure-skip-tls-verify");
  const impliesTls = ca || insecure || user.text("client-certificate") || user.text("client-certificate-data");
  const server =
    address ?? parseServer(`${cluster.place}: server`, cluster.required("server"), impliesTls ? "https" : "http");
  return {
    server,
    tls: { ca, serverName: cluster.text("tls-server-name"), insecure },
    proxy: proxy ? parseProxy(`${cluster.place}: proxy-url`, proxy) : undefined,
    headers: impersonation(user),
    // As in kubectl, credentials are used only with TLS.
    credentials:
      server.protocol === "https:" ? await credentialsOf(user, () => plugin(user, cluster, ca, env)) : ANONYMOUS,
  };
}
