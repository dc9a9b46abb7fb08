// A cluster's template in the manner of AKS Engine, and as much of Resource Manager's language as it takes.
export const NAME_SUFFIX = "31415926";
export const CLUSTER_KEY = "throwaway-cluster-key";

const VM = "Microsoft.Compute/virtualMachines";
const NIC = "Microsoft.Network/networkInterfaces";
const SUBNET = "[concat('Microsoft.Network/virtualNetworks/', 'vnet')]";

export const prefixOf = (pool: string, { windows = false } = {}) =>
  windows ? `${NAME_SUFFIX.slice(0, 4)}k8s01` : `k8s-${pool}-${NAME_SUFFIX}-`;

function resourcesOf(pool: string, { windows = false, tags = {} }) {
  const number = `copyIndex(variables('${pool}Offset'))`;
  const machine = `variables('${pool}VMNamePrefix'), ${number}`;
  const nic = `variables('${pool}VMNamePrefix'), 'nic-', ${number}`;
  const copy = { name: "vmLoopNode", count: `[sub(variables('${pool}Count'), variables('${pool}Offset'))]` };
  const resourceNameSuffix = windows ? NAME_SUFFIX.slice(0, 5) : "[parameters('nameSuffix')]";
  return [
    { type: NIC, name: `[concat(${nic})]`, copy, dependsOn: [SUBNET] },
    { type: "Microsoft.Compute/availabilitySets", name: `${pool}-set` },
    {
      type: VM,
      name: `[concat(${machine})]`,
      copy,
      dependsOn: [`[concat('${NIC}/', ${nic})]`, `Microsoft.Compute/availabilitySets/${pool}-set`],
      tags: { poolName: pool, resourceNameSuffix, ...tags },
      properties: {
        hardwareProfile: { vmSize: `[parameters('${pool}VMSize')]` },
        osProfile: windows ? { windowsConfiguration: {} } : { linuxConfiguration: {} },
        storageProfile: { osDisk: { createOption: "FromImage", diskSizeGB: 64 } },
      },
    },
    {
      type: `${VM}/extensions`,
      name: `[concat(${machine}, '/cse')]`,
      copy,
      dependsOn: [`[concat('${VM}/', ${machine})]`],
    },
  ];
}

export function clusterTemplate(pools: Map<string, object>) {
  const template = {
    parameters: {
      nameSuffix: { type: "string", defaultValue: NAME_SUFFIX },
      location: { type: "string", defaultValue: "" },
      caPrivateKey: { type: "securestring" },
    },
    variables: {},
    resources: [
      { type: "Microsoft.Network/routeTables", name: "routes" },
      { type: "Microsoft.Network/virtualNetworks", name: "vnet", dependsOn: ["Microsoft.Network/routeTables/routes"] },
    ] as object[],
    outputs: { routes: { type: "string", value: "[reference('routes')]" } },
  };
  const allowedValues = Array.from({ length: 101 }, (_, index) => index);
  for (const [pool, spec] of pools) {
    Object.assign(template.parameters, {
      [`${pool}Count`]: { type: "int", allowedValues },
      [`${pool}Offset`]: { type: "int", allowedValues, defaultValue: 0 },
      [`${pool}VMSize`]: { type: "string" },
    });
    Object.assign(template.variables, {
      [`${pool}Count`]: `[parameters('${pool}Count')]`,
      [`${pool}Offset`]: `[parameters('${pool}Offset')]`,
      [`${pool}VMNamePrefix`]: prefixOf(pool, spec),
    });
    template.resources.push(...resourcesOf(pool, spec));
  }
  return template;
}

/** The resources that a deployment makes. Like Resource Manager, it throws for what the template does not allow. */
export function expand({ template, parameters }) {
  const values = {};
  for (const name of Object.keys(parameters)) if (!template.parameters[name]) throw new Error(`no parameter ${name}`);
  for (const [name, { type, defaultValue, allowedValues }] of Object.entries<any>(template.parameters)) {
    const value = parameters[name]?.value ?? defaultValue;
    const fits = typeof value === (type === "int" ? "number" : "string") && (allowedValues?.includes(value) ?? true);
    if (!fits) throw new Error(`the value of parameter ${name} is not allowed`);
    values[name] = value;
  }

  function evaluate(text, index = 0) {
    if (typeof text !== "string" || !text.startsWith("[")) return text;
    const tokens = text.slice(1, -1).match(/'[^']*'|\w+\(|\)/g) ?? [];
    const functions = {
      parameters: (name) => values[name],
      variables: (name) => evaluate(template.variables[name]),
      concat: (...parts) => parts.join(""),
      copyIndex: (offset) => index + offset,
      sub: (a, b) => a - b,
      reference: (name) => template.resources.find((each) => each.name === name).name,
    };
    function term() {
      const token = tokens.shift()!;
      if (token.startsWith("'")) return token.slice(1, -1);
      const operands = [];
      while (tokens[0] !== ")") operands.push(term());
      tokens.shift();
      return functions[token.slice(0, -1)](...operands);
    }
    return term();
  }

  for (const { value } of Object.values<any>(template.outputs ?? {})) evaluate(value);
  const made = template.resources.flatMap((resource) =>
    Array.from({ length: evaluate(resource.copy?.count ?? 1) }, (_, index) =>
      JSON.parse(JSON.stringify(resource), (_key, value) => evaluate(value, index)),
    ),
  );
  const ids = new Set(made.map(({ type, name }) => `${type}/${name}`));
  const missing = made.flatMap(({ dependsOn = [] }) => dependsOn).find((id) => !ids.has(id));
  if (missing) throw new Error(`the resource ${missing} is not defined in the template`);
  return made;
}
