// The state of an AWS account, in the field names of its APIs, with Auto Scaling's habits.

export const REGION = "eu-west-1";

export class AwsError extends Error {
  constructor(code, message, status = 400) {
    super(message);
    this.code = code;
    this.status = status;
  }
}

export const NO_CAPACITY =
  "We currently do not have sufficient m5.xlarge capacity in the Availability Zone you requested (eu-west-1a). " +
  "Launching EC2 instance failed.";

export const INSTANCE_TYPES = {
  "t3.large": { vcpus: 2, gib: 8, price: 0.0912 },
  "m5.large": { vcpus: 2, gib: 8, price: 0.107 },
  "m5.xlarge": { vcpus: 4, gib: 16, price: 0.214, spot: 0.08 },
  "m5a.xlarge": { vcpus: 4, gib: 16, price: 0.192, offered: false },
  "c5.4xlarge": { vcpus: 16, gib: 32, price: 0.768, spot: 0.3 },
  "r5.2xlarge": { vcpus: 8, gib: 64, price: 0.564, offered: false },
  "m6g.xlarge": { vcpus: 4, gib: 16, price: 0.172, arch: "arm64" },
  "mac2.metal": { vcpus: 8, gib: 16, price: 0.7, arch: "arm64_mac" },
  "g5.12xlarge": { vcpus: 48, gib: 192, price: 6.3, gpus: 4 },
};

const counts = ({ LifecycleState }) => /^(Pending|InService)/.test(LifecycleState);
const overridesOf = (group) => group.MixedInstancesPolicy?.LaunchTemplate.Overrides ?? [];

/** An instance of a group that counts vCPUs or memory does not state its weight. */
function weightOf(group, { InstanceType, WeightedCapacity = 1 }) {
  const { vcpus, gib } = INSTANCE_TYPES[InstanceType] ?? {};
  return { vcpu: vcpus, "memory-mib": gib * 1024 }[group.DesiredCapacityType] ?? Number(WeightedCapacity);
}

export const typesMeeting = ({ VCpuCount: { Min, Max = Infinity } }, wanted = "x86_64") =>
  Object.entries(INSTANCE_TYPES).flatMap(([name, { vcpus, arch = "x86_64" }]) =>
    arch === wanted && vcpus >= Min && vcpus <= Max ? [name] : [],
  );

export class AwsAccount {
  groups = new Map();
  /** By name: the versions, oldest first. */
  launchTemplates = new Map();
  /** By name. Without one, the first version is the default. */
  defaultVersions = new Map();
  /** By group: the status of its latest instance refresh. */
  refreshes = new Map();
  launchConfigurations = new Map();
  images = new Map();
  /** Image ids, by the name of a Systems Manager parameter. */
  parameters = new Map();
  nodegroups = new Map();
  /** By group: the types of its next launches. Without one, a group launches the last type that it allows. */
  picks = new Map();
  /** By group, newest first. */
  activities = new Map();
  /** By group: the message with which its launches fail. */
  failures = new Map();
  /** Instances that AWS itself chose to end because a size was lowered. */
  victims = [];
  #frozen;
  #serial = 0;
  #now;

  constructor(now = Date.now) {
    this.#now = now;
  }

  /** `launch` is the data of a launch template made for the group, or null for none. */
  addGroup(name, { min = 0, max = 10, size = 0, zone = `${REGION}a`, tags = {}, launch = {}, picks, ...fields } = {}) {
    if (picks) this.picks.set(name, [...picks]);
    if (launch) this.launchTemplates.set(name, [{ instanceType: "m5.xlarge", ...launch }]);
    const group = {
      AutoScalingGroupName: name,
      MinSize: min,
      MaxSize: max,
      DesiredCapacity: size,
      AvailabilityZones: [zone],
      VPCZoneIdentifier: `subnet-${zone}`,
      Instances: [],
      Tags: Object.entries(tags).map(([Key, Value]) => ({ Key, Value, PropagateAtLaunch: true })),
      ...(launch && !fields.MixedInstancesPolicy && { LaunchTemplate: { LaunchTemplateName: name } }),
      ...fields,
    };
    this.groups.set(name, group);
    this.#converge(group);
    return group;
  }

  group(name) {
    const group = this.groups.get(name);
    if (!group) throw new AwsError("ValidationError", `AutoScalingGroup name not found - ${name}`);
    return group;
  }

  versionOf({ LaunchTemplateName: name, Version = "$Default" }) {
    const aliases = { $Default: this.defaultVersions.get(name) ?? 1, $Latest: this.launchTemplates.get(name)?.length };
    return aliases[Version] ?? Number(Version);
  }

  /** Adds a version that is like the last, makes it the default, and returns its number. */
  addVersion(name) {
    const versions = this.launchTemplates.get(name);
    this.defaultVersions.set(name, versions.push(versions.at(-1)));
    return versions.length;
  }

  /** The group keeps its template until the refresh has ended, so the new instance is the one that differs. */
  startRefresh(name) {
    const group = this.group(name);
    const Version = String(this.launchTemplates.get(name).push({ instanceType: "m5.xlarge" }));
    this.refreshes.set(name, "InProgress");
    this.machines(name)[0].LifecycleState = "Terminating";
    this.#converge(group);
    group.Instances.at(-1).LaunchTemplate = { LaunchTemplateName: name, Version };
    this.activities.get(name)[0].Cause = "An instance was launched in response to an instance refresh.";
  }

  machines(name) {
    return this.group(name).Instances.filter(counts);
  }

  /** What reads show. */
  visibleGroups() {
    return this.#frozen ?? [...this.groups.values()];
  }

  freezeReads() {
    this.#frozen = structuredClone([...this.groups.values()]);
  }

  thaw() {
    this.#frozen = undefined;
  }

  setDesired(name, desired) {
    const group = this.group(name);
    if (desired < group.MinSize || desired > group.MaxSize) {
      throw new AwsError("ValidationError", `New SetDesiredCapacity value ${desired} is outside the group's bounds.`);
    }
    group.DesiredCapacity = desired;
    for (const oldest of this.machines(name)) {
      if (this.#units(group) - weightOf(group, oldest) < desired) continue;
      oldest.LifecycleState = "Terminating";
      this.victims.push(oldest.InstanceId);
    }
  }

  /** A second call for an instance that is still listed lowers the size again. */
  terminate(id, decrement) {
    const group = [...this.groups.values()].find(({ Instances }) => Instances.some((each) => each.InstanceId === id));
    if (!group) throw new AwsError("ValidationError", "Instance Id not found - No managed instance found");
    const instance = group.Instances.find((each) => each.InstanceId === id);
    const desired = group.DesiredCapacity - (decrement ? weightOf(group, instance) : 0);
    if (desired < group.MinSize) throw new AwsError("ValidationError", "This would violate the group's min size.");
    group.DesiredCapacity = desired;
    instance.LifecycleState = "Terminating:Wait";
  }

  /** `route` is "into warm pool" or "from warm pool". */
  logLaunch(name, StatusCode, { instanceId, message, route, atMs = this.#now() } = {}) {
    const subject = instanceId ? `: ${instanceId}` : message ? `.  Status Reason: ${message}` : "";
    const activity = {
      ActivityId: `activity-${++this.#serial}`,
      AutoScalingGroupName: name,
      Description: `Launching a new EC2 instance${route ? ` ${route}` : ""}${subject}`,
      StartTime: new Date(atMs).toISOString(),
      StatusCode,
      StatusMessage: message,
    };
    this.activities.set(name, [activity, ...(this.activities.get(name) ?? [])]);
  }

  /** Terminated instances go, and the missing ones launch or fail to. */
  settle() {
    for (const group of this.groups.values()) this.#converge(group);
  }

  #units(group) {
    return group.Instances.filter(counts).reduce((units, instance) => units + weightOf(group, instance), 0);
  }

  #nextMachine(group) {
    const name = group.AutoScalingGroupName;
    const allowed = overridesOf(group).flatMap((override) =>
      override.InstanceRequirements
        ? typesMeeting(override.InstanceRequirements).map((InstanceType) => ({ InstanceType }))
        : [override],
    );
    const pick = this.picks.get(name)?.shift();
    const {
      InstanceType = this.launchTemplates.get(name)?.[0].instanceType,
      WeightedCapacity,
      LaunchTemplateSpecification: own,
    } = allowed.findLast((each) => !pick || each.InstanceType === pick) ?? {};
    const zones = group.AvailabilityZones;
    const template =
      own ?? group.MixedInstancesPolicy?.LaunchTemplate.LaunchTemplateSpecification ?? group.LaunchTemplate;
    const origin = template
      ? { LaunchTemplate: { ...template, Version: String(this.versionOf(template)) } }
      : { LaunchConfigurationName: group.LaunchConfigurationName };
    return {
      ...origin,
      InstanceType,
      WeightedCapacity,
      AvailabilityZone: zones.at(-1 - (group.Instances.length % zones.length)),
    };
  }

  #converge(group) {
    const name = group.AutoScalingGroupName;
    group.Instances = group.Instances.filter(({ LifecycleState }) => !LifecycleState.startsWith("Terminating"));
    for (const instance of group.Instances.filter(counts)) instance.LifecycleState = "InService";
    while (this.#units(group) < group.DesiredCapacity) {
      if (this.failures.has(name)) return this.logLaunch(name, "Failed", { message: this.failures.get(name) });
      const instanceId = `i-${(++this.#serial).toString(16).padStart(17, "0")}`;
      group.Instances.push({ InstanceId: instanceId, ...this.#nextMachine(group), LifecycleState: "InService" });
      this.logLaunch(name, "Successful", { instanceId });
    }
  }
}
