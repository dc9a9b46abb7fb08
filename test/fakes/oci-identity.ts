// Who may call the fake OCI: an API key, an instance principal and a workload, each checked by its signature.
import { execFileSync } from "node:child_process";
import { createHash, createPublicKey, generateKeyPairSync, randomUUID, verify, X509Certificate } from "node:crypto";
import { FakeServer, loopbackCertificate } from "../support/fake-server.ts";

export const TENANCY = "ocid1.tenancy.oc1..tenancy";
export const USER = "ocid1.user.oc1..user";
export const FINGERPRINT = "12:34:56";
export const API_KEY = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
export const TOKEN_LIFE_MS = 20 * 60_000;

const base64url = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
const fromDer = (text) => createPublicKey({ key: Buffer.from(text, "base64"), format: "der", type: "spki" });

/** The key id of a request that is signed as OCI demands. `keyOf` gives a key id's public key. */
function signerOf({ method, url, headers, body }, keyOf) {
  const pairs = [...(headers.authorization ?? "").matchAll(/(\w+)="([^"]*)"/g)].map(([, name, value]) => [name, value]);
  const { version, keyId, signature, headers: list = "" } = Object.fromEntries(pairs);
  const signed = list.toLowerCase().split(" ");
  const hasBody = method === "PUT" || method === "POST";
  const needed = ["(request-target)", "host", ...(hasBody ? ["content-length", "x-content-sha256"] : [])];
  if (version !== "1" || !needed.every((name) => signed.includes(name)) || !/\b(x-)?date\b/.test(list))
    return undefined;
  if (hasBody && headers["x-content-sha256"] !== createHash("sha256").update(body).digest("base64")) return undefined;
  const target = `${method.toLowerCase()} ${url.pathname}${url.search}`;
  const text = signed.map((name) => `${name}: ${name === "(request-target)" ? target : headers[name]}`).join("\n");
  const key = keyOf(keyId);
  return key && verify("sha256", Buffer.from(text), key, Buffer.from(signature, "base64")) ? keyId : undefined;
}

function instanceCertificate() {
  const request = `req -x509 -newkey rsa:2048 -nodes -days 2 -keyout - -subj /CN=instance/OU=opc-tenant:${TENANCY}`;
  const pem = execFileSync("openssl", request.split(" "), { encoding: "utf8", stdio: "pipe" });
  const start = pem.indexOf("-----BEGIN CERTIFICATE");
  return { key: pem.slice(0, start), cert: pem.slice(start) };
}

export class FakeIdentity {
  /** By key id. */
  principals = new Map([[`${TENANCY}/${USER}/${FINGERPRINT}`, { name: "user", key: createPublicKey(API_KEY) }]]);
  serviceAccountToken = "first-token";
  tokensIssued = 0;
  #now;
  #servers = [];

  constructor(now) {
    this.#now = now;
  }

  /** The principal that signed a request, unless its token has expired. */
  principalOf(request) {
    const principal = this.principals.get(signerOf(request, (keyId) => this.principals.get(keyId)?.key));
    return principal && this.#now() < (principal.expiresMs ?? Infinity) ? principal.name : undefined;
  }

  #issue(name, publicKey) {
    const expiresMs = this.#now() + TOKEN_LIFE_MS;
    const claims = { exp: Math.floor(expiresMs / 1000), jti: randomUUID() };
    const token = [{ alg: "RS256", typ: "JWT" }, claims, "signature"].map(base64url).join(".");
    this.principals.set(`ST$${token}`, { name, key: fromDer(publicKey), expiresMs });
    this.tokensIssued++;
    return token;
  }

  async #serve(answer, tls) {
    const route = (request) => ({ operation: request.url.pathname, run: () => answer(request) });
    const server = await new FakeServer({ route, refusal: () => ({ status: 500 }) }).listen(tls);
    this.#servers.push(server);
    return server.url;
  }

  /** Starts a metadata server and a federation service, and returns the environment that points to them. */
  async serveInstancePrincipal() {
    const { key, cert } = instanceCertificate();
    const files = { "identity/cert.pem": cert, "identity/key.pem": key, "identity/intermediate.pem": cert };
    const url = await this.#serve((request) => {
      if (request.url.pathname !== "/v1/x509") {
        const body = files[request.url.pathname.replace("/opc/v2/", "")];
        return body && request.headers.authorization === "Bearer Oracle" ? { body } : { status: 401 };
      }
      const keyId = signerOf(request, () => new X509Certificate(cert).publicKey);
      if (!keyId?.startsWith(`${TENANCY}/fed-x509/`)) return { status: 401 };
      return { body: { token: this.#issue("instance", JSON.parse(request.body).publicKey) } };
    });
    return { OCI_METADATA_BASE_URL: `${url}/opc/v2`, OCI_SDK_AUTH_CLIENT_REGION_URL: url };
  }

  /** Starts OKE's token endpoint under a private CA, and returns the environment that points to it. */
  async serveWorkloadIdentity() {
    const url = await this.#serve(({ url, headers, body }) => {
      if (url.pathname !== "/resourcePrincipalSessionTokens") return { status: 404 };
      if (headers.authorization !== `Bearer ${this.serviceAccountToken}`) return { status: 401 };
      return { body: btoa(JSON.stringify({ token: `ST$${this.#issue("workload", JSON.parse(body).podKey)}` })) };
    }, loopbackCertificate());
    return { KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT_PROXYMUX: new URL(url).port };
  }

  close() {
    for (const server of this.#servers) server.close();
  }
}
