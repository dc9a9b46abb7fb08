import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { parseFlags } from "../../src/cli/flags/parse.ts";
import { CLUSTER_ROLE_RULES, ROLE_RULES } from "../../src/manifests/rbac.ts";
import { parsePolicy } from "../../src/policy/parse.ts";
import { PROVIDER_NAMES } from "../../src/providers/registry.ts";
import { containerOf, documentsIn, objectOf, podOf } from "../support/helm.ts";
import { ONE_POOL, puppetOrSkip } from "../support/puppet.ts";

const { version } = JSON.parse(fs.readFileSync(new URL("../../package.json", import.meta.url), "utf8"));

const FORMER_SCALER = "k8s.gcr.io/cluster-proportional-autoscaler-amd64";
const FORMER_HIERA = `
kubernetes_addons::cluster_autoscaler::image: registry.example/cluster-autoscaler
kubernetes_addons::cluster_autoscaler::instance_pool_names: [a, b]
kubernetes_addons::cluster_autoscaler::min_instances: [0, 2]
kubernetes_addons::cluster_autoscaler::max_instances: [3, 9]
kubernetes_addons::cluster_autoscaler::limit_mem: 1Gi
bellows::cluster_autoscaler::limit_mem: 2Gi
`;

test("it applies from the former class's Hiera keys, and a second run changes nothing", async (t) => {
  const puppet = await puppetOrSkip(t);
  if (!puppet) return;
  fs.writeFileSync(`${puppet.dir}/hiera.yaml`, "{version: 5, hierarchy: [{name: all, datadir: ., path: all.yaml}]}");
  fs.writeFileSync(`${puppet.dir}/all.yaml`, FORMER_HIERA);
  const code = `class { 'kubernetes': apply_dir => '${puppet.dir}' } include bellows::cluster_autoscaler`;
  for (const exitCode of [2, 0]) {
    const run = await puppet.apply(code, `--hiera_config=${puppet.dir}/hiera.yaml`);
    assert.equal(run.code, exitCode, run.stdout + run.stderr);
  }
  const container = containerOf(documentsIn(fs.readFileSync(`${puppet.dir}/cluster-autoscaler.yaml`, "utf8")));
  assert.deepEqual(parseFlags(container.command.slice(1)).nodes, ["0:3:prod-kubernetes-a", "2:9:prod-kubernetes-b"]);
  assert.deepEqual([container.image, container.resources.limits.memory], [`kube-bellows:v${version}`, "2Gi"]);
});

const pool = (parameters = "", rest = {}) => ({ parameters: `${ONE_POOL}, ${parameters}`, ...rest });
const spare = (parameters = "") =>
  pool(`enable_overprovisioning => true, reserved_millicores_per_replica => 1000, ${parameters}`);
const pools = (names, min, max) => ({
  parameters: `instance_pool_names => [${names}], min_instances => [${min}], max_instances => [${max}]`,
});
const headroomOf = (objects) => parsePolicy(objectOf(objects, "ConfigMap").data["policy.yaml"], "policy").headroom;
const scalerImageOf = (objects) => containerOf(objects, "overprovisioning-autoscaler").image;
const kindsOf = (objects) => objects.map(({ kind }) => kind);

const behaviours = {
  "the defaults are those of the former class": [
    pool(),
    ({ objects }) => {
      assert.deepEqual(containerOf(objects).command, [
        "./cluster-autoscaler",
        "--v=4",
        "--cloud-provider=aws",
        "--skip-nodes-with-local-storage=false",
        "--nodes=1:3:prod-kubernetes-a",
        "--skip-nodes-with-system-pods=false",
        "--balance-similar-node-groups",
      ]);
      assert.deepEqual(containerOf(objects).resources, {
        limits: { cpu: "200m", memory: "500Mi" },
        requests: { cpu: "100m", memory: "300Mi" },
      });
      assert.deepEqual(objectOf(objects, "Deployment").spec.selector, { matchLabels: { app: "cluster-autoscaler" } });
      assert.deepEqual(podOf(objects).volumes, [{ name: "ssl-certs", hostPath: { path: "/etc/ssl/certs" } }]);
    },
  ],
  "the roles hold the rules of the one source": [
    pool(),
    ({ objects }) => {
      assert.deepEqual(objectOf(objects, "ClusterRole", "system:cluster-autoscaler").rules, CLUSTER_ROLE_RULES);
      assert.deepEqual(objectOf(objects, "Role", "system:cluster-autoscaler-status").rules, ROLE_RULES);
    },
  ],
  "a cluster without RBAC gets no account and no roles": [
    pool("", { before: "class { 'kubernetes': authorization_mode => [] }" }),
    ({ objects }) =>
      assert.deepEqual([kindsOf(objects), podOf(objects).serviceAccountName], [["Deployment"], undefined]),
  ],
  "the region and the CA mounts follow the host": [
    pool("", {
      facts: { os: { family: "RedHat" }, ec2_metadata: { placement: { "availability-zone": "eu-west-1b" } } },
    }),
    ({ objects }) => {
      assert.deepEqual(containerOf(objects).env, [{ name: "AWS_REGION", value: "eu-west-1" }]);
      assert.deepEqual(containerOf(objects).volumeMounts[1], {
        name: "ssl-pki",
        mountPath: "/etc/pki",
        readOnly: true,
      });
    },
  ],
  "each parameter of the container has its effect, and text stays text": [
    pool(`image => 'r.example:5000/b', version => '2.0', limit_cpu => '2', limit_mem => '1Gi', request_cpu => '.5',
      request_mem => '1G', ca_mounts => [{ name => 'ca', mountPath => '/ca' }], cloud_provider => 'gce',
      aws_region => 'no: #', scale_down_utilization_threshold => 0.25, cluster_name => 'x', rbac => false`),
    ({ objects }) => {
      const { image, resources, env, volumeMounts, command } = containerOf(objects);
      const flags = parseFlags(command.slice(1));
      assert.deepEqual([image, env[0].value, objects.length], ["r.example:5000/b:v2.0", "no: #", 1]);
      assert.deepEqual(resources, { limits: { cpu: "2", memory: "1Gi" }, requests: { cpu: ".5", memory: "1G" } });
      assert.deepEqual(volumeMounts, [{ name: "ca", mountPath: "/ca" }]);
      assert.deepEqual([flags["cloud-provider"], flags.nodes], ["gce", ["1:3:x-kubernetes-a"]]);
      assert.equal(flags["scale-down-utilization-threshold"], 0.25);
    },
  ],
  "with a directory it needs no kubernetes class": [
    pool("manifest_dir => '/srv', cluster_name => 'x', cloud_provider => 'aws'"),
    ({ objects }) => assert.ok(kindsOf(objects).includes("ClusterRole")),
  ],
  "absent removes both files and checks nothing": [
    { parameters: "ensure => absent" },
    ({ files }) =>
      assert.deepEqual(
        Object.values(files).map((file) => file.ensure),
        ["absent", "absent"],
      ),
  ],
  "overprovisioning is built-in headroom, of one slot by default": [
    spare("reserved_megabytes_per_replica => 2"),
    ({ objects, files }) => {
      const [{ slot, amount }] = headroomOf(objects);
      assert.deepEqual(
        [slot, amount],
        [
          { cpu: 1000, memory: 2 ** 21 },
          { kind: "fixed", slots: 1 },
        ],
      );
      assert.equal(parseFlags(containerOf(objects).command.slice(1))["policy-file"], "/etc/bellows/policy.yaml");
      assert.equal(containerOf(objects).volumeMounts.at(-1).mountPath, "/etc/bellows");
      assert.equal(podOf(objects).volumes.at(-1).configMap.name, objectOf(objects, "ConfigMap").metadata.name);
      assert.equal(files["cluster-autoscaler-overprovisioning.yaml"].ensure, "absent");
    },
  ],
  "replica_count is a number of slots": [
    spare("replica_count => 4"),
    ({ objects }) => assert.equal(headroomOf(objects)[0].amount.slots, 4),
  ],
  "the per-replica rules are linear headroom": [
    spare("cores_per_replica => 8, nodes_per_replica => 3"),
    ({ objects }) => {
      const { kind, coresPerSlot, nodesPerSlot, min } = headroomOf(objects)[0].amount;
      assert.deepEqual([kind, coresPerSlot, nodesPerSlot, min], ["linear", 8, 3, 1]);
    },
  ],
  "proportional_image asks for pause pods instead": [
    spare("cores_per_replica => 8, proportional_image => 'r.example/cpa', proportional_version => '9'"),
    ({ objects }) => {
      const flags = parseFlags(containerOf(objects, "cluster-autoscaler").command.slice(1));
      assert.equal(flags["policy-file"], "");
      assert.ok(objectOf(objects, "PriorityClass").value >= flags["expendable-pods-priority-cutoff"]);
      assert.equal(containerOf(objects, "overprovisioning-autoscaler").image, "r.example/cpa:9");
      assert.equal(containerOf(objects, "overprovisioning").resources.requests.cpu, "1000m");
      assert.deepEqual(JSON.parse(objectOf(objects, "ConfigMap").data.linear), { coresPerReplica: 8, min: 1 });
      assert.ok(objects.every(({ metadata }) => metadata.labels["addonmanager.kubernetes.io/mode"]));
    },
  ],
  "a current proportional version needs no image": [
    spare("cores_per_replica => 8, proportional_version => 'v1.8.9'"),
    ({ objects }) => assert.equal(scalerImageOf(objects), "registry.k8s.io/cpa/cluster-proportional-autoscaler:v1.8.9"),
  ],
  "a current proportional image needs no version": [
    spare("cores_per_replica => 8, proportional_image => 'r.example/cpa'"),
    ({ objects }) => assert.equal(scalerImageOf(objects), "r.example/cpa:v1.9.0"),
  ],
  "an old proportional image and version are taken together": [
    spare(`cores_per_replica => 8, proportional_image => '${FORMER_SCALER}', proportional_version => '1.7.1'`),
    ({ objects }) => assert.equal(scalerImageOf(objects), `${FORMER_SCALER}:1.7.1`),
  ],
};

const refusals = {
  "no pool": [pools("", "", ""), /instance_pool_names is empty/],
  "a short list": [pools("a, b", "1, 2", "3"), /equally long, but have 2, 2 and 1/],
  "a pool named twice": [pools("a, a", "1, 1", "3, 3"), /names a pool twice/],
  "a minimum above the maximum": [pools("a", "4", "3"), /pool a needs .* has 4 and 3/],
  "a negative minimum": [pools("a", "-1", "3"), /pool a needs/],
  "no cluster name": [pool("manifest_dir => '/srv'"), /cluster name must be defined/],
  "an empty provider": [pool("cloud_provider => ''"), new RegExp(`one of ${PROVIDER_NAMES.join(", ")}, not ''`)],
  "a bad quantity": [pool("limit_mem => '1GB'"), /limit_mem must be a quantity/],
  "a request above its limit": [pool("request_cpu => '1'"), /request_cpu, 1, is above limit_cpu, 200m/],
  "an image with a tag": [pool("image => 'b:1'"), /image must be a repository without a tag/],
  "a version with its v": [pool("version => 'v1'"), /version must be a tag without its v/],
  "a relative CA mount": [pool("ca_mounts => [{ name => 'a', mountPath => 'b' }]"), /ca_mounts must be/],
  "a threshold above 1": [pool("scale_down_utilization_threshold => 1.5"), /must be from 0 to 1/],
  "a slot of nothing": [pool("enable_overprovisioning => true"), /needs reserved_millicores_per_replica/],
  "a negative count": [spare("replica_count => -1"), /replica_count must not be negative/],
  "a count with a ratio": [spare("replica_count => 1, nodes_per_replica => 2"), /cannot be combined/],
  "a proportional image with no ratio": [spare("proportional_image => 'a'"), /need cores_per_replica or/],
  "an old proportional version alone": [
    spare("nodes_per_replica => 2, proportional_version => '1.1.2'"),
    /set both proportional_image and proportional_version/,
  ],
  "an old proportional image alone": [
    spare(`nodes_per_replica => 2, proportional_image => '${FORMER_SCALER}'`),
    /set both/,
  ],
  "a mirror of an old proportional image alone": [
    spare("nodes_per_replica => 2, proportional_image => 'r.example/cpa-arm64'"),
    /set both/,
  ],
  "a ratio at which pause pods feed on themselves": [
    spare("proportional_image => 'a', cores_per_replica => 1"),
    /grow the cluster without end/,
  ],
};

test("the class compiles", async (t) => {
  const puppet = await puppetOrSkip(t);
  if (!puppet) return;
  const inputs = Object.entries({ ...behaviours, ...refusals }).map(([name, [input]]) => [name, input]);
  const results = await puppet.compile(Object.fromEntries(inputs));
  for (const [name, [, check]] of Object.entries(behaviours)) {
    await t.test(name, () => {
      assert.ifError(results[name].error);
      check(results[name]);
    });
  }
  for (const [name, [, message]] of Object.entries(refusals)) {
    await t.test(`${name} is refused`, () => assert.match(results[name].error, message));
  }
});

test("beside a kubernetes::apply that takes no ensure, it writes and removes the same files", async (t) => {
  const puppet = await puppetOrSkip(t, "modules-2018");
  if (!puppet) return;
  const results = await puppet.compile({
    plain: pool(),
    pausePods: spare("nodes_per_replica => 2, proportional_image => 'r.example/cpa'"),
    absent: { parameters: "ensure => absent" },
  });
  const ensured = ({ error, files }) =>
    error ?? ["", "-overprovisioning"].map((part) => files[`cluster-autoscaler${part}.yaml`].ensure).join();
  assert.deepEqual(Object.values(results).map(ensured), ["file,absent", "file,file", "absent,absent"]);
});
