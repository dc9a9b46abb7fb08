// Writes the files that are derived from src. After a change there, run: node --import tsx deploy/generate.ts
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { stringify } from "yaml";
import { CLUSTER_ROLE_RULES, EXTRA_RULES, ROLE_RULES, RULES } from "../src/manifests/rbac.ts";
import { policyJsonSchema } from "../src/policy/definition.ts";

const SCHEMA = "schema/policy.schema.json";

function writeRules(path, rules) {
  const header = "# Written by deploy/generate.ts from src/manifests/rbac.ts. Edit that file, not this one.\n";
  writeFileSync(path, header + stringify(rules, { aliasDuplicateObjects: false, collectionStyle: "block" }));
}

process.chdir(`${import.meta.dirname}/..`);
writeRules("deploy/helm/files/rbac.yaml", { ...RULES, extras: EXTRA_RULES });
writeRules("deploy/puppet/files/rbac.yaml", { clusterRole: CLUSTER_ROLE_RULES, role: ROLE_RULES });
writeFileSync(SCHEMA, JSON.stringify(policyJsonSchema(), null, 2));
execFileSync("node_modules/.bin/biome", ["format", "--write", SCHEMA]);
