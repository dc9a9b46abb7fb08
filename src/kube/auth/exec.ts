import { execFile } from "node:child_process";
import type { Environment } from "../transport.ts";
import { bearer, type LoadCredentials } from "./credentials.ts";

export interface ExecPlugin {
  readonly apiVersion: string;
  readonly command: string;
  readonly args: readonly string[];
  readonly env: Environment;
  readonly installHint: string | undefined;
  /** The cluster's entry, for a plugin that asks for it. */
  readonly cluster: object | undefined;
}

interface ExecStatus {
  readonly token?: string;
  readonly clientCertificateData?: string;
  readonly clientKeyData?: string;
  readonly expirationTimestamp?: string;
}

const TIMEOUT_MS = 60_000;
const EXPIRY_MARGIN_MS = 10_000;
const LONGEST_COMPLAINT = 500;

function run({ apiVersion, command, args, env, installHint, cluster }: ExecPlugin): Promise<string> {
  const info = JSON.stringify({ apiVersion, kind: "ExecCredential", spec: { interactive: false, cluster } });
  // A person at a terminal may take minutes to log in.
  const options = { env: { ...env, KUBERNETES_EXEC_INFO: info }, timeout: process.stderr.isTTY ? 0 : TIMEOUT_MS };
  return new Promise((resolve, reject) => {
    // The error's own message is not used: it repeats the arguments, which may be secret.
    const child = execFile(command, args, options, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      const why =
        error.code === "ENOENT"
          ? `was not found. ${installHint ?? ""}`
          : `failed (${error.code ?? error.signal}): ${stderr.slice(-LONGEST_COMPLAINT)}`;
      reject(new Error(`the credential plugin ${command} ${why}`.trim()));
    });
    // A login by device code prints the code here, and then waits.
    child.stderr?.on("data", (text: string) => process.stderr.write(text));
    child.stdin?.end();
  });
}

function statusIn(output: string): ExecStatus | undefined {
  try {
    return (JSON.parse(output) as { status?: ExecStatus }).status;
  } catch {
    return undefined;
  }
}

export function execCredentials(plugin: ExecPlugin): LoadCredentials {
  return async () => {
    const status = statusIn(await run(plugin));
    if (!status?.token && !(status?.clientCertificateData && status.clientKeyData)) {
      throw new Error(`the credential plugin ${plugin.command} printed no ExecCredential with a token or certificate`);
    }
    const expiresMs = Date.parse(status.expirationTimestamp ?? "") - EXPIRY_MARGIN_MS;
    return {
      authorization: bearer(status.token),
      cert: status.clientCertificateData,
      key: status.clientKeyData,
      expiresMs: Number.isNaN(expiresMs) ? undefined : expiresMs,
    };
  };
}
