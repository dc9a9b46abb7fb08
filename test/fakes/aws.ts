// One loopback endpoint for Auto Scaling and STS (Query), EC2 (its own XML), EKS, Pricing and SQS (JSON), and credentials.
import { FakeServer, pageOf } from "../support/fake-server.ts";
import { AwsAccount, AwsError, INSTANCE_TYPES, REGION, typesMeeting } from "./aws-account.ts";
import { FakeQueue } from "./aws-sqs.ts";

const WRITES = /^(Set|Terminate|Create|Delete|Suspend)/;
const YUAN_PER_DOLLAR = 10;
const EC2_VERSION = "2016-11-15";

const escaped = (text) => String(text).replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);

function xml(value, itemTag) {
  if (Array.isArray(value)) return value.map((item) => `<${itemTag}>${xml(item, itemTag)}</${itemTag}>`).join("");
  if (typeof value !== "object") return escaped(value);
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return fields.map(([name, field]) => `<${name}>${xml(field, itemTag)}</${name}>`).join("");
}

/** Nests `Filters.member.1.Name=x` as `{ Filters: [{ Name: "x" }] }`. */
function parseForm(body) {
  const form = {};
  for (const [name, value] of new URLSearchParams(body)) {
    const steps = name.split(".").filter((step) => step !== "member");
    const keys = steps.map((step) => (/^\d+$/.test(step) ? Number(step) - 1 : step));
    const last = keys.length - 1;
    const parent = keys
      .slice(0, last)
      .reduce((at, key, i) => (at[key] ??= typeof keys[i + 1] === "number" ? [] : {}), form);
    parent[keys[last]] = value;
  }
  return form;
}

const hasTag = (group, { Name, Values }) =>
  group.Tags.some(({ Key, Value }) =>
    Name === "tag-key" ? Values.includes(Key) : Name === `tag:${Key}` && Values.includes(Value),
  );

const autoScalingActions = (account, fake) => ({
  DescribeAutoScalingGroups({ AutoScalingGroupNames: names, Filters: filters, MaxRecords = 50, NextToken }) {
    if (names?.length > MaxRecords)
      throw new AwsError("ValidationError", "The number of group names is over MaxRecords");
    const groups = account
      .visibleGroups()
      .filter((group) => !names?.length || names.includes(group.AutoScalingGroupName))
      .filter((group) => !filters?.length || filters.every((filter) => hasTag(group, filter)));
    const page = pageOf(groups, NextToken, Math.min(fake.pageSize, MaxRecords));
    return { AutoScalingGroups: page.items, NextToken: page.next };
  },
  DescribeScalingActivities({ AutoScalingGroupName, MaxRecords = 100 }) {
    fake.beforeActivities?.();
    return { Activities: (account.activities.get(AutoScalingGroupName) ?? []).slice(0, MaxRecords) };
  },
  DescribeInstanceRefreshes: ({ AutoScalingGroupName: name }) => ({
    InstanceRefreshes: account.refreshes.has(name) ? [{ Status: account.refreshes.get(name) }] : [],
  }),
  DescribeLaunchConfigurations: ({ LaunchConfigurationNames }) => ({
    LaunchConfigurations: LaunchConfigurationNames.flatMap((name) => account.launchConfigurations.get(name) ?? []),
  }),
  SetDesiredCapacity: (input) => account.setDesired(input.AutoScalingGroupName, Number(input.DesiredCapacity)),
  // Naming no process suspends them all.
  SuspendProcesses({ AutoScalingGroupName: name, ScalingProcesses }) {
    const added = (ScalingProcesses || ["Launch", "Terminate", "AZRebalance"]).map((ProcessName) => ({ ProcessName }));
    account.group(name).SuspendedProcesses = [...(account.group(name).SuspendedProcesses ?? []), ...added];
  },
  TerminateInstanceInAutoScalingGroup: (input) =>
    account.terminate(input.InstanceId, input.ShouldDecrementDesiredCapacity === "true"),
  CreateAutoScalingGroup({
    AutoScalingGroupName: name,
    MinSize,
    MaxSize,
    VPCZoneIdentifier,
    MixedInstancesPolicy,
    Tags,
  }) {
    if (account.groups.has(name)) throw new AwsError("AlreadyExists", "AutoScalingGroup by this name already exists");
    if (Tags.some(({ Key }) => Key.startsWith("aws:")))
      throw new AwsError("ValidationError", "aws: is a reserved prefix");
    account.addGroup(name, {
      min: Number(MinSize),
      max: Number(MaxSize),
      VPCZoneIdentifier,
      AvailabilityZones: VPCZoneIdentifier.replaceAll("subnet-", "").split(","),
      launch: null,
      MixedInstancesPolicy,
      Tags,
    });
  },
  DeleteAutoScalingGroup({ AutoScalingGroupName: name, ForceDelete }) {
    if (account.group(name).Instances.length > 0 && ForceDelete !== "true") {
      throw new AwsError("ResourceInUse", "You cannot delete an AutoScalingGroup while there are instances in it.");
    }
    account.groups.delete(name);
  },
});

const describeType = ([instanceType, { vcpus, gib, arch = "x86_64", gpus }]) => ({
  instanceType,
  vCpuInfo: { defaultVCpus: vcpus },
  memoryInfo: { sizeInMiB: gib * 1024 },
  processorInfo: { supportedArchitectures: [arch] },
  gpuInfo: gpus && { gpus: [{ manufacturer: "NVIDIA", count: gpus }] },
});

/** China quotes in yuan, and not at the rate of exchange. */
const currencyOf = (region) => (region.startsWith("cn-") ? ["CNY", YUAN_PER_DOLLAR] : ["USD", 1]);

const ec2Actions = (account, fake, region, types = Object.entries(INSTANCE_TYPES)) => ({
  DescribeLaunchTemplateVersions({ LaunchTemplateName, LaunchTemplateVersion: [version], ResolveAlias }) {
    const versionNumber = account.versionOf({ LaunchTemplateName, Version: version });
    const launchTemplateData = account.launchTemplates.get(LaunchTemplateName)?.[versionNumber - 1];
    if (!launchTemplateData) throw new AwsError("InvalidLaunchTemplateName.NotFoundException", "It does not exist.");
    const [, parameter] = /^resolve:ssm:(.*)/.exec(ResolveAlias === "true" ? launchTemplateData.imageId : "") ?? [];
    const imageId = parameter ? account.parameters.get(parameter) : launchTemplateData.imageId;
    if (parameter && !imageId) throw new AwsError("SsmAccessDenied", "Access denied to SSM");
    return { launchTemplateVersionSet: [{ versionNumber, launchTemplateData: { ...launchTemplateData, imageId } }] };
  },
  DescribeImages: ({ ImageId }) => ({ imagesSet: ImageId.flatMap((id) => account.images.get(id) ?? []) }),
  DescribeInstanceTypes({ Filter = [], NextToken }) {
    const names = Filter.find(({ Name }) => Name === "instance-type")?.Value;
    // EC2 filters each page after cutting it, so a page may be empty and yet have a successor.
    const page = pageOf(types, NextToken, fake.pageSize);
    const found = page.items.filter(([name]) => (names ? names.includes(name) : !name.endsWith(".metal")));
    return { instanceTypeSet: found.map(describeType), nextToken: page.next };
  },
  DescribeInstanceTypeOfferings: () => ({
    instanceTypeOfferingSet: types.flatMap(([instanceType, { offered = true }]) => (offered ? [{ instanceType }] : [])),
  }),
  GetInstanceTypesFromInstanceRequirements({ ArchitectureType: [arch], InstanceRequirements, NextToken }) {
    const page = pageOf(typesMeeting(InstanceRequirements, arch), NextToken, fake.pageSize);
    return { instanceTypeSet: page.items.map((instanceType) => ({ instanceType })), nextToken: page.next };
  },
  DescribeSpotPriceHistory: () => ({
    spotPriceHistorySet: types
      .filter(([, { spot }]) => spot)
      .flatMap(([instanceType, { spot }]) => [
        { instanceType, spotPrice: spot * currencyOf(region)[1], timestamp: "2025-02-02T00:00:00Z" },
        { instanceType, spotPrice: 2 * spot, timestamp: "2025-01-01T00:00:00Z" },
      ]),
  }),
});

/** Keys are good only in their own partition, and GovCloud has no price list. */
function products({ Filters, NextToken }, { pageSize, region }, signedFor) {
  const served = region.startsWith("cn-") ? "cn-northwest-1" : region.startsWith("us-gov-") ? undefined : "us-east-1";
  if (signedFor !== served) {
    throw new AwsError("UnrecognizedClientException", "The security token included in the request is invalid");
  }
  const [currency, rate] = currencyOf(region);
  const wanted = Object.fromEntries(Filters.map(({ Field, Value }) => [Field, Value]));
  const documents = Object.entries(INSTANCE_TYPES)
    .filter(([name]) => wanted.regionCode === region && (wanted.instanceType ?? name) === name)
    .flatMap(([instanceType, { price }]) =>
      [price, 0].map((dollars) => ({
        product: { attributes: { instanceType } },
        terms: {
          OnDemand: {
            term: { priceDimensions: { rate: { pricePerUnit: { [currency]: (dollars * rate).toFixed(10) } } } },
          },
        },
      })),
    );
  const page = pageOf(documents, NextToken, pageSize);
  return { PriceList: page.items.map((document) => JSON.stringify(document)), NextToken: page.next };
}

function errorReply({ code, message, status }, { headers, body, method }) {
  if (method === "GET" || headers["x-amz-target"]) {
    return { status, headers: { "x-amzn-errortype": code }, body: { __type: code, message } };
  }
  const Error = { Code: code, Message: message };
  const ec2 = parseForm(body).Version === EC2_VERSION;
  return { status, body: xml(ec2 ? { Response: { Errors: { Error } } } : { ErrorResponse: { Error } }) };
}

function refusal(kind, request) {
  const ec2 = request.body.includes(EC2_VERSION);
  const errors = {
    throttle: ec2 ? ["RequestLimitExceeded", "Request limit exceeded.", 503] : ["Throttling", "Rate exceeded", 400],
    deny: [ec2 ? "UnauthorizedOperation" : "AccessDenied", "You are not authorized to perform this operation.", 403],
    outage: request.body.includes("Action=SetDesiredCapacity")
      ? ["ResourceContention", "You already have a pending update to an Auto Scaling resource.", 500]
      : ["InternalFailure", "An internal error has occurred.", 500],
  };
  return errorReply(new AwsError(...errors[kind]), request);
}

/** The second version of the instance metadata service. */
function metadata({ url, headers }, issue) {
  if (url.pathname === "/latest/api/token") return "metadata-session";
  if (headers["x-aws-ec2-metadata-token"] !== "metadata-session") throw new Error("no session token");
  if (url.pathname === "/latest/meta-data/placement/region") return REGION;
  const role = url.pathname.replace("/latest/meta-data/iam/security-credentials/", "");
  return role ? issue(role) : "node-role";
}

function route(account, fake, request) {
  const { url, headers, body } = request;
  const answer = (operation, run, more) => ({
    operation,
    write: WRITES.test(operation),
    ...more,
    async run() {
      try {
        return { body: await run() };
      } catch (error) {
        if (error instanceof AwsError) return errorReply(error, request);
        throw error;
      }
    },
  });
  const issue = (token) => {
    fake.tokens.push(token);
    const Expiration = new Date(Date.now() + 3_600_000).toISOString();
    return { AccessKeyId: `KEY-FOR-${token}`, SecretAccessKey: "throwaway", SessionToken: "s", Token: "s", Expiration };
  };
  if (url.pathname === "/v1/credentials")
    return answer("PodIdentity", () => issue(headers.authorization), { exempt: true });
  if (url.pathname.startsWith("/latest/")) return answer("Metadata", () => metadata(request, issue), { exempt: true });
  const form = parseForm(body);
  const { Action } = form;
  const query = (result) => xml({ [`${Action}Response`]: { [`${Action}Result`]: result ?? {} } }, "member");
  if (Action === "AssumeRoleWithWebIdentity") {
    return answer(Action, () => query({ Credentials: issue(form.WebIdentityToken) }), { exempt: true });
  }

  const [, key, region, service] = /Credential=([^/]+)\/\d+\/([^/]+)\/([^/]+)\//.exec(headers.authorization);
  fake.signatures.add(`${key} ${region} ${service}`);
  const [, queueAction] = /^AmazonSQS\.(\w+)$/.exec(headers["x-amz-target"]) ?? [];
  if (queueAction) return answer(queueAction, () => fake.queue[queueAction](JSON.parse(body)));
  if (headers["x-amz-target"]) return answer("GetProducts", () => products(JSON.parse(body), fake, region));
  if (url.pathname.startsWith("/clusters/")) {
    return answer("DescribeNodegroup", () => {
      const nodegroup = account.nodegroups.get(url.pathname.split("/").at(-1));
      if (!nodegroup) throw new AwsError("ResourceNotFoundException", "No node group found", 404);
      return { nodegroup };
    });
  }
  const ec2 = form.Version === EC2_VERSION;
  const action = (ec2 ? ec2Actions : autoScalingActions)(account, fake, region)[Action];
  return (
    action && answer(Action, () => (ec2 ? xml({ [`${Action}Response`]: action(form) }, "item") : query(action(form))))
  );
}

/** The environment that points the provider at `url` and nowhere else. */
export const awsEnvironment = (url) => ({
  AWS_REGION: REGION,
  AWS_ENDPOINT_URL: url,
  AWS_ACCESS_KEY_ID: "test",
  AWS_SECRET_ACCESS_KEY: "throwaway",
  AWS_EC2_METADATA_DISABLED: "true",
});

export async function startAws({ clock, pageSize = 100, tls, region = REGION } = {}) {
  const account = new AwsAccount(clock && (() => clock.now()));
  /** `signatures` holds each "KEY REGION SERVICE" that signed a call, and `tokens` each that was traded for keys. */
  const fake = { account, pageSize, region, signatures: new Set(), tokens: [], beforeActivities: undefined };
  const server = await new FakeServer({ route: (request) => route(account, fake, request), refusal }).listen(tls);
  const { url, faults, surprises } = server;
  return Object.assign(fake, {
    url,
    queue: new FakeQueue(),
    faults,
    surprises,
    env: { ...awsEnvironment(url), AWS_REGION: region },
    close: () => server.close(),
  });
}
