// OCI's Container Engine and Compute APIs, and its price list, on loopback.
import fs from "node:fs";
import path from "node:path";
import { FakeServer, pageOf } from "../support/fake-server.ts";
import { temporaryFolder } from "../support/processes.ts";
import { API_KEY, FakeIdentity, FINGERPRINT, TENANCY, USER } from "./oci-identity.ts";
import { FakePool } from "./oci-pool.ts";
import * as wire from "./oci-wire.ts";

const error = (status, code, message) => ({ status, body: { code, message } });
const NOT_FOUND = error(404, "NotAuthorizedOrNotFound", "Authorization failed or requested resource not found.");
const BUSY = error(409, "IncorrectState", "The resource is being modified.");
const REFUSALS = {
  throttle: error(429, "TooManyRequests", "Too many requests for the tenancy."),
  deny: NOT_FOUND,
  outage: { status: 503, body: "<html>Service Unavailable</html>" },
};
const TOKEN_PREFIX = "next+/=";

export class FakeOci {
  pools: FakePool[] = [];
  /** Who signed each call that was let in. */
  callers = [];
  /** Each write, as `{ operation, query, body }`. */
  writes = [];
  /** Runs just before the next write lands. */
  beforeWrite;
  #frozen;
  #replays = new Map();
  #pageSize;
  #now;

  constructor({ pageSize = 3, now = Date.now } = {}) {
    this.#pageSize = pageSize;
    this.#now = now;
    this.identity = new FakeIdentity(now);
    this.server = new FakeServer({ route: (request) => this.#route(request), refusal: (kind) => REFUSALS[kind] });
    this.faults = this.server.faults;
    this.folder = temporaryFolder("oci");
  }

  /** Afterwards `env` leads to this fake and to nothing else, with an API key. */
  async start() {
    const { url } = await this.server.listen();
    const keyFile = this.file("key.pem", API_KEY.export({ type: "pkcs8", format: "pem" }));
    const config = `[DEFAULT]\ntenancy=${TENANCY}\nuser=${USER}\nfingerprint=${FINGERPRINT}\nkey_file=${keyFile}\n`;
    this.env = {
      HOME: this.folder.dir,
      OCI_CONFIG_FILE: this.file("config", config),
      OKE_HOST_OVERRIDE: url,
      OCI_CORE_HOST_OVERRIDE: url,
      OCI_PRICE_LIST_URL: `${url}/prices`,
    };
    return this;
  }

  file(name, content) {
    const file = path.join(this.folder.dir, name);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, content);
    return file;
  }

  add(kind, definition) {
    this.pools.push(new FakePool(kind, { ...definition, now: this.#now }));
    return this.pools.at(-1);
  }

  settle() {
    for (const pool of this.pools) pool.settle();
  }

  freezeReads() {
    this.#frozen = this.pools.map((pool) => pool.snapshot());
  }

  thawReads() {
    this.#frozen = undefined;
  }

  close() {
    this.server.close();
    this.identity.close();
    this.folder.remove();
  }

  #route(request) {
    const { method, url } = request;
    if (url.pathname === "/prices")
      return { operation: "Prices", exempt: true, run: () => ({ body: wire.PRICE_LIST }) };
    const write = method !== "GET";
    const query = Object.fromEntries(url.searchParams);
    for (const [operation, pattern, handle] of this.#routes(write ? this.pools : (this.#frozen ?? this.pools), query)) {
      const ids = new RegExp(`^${pattern.replaceAll("*", "([^/]+)")}$`).exec(`${method} ${url.pathname}`)?.slice(1);
      if (!ids) continue;
      const run = () => {
        const caller = this.identity.principalOf(request);
        if (!caller) return error(401, "NotAuthenticated", "The signature could not be verified.");
        this.callers.push(caller);
        const call = { operation, query, body: request.body ? JSON.parse(request.body) : undefined };
        return write ? this.#write(call, request.headers, () => handle(ids, call.body, request.headers)) : handle(ids);
      };
      return { operation, write, run };
    }
    return undefined;
  }

  #write(call, { "opc-retry-token": token }, land) {
    if (this.#replays.has(token)) return this.#replays.get(token);
    const interfere = this.beforeWrite;
    this.beforeWrite = undefined;
    interfere?.();
    const reply = land();
    if (reply.status >= 300) return reply;
    this.writes.push(call);
    if (token) this.#replays.set(token, reply);
    return reply;
  }

  #page(items, { page = TOKEN_PREFIX, limit = 100 }) {
    if (!page.startsWith(TOKEN_PREFIX) || Number(limit) > 1000) return error(400, "InvalidParameter", "Bad paging.");
    const { items: body, next } = pageOf(
      items,
      page.slice(TOKEN_PREFIX.length),
      Math.min(this.#pageSize, Number(limit)),
    );
    return { body, headers: next ? { "opc-next-page": TOKEN_PREFIX + next } : {} };
  }

  #routes(pools, query) {
    const page = (items) => this.#page(items, query);
    const listed = (kind) => pools.filter((pool) => pool.kind === kind && pool.compartmentId === query.compartmentId);
    const inCluster = ({ clusterId }) => clusterId === (query.clusterId ?? clusterId);
    const withPool =
      (handle) =>
      ([id = query.resourceId, ...rest], ...more) => {
        const pool = pools.find((each) => each.id === id && !each.hidden);
        return pool ? handle(pool, rest, ...more) : NOT_FOUND;
      };
    const show = (render) => withPool((pool) => ({ body: render(pool), headers: { etag: pool.etag } }));
    const members = (pool) => (query.compartmentId === pool.memberCompartmentId ? wire.poolInstances(pool) : []);
    const errorsOf = (id) => pools.flatMap((pool) => pool.workRequests.find((each) => each.id === id)?.error ?? []);
    const machineOf = (id) => pools.flatMap((pool) => pool.machines).find((machine) => machine.id === id);
    const configurationOf = (id) => wire.instanceConfiguration(pools.find(({ name }) => id.endsWith(`.${name}`)));
    const [oke, core] = ["/20180222", "/20160918"];

    // biome-ignore format: one route a line
    return [
      ["ListNodePools", `GET ${oke}/nodePools`, () => page(listed("nodepool").map(wire.nodePoolSummary).filter(inCluster))],
      ["GetNodePool", `GET ${oke}/nodePools/*`, show(wire.nodePool)],
      ["UpdateNodePool", `PUT ${oke}/nodePools/*`, withPool((pool, _, body, headers) => resize(pool, body.nodeConfigDetails.size, headers))],
      ["DeleteNode", `DELETE ${oke}/nodePools/*/node/*`, withPool((pool, [id]) => remove(pool, id, query.isDecrementSize === "true"))],
      ["ListWorkRequests", `GET ${oke}/workRequests`, withPool((pool) => page(query.sortOrder === "DESC" ? wire.workRequests(pool).reverse() : wire.workRequests(pool)))],
      ["ListWorkRequestErrors", `GET ${oke}/workRequests/*/errors`, ([id]) => ({ body: errorsOf(id) })],
      ["ListInstancePools", `GET ${core}/instancePools`, () => page(listed("instancepool").map(wire.instancePoolSummary))],
      ["GetInstancePool", `GET ${core}/instancePools/*`, show(wire.instancePool)],
      ["ListInstancePoolInstances", `GET ${core}/instancePools/*/instances`, withPool((pool) => page(members(pool)))],
      ["UpdateInstancePool", `PUT ${core}/instancePools/*`, withPool((pool, _, body, headers) => resize(pool, body.size, headers))],
      ["DetachInstance", `POST ${core}/instancePools/*/actions/detachInstance`, withPool((pool, _, body) => remove(pool, body.instanceId, body.isDecrementSize))],
      ["GetInstanceConfiguration", `GET ${core}/instanceConfigurations/*`, ([id]) => ({ body: configurationOf(id) })],
      ["ListWorkRequests", `GET ${core}/workRequests`, withPool((pool) => page(wire.workRequests(pool)))],
      ["ListWorkRequestErrors", `GET ${core}/workRequests/*/errors`, ([id]) => page(errorsOf(id))],
      ["ListShapes", `GET ${core}/shapes`, () => page(wire.SHAPES)],
      ["ListVnicAttachments", `GET ${core}/vnicAttachments`, () => page([{ lifecycleState: "DETACHED" }, { lifecycleState: "ATTACHED", vnicId: query.instanceId }])],
      ["GetVnic", `GET ${core}/vnics/*`, ([id]) => ({ body: { privateIp: machineOf(id).address, publicIp: null } })],
    ];
  }
}

const accepted = (pool) => ({ status: 202, headers: { "opc-work-request-id": pool.workRequests.at(-1).id } });

function resize(pool, size, { "if-match": etag = pool.etag }) {
  if (etag !== pool.etag) return error(412, "NoEtagMatch", "The resource has changed.");
  if (pool.conflicts-- > 0) return BUSY;
  pool.resize(size);
  return pool.kind === "nodepool" ? accepted(pool) : { status: 200, body: wire.instancePool(pool) };
}

function remove(pool, id, decrement) {
  const machine = pool.machines.find((each) => each.id === id && each.state !== "deleted");
  if (!machine) return NOT_FOUND;
  if (pool.conflicts-- > 0 || machine.state === "deleting") return BUSY;
  pool.remove(machine, decrement);
  return accepted(pool);
}
