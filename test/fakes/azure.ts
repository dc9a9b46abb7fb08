// Azure's scale sets on loopback, with the retail price list, sign-in and instance metadata.
import {
  type FakeReply,
  type FakeRequest,
  FakeServer,
  loopbackCertificate,
  pageOf,
  type Route,
} from "../support/fake-server.ts";
import { scratchFile } from "../support/provider-context.ts";
import { FakeAgentPools } from "./azure-agent-pools.ts";
import { CLIENT_ID, CLIENT_SECRET, callerOf, loginRoute, metadataRoute, SUBSCRIPTION, TENANT } from "./azure-auth.ts";
import {
  failure,
  LOCATION,
  liveVms,
  METERS,
  memberIdOf,
  RESOURCE_GROUP,
  type ScaleSet,
  type SetSpec,
  SKUS,
  same,
  setBody,
  setId,
  vmBody,
  vmId,
} from "./azure-model.ts";

export const STOCK_OUT = {
  code: "ZonalAllocationFailed",
  message: "Allocation failed in this zone.",
  at: "operation",
} as const;

export const SPOT_STOCK_OUT = {
  code: "OverconstrainedAllocationRequest",
  message: "Allocation failed. VM(s) with the following constraints cannot be allocated: Low Priority VMs.",
  at: "fall-back",
} as const;

const PATH =
  /^\/subscriptions\/([^/]+)(?:\/resourceGroups\/([^/]+))?\/providers\/Microsoft\.\w+\/(\w+)(?:\/([^/]+))?(?:\/(\w+))?(?:\/([^/]+))?\/?$/i;

interface Operation {
  readonly set: ScaleSet;
  status: string;
  error?: object;
}

export class FakeAzure {
  readonly server = new FakeServer({
    route: (request) => loginRoute(request) ?? this.#route(request),
    refusal: (kind) =>
      ({
        throttle: failure(429, "OperationNotAllowed", "Too many requests have been received for this subscription."),
        deny: failure(403, "AuthorizationFailed", "The client does not have authorization to perform this action."),
        outage: failure(503, "ServiceUnavailable", "Try again later."),
      })[kind],
  });
  readonly metadata = new FakeServer({ route: metadataRoute, refusal: () => ({ status: 500 }) });
  readonly faults = this.server.faults;
  readonly sets: ScaleSet[] = [];
  readonly agentPools = new FakeAgentPools((items, url) => this.#page(items, url));
  readonly callers = new Set<string>();
  readonly apiVersions = new Set<string | null>();
  pageSize = 500;
  /** The capacity counts a machine until its deletion ends. */
  lateCapacity = false;
  refusesForce = false;
  /** Runs between a client's last read and its write. */
  beforeWrite = () => {};
  #frozen: ScaleSet[] | undefined;
  readonly #operations: Operation[] = [];
  #serial = 0;

  static async start(certificate = loopbackCertificate()): Promise<FakeAzure> {
    const fake = new FakeAzure();
    await Promise.all([fake.server.listen(certificate), fake.metadata.listen()]);
    return fake;
  }

  close(): void {
    this.server.close();
    this.metadata.close();
  }

  /** Points every endpoint at this fake, and trusts its certificate. */
  get endpoints(): Record<string, string> {
    return {
      HOSTED_RESOURCE_PROXY_URL: this.server.url,
      AZURE_AUTHORITY_HOST: this.server.url,
      AZURE_RETAIL_PRICES_URL: `${this.server.url}/prices`,
      AZURE_POD_IDENTITY_AUTHORITY_HOST: this.metadata.url,
      SSL_CERT_FILE: scratchFile("ca.pem", loopbackCertificate().cert),
    };
  }

  /** The endpoints, and a service principal. */
  get env(): Record<string, string> {
    return {
      ...this.endpoints,
      ARM_SUBSCRIPTION_ID: SUBSCRIPTION,
      ARM_RESOURCE_GROUP: RESOURCE_GROUP,
      ARM_TENANT_ID: TENANT,
      ARM_CLIENT_ID: CLIENT_ID,
      ARM_CLIENT_SECRET: CLIENT_SECRET,
    };
  }

  addGroup(name: string, spec: SetSpec = {}): ScaleSet {
    const capacity = spec.size ?? 0;
    const vms = Array.from({ length: capacity }, () => ({ number: this.#nextNumber(), state: "Succeeded" as const }));
    this.sets.push({ ...spec, name, capacity, vms, version: 1, provisioningState: "Succeeded" });
    return this.group(name);
  }

  group(name: string): ScaleSet {
    const set = this.sets.find((each) => same(each.name, name));
    if (!set) throw new Error(`no scale set ${name}`);
    return set;
  }

  target = (name: string) => this.group(name).capacity;
  machines = (name: string) =>
    liveVms(this.group(name)).map((vm) => `${name}/${memberIdOf(this.group(name), vm)}`.toLowerCase());

  /** The node of each running machine, as `kubelets.join` takes it. */
  nodes() {
    return this.sets.flatMap((set) =>
      set.vms
        .filter(({ state }) => state === "Succeeded")
        .map((vm) => ({
          name: `${set.name}${vm.number.toString(36).padStart(6, "0")}`.toLowerCase(),
          providerID: `azure://${vmId(set, vm, RESOURCE_GROUP.toLowerCase())}`,
        })),
    );
  }

  /** The capacity changes at once, and new machines are listed later. Below the machine count, the newest go. */
  resize(name: string, capacity: number): void {
    const set = this.group(name);
    for (const vm of liveVms(set).slice(capacity)) vm.state = "Deleting";
    Object.assign(set, { capacity, version: set.version + 1, provisioningState: "Updating" });
  }

  changeImage(name: string, mode = "Manual"): void {
    const set = this.group(name);
    const properties = { ...set.properties, upgradePolicy: { mode } };
    Object.assign(set, { model: (set.model ?? 0) + 1, version: set.version + 1, properties });
  }

  freezeReads(): void {
    this.#frozen = structuredClone(this.sets);
  }

  settle(): void {
    for (const set of this.sets.filter(({ provisioningState }) => provisioningState === "Updating")) {
      if (this.lateCapacity) set.capacity -= set.vms.length - liveVms(set).length;
      set.vms = liveVms(set);
      const error = this.#launch(set);
      Object.assign(set, { version: set.version + 1, provisioningState: error ? "Failed" : "Succeeded" });
      for (const operation of this.#running(set)) Object.assign(operation, { status: set.provisioningState, error });
    }
  }

  /** Fills the capacity as far as it can, and returns the error of the rest. */
  #launch(set: ScaleSet): object | undefined {
    const [missing, model] = [set.capacity - set.vms.length, set.model];
    const { code, message, at, after = 0 } = set.launchError ?? { after: missing };
    for (let index = 0; index < missing; index++) {
      const instanceView = { statuses: [{ code: `ProvisioningState/failed/${code}`, level: "Error", message }] };
      if (index < after) set.vms.push({ number: this.#nextNumber(), state: "Succeeded", model });
      else if (at === "machine") set.vms.push({ number: this.#nextNumber(), state: "Failed", instanceView, model });
    }
    if (at === "fall-back") set.capacity = set.vms.length;
    return missing > after
      ? { code: "ResourceOperationFailure", message: "It failed.", details: [{ code, message }] }
      : undefined;
  }

  /** Numbers have gaps. */
  #nextNumber = () => (this.#serial += 3);
  #running = (set: ScaleSet) => this.#operations.filter((each) => each.set === set && each.status === "InProgress");

  /** A write preempts those that are under way. */
  #begin(set: ScaleSet, reply: FakeReply): FakeReply {
    const error = { code: "OperationPreempted", message: "Preempted by a more recent operation." };
    for (const operation of this.#running(set)) Object.assign(operation, { status: "Canceled", error });
    const number = this.#operations.push({ set, status: "InProgress" }) - 1;
    const path = `/subscriptions/${SUBSCRIPTION}/providers/Microsoft.Compute/locations/${LOCATION}/operations/${number}`;
    return { ...reply, headers: { "azure-asyncoperation": `${this.server.url}${path}?api-version=2024-07-01` } };
  }

  #page(items: readonly object[], url: URL, keys = ["value", "nextLink"]): FakeReply {
    const page = pageOf(items, url.searchParams.get("skip"), this.pageSize);
    const link = new URL(url);
    link.searchParams.set("skip", page.next ?? "");
    return { body: { [keys[0]]: page.items, [keys[1]]: page.next && link.href } };
  }

  #route(request: FakeRequest): Route | undefined {
    const { method, url } = request;
    if (url.pathname === "/prices") {
      const known = url.searchParams
        .get("$filter")
        ?.includes(`armRegionName eq '${LOCATION}' and armSkuName eq 'Standard_D4s_v5'`);
      return { operation: "prices", run: () => this.#page(known ? METERS : [], url, ["Items", "NextPageLink"]) };
    }
    const [, subscription, group = RESOURCE_GROUP, collection, name = "", child, last] = PATH.exec(url.pathname) ?? [];
    const operation = [method, collection, name && "NAME", child].filter(Boolean).join(" ");
    const answer =
      this.agentPools.answerOf(operation, request, name) ?? this.#answerOf(operation, request, last ?? name);
    const write = method !== "GET" && child !== "exportTemplate";
    const run = () => {
      const caller = callerOf(request);
      if (!caller) return failure(401, "InvalidAuthenticationToken", "The access token is invalid.");
      this.callers.add(caller);
      this.apiVersions.add(url.searchParams.get("api-version"));
      if (subscription !== SUBSCRIPTION || !same(group, RESOURCE_GROUP))
        return failure(404, "ResourceGroupNotFound", group);
      if (write) this.beforeWrite();
      return answer!();
    };
    return answer && { operation, write, run };
  }

  #answerOf(operation: string, request: FakeRequest, name: string): (() => FakeReply) | undefined {
    const { url } = request;
    const sets = request.method === "GET" ? (this.#frozen ?? this.sets) : this.sets;
    const filter = url.searchParams.get("$filter") ?? "";
    const withSet = (answer: (set: ScaleSet) => FakeReply) => () => {
      const set = sets.find(
        (each) => same(each.name, name) || same(filter, `'virtualMachineScaleSet/id' eq '${setId(each)}'`),
      );
      return set ? answer(set) : failure(404, "ResourceNotFound", `${name} was not found.`);
    };
    const machines = (flexible: boolean) =>
      withSet((set) => {
        if (set.unreadable) return failure(500, "InternalExecutionError", "An internal error occurred.");
        if (flexible !== Boolean(set.flexible)) return failure(400, "BadRequest", "Not for this orchestration mode.");
        return this.#page(
          set.vms.map((vm) => vmBody(set, vm, url.searchParams.get("$expand") === "instanceView")),
          url,
        );
      });
    return {
      "GET skus": () => this.#page(filter === `location eq '${LOCATION}'` ? SKUS : [], url),
      "GET virtualMachineScaleSets": () => this.#page(sets.map(setBody), url),
      "GET virtualMachineScaleSets NAME": withSet((set) => ({ body: setBody(set) })),
      "GET virtualMachineScaleSets NAME virtualMachines": machines(false),
      "GET virtualMachines": machines(true),
      "GET locations NAME operations": () => ({ body: { ...this.#operations[Number(name)], set: undefined } }),
      "PATCH virtualMachineScaleSets NAME": withSet((set) => this.#patch(set, request)),
      "POST virtualMachineScaleSets NAME delete": withSet((set) => this.#delete(set, request)),
    }[operation];
  }

  #patch(set: ScaleSet, { headers, body }: FakeRequest): FakeReply {
    const { sku, ...others } = JSON.parse(body);
    if (Object.keys(others).length > 0)
      throw new Error(`a resize changes only the sku, not ${Object.keys(others).join()}`);
    if (headers["if-match"] && headers["if-match"] !== `"${set.version}"`)
      return failure(412, "PreconditionFailed", "Another etag.");
    if (set.launchError?.at === "write") return failure(409, set.launchError.code, set.launchError.message);
    this.resize(set.name, sku.capacity);
    return this.#begin(set, { body: setBody(set) });
  }

  #delete(set: ScaleSet, { url, body }: FakeRequest): FakeReply {
    if (this.refusesForce && url.searchParams.get("forceDeletion") === "true")
      return failure(409, "OperationNotAllowed", "No force.");
    const { instanceIds } = JSON.parse(body);
    const victims = liveVms(set).filter((vm) => instanceIds.some((id) => same(id, memberIdOf(set, vm))));
    if (victims.length < instanceIds.length) return failure(400, "InvalidParameter", "Not an active instance.");
    for (const vm of victims) vm.state = "Deleting";
    this.resize(set.name, set.capacity - (this.lateCapacity ? 0 : victims.length));
    return this.#begin(set, { status: 202 });
  }
}
