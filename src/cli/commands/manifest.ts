import { existsSync, statSync } from "node:fs";
import { copyFile, realpath, rename, rm, writeFile } from "node:fs/promises";
import { embedManifest, findEnabledAddon, readAddon } from "../../manifests/aks-engine/addon.ts";
import { isImageReference } from "../../manifests/aks-engine/container.ts";
import { flagsOf, renderAddon } from "../../manifests/aks-engine/render.ts";
import { JsonPlace } from "../../manifests/json-place.ts";
import { InputError, messageOf } from "../../model/errors.ts";
import { MIB } from "../../model/quantity.ts";
import { readUserFile } from "../../ports/files.ts";
import { own } from "../flags/flag.ts";
import { parseFlags } from "../flags/parse.ts";
import { type Parsed, parseArguments } from "../flags/syntax.ts";
import { FLAGS } from "../flags/table.ts";
import { bool, string, where } from "../flags/types.ts";
import { VERSION } from "../version.ts";

const USAGE = "bellows manifest aks-engine APIMODEL.json [options]";
const LARGEST_MODEL_BYTES = 8 * MIB;
const LOCAL_IMAGE = `kube-bellows:v${VERSION}`;
const UPSTREAM_IMAGE = /\/cluster-autoscaler(-\w+)?:v1\./;

const image = where(string, (text) => text === "" || isImageReference(text), "is not an image reference");

// biome-ignore format: one flag a line
export const OPTIONS = {
  "image": own(image, "", "The Bellows image that you built. It wins over the addon's containers[].image."),
  "dns-prefix": own(string, "", "For a model whose masterProfile.dnsPrefix is left to `aks-engine deploy`."),
  "location": own(string, "", "For a model with no location. It chooses the Azure cloud."),
  "old-windows-names": own(bool, "false", "Name Windows scale sets as AKS Engine did before November 2018."),
  "write-model": own(string, "", "Write the model to this file (- for standard output), with the manifest as the addon's data."),
  "help": own(bool, "false", "Show this text."),
};

type Options = Parsed<typeof OPTIONS>;
type Warn = (message: string) => void;

/** Renders a deployment of Bellows from another tool's configuration. */
export async function run(args: string[]): Promise<number> {
  const options = parseArguments(OPTIONS, args);
  if (options.help) {
    const lines = Object.entries(OPTIONS).map(([name, { help }]) => `  --${name.padEnd(19)}${help}\n`);
    process.stdout.write(`Usage: ${USAGE}\n\nRenders AKS Engine's cluster-autoscaler addon.\n\n${lines.join("")}`);
    return 0;
  }
  const [tool, path, ...extra] = options.words;
  if (tool !== "aks-engine" || path === undefined || extra.length > 0) throw new InputError(`usage: ${USAGE}`);

  const { output, warnings } = await renderAksEngine(path, options);
  for (const warning of warnings) process.stderr.write(`warning: ${warning}\n`);
  const target = options["write-model"];
  if (target === "" || target === "-") process.stdout.write(output);
  else await writeModel(target, output, path);
  return 0;
}

/** The manifest, or with --write-model the model that holds it. */
export async function renderAksEngine(path: string, options: Options): Promise<{ output: string; warnings: string[] }> {
  const text = await readUserFile("the API model", path, LARGEST_MODEL_BYTES);
  const warnings: string[] = [];
  try {
    return { output: render(JsonPlace.parse(text), options, (message) => warnings.push(message)), warnings };
  } catch (error) {
    throw error instanceof InputError ? new InputError(`${path}: ${error.message}`) : error;
  }
}

function render(model: JsonPlace, options: Options, warn: Warn): string {
  const forMaster = options["write-model"] !== "";
  const entry = findEnabledAddon(model);
  if (!entry) {
    const cause = "the cluster-autoscaler addon is not enabled, so there is nothing to render";
    if (forMaster) throw new InputError(cause);
    warn(cause);
    return "";
  }
  fillIn(model.field("properties").field("masterProfile"), "dnsPrefix", options["dns-prefix"]);
  fillIn(model, "location", options.location);

  const addon = readAddon(model, entry, {
    oldWindowsNames: options["old-windows-names"],
    flagFault: (name, value) => faultOf(() => parseArguments(FLAGS, [`--${name}=${value}`])),
    warn,
  });
  const conflict = faultOf(() => parseFlags(flagsOf(addon)));
  if (conflict) entry.field("config").fail(conflict);

  const manifest = renderAddon(addon, { image: chooseImage(options.image || addon.container.image, warn), forMaster });
  if (!forMaster) return manifest;
  embedManifest(entry, manifest);
  return `${JSON.stringify(model.value, null, 2)}\n`;
}

function fillIn(parent: JsonPlace, name: string, given: string): void {
  if (given === "") return;
  if (!parent.present) parent.fail(`is missing, so there is no ${name} to set`);
  const stated = parent.field(name).text();
  if (stated !== "" && stated !== given) parent.field(name).fail(`is ${stated}, but the command line says ${given}`);
  parent.set(name, given);
}

function faultOf(parse: () => unknown): string | undefined {
  try {
    parse();
    return undefined;
  } catch (error) {
    if (error instanceof InputError) return error.message;
    throw error;
  }
}

function chooseImage(named: string, warn: Warn): string {
  if (named === "") warn(`no image is named, so the masters must hold one called ${LOCAL_IMAGE}; or pass --image`);
  if (UPSTREAM_IMAGE.test(named)) warn(`${named} is Cluster Autoscaler's image; pass --image to deploy Bellows`);
  return named || LOCAL_IMAGE;
}

// A model holds keys and passwords, and the one that was read may be the only copy of the addon's settings.
async function writeModel(path: string, text: string, source: string): Promise<void> {
  const draft = `${path}.${process.pid}.tmp`;
  try {
    if (existsSync(path) && !statSync(path).isFile()) throw new Error("it is not a regular file");
    const inPlace = existsSync(path) && (await realpath(path)) === (await realpath(source));
    if (inPlace) await copyFile(source, `${path}.bak`);
    await writeFile(draft, text, { mode: 0o600, flag: "wx" });
    await rename(draft, path);
    if (inPlace) process.stderr.write(`The model with the addon's settings is kept as ${path}.bak.\n`);
  } catch (error) {
    await rm(draft, { force: true });
    throw new InputError(`--write-model: cannot write ${path}: ${messageOf(error)}`);
  }
}
