import {
  AzureCliCredential,
  ClientCertificateCredential,
  ClientSecretCredential,
  ManagedIdentityCredential,
  type TokenCredential,
  WorkloadIdentityCredential,
} from "@azure/identity";
import { readCertificate } from "./certificate.ts";
import type { AzureConfig } from "./config.ts";
import type { Settings } from "./settings.ts";

function managedIdentity(settings: Settings): TokenCredential {
  const id = settings.text("assignedIdentity");
  if (!id) return new ManagedIdentityCredential();
  return id.startsWith("/")
    ? new ManagedIdentityCredential({ resourceId: id })
    : new ManagedIdentityCredential({ clientId: id });
}

/** The one credential that the settings name. No chain of guesses is tried. */
export async function authenticate(settings: Settings, config: AzureConfig): Promise<TokenCredential> {
  const managed = settings.isOn("managedIdentity");
  if (managed && settings.isOn("workloadIdentity")) {
    throw settings.fault("managedIdentity", `cannot be on together with ${settings.where("workloadIdentity")}`);
  }
  // The variable comes from the workload identity webhook, and wins over every other setting.
  const workload = settings.isOn("workloadIdentity") || settings.isInEnvironment("tokenFile");
  if (managed && !workload) return managedIdentity(settings);
  const method = settings.text("authMethod")?.toLowerCase() ?? "principal";
  if (method === "cli" && !workload) return new AzureCliCredential();
  if (method !== "principal" && method !== "cli")
    throw settings.fault("authMethod", `"${method}" is neither principal nor cli`);

  const purpose = workload ? "for a workload identity" : "for a service principal";
  const [tenantId, clientId] = [settings.required("tenantId", purpose), settings.required("clientId", purpose)];
  if (!/^[a-z\d.-]+$/i.test(tenantId)) throw settings.fault("tenantId", `"${tenantId}" is neither an id nor a domain`);
  // Discovery would ask the public cloud to vouch for the authority, which a closed network cannot reach.
  const options = { ...config.transport, authorityHost: config.authorityHost, disableInstanceDiscovery: true };
  if (workload) {
    const tokenFilePath = settings.required("tokenFile", purpose);
    return new WorkloadIdentityCredential({ ...options, tenantId, clientId, tokenFilePath });
  }
  const secret = settings.text("clientSecret");
  if (secret) return new ClientSecretCredential(tenantId, clientId, secret, options);
  const path = settings.text("certificatePath");
  if (!path) throw settings.fault("clientSecret", "must be set, or a certificate, a managed or a workload identity");
  return new ClientCertificateCredential(tenantId, clientId, await readCertificate(settings, path), options);
}
