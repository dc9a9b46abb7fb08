// Runs Puppet with no network and with Facter's cloud facts blocked, so that it cannot ask a metadata service.
import { execFile } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { documentsIn } from "./helm.ts";
import { temporaryFolder } from "./processes.ts";
import { toolOrSkip } from "./tools.ts";

const FIXTURES = path.resolve(import.meta.dirname, "../deploy/puppet");
const MODULE = path.resolve(import.meta.dirname, "../../deploy/puppet");

export const ONE_POOL = "instance_pool_names => ['a'], min_instances => [1], max_instances => [3]";

/** Undefined, with the test skipped, when a program is missing. `modules` names the folder of stand-in modules. */
export async function puppetOrSkip(t, modules = "modules") {
  const [puppet, ruby, unshare] = await Promise.all(["puppet", "ruby", "unshare"].map((name) => toolOrSkip(t, name)));
  if (!puppet || !ruby || !unshare) return undefined;

  const { dir, remove } = temporaryFolder("puppet");
  t.after(remove);
  fs.symlinkSync(MODULE, path.join(dir, "bellows"));
  const folders = ["confdir", "codedir", "vardir", "logdir", "rundir", "ssldir", "publicdir"];
  const settings = [
    ...folders.map((name) => `--${name}=${dir}/.${name}`),
    `--basemodulepath=${dir}:${FIXTURES}/${modules}`,
  ];

  function isolated(script, args) {
    const offline = process.getuid() === 0 ? ["-n"] : ["-n", "--map-root-user"];
    const command = [...offline, ruby, "-r", `${FIXTURES}/block_metadata.rb`, script, ...args, ...settings];
    return new Promise((resolve) => {
      execFile(unshare, command, { maxBuffer: 2 ** 26 }, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? 0, stdout, stderr }),
      );
    });
  }

  return {
    dir,
    apply: (code, ...flags) =>
      isolated(puppet, ["apply", "--detailed-exitcodes", "--color=false", ...flags, "-e", code]),
    /** Takes `{ parameters, before, facts }` by name, and gives `{ error }` or `{ files, objects }` by name. */
    async compile(cases) {
      const inputs = Object.values(cases).map(({ parameters, before = "", facts = {} }) => ({
        code: `${before}\nclass { 'bellows::cluster_autoscaler': ${parameters} }`,
        facts,
      }));
      const { code, stdout, stderr } = await isolated(`${FIXTURES}/compile.rb`, [JSON.stringify(inputs)]);
      if (code !== 0) throw new Error(stderr);
      const results = JSON.parse(stdout).map(({ error, files = {} }) => ({
        error,
        files,
        objects: Object.values(files).flatMap(({ content = "" }) => documentsIn(content)),
      }));
      return Object.fromEntries(Object.keys(cases).map((name, index) => [name, results[index]]));
    },
  };
}
