// Runs OpenTofu on a copy of the module, with the providers that conda-forge builds.
import { execFile } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { temporaryFolder } from "./processes.ts";
import { toolOrSkip } from "./tools.ts";

const DEPLOY = fileURLToPath(new URL("../../deploy", import.meta.url));
const PROVIDERS = { oci: "oracle/oci", helm: "hashicorp/helm", time: "hashicorp/time" };

/** conda-forge files the providers under another host, and oci under another namespace. */
function mirrorProviders(program, mirror) {
  const plugins = path.join(path.dirname(fs.realpathSync(program)), "../plugins/registry.terraform.io/hashicorp");
  if (!Object.keys(PROVIDERS).every((name) => fs.existsSync(path.join(plugins, name)))) return "";
  for (const [name, source] of Object.entries(PROVIDERS)) {
    for (const version of fs.readdirSync(path.join(plugins, name))) {
      const folder = path.join(mirror, "registry.opentofu.org", source, version);
      fs.mkdirSync(folder, { recursive: true });
      for (const platform of fs.readdirSync(path.join(plugins, name, version))) {
        fs.symlinkSync(path.join(plugins, name, version, platform), path.join(folder, platform));
      }
    }
  }
  return `provider_installation {\n  filesystem_mirror { path = ${JSON.stringify(mirror)} }\n}\n`;
}

/** Gives `{ module, tofu(folder, ...args) }`, or undefined when the test `t` is skipped. `tofu` rejects on failure. */
export async function tofuOrSkip(t) {
  const program = await toolOrSkip(t, "tofu");
  if (!program) return undefined;
  const { dir, remove } = temporaryFolder("tofu");
  t.after(remove);
  for (const part of ["terraform", "helm"])
    fs.cpSync(path.join(DEPLOY, part), path.join(dir, part), { recursive: true });
  const settings = path.join(dir, "tofurc");
  fs.writeFileSync(settings, mirrorProviders(program, path.join(dir, "mirror")));

  const module = path.join(dir, "terraform/oke");
  const env = {
    PATH: process.env.PATH,
    HOME: dir,
    TF_CLI_CONFIG_FILE: settings,
    TF_CLI_ARGS: "-no-color",
    TF_INPUT: "0",
  };
  const tofu = (folder, ...args) =>
    new Promise((resolve, reject) => {
      execFile(program, args, { cwd: path.join(module, folder), env, maxBuffer: 2 ** 26 }, (error, stdout, stderr) =>
        error ? reject(new Error(`tofu ${args.join(" ")}:\n${stdout}\n${stderr}`)) : resolve(stdout),
      );
    });
  return { module, tofu };
}
