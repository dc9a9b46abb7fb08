// Google's metadata server and token services, for the fake of Compute Engine.
import { createVerify } from "node:crypto";
import { type FakeReply, type FakeRequest, loopbackCertificate, type Route } from "../support/fake-server.ts";

export const PROJECT = "acme";
export const ZONE = "europe-west4-a";

const HOUR_SECONDS = 3600;
const bearer = (name: string): FakeReply => ({ body: { access_token: `token-of-${name}`, expires_in: HOUR_SECONDS } });

/** Who made a request: `machine`, `key`, `exchange` or `federation`. */
export const callerOf = ({ headers }: FakeRequest) => /^Bearer token-of-(\w+)$/.exec(headers.authorization ?? "")?.[1];

function metadata({ url, headers }: FakeRequest): FakeReply {
  if (headers["metadata-flavor"] !== "Google") return { status: 403 };
  if (url.pathname.endsWith("/project/project-id")) return { body: PROJECT };
  if (url.pathname.endsWith("/instance/zone")) return { body: `projects/123456789012/zones/${ZONE}` };
  return url.pathname.endsWith("/service-accounts/default/token") ? bearer("machine") : { status: 404 };
}

/** Takes an assertion that is signed with the key of `loopbackCertificate`. */
function serviceAccountToken({ body }: FakeRequest): FakeReply {
  const [header, claims = "", signature = ""] = (new URLSearchParams(body).get("assertion") ?? "").split(".");
  const signed = createVerify("RSA-SHA256")
    .update(`${header}.${claims}`)
    .verify(loopbackCertificate().cert, signature, "base64url");
  const scoped = signed && JSON.parse(Buffer.from(claims, "base64url").toString()).scope.includes("/auth/compute");
  return scoped ? bearer("key") : { status: 400, body: { error: "invalid_grant" } };
}

function federatedToken({ body }: FakeRequest): FakeReply {
  return new URLSearchParams(body).get("subject_token") === "projected" ? bearer("federation") : { status: 400 };
}

function exchange(request: FakeRequest): FakeReply {
  if (callerOf(request) !== "machine" || JSON.parse(request.body).clusterId !== "prod") return { status: 403 };
  return {
    body: { accessToken: "token-of-exchange", expireTime: new Date(Date.now() + HOUR_SECONDS * 1000).toISOString() },
  };
}

export function tokenRoute(request: FakeRequest): Route | undefined {
  const [, service = ""] = request.url.pathname.split("/");
  const answer = { computeMetadata: metadata, token: serviceAccountToken, sts: federatedToken, exchange }[service];
  return answer && { operation: service, exempt: true, run: () => answer(request) };
}
