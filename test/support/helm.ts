// Runs real Helm on the chart, and reads what it renders.
import { execFile } from "node:child_process";
import path from "node:path";
import { promisify } from "node:util";
import { parseAllDocuments } from "yaml";
import { temporaryFolder } from "./processes.ts";
import { toolOrSkip } from "./tools.ts";

export const CHART = path.resolve(import.meta.dirname, "../../deploy/helm");

export const documentsIn = (text) =>
  parseAllDocuments(text)
    .map((document) => {
      if (document.errors.length > 0) throw document.errors[0];
      return document.toJS();
    })
    .filter(Boolean);

export const objectOf = (objects, kind, name) =>
  objects.find((object) => object.kind === kind && (name === undefined || object.metadata.name === name));

export const podOf = (objects, name) => objectOf(objects, "Deployment", name).spec.template.spec;

export const containerOf = (objects, name) => podOf(objects, name).containers[0];

/** Gives `helm(args, values)`, which resolves to the output. It reaches no cluster but that of `kubeconfig`. */
export async function helmOrSkip(t, kubeconfig) {
  const program = await toolOrSkip(t, "helm");
  if (!program) return undefined;
  const { dir, remove } = temporaryFolder("helm");
  t.after(remove);
  const env = { PATH: process.env.PATH, HOME: dir, KUBECONFIG: kubeconfig ?? path.join(dir, "no-cluster") };
  return async (args, values = {}) => {
    const running = promisify(execFile)(program, [...args, "--values=-"], { env });
    running.child.stdin.on("error", () => {}).end(JSON.stringify(values));
    return (await running).stdout;
  };
}
