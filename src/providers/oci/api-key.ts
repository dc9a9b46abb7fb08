import { createPrivateKey } from "node:crypto";
import { existsSync } from "node:fs";
import { InputError } from "../../model/errors.ts";
import { readUserFile } from "../../ports/files.ts";
import type { ProviderContext } from "../context.ts";
import { envValue } from "../shared/config.ts";
import { splitOnce } from "../shared/syntax.ts";
import type { SigningKey } from "./session.ts";

type Env = ProviderContext["env"];

/** The keys of an OCI config file, each with the variable that stands in for it. */
const VARIABLES = {
  tenancy: "TF_VAR_tenancy_ocid",
  user: "TF_VAR_user_ocid",
  fingerprint: "TF_VAR_fingerprint",
  key_file: "TF_VAR_private_key_path",
  pass_phrase: "TF_VAR_private_key_password",
  region: "TF_VAR_region",
};
type Setting = keyof typeof VARIABLES;

/** A user's API key, from the OCI config file or else from Terraform's variables. */
export async function readApiKey(env: Env): Promise<SigningKey> {
  const inHome = (path: string): string => path.replace(/^~(?=\/)/, () => envValue(env, "HOME") ?? "~");
  const candidates = ["~/.oci/config", envValue(env, "OCI_CONFIG_FILE") ?? "", "~/.oraclebmc/config"];
  const path = candidates.map(inHome).find((candidate) => existsSync(candidate));
  const profile = path ? defaultProfile(await readUserFile("the OCI config file", path), path) : undefined;

  const optional = (name: Setting): string | undefined => profile?.get(name) || envValue(env, VARIABLES[name]);
  function required(name: Setting): string {
    const value = optional(name);
    if (value !== undefined) return value;
    if (path) throw new InputError(`${path}: [DEFAULT] has no ${name}`);
    throw new InputError(
      `no OCI credentials: found none of ${candidates.filter(Boolean).join(", ")}, and ${VARIABLES[name]} is not set. ` +
        "Provide an API key, or set OCI_USE_INSTANCE_PRINCIPAL or OCI_USE_WORKLOAD_IDENTITY to true",
    );
  }
  return {
    keyId: [required("tenancy"), required("user"), required("fingerprint")].join("/"),
    privateKey: await readPrivateKey(inHome(required("key_file")), optional("pass_phrase")),
    region: optional("region"),
  };
}

const withoutDecoration = (value: string): string =>
  value
    .replace(/\s[#;].*/, "")
    .trim()
    .replace(/^(["'])(.*)\1$/, "$2");

// Not the INI of --cloud-config: here quotes and "#" may be part of a pass phrase.
function defaultProfile(text: string, path: string): Map<string, string> {
  const values = new Map<string, string>();
  let section = "";
  for (const [index, line] of text.split("\n").entries()) {
    if (/^\s*([#;]|$)/.test(line)) continue;
    const title = /^\[(.*)\]/.exec(line.trim())?.[1];
    if (title !== undefined) section = title.trim().toUpperCase();
    if (title !== undefined || section !== "DEFAULT") continue;
    const [key, value] = splitOnce(line, "=");
    if (value === undefined) throw new InputError(`${path}, line ${index + 1}: expected key=value`);
    if (/^pass_?phrase$/i.test(key)) values.set("pass_phrase", value);
    else values.set(key.toLowerCase(), withoutDecoration(value));
  }
  return values;
}

async function readPrivateKey(path: string, passphrase = ""): Promise<string> {
  const key = await readUserFile("the OCI key_file", path);
  try {
    return createPrivateKey({ key: key.trim(), passphrase }).export({ type: "pkcs1", format: "pem" }).toString();
  } catch {
    throw new InputError(`the OCI key_file ${path} is no RSA private key in PEM, or its pass_phrase is wrong`);
  }
}
