// Microsoft Entra's token endpoint and Azure's instance metadata, for the fake of scale sets.
import { createVerify } from "node:crypto";
import { type FakeReply, type FakeRequest, loopbackCertificate, type Route } from "../support/fake-server.ts";

export const SUBSCRIPTION = "00000000-0000-4000-8000-000000000001";
export const TENANT = "00000000-0000-4000-8000-000000000002";
export const CLIENT_ID = "00000000-0000-4000-8000-000000000003";
export const CLIENT_SECRET = "throwaway~secret";
export const FEDERATED_TOKEN = "projected";

const LIFETIME_SECONDS = 7200;

/** Such as `secret for https://management.azure.com`: how the caller signed in, and for which audience. */
export function callerOf({ headers }: FakeRequest): string | undefined {
  const [, token] = /^Bearer token-(.+)$/.exec(headers.authorization ?? "") ?? [];
  return token && Buffer.from(token, "base64url").toString();
}

function bearer(method: string, resource: string): FakeReply {
  const token = `token-${Buffer.from(`${method} for ${resource}`).toString("base64url")}`;
  const expiresOn = Math.floor(Date.now() / 1000) + LIFETIME_SECONDS;
  return {
    body: {
      token_type: "Bearer",
      access_token: token,
      expires_in: LIFETIME_SECONDS,
      expires_on: String(expiresOn),
      resource,
    },
  };
}

/** Whether the key of `loopbackCertificate` signed it. */
function isSigned(assertion: string): boolean {
  const [header, claims, signature = ""] = assertion.split(".");
  const key = { key: loopbackCertificate().cert, padding: 6 /* PSS */ };
  return createVerify("RSA-SHA256").update(`${header}.${claims}`).verify(key, signature, "base64url");
}

function token({ body }: FakeRequest): FakeReply {
  const form = new URLSearchParams(body);
  const resource = (form.get("scope") ?? "").replace(/\/\.default.*/, "");
  const assertion = form.get("client_assertion");
  if (form.get("client_id") === CLIENT_ID) {
    if (form.get("client_secret") === CLIENT_SECRET) return bearer("secret", resource);
    if (assertion === FEDERATED_TOKEN) return bearer("workload identity", resource);
    if (assertion && isSigned(assertion)) return bearer("certificate", resource);
  }
  return {
    status: 401,
    body: { error: "invalid_client", error_description: "AADSTS7000215: Invalid client secret provided." },
  };
}

function openIdConfiguration({ url }: FakeRequest): FakeReply {
  const tenant = `${url.origin}/${TENANT}`;
  const endpoints = ["authorization_endpoint", "end_session_endpoint", "jwks_uri"].map((name) => [
    name,
    `${tenant}/${name}`,
  ]);
  return {
    body: { ...Object.fromEntries(endpoints), issuer: `${tenant}/v2.0`, token_endpoint: `${tenant}/oauth2/v2.0/token` },
  };
}

export function loginRoute(request: FakeRequest): Route | undefined {
  const answer = {
    [`/${TENANT}/oauth2/v2.0/token`]: token,
    [`/${TENANT}/v2.0/.well-known/openid-configuration`]: openIdConfiguration,
  }[request.url.pathname];
  return answer && { operation: "login", exempt: true, run: () => answer(request) };
}

export function metadataRoute({ url, headers }: FakeRequest): Route {
  function run(): FakeReply {
    if (headers.metadata !== "true") return { status: 400 };
    if (url.pathname === "/metadata/instance/compute/subscriptionId") return { body: SUBSCRIPTION };
    const identity = url.searchParams.get("client_id") ?? url.searchParams.get("msi_res_id") ?? "of the machine";
    return bearer(`managed identity ${identity}`, url.searchParams.get("resource") ?? "");
  }
  return { operation: "metadata", exempt: true, run };
}
