// Provider and expander servers on loopback. Each speaks one version of the protocol, and knows only its fields.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { promisify } from "node:util";
import { Metadata, Server, ServerCredentials, status } from "@grpc/grpc-js";
import protobuf from "protobufjs";
import { Faults } from "../support/fake-server.ts";

const schema = (old) => `syntax = "proto3";
  message Quantity { string string = 1; }
  message ObjectMeta { string name = 1; string namespace = 3; map<string, string> labels = 11; }
  message Taint { string key = 1; string value = 2; string effect = 3; }
  message NodeSpec { repeated Taint taints = 5; }
  message NodeStatus { map<string, Quantity> capacity = 1; map<string, Quantity> allocatable = 2; }
  message Node { ObjectMeta metadata = 1; NodeSpec spec = 2; NodeStatus status = 3; }
  message Resources { map<string, Quantity> requests = 2; }
  message Container { Resources resources = 8; }
  message PodSpec { repeated Container containers = 2; }
  message Pod { ObjectMeta metadata = 1; PodSpec spec = 2; }
  message Time { int64 seconds = 1; int32 nanos = 2; }
  message MetaDuration { int64 duration = 1; }

  message Empty {}
  message NodeGroup { string id = 1; int32 minSize = 2; int32 maxSize = 3; string debug = 4; }
  message GrpcNode { string providerID = 1; string name = 2; map<string, string> labels = 3; map<string, string> annotations = 4; }
  message ErrorInfo { string errorCode = 1; string errorMessage = 2; int32 instanceErrorClass = 3; }
  message InstanceStatus { int32 instanceState = 1; ErrorInfo errorInfo = 2; }
  message Instance { string id = 1; InstanceStatus status = 2; }
  message Options {
    double scaleDownUtilizationThreshold = 1; double scaleDownGpuUtilizationThreshold = 2;
    ${
      old
        ? "MetaDuration unneeded = 3; MetaDuration unready = 4; MetaDuration provision = 5;"
        : `bool zeroOrMaxNodeScaling = 6; bool ignoreDaemonSetsUtilization = 7;
           Time unneeded = 8; Time unready = 9; Time provision = 10;`
    }
  }
  message NodeGroupsResponse { repeated NodeGroup nodeGroups = 1; }
  message NodeGroupForNodeRequest { GrpcNode node = 1; }
  message NodeGroupForNodeResponse { NodeGroup nodeGroup = 1; }
  message GPULabelResponse { string label = 1; }
  message PricingNodePriceRequest { GrpcNode node = 1; Time start = ${old ? 2 : 4}; Time end = ${old ? 3 : 5}; }
  message PricingNodePriceResponse { double price = 1; }
  message NodeGroupTargetSizeRequest { string id = 1; }
  message NodeGroupTargetSizeResponse { int32 targetSize = 1; }
  message NodeGroupIncreaseSizeRequest { int32 delta = 1; string id = 2; }
  message NodeGroupDecreaseTargetSizeRequest { int32 delta = 1; string id = 2; }
  message NodeGroupDeleteNodesRequest { repeated GrpcNode nodes = 1; string id = 2; }
  message NodeGroupNodesRequest { string id = 1; }
  message NodeGroupNodesResponse { repeated Instance instances = 1; }
  message NodeGroupTemplateNodeInfoRequest { string id = 1; }
  message NodeGroupTemplateNodeInfoResponse { Node node = ${old ? 1 : 2}; }
  message NodeGroupGetOptionsRequest { string id = 1; Options defaults = 2; }
  message NodeGroupGetOptionsResponse { Options options = 1; }

  message Option { string nodeGroupId = 1; int32 nodeCount = 2; string debug = 3; repeated Pod pods = ${old ? 4 : 5}; }
  message BestOptionsRequest { repeated Option options = 1; map<string, Node> nodes = ${old ? 2 : 3}; }
  message BestOptionsResponse { repeated Option options = 1; }`;

const [RUNNING, CREATING, DELETING] = [1, 2, 3];
const WRITES = /Increase|Decrease|Delete/;

export const grpcError = (code, details, trailers = {}) => {
  const metadata = new Metadata();
  for (const [name, value] of Object.entries(trailers)) metadata.set(name, String(value));
  return Object.assign(new Error(details), { code, details, metadata });
};

/** Writes NAME.crt and NAME.key, and returns their paths. With no issuer, the certificate signs itself. */
function issue(dir, name, issuer, ...extensions) {
  const [cert, key] = [path.join(dir, `${name}.crt`), path.join(dir, `${name}.key`)];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split(" ");
  const signer = issuer ? ["-CA", issuer.cert, "-CAkey", issuer.key] : [];
  const content = ["-subj", `/CN=${name}`, ...extensions.flatMap((extension) => ["-addext", extension])];
  execFileSync("openssl", [...request, ...signer, ...content, "-keyout", key, "-out", cert], { stdio: "pipe" });
  return { cert, key };
}

/** A root CA and an intermediate one, which issues. An identity's `cert` holds both its own and the intermediate's. */
export function makeAuthority(dir, name) {
  const root = issue(dir, `${name}-root`);
  const intermediate = issue(dir, `${name}-intermediate`, root);
  return {
    root: root.cert,
    intermediate: intermediate.cert,
    identity(holder, altNames = "IP:127.0.0.1,DNS:localhost") {
      const extensions = ["basicConstraints=CA:FALSE", `subjectAltName=${altNames}`];
      const { cert: leaf, key } = issue(dir, `${name}-${holder}`, intermediate, ...extensions);
      const cert = `${leaf}.chain`;
      fs.writeFileSync(cert, Buffer.concat([leaf, intermediate.cert].map((file) => fs.readFileSync(file))));
      return { cert, key, leaf };
    },
  };
}

function credentialsFor(identity, clientCa) {
  if (!identity) return ServerCredentials.createInsecure();
  const pair = { cert_chain: fs.readFileSync(identity.cert), private_key: fs.readFileSync(identity.key) };
  return ServerCredentials.createSsl(clientCa ? fs.readFileSync(clientCa) : null, [pair], Boolean(clientCa));
}

function faultError(fault) {
  if (fault.kind === "deny") return grpcError(status.PERMISSION_DENIED, "not allowed");
  if (fault.kind !== "throttle") return grpcError(status.UNAVAILABLE, "connection lost");
  return grpcError(status.RESOURCE_EXHAUSTED, "slow down", {
    "grpc-retry-pushback-ms": fault.retryAfterSeconds * 1000,
  });
}

/** A handler that is deleted from `handlers` answers UNIMPLEMENTED. Requests are limited to 4 MiB, as in Go. */
async function serve(service, handlers, { version = "new", identity, clientCa, socket }) {
  const { root } = protobuf.parse(schema(version === "old"), { keepCase: true });
  const faults = new Faults();
  async function answer(method, request) {
    const fault = faults.admit(method, WRITES.test(method));
    if (fault && fault.kind !== "lose-reply") throw faultError(fault);
    if (!handlers[method]) throw grpcError(status.UNIMPLEMENTED, `method ${method} not implemented`);
    const reply = await handlers[method](request);
    if (fault) throw faultError(fault);
    return reply ?? {};
  }

  const methods = Object.keys(handlers);
  let server;
  function listen(port) {
    server = new Server();
    for (const method of methods) {
      const [asked, told] = ["Request", "Response"].map((kind) => root.get(method + kind) ?? root.get("Empty"));
      const handle = ({ request }, done) => void answer(method, request).then((reply) => done(null, reply), done);
      const encode = (reply) => Buffer.from(told.encode(told.fromObject(reply)).finish());
      const decode = (bytes) => asked.toObject(asked.decode(bytes), { longs: Number, arrays: true });
      server.register(`/${service}/${method}`, handle, encode, decode, "unary");
    }
    const target = socket ? `unix:${socket}` : `127.0.0.1:${port}`;
    return promisify(server.bindAsync.bind(server))(target, credentialsFor(identity, clientCa));
  }
  const port = await listen(0);
  return {
    address: `127.0.0.1:${port}`,
    port,
    faults,
    handlers,
    close: () => server.forceShutdown(),
    reopen: () => listen(port),
  };
}

const quantities = (amounts) => Object.fromEntries(Object.entries(amounts).map(([name, string]) => [name, { string }]));

/** Go leaves a false off the wire, where protobufjs may write it. */
const withoutFalse = (message) => Object.fromEntries(Object.entries(message).filter(([, value]) => value !== false));

class GrpcCloud {
  groups = new Map();
  /** Each node that a request asked to delete. */
  deleted = [];
  frozen;
  #serial = 0;

  addGroup(id, { min = 0, max = 10, size = 0, resources = { cpu: "4", memory: "16Gi", pods: "110" }, ...rest } = {}) {
    this.groups.set(id, { id, min, max, target: size, instances: [], resources, labels: { pool: id }, ...rest });
    this.settle();
    return this.groups.get(id);
  }

  machines(id) {
    return this.groups.get(id).instances.filter(({ status }) => status.instanceState !== DELETING);
  }

  resize(id, target) {
    this.groups.get(id).target = target;
    for (const victim of this.machines(id).reverse().slice(target)) victim.status = { instanceState: DELETING };
  }

  freezeReads() {
    this.frozen = structuredClone(this.groups);
  }

  settle() {
    for (const group of this.groups.values()) {
      group.instances = this.machines(group.id);
      const status = group.errorInfo
        ? { instanceState: CREATING, errorInfo: group.errorInfo }
        : { instanceState: RUNNING };
      while (group.instances.length < group.target)
        group.instances.push({ id: `fake://${group.id}-${++this.#serial}`, status });
    }
  }
}

function providerHandlers(cloud, { placesBy = "id" }) {
  function read(id) {
    const group = (cloud.frozen ?? cloud.groups).get(id);
    if (!group || group.broken) throw new Error(`cannot read ${id}`);
    return group;
  }
  const describe = ({ id, min, max }) => ({ id, minSize: min, maxSize: max });
  const holds = (group, { providerID }) => group.instances.find(({ id }) => id === providerID);
  const claims = (group, node) => (placesBy === "label" ? node.labels?.pool === group.id : holds(group, node));
  return {
    Refresh() {},
    GPULabel: () => ({ label: "example.com/gpu-type" }),
    NodeGroups: () => ({ nodeGroups: [...cloud.groups.values()].map(describe) }),
    NodeGroupForNode: ({ node }) => ({
      nodeGroup: [...cloud.groups.values()].filter((group) => claims(group, node)).map(describe)[0] ?? {},
    }),
    NodeGroupTargetSize: ({ id }) => ({ targetSize: read(id).target }),
    NodeGroupNodes: ({ id }) => ({ instances: read(id).instances }),
    NodeGroupTemplateNodeInfo({ id }) {
      const { labels, taints, resources, allocatable = resources } = read(id);
      const status = { capacity: quantities(resources), allocatable: quantities(allocatable) };
      return { node: { metadata: { name: "template", labels }, spec: { taints }, status } };
    },
    NodeGroupGetOptions({ id, defaults }) {
      const { options } = read(id);
      // As Cluster Autoscaler's wrapper does for a group with no options: a plain error, which has the code UNKNOWN.
      if (!options) throw new Error("GetOptions not implemented");
      return { options: withoutFalse(options(defaults)) };
    },
    PricingNodePrice: ({ node, start, end }) => ({
      price: ((read(node.labels.pool).price ?? 0) * (end.seconds - start.seconds)) / 3600,
    }),
    NodeGroupIncreaseSize({ id, delta }) {
      if (delta <= 0) throw new Error("size increase must be positive");
      cloud.groups.get(id).target += delta;
    },
    NodeGroupDecreaseTargetSize({ id, delta }) {
      if (delta >= 0) throw new Error("size decrease must be negative");
      cloud.resize(id, cloud.groups.get(id).target + delta);
    },
    // Like many real servers, it lowers the target again for a machine that is already going.
    NodeGroupDeleteNodes({ id, nodes }) {
      const group = cloud.groups.get(id);
      for (const node of nodes) {
        if (!holds(group, node)) throw new Error(`${node.name} belongs to another group`);
        holds(group, node).status = { instanceState: DELETING };
        group.target--;
        cloud.deleted.push(node);
      }
    },
  };
}

/**
 * With `identity` it speaks TLS, and with `clientCa` it demands a certificate from that CA. With `placesBy: "label"`
 * it finds a node's group by the label `pool` alone, as several public servers do.
 */
export async function startGrpcProvider(settings = {}) {
  const cloud = new GrpcCloud();
  const service = "clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider";
  return { cloud, ...(await serve(service, providerHandlers(cloud, settings), settings)) };
}

/** `choose` gets each request, and returns the ids to keep. */
export async function startGrpcExpander(choose, settings) {
  const requests = [];
  function BestOptions(request) {
    requests.push(request);
    return { options: choose(request).map((nodeGroupId) => ({ nodeGroupId })) };
  }
  return { requests, ...(await serve("grpcplugin.Expander", { BestOptions }, settings)) };
}
