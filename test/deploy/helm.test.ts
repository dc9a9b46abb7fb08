import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { DERIVED_FILES } from "../../deploy/generate.ts";
import { parseFlags } from "../../src/cli/flags/parse.ts";
import { CLUSTER_ROLE_RULES, EXTRA_RULES, ROLE_RULES, RULES } from "../../src/manifests/rbac.ts";
import { parsePolicy } from "../../src/policy/parse.ts";
import { parseSchedulerConfig } from "../../src/policy/scheduler-config.ts";
import { readConfig } from "../../src/providers/externalgrpc/config.ts";
import { PROVIDER_NAMES } from "../../src/providers/registry.ts";
import { CHART, containerOf, documentsIn, helmOrSkip, objectOf, podOf } from "../support/helm.ts";
import { temporaryFolder } from "../support/processes.ts";
import { recordingLog, scratchFile } from "../support/provider-context.ts";
import { upstreamRights } from "../support/upstream-rights.ts";

const textOf = (file) => fs.readFileSync(new URL(`../../${file}`, import.meta.url), "utf8");
const read = (file) => parse(textOf(file));

/** The YAML examples of a page. */
const valuesIn = (page) => [...textOf(page).matchAll(/^```yaml\n([^]*?)^```/gm)].map(([, text]) => parse(text));

test("the files that are derived from src are current", () => {
  for (const [file, content] of Object.entries(DERIVED_FILES)) assert.deepEqual(read(file), content, file);
});

test("the chart and the Puppet module have the package's version", () => {
  const { version } = read("package.json");
  assert.equal(read("deploy/helm/Chart.yaml").appVersion, version);
  assert.equal(read("deploy/puppet/metadata.json").version, version);
});

test("the rules ask for nothing beyond Cluster Autoscaler's chart", () => {
  const rightsIn = (rules) =>
    rules.flatMap(({ apiGroups, resources, verbs, resourceNames = ["*"] }) =>
      resources.flatMap((resource) =>
        verbs.flatMap((verb) => resourceNames.map((name) => `${verb} ${apiGroups[0]}/${resource} ${name}`)),
      ),
    );
  const upstream = upstreamRights(["--cloud-provider=clusterapi", "--expander=priority"]);
  const beyond = (ours, theirs) => rightsIn(ours).filter((right) => !rightsIn(theirs).includes(right));
  assert.deepEqual(beyond([...CLUSTER_ROLE_RULES, ...RULES.clusterApi], upstream.rules), []);
  assert.deepEqual(beyond(Object.values(RULES).flat(), [...upstream.rules, ...upstream.namespaced["kube-system"]]), []);
});

const AWS = { autoDiscovery: { clusterName: "prod" } };
const CLUSTER_API = { ...AWS, cloudProvider: "clusterapi" };
const GROUP = { name: "a", minSize: 0, maxSize: 1_000_000 };
const NO_DEFAULT_FLAGS = { v: null, logtostderr: null, stderrthreshold: null };
const envOf = (objects) =>
  Object.fromEntries(containerOf(objects).env.map(({ name, value, valueFrom }) => [name, value ?? valueFrom]));

// Values, then the flags that follow the provider and the namespace.
const commands = {
  "aws discovers by templated tags": [
    { ...AWS, cloudConfigPath: "/c" },
    "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/prod",
    "--cloud-config=/c",
  ],
  "azure discovers by label": [
    { ...AWS, cloudProvider: "azure" },
    "--node-group-auto-discovery=label:cluster-autoscaler-enabled=true,cluster-autoscaler-name=prod",
  ],
  "gce discovers by prefix": [
    { cloudProvider: "gce", autoscalingGroupsnamePrefix: [GROUP] },
    "--node-group-auto-discovery=mig:namePrefix=a,min=0,max=1000000",
  ],
  "clusterapi discovers by the parts that are set": [
    { cloudProvider: "clusterapi", autoDiscovery: { namespace: "n", labels: [{ a: "b" }, { c: 1 }] } },
    "--node-group-auto-discovery=clusterapi:namespace=n,a=b,c=1",
  ],
  "rancher needs no group": [{ cloudProvider: "rancher", cloudConfigPath: "/c" }, "--cloud-config=/c"],
  "extra flags repeat, keep large numbers and stay text": [
    {
      extraArgs: { nodes_1: "1:2:a: #b", nodes_2: "0:1:c", "max-nodes-total": 1_000_000, profiling: null },
      customArgs: ["--cluster-name=x"],
    },
    "--max-nodes-total=1000000",
    "--nodes=1:2:a: #b",
    "--nodes=0:1:c",
    "--profiling",
    "--cluster-name=x",
  ],
  "Bellows's own values become its flags": [
    {
      autoscalingGroups: [GROUP],
      consolidate: { enabled: true, minSaving: 0, minNodeAge: "1h", maxNodes: 2 },
      dryRun: true,
      dashboardAddress: "127.0.0.1:8086",
    },
    "--nodes=0:1000000:a",
    "--consolidate",
    "--consolidate-max-nodes=2",
    "--consolidate-min-node-age=1h",
    "--consolidate-min-saving=0",
    "--dry-run",
    "--dashboard-address=127.0.0.1:8086",
  ],
};

const behaviours = {
  "names and the selector are those of Cluster Autoscaler's chart, and stale keys pass": [
    { autoDiscovery: { clusterName: "prod", enabled: true }, sslCertPath: "/x", podLabels: { team: "a" } },
    (objects) => {
      assert.deepEqual(new Set(objects.map(({ metadata }) => metadata.name)), new Set(["ca-aws-cluster-autoscaler"]));
      assert.deepEqual(objectOf(objects, "Deployment").spec.selector.matchLabels, {
        "app.kubernetes.io/instance": "ca",
        "app.kubernetes.io/name": "aws-cluster-autoscaler",
        team: "a",
      });
      assert.equal(containerOf(objects).name, "aws-cluster-autoscaler");
      assert.equal(containerOf(objects).securityContext.readOnlyRootFilesystem, true);
    },
  ],
  "a name that equals the release is not doubled": [
    { ...AWS, nameOverride: "ca" },
    (objects) => assert.equal(podOf(objects).serviceAccountName, "ca"),
  ],
  "the roles hold the rules of the one source": [
    AWS,
    (objects) => {
      assert.deepEqual(objectOf(objects, "ClusterRole").rules, CLUSTER_ROLE_RULES);
      assert.deepEqual(objectOf(objects, "Role").rules, ROLE_RULES);
    },
  ],
  "without cluster scope, the Role takes the lease, Cluster API and the extras": [
    {
      ...CLUSTER_API,
      clusterAPIMode: "kubeconfig-incluster",
      clusterAPIKubeconfigSecret: "workload",
      rbac: { clusterScoped: false, extras: ["machineTemplates"] },
    },
    (objects) => {
      assert.equal(objectOf(objects, "ClusterRole"), undefined);
      const want = [...RULES.status, ...RULES.lease, ...RULES.clusterApi, ...EXTRA_RULES.machineTemplates];
      assert.deepEqual(objectOf(objects, "Role").rules, want);
      const flags = parseFlags(containerOf(objects).command.slice(1));
      assert.deepEqual([flags.namespace, flags.kubeconfig], ["kube-system", "/etc/kubernetes/value"]);
      assert.ok(flags["clusterapi-cloud-config-authoritative"]);
      assert.equal(containerOf(objects).volumeMounts[0].mountPath, "/etc/kubernetes");
    },
  ],
  "a dry run can only read": [
    { ...CLUSTER_API, dryRun: true },
    (objects) => {
      const verbs = objects.flatMap(({ rules = [] }) => rules).flatMap((rule) => rule.verbs);
      assert.deepEqual(new Set(verbs), new Set(["get", "list", "watch"]));
    },
  ],
  "credentials reach the container only through the Secret": [
    { ...AWS, cloudProvider: "azure", azureClientSecret: "hush", extraEnv: { N: 2_000_000, Q: '"\n' } },
    (objects) => {
      const { ARM_CLIENT_SECRET, N, Q } = envOf(objects);
      assert.deepEqual(ARM_CLIENT_SECRET.secretKeyRef, { name: "ca-azure-cluster-autoscaler", key: "ClientSecret" });
      assert.deepEqual([atob(objectOf(objects, "Secret").data.ClientSecret), N, Q], ["hush", "2000000", '"\n']);
      assert.doesNotMatch(JSON.stringify(objects), /hush/);
    },
  ],
  "the interruption queue becomes a flag": [
    { ...AWS, awsInterruptionQueue: "prod" },
    (objects) => assert.ok(containerOf(objects).command.includes("--aws-interruption-queue=prod")),
  ],
  "an existing Secret replaces the chart's": [
    { ...AWS, awsRegion: "r", awsAccessKeyID: "a", awsSecretAccessKey: "b", secretKeyRefNameOverride: "mine" },
    (objects) => {
      assert.equal(objectOf(objects, "Secret"), undefined);
      assert.deepEqual(envOf(objects).AWS_ACCESS_KEY_ID.secretKeyRef, { name: "mine", key: "AwsAccessKeyId" });
    },
  ],
  "the scheduler's configuration is a mounted ConfigMap that Bellows reads": [
    { ...AWS, schedulerConfig: { profiles: [{ schedulerName: "mine" }] } },
    (objects) => {
      const { metadata, data } = objectOf(objects, "ConfigMap");
      const { command, volumeMounts } = containerOf(objects);
      assert.equal(parseSchedulerConfig(data["config.yaml"], "config")[0].schedulerName, "mine");
      assert.equal(podOf(objects).volumes[0].configMap.name, metadata.name);
      assert.equal(parseFlags(command.slice(1))["scheduler-config-file"], `${volumeMounts[0].mountPath}/config.yaml`);
      assert.ok(objectOf(objects, "Deployment").spec.template.metadata.annotations["checksum/scheduler-config"]);
    },
  ],
  "the policy is a mounted ConfigMap that Bellows reads": [
    { ...AWS, policy: { headroom: [{ name: "a", slot: { cpu: 1 }, slots: 2, windows: [{ start: "18:00" }] }] } },
    (objects) => {
      const { metadata, data } = objectOf(objects, "ConfigMap");
      const { command, volumeMounts } = containerOf(objects);
      assert.equal(parsePolicy(data["policy.yaml"], "policy").headroom[0].windows[0].startMinute, 1080);
      assert.equal(podOf(objects).volumes[0].configMap.name, metadata.name);
      assert.equal(parseFlags(command.slice(1))["policy-file"], `${volumeMounts[0].mountPath}/policy.yaml`);
    },
  ],
  "availability sets get their deployment's name and parameters": [
    valuesIn("docs/deploy/helm.md").find(({ azureVMType }) => azureVMType),
    (objects) => {
      const [{ mountPath }, { secret }] = [containerOf(objects).volumeMounts[0], podOf(objects).volumes[0]];
      assert.equal(atob(objectOf(objects, "Secret").data.VMType), "standard");
      assert.equal(envOf(objects).ARM_DEPLOYMENT, "my-first-deployment");
      assert.equal(`${mountPath}/${secret.items[0].path}`, "/var/lib/azure/azuredeploy.parameters.json");
    },
  ],
  "priorities keep their numbers as keys": [
    { ...AWS, extraArgs: { expander: "priority,random" }, expanderPriorities: { 10: [".*"] } },
    (objects) => assert.equal(objectOf(objects, "ConfigMap").data.priorities, '10: [".*"]'),
  ],
  "the optional objects render, and a budget with a selector keeps its bound": [
    {
      ...AWS,
      serviceMonitor: { enabled: true },
      prometheusRule: { enabled: true, rules: [{ alert: "{{ .Release.Name }}" }] },
      vpa: { enabled: true },
      podDisruptionBudget: { selector: { a: "b" } },
      extraObjects: [
        { apiVersion: "v1", kind: "Pod", metadata: { name: '{{ include "cluster-autoscaler.name" . }}' } },
      ],
    },
    (objects) => {
      const specOf = (kind) => objectOf(objects, kind).spec;
      assert.deepEqual(specOf("ServiceMonitor").endpoints, [{ port: "http", interval: "10s", path: "/metrics" }]);
      assert.deepEqual(specOf("PrometheusRule").groups[0].rules, [{ alert: "ca" }]);
      assert.equal(specOf("VerticalPodAutoscaler").targetRef.name, "ca-aws-cluster-autoscaler");
      assert.deepEqual(specOf("PodDisruptionBudget"), { selector: { matchLabels: { a: "b" } }, maxUnavailable: 1 });
      assert.ok(objectOf(objects, "Pod", "aws-cluster-autoscaler"));
    },
  ],
};

const refusals = {
  "no group": [{}, /No node group is configured/],
  "discovery that the provider lacks": [{ ...AWS, cloudProvider: "oci" }, /No node group is configured/],
  "a group with no maximum": [
    { autoscalingGroups: [GROUP, { name: "b", minSize: 0 }] },
    /autoscalingGroups\[1\] needs/,
  ],
  "an unknown provider": [{ ...AWS, cloudProvider: "kwok" }, new RegExp(`one of ${PROVIDER_NAMES.join(", ")}\n`)],
  "an unknown mode": [{ ...CLUSTER_API, clusterAPIMode: "x" }, /clusterAPIMode: "x" is not one of/],
  "a budget with both bounds": [{ ...AWS, podDisruptionBudget: { minAvailable: 1 } }, /not both/],
  "gRPC settings for another provider": [
    { ...AWS, externalGrpc: { address: ":1" } },
    /needs cloudProvider: externalgrpc/,
  ],
  "gRPC settings with no address": [{ cloudProvider: "externalgrpc", externalGrpc: { cert: "a" } }, /needs an address/],
  "a misspelt policy": [{ ...AWS, policy: { disruption: { pause: true } } }, /policy.disruption[^]*pause/],
};

test("the chart renders", { concurrency: 2 }, async (t) => {
  const helm = await helmOrSkip(t);
  if (!helm) return;
  const template = (values, chart = CHART) => helm(["template", "ca", chart], values);
  const render = async (values, chart) => documentsIn(await template(values, chart));

  await Promise.all([
    ...Object.entries(commands).map(([name, [values, ...flags]]) =>
      t.test(name, async () => {
        const extraArgs = { ...NO_DEFAULT_FLAGS, ...values.extraArgs };
        const [program, ...args] = containerOf(await render({ ...values, extraArgs })).command;
        assert.deepEqual([program, ...args.slice(2)], ["./cluster-autoscaler", ...flags]);
        assert.doesNotThrow(() => parseFlags(args));
      }),
    ),
    ...Object.entries(behaviours).map(([name, [values, check]]) =>
      t.test(name, async () => check(await render(values))),
    ),
    ...Object.entries(refusals).map(([name, [values, message]]) =>
      t.test(`${name} is refused`, () => assert.rejects(template(values), message)),
    ),
    t.test("the budget has a version that the cluster serves, and a cluster before 1.20 is refused", async () => {
      const on = (version, values) =>
        helm(["template", "ca", CHART, `--kube-version=${version}`], { ...AWS, ...values });
      const budgetOn = async (...args) => objectOf(documentsIn(await on(...args)), "PodDisruptionBudget").apiVersion;
      assert.equal(await budgetOn("v1.20.15-eks-1"), "policy/v1beta1");
      assert.equal(await budgetOn("v1.21.0-gke.1"), "policy/v1");
      assert.equal(await budgetOn("v1.20.0", { kubeTargetVersionOverride: "1.30.0" }), "policy/v1");
      await assert.rejects(on("v1.19.16"), /requires kubeVersion: >=1.20/);
    }),
    t.test(
      "the values for other clouds put the wrapper where Bellows will call it, and keep secrets to it",
      async () => {
        const [common, ...clouds] = valuesIn("docs/providers/other-clouds.md");
        assert.equal(clouds.length, 2);
        for (const cloud of clouds) {
          const objects = await render({ ...common, ...cloud });
          const {
            containers: [own, wrapper],
            volumes,
          } = podOf(objects);
          const volumeOf = (mount) => volumes.find(({ name }) => name === mount.name);
          assert.deepEqual(wrapper, cloud.extraContainers[0]);
          assert.ok((wrapper.volumeMounts ?? []).every(volumeOf));
          assert.doesNotMatch(JSON.stringify([own, own.volumeMounts.map(volumeOf)]), /secret/i);

          const flags = parseFlags(own.command.slice(1));
          const { dir, base } = path.parse(flags["cloud-config"]);
          const { configMap } = volumeOf(own.volumeMounts.find(({ mountPath }) => mountPath === dir));
          const file = scratchFile(base, objectOf(objects, "ConfigMap", configMap.name).data[base]);
          const { address, timeoutMs } = await readConfig(file, recordingLog());
          assert.deepEqual([flags["cloud-provider"], address.host, timeoutMs], ["externalgrpc", "127.0.0.1", 360_000]);
          assert.ok(wrapper.args.includes(`--address=${address.authority}`));
        }
      },
    ),
    t.test("a change to the gRPC settings, which are read at start, replaces the pod", async () => {
      const podWith = async (address) => {
        const values = { cloudProvider: "externalgrpc", externalGrpc: { address }, podAnnotations: { a: "b" } };
        return objectOf(await render(values), "Deployment").spec.template.metadata.annotations;
      };
      const [first, second] = [await podWith(":1"), await podWith(":2")];
      assert.notDeepEqual(first, second);
      assert.equal(first.a, "b");
    }),
    t.test("it passes a strict lint", async () => {
      assert.match(await helm(["lint", "--strict", CHART], AWS), / 0 chart\(s\) failed/);
    }),
    t.test("Cluster Autoscaler's image, or only its tag, gets a warning", async () => {
      for (const image of [{ tag: "v1.34.0" }, { repository: "r.example/cluster-autoscaler" }]) {
        assert.match(await template({ ...AWS, image }), /WARNING: the values still pin/);
      }
      assert.doesNotMatch(await template(AWS), /WARNING/);
    }),
    t.test("it works as a subchart under the former name", async () => {
      const { dir, remove } = temporaryFolder("parent");
      t.after(remove);
      const dependencies = [{ name: "bellows", alias: "cluster-autoscaler", version: "*" }];
      fs.cpSync(CHART, `${dir}/charts/bellows`, { recursive: true });
      fs.writeFileSync(
        `${dir}/Chart.yaml`,
        JSON.stringify({ apiVersion: "v2", name: "p", version: "1.0.0", dependencies }),
      );
      const objects = await render({ "cluster-autoscaler": { ...AWS, enabled: true } }, dir);
      assert.ok(objectOf(objects, "Deployment", "ca-aws-cluster-autoscaler"));
    }),
  ]);
});
