// The files that are derived from src. After a change there, run: node --import tsx deploy/generate.ts
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { stringify } from "yaml";
import { CLUSTER_ROLE_RULES, EXTRA_RULES, ROLE_RULES, RULES } from "../src/manifests/rbac.ts";
import { policyJsonSchema } from "../src/policy/definition.ts";

const HEADER = "# Written by deploy/generate.ts from src/manifests/rbac.ts. Edit that file, not this one.\n";

const { $schema, ...policy } = policyJsonSchema();

export const DERIVED_FILES = {
  "schema/policy.schema.json": { $schema, ...policy },
  // Only the policy is checked: values files written for Cluster Autoscaler's chart carry keys that nothing reads.
  "deploy/helm/values.schema.json": {
    $schema,
    properties: { policy: { ...policy, type: ["object", "string", "null"], required: [] } },
  },
  "deploy/helm/files/rbac.yaml": { ...RULES, extras: EXTRA_RULES },
  "deploy/puppet/data/rbac.yaml": {
    "bellows::cluster_role_rules": CLUSTER_ROLE_RULES,
    "bellows::role_rules": ROLE_RULES,
  },
};

if (process.argv[1] === import.meta.filename) {
  process.chdir(`${import.meta.dirname}/..`);
  for (const [path, content] of Object.entries(DERIVED_FILES)) {
    const isJson = path.endsWith(".json");
    writeFileSync(
      path,
      isJson ? JSON.stringify(content) : HEADER + stringify(content, { aliasDuplicateObjects: false }),
    );
    execFileSync("node_modules/.bin/biome", ["format", "--write", "--no-errors-on-unmatched", path]);
  }
}
