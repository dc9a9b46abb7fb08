import { homedir } from "node:os";
import { join } from "node:path";
import { InputError } from "../../model/errors.ts";
import type { Environment } from "../transport.ts";

/** `scheme` is for an address that has none. */
export function parseServer(what: string, text: string, scheme = "https"): URL {
  const whole = text.includes("://") ? text.trim() : `${scheme}://${text.trim()}`;
  const url = URL.canParse(whole) ? new URL(whole) : undefined;
  if (url?.protocol === "https:" || url?.protocol === "http:") return url;
  throw new InputError(`${what} must be an https:// or http:// URL`);
}

/** The files that kubectl would read, in the form that `KubeConnection.kubeconfig` takes. */
export const defaultKubeconfig = (env: Environment): string =>
  env.KUBECONFIG || join(env.HOME || homedir(), ".kube", "config");
