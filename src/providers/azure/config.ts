import { SECOND_MS } from "../../model/duration.ts";
import { messageOf } from "../../model/errors.ts";
import { readUserFile } from "../../ports/files.ts";
import { readMetadata } from "../shared/metadata.ts";
import type { Settings } from "./settings.ts";

interface Cloud {
  readonly name: string;
  readonly resourceManager: string;
  readonly authorityHost: string;
  readonly pricesUrl?: string;
  /** Sovereign clouds get new versions of the API late, so the SDK's own may be unknown there. */
  readonly apiVersion?: string;
}

export interface AzureConfig {
  readonly availabilitySets: boolean;
  readonly subscriptionId: string;
  readonly resourceGroup: string;
  readonly endpoint: string;
  /** What tokens are asked for. */
  readonly scope: string;
  readonly authorityHost: string;
  readonly apiVersion: string | undefined;
  readonly pricesUrl: string | undefined;
  readonly transport: { readonly tlsOptions?: { readonly ca: string; readonly allowPartialTrustChain: boolean } };
  readonly listMaxAgeMs: number;
  readonly membersMaxAgeMs: number;
  readonly forceDelete: boolean;
  readonly etags: boolean;
  readonly fastDelete: boolean;
  readonly scriptErrors: boolean;
  readonly predictLabels: boolean;
}

const RETAIL_PRICES = "https://prices.azure.com/api/retail/prices";
const SETTLED_API_VERSION = "2024-07-01";
const CLOUDS: readonly Cloud[] = [
  {
    name: "AzurePublicCloud",
    resourceManager: "https://management.azure.com",
    authorityHost: "https://login.microsoftonline.com",
    pricesUrl: RETAIL_PRICES,
  },
  {
    name: "AzureUSGovernmentCloud",
    resourceManager: "https://management.usgovcloudapi.net",
    authorityHost: "https://login.microsoftonline.us",
    apiVersion: SETTLED_API_VERSION,
  },
  {
    name: "AzureChinaCloud",
    resourceManager: "https://management.chinacloudapi.cn",
    authorityHost: "https://login.chinacloudapi.cn",
    apiVersion: SETTLED_API_VERSION,
  },
];

function cloudOf(settings: Settings): Cloud {
  const stated = settings.text("cloud") ?? "AzureCloud";
  // The az command writes AzureCloud and AzureUSGovernment.
  const essence = (name: string): string => name.toLowerCase().replace(/(public)?cloud$/, "");
  const cloud = CLOUDS.find(({ name }) => essence(name) === essence(stated));
  if (!cloud) throw settings.fault("cloud", `"${stated}" is not one of ${CLOUDS.map(({ name }) => name).join(", ")}`);
  return cloud;
}

async function ownSubscription(settings: Settings): Promise<string> {
  const host = settings.url("metadataHost") ?? "http://169.254.169.254";
  const url = `${host}/metadata/instance/compute/subscriptionId?api-version=2021-02-01&format=text`;
  try {
    return await readMetadata(url, { Metadata: "true" });
  } catch (error) {
    throw settings.fault("subscriptionId", `is not set, and instance metadata cannot tell it: ${messageOf(error)}`);
  }
}

export async function readConfig(settings: Settings): Promise<AzureConfig> {
  const vmType = settings.text("vmType") ?? "vmss";
  if (!/^(vmss(flex)?|standard)$/i.test(vmType)) {
    throw settings.fault("vmType", `"${vmType}" is neither vmss (scale sets) nor standard (availability sets)`);
  }
  const cloud = cloudOf(settings);
  const [proxy, caFile] = [settings.url("endpoint"), settings.text("caFile")];
  // Who reaches Azure through an endpoint of their own does not want calls to a public one.
  const usualPrices = proxy && proxy !== cloud.resourceManager ? undefined : cloud.pricesUrl;
  return {
    availabilitySets: vmType.toLowerCase() === "standard",
    resourceGroup: settings.required("resourceGroup", "to the resource group of the nodes"),
    endpoint: proxy ?? cloud.resourceManager,
    scope: `${cloud.resourceManager}/.default`,
    authorityHost: settings.url("authorityHost") ?? cloud.authorityHost,
    apiVersion: cloud.apiVersion,
    pricesUrl: settings.text("pricesUrl") === "off" ? undefined : (settings.url("pricesUrl") ?? usualPrices),
    // As in Go, every certificate in the file is a trust anchor, not only the self-signed ones.
    transport: caFile
      ? { tlsOptions: { ca: await readUserFile("SSL_CERT_FILE", caFile), allowPartialTrustChain: true } }
      : {},
    listMaxAgeMs: settings.count("listSeconds", 60, "seconds") * SECOND_MS,
    membersMaxAgeMs: settings.count("membersSeconds", 300, "seconds") * SECOND_MS,
    forceDelete: settings.isOn("forceDelete"),
    etags: settings.isOn("etags", true),
    fastDelete: settings.isOn("fastDelete"),
    scriptErrors: settings.isOn("scriptErrors"),
    predictLabels: settings.isOn("predictLabels", true),
    subscriptionId: settings.text("subscriptionId") ?? (await ownSubscription(settings)),
  };
}
