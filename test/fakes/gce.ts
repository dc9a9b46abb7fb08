// Compute Engine's managed instance groups on loopback, with the billing catalog and the token services.
import { type FakeReply, type FakeRequest, FakeServer, pageOf, type Route } from "../support/fake-server.ts";
import {
  LINKS,
  liveMembers,
  MACHINE_TYPES,
  type Mig,
  managerBody,
  memberBody,
  SKUS,
  sizeOf,
  type TemplateSpec,
  templateBody,
} from "./gce-model.ts";
import { callerOf, PROJECT, tokenRoute, ZONE } from "./google-auth.ts";

export const STOCK_OUT = {
  code: "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS",
  message: "The zone does not have enough resources.",
};

const MOST_PER_CALL = 1000;
const PATH =
  /^\/compute\/v1\/projects\/([^/]+)\/(aggregated|global|(?:zones|regions)\/[^/]+)\/(\w+)(?:\/([^/]+))?(?:\/(\w+))?$/;
const READS = /\.(get|list|aggregatedList|listManagedInstances|wait)$/;

const failure = (status: number, reason: string, message: string): FakeReply => ({
  status,
  body: { error: { code: status, message, errors: [{ reason, message }] } },
});
const notFound = (name: string) => failure(404, "notFound", `The resource '${name}' was not found`);
const lastSegment = (url: string) => url.slice(url.lastIndexOf("/") + 1);

interface Call {
  readonly scope: string;
  readonly name: string;
  readonly query: URLSearchParams;
  readonly body: any;
}

export class FakeGce {
  readonly server = new FakeServer({
    route: (request) => tokenRoute(request) ?? this.#route(request),
    refusal: (kind) =>
      ({
        throttle: failure(403, "rateLimitExceeded", "Quota exceeded for quota metric 'Queries'"),
        deny: failure(403, "forbidden", "Required 'compute.instanceGroupManagers.update' permission"),
        outage: failure(503, "backendError", "The service is unavailable"),
      })[kind],
  });
  readonly faults = this.server.faults;
  migs: Mig[] = [];
  /** By link. */
  readonly templates = new Map<string, any>();
  readonly callers = new Set<string>();
  readonly unreachableZones = new Set<string>();
  pageSize = 500;
  /** Operations stay running, and take effect only in `settle`. */
  slowOperations = false;
  /** The error that operations end in. */
  operationError: { code: string; message: string } | undefined;
  /** The next operation stays running, and ends in this error in `settle`. */
  lateError: { code: string; message: string } | undefined;
  #frozen: Mig[] | undefined;
  readonly #operations = new Map<
    string,
    { scope: string; waits: number; error?: { code: string }; apply?: () => void }
  >();
  #serial = 0;

  static async start(): Promise<FakeGce> {
    const fake = new FakeGce();
    await fake.server.listen();
    return fake;
  }

  /** Points every endpoint at this fake. */
  get env(): Record<string, string> {
    const { url } = this.server;
    return {
      GCE_METADATA_HOST: new URL(url).host,
      CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE: `${url}/compute/v1/`,
      CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDBILLING: `${url}/`,
    };
  }

  addGroup(name: string, spec: TemplateSpec & { size?: number; zone?: string; templateScope?: string } = {}): Mig {
    const { size = 0, zone = ZONE, templateScope = "global" } = spec;
    const instanceTemplate = `${LINKS}/${templateScope}/instanceTemplates/${name}-v${++this.#serial}`;
    this.templates.set(instanceTemplate, templateBody(spec));
    const members = Array.from({ length: size }, () => this.#newMember({ name, instanceTemplate }, "NONE"));
    this.migs.push({ name, zone, instanceTemplate, members, unlisted: 0 });
    return this.group(name);
  }

  /** Gives the group an equal template of another name. */
  changeTemplate(name: string, type = "OPPORTUNISTIC"): void {
    const mig = this.group(name);
    const instanceTemplate = mig.instanceTemplate.replace(/\d+$/, String(++this.#serial));
    this.templates.set(instanceTemplate, this.templates.get(mig.instanceTemplate)!);
    Object.assign(mig, { instanceTemplate, extra: { versions: [{ instanceTemplate }], updatePolicy: { type } } });
  }

  group(name: string): Mig {
    const mig = this.migs.find((each) => each.name === name);
    if (!mig) throw new Error(`no group ${name}`);
    return mig;
  }

  idOf = (name: string, zone = ZONE) => `${LINKS}/zones/${zone}/instanceGroups/${name}`;
  target = (name: string) => sizeOf(this.group(name));
  machines = (name: string) => liveMembers(this.group(name)).map((member) => member.name);

  /** Below the member count, the oldest go. */
  resize(name: string, target: number): void {
    const mig = this.group(name);
    mig.unlisted = 0;
    for (const member of liveMembers(mig).slice(0, Math.max(0, sizeOf(mig) - target)))
      member.currentAction = "DELETING";
    while (sizeOf(mig) < target) mig.members.push(this.#newMember(mig, "CREATING"));
  }

  freezeReads(): void {
    this.#frozen = structuredClone(this.migs);
  }

  settle(): void {
    for (const operation of this.#operations.values()) {
      operation.apply?.();
      delete operation.apply;
    }
    for (const mig of this.migs) {
      mig.members = liveMembers(mig);
      for (const member of mig.members.filter(({ currentAction }) => currentAction !== "NONE")) {
        // A launch that fails is tried again for ever, and keeps its place in the target.
        if (mig.launchError) member.errors = [mig.launchError];
        else Object.assign(member, { currentAction: "NONE", instanceStatus: "RUNNING", errors: undefined });
      }
    }
  }

  #newMember(
    { name: base, instanceTemplate: template }: Pick<Mig, "name" | "instanceTemplate">,
    currentAction: string,
  ) {
    return { name: `${base}-${(++this.#serial).toString(36).padStart(4, "0")}`, currentAction, template };
  }

  #route(request: FakeRequest): Route | undefined {
    const { method, url } = request;
    const [, project, scope = "", collection, name = "", action] = PATH.exec(url.pathname) ?? [];
    const standard = {
      GET: name ? "get" : scope === "aggregated" ? "aggregatedList" : "list",
      POST: "insert",
      DELETE: "delete",
    }[method];
    const billing = url.pathname === "/v1/services/6F81-5844-456A/skus";
    const operation = billing ? "skus.list" : `${collection}.${action ?? standard}`;
    const handler = this.#handlers[operation];
    const run = () => {
      const caller = callerOf(request);
      if (!caller) return failure(401, "authError", "Invalid Credentials");
      this.callers.add(caller);
      if (!billing && project !== PROJECT) return failure(403, "forbidden", `No access to project ${project}`);
      return handler({ scope, name, query: url.searchParams, body: JSON.parse(request.body || "{}") });
    };
    return handler && { operation, write: !READS.test(operation), run };
  }

  #page<Item>(items: readonly Item[], { query }: Call, wrap: (page: Item[]) => object): FakeReply {
    const page = pageOf(items, query.get("pageToken"), this.pageSize);
    return { body: { ...(page.items.length > 0 && wrap(page.items)), nextPageToken: page.next } };
  }

  #withMig(migs: Mig[], { scope, name }: Call, answer: (mig: Mig) => FakeReply): FakeReply {
    const mig = migs.find((each) => each.name === name && scope === `zones/${each.zone}`);
    return mig ? answer(mig) : notFound(name);
  }

  #operationBody(name: string, status: string) {
    const { scope, error } = this.#operations.get(name)!;
    const failed = { error: { errors: [error] }, httpErrorStatusCode: error?.code === "INTERNAL_ERROR" ? 503 : 400 };
    const place = scope === "global" ? {} : { [scope.startsWith("zones") ? "zone" : "region"]: `${LINKS}/${scope}` };
    return { body: { name, status, ...place, ...(status === "DONE" && error && failed) } };
  }

  /** A request id that was seen before gets its first operation again. */
  #begin({ scope, query }: Call, apply: () => void, invalid?: string): FakeReply {
    const name = `operation-${query.get("requestId") ?? ++this.#serial}`;
    if (!this.#operations.has(name)) {
      if (invalid) return failure(400, "invalid", invalid);
      const error = this.lateError ?? this.operationError;
      const slow = this.lateError ?? (!error && this.slowOperations);
      const effect = error ? () => {} : apply;
      this.lateError = undefined;
      if (!slow) effect();
      this.#operations.set(name, { scope, waits: 0, error, apply: slow ? effect : undefined });
    }
    return this.#operationBody(name, "RUNNING");
  }

  readonly #handlers: Record<string, (call: Call) => FakeReply> = {
    "instanceGroupManagers.aggregatedList": (call) => {
      const reachable = (this.#frozen ?? this.migs).filter(({ zone }) => !this.unreachableZones.has(zone));
      const { body } = this.#page(reachable, call, (page) => {
        const items: Record<string, any> = { "zones/asia-east1-a": { warning: { code: "NO_RESULTS_ON_PAGE" } } };
        for (const mig of page)
          (items[`zones/${mig.zone}`] ??= { instanceGroupManagers: [] }).instanceGroupManagers.push(managerBody(mig));
        return { items };
      });
      return { body: { ...(body as object), unreachables: [...this.unreachableZones].map((zone) => `zones/${zone}`) } };
    },
    "instanceGroupManagers.get": (call) =>
      this.#withMig(this.#frozen ?? this.migs, call, (mig) => ({ body: managerBody(mig) })),
    "instanceGroupManagers.listManagedInstances": (call) =>
      this.#withMig(this.#frozen ?? this.migs, call, (mig) => {
        if (mig.unreadable) return failure(500, "backendError", "Internal error");
        return this.#page(mig.members, call, (page) => ({
          managedInstances: page.map((member) => memberBody(mig, member)),
        }));
      }),
    "instanceGroupManagers.createInstances": (call) =>
      this.#withMig(this.migs, call, (mig) => {
        const names: string[] = call.body.instances.map(({ name }) => name);
        const clash =
          new Set([...names, ...mig.members.map(({ name }) => name)]).size < names.length + mig.members.length;
        const create = () =>
          mig.members.push(
            ...names.map((name) => ({ name, currentAction: "CREATING", template: mig.instanceTemplate })),
          );
        return this.#begin(
          call,
          create,
          clash ? "a name is taken" : names.length > MOST_PER_CALL ? "too many" : undefined,
        );
      }),
    "instanceGroupManagers.deleteInstances": (call) =>
      this.#withMig(this.migs, call, (mig) => {
        const names = new Set(call.body.instances.map(lastSegment));
        const victims = liveMembers(mig).filter(({ name }) => names.has(name));
        const strangers = victims.length < names.size && !call.body.skipInstancesOnValidationError;
        const remove = () => victims.forEach((victim) => (victim.currentAction = "DELETING"));
        return this.#begin(
          call,
          remove,
          strangers ? "not a member" : names.size > MOST_PER_CALL ? "too many" : undefined,
        );
      }),
    "instanceGroupManagers.resize": (call) =>
      this.#withMig(this.migs, call, () =>
        this.#begin(call, () => this.resize(call.name, Number(call.query.get("size")))),
      ),
    "instanceGroupManagers.insert": (call) => {
      const { name, description, instanceTemplate, targetSize, ...extra } = call.body;
      const zone = lastSegment(call.scope);
      if (this.migs.some((mig) => mig.name === name && mig.zone === zone)) return failure(409, "alreadyExists", name);
      const valid = /^[a-z]([-a-z\d]{0,56}[a-z\d])?$/.test(name) && this.templates.has(instanceTemplate);
      const mig = { name, zone, description, instanceTemplate, members: [], unlisted: targetSize, extra };
      return this.#begin(call, () => this.migs.push(mig), valid ? undefined : "bad name or template");
    },
    "instanceGroupManagers.delete": (call) =>
      this.#withMig(this.migs, call, (mig) =>
        this.#begin(call, () => (this.migs = this.migs.filter((each) => each !== mig))),
      ),
    "instanceTemplates.get": ({ scope, name }) => {
      const body = this.templates.get(`${LINKS}/${scope}/instanceTemplates/${name}`);
      return body ? { body } : notFound(name);
    },
    "instanceTemplates.insert": (call) => {
      const link = `${LINKS}/${call.scope}/instanceTemplates/${call.body.name}`;
      if (this.templates.has(link)) return failure(409, "alreadyExists", link);
      return this.#begin(
        call,
        () => this.templates.set(link, call.body),
        call.body.name.length > 63 ? "long name" : undefined,
      );
    },
    "instanceTemplates.delete": (call) => {
      const link = `${LINKS}/${call.scope}/instanceTemplates/${call.name}`;
      const used = this.migs.some(({ instanceTemplate }) => instanceTemplate === link);
      return this.#begin(call, () => this.templates.delete(link), used ? "the template is in use" : undefined);
    },
    "machineTypes.get": ({ name }) => {
      const body = MACHINE_TYPES.find((type) => type.name === name);
      return body ? { body } : notFound(name);
    },
    "machineTypes.list": (call) => this.#page(MACHINE_TYPES, call, (items) => ({ items })),
    "operations.wait": ({ scope, name }) => {
      const operation = this.#operations.get(name);
      if (operation?.scope !== scope) return notFound(name);
      // The first wait always comes back early.
      return this.#operationBody(name, operation.waits++ === 0 || operation.apply ? "RUNNING" : "DONE");
    },
    "operations.get": ({ scope, name }) => {
      const operation = this.#operations.get(name);
      return operation?.scope === scope
        ? this.#operationBody(name, operation.apply ? "RUNNING" : "DONE")
        : notFound(name);
    },
    "skus.list": (call) => this.#page(SKUS, call, (skus) => ({ skus })),
  };
}
