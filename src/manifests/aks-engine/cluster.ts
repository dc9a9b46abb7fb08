/** What an API model says of the cluster as a whole. A cluster on which Bellows could not start is refused. */
import type { JsonPlace } from "../json-place.ts";

const OLDEST_MINOR = 20;

/** A model with no version gets AKS Engine's default, which in its last release is 1.23. */
export function checkKubernetesVersion(model: JsonPlace): void {
  for (const name of ["orchestratorRelease", "orchestratorVersion"]) {
    const place = model.field("properties").field("orchestratorProfile").field(name);
    const version = place.text();
    if (version === "") continue;
    const [, minor] = /^v?1\.(\d+)(\.\d.*)?$/.exec(version) ?? [];
    if (minor === undefined) place.fail(`must be a version of Kubernetes, not ${JSON.stringify(version)}`);
    if (Number(minor) < OLDEST_MINOR) {
      place.fail(`is ${version}, but Bellows needs Kubernetes 1.${OLDEST_MINOR} or later; upgrade the cluster first`);
    }
  }
}

/** The value of ARM_CLOUD. */
export function cloudOf(model: JsonPlace): string {
  const custom = model.field("properties").field("customCloudProfile");
  if (custom.present) custom.fail("Bellows does not support Azure Stack Hub or other custom clouds");
  const location = model.field("location").text().toLowerCase().replaceAll(" ", "");
  if (/^germany(central|northeast)$/.test(location)) {
    model.field("location").fail(`${location} is in the German cloud, which Bellows does not support`);
  }
  if (location.startsWith("china")) return "AzureChinaCloud";
  return /^us(gov|dod)/.test(location) ? "AzureUSGovernmentCloud" : "AzurePublicCloud";
}
