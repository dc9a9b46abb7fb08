import assert from "node:assert/strict";
import fs from "node:fs";
import { createServer } from "node:http";
import path from "node:path";
import { after, before, test } from "node:test";
import { complete } from "../../src/cli/completion/complete.ts";
import { SCRIPTS } from "../../src/cli/completion/scripts.ts";
import { bellowsCommand, runBellows } from "../support/bellows.ts";
import { temporaryFolder } from "../support/processes.ts";
import { toolOrSkip } from "../support/tools.ts";

const NAMES = {
  "/api/v1/namespaces": ["shop", "tools"],
  "/api/v1/nodes": ["general-a"],
  "/api/v1/namespaces/shop/pods": ["web-1", "$(reboot)"],
  "/apis/apps/v1/namespaces/tools/deployments": ["runner"],
};
const server = createServer((request, response) => {
  const names = NAMES[request.url.split("?")[0]];
  response.writeHead(names ? 200 : 403, { "content-type": "application/json" });
  response.end(JSON.stringify({ metadata: {}, items: names?.map((name) => ({ metadata: { name } })) }));
});

const { dir, remove } = temporaryFolder("completion");
const KUBECONFIG = path.join(dir, "kubeconfig");
const env = { KUBECONFIG, PATH: `${dir}:${process.env.PATH}`, TERM: "xterm" };

before(async () => {
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const contexts = [
    { name: "arn:aws:eks:prod", context: { cluster: "c", namespace: "shop" } },
    { name: "staging", context: { cluster: "c", namespace: "tools" } },
  ];
  const clusters = [{ name: "c", cluster: { server: `http://127.0.0.1:${server.address().port}` } }];
  fs.writeFileSync(KUBECONFIG, JSON.stringify({ "current-context": contexts[0].name, contexts, clusters }));
  // npm links each of the package's names to the one file.
  const { bin } = JSON.parse(fs.readFileSync(new URL("../../package.json", import.meta.url), "utf8"));
  const node = bellowsCommand();
  const entry = node.pop();
  fs.mkdirSync(path.join(dir, "links"));
  for (const name of Object.keys(bin)) {
    fs.symlinkSync(entry, path.join(dir, "links", name));
    const words = [...node, path.join(dir, "links", name)].map((word) => `'${word}'`);
    fs.writeFileSync(path.join(dir, name), `#!/bin/sh\nexec ${words.join(" ")} "$@"\n`, { mode: 0o755 });
  }
  for (const [shell, script] of SCRIPTS) fs.writeFileSync(path.join(dir, `script.${shell}`), script);
});

after(() => {
  server.close();
  remove();
});

const OFFERS = [
  ["exp", ["explain"]],
  ["explain dep", ["deployment"]],
  ["explain po ", ["web-1"]],
  ["explain no/g", ["no/general-a"]],
  ["explain deploy -n tools ", ["runner"]],
  ["--context staging explain deploy/", ["deploy/runner"]],
  ["explain -n ", ["shop", "tools"]],
  ["explain sts ", []],
  ["explain --context=s", ["staging"]],
  ["cost -o ", ["text", "json", "csv"]],
  ["cost --by ", ["namespace", "workload", "pod"]],
  ["plan --consolidate --scale-down-unn", ["--scale-down-unneeded-time"]],
  ["--cloud-provider=a", ["aws", "azure"]],
  ["completion ", ["bash", "zsh", "fish"]],
  ["manifest aks-engine --im", ["--image"]],
  ["plan --add ", "files"],
] as const;

for (const [line, offers] of OFFERS) {
  test(`"${line}" is completed with ${String(offers) || "nothing"}`, async () => {
    const source = line.includes("explain") ? ["--kubeconfig", KUBECONFIG] : [];
    const lines = (await complete([...source, ...line.split(" ")])).trimEnd().split("\n");
    assert.deepEqual(lines.pop() === ":0" ? "files" : lines.map((each) => each.split("\t")[0]), offers);
  });
}

const TYPED = {
  "explain pod/w": "explain pod/web-1",
  "explain --context=arn:aws:e": "explain --context=arn:aws:eks:prod",
  "plan --from=kubeco": "plan --from=kubeconfig",
};

for (const [shell, start, setUp] of [
  ["bash", "bash --norc", "source script.bash"],
  ["zsh", "zsh -f", "bindkey -e; autoload compinit; compinit -Du; source script.zsh"],
]) {
  test(`Tab completes in ${shell}`, async (t) => {
    if (!(await toolOrSkip(t, shell)) || !(await toolOrSkip(t, "script"))) return;
    // Control-A goes back to put `echo` before the completed line.
    const lines = Object.keys(TYPED).map((line) => `bellows ${line}\t\u0001echo >>${shell}.out `);
    const input = `${[setUp, ...lines, "exit"].join("\n")}\n`;
    await runBellows(["-qc", start, "/dev/null"], { command: ["script"], env, cwd: dir, input });
    const completed = fs
      .readFileSync(path.join(dir, `${shell}.out`), "utf8")
      .trimEnd()
      .split("\n");
    assert.deepEqual(
      completed,
      Object.values(TYPED).map((line) => `bellows ${line}`),
    );
  });
}

test("fish completes", async (t) => {
  if (!(await toolOrSkip(t, "fish"))) return;
  const asks = Object.keys(TYPED).map((line) => `complete --do-complete 'bellows ${line}'`);
  const args = ["--no-config", "-c", ["source script.fish", ...asks].join(";")];
  const { stdout, stderr } = await runBellows(args, { command: ["fish"], env, cwd: dir });
  const offered = stdout
    .trimEnd()
    .split("\n")
    .map((line) => line.split("\t")[0]);
  assert.deepEqual([offered, stderr], [Object.values(TYPED).map((line) => line.split(" ").at(-1)), ""]);
});

test("kubectl runs and completes it as a plugin, which never starts the autoscaler", async (t) => {
  const kubectl = await toolOrSkip(t, "kubectl");
  if (!kubectl) return;
  const ask = async (...args) => (await runBellows(args, { command: [kubectl], env })).stdout;
  assert.match(await ask("bellows", `--kubeconfig=${KUBECONFIG}`), /^Usage: kubectl bellows COMMAND.*\n {2}cost /s);
  assert.match(await ask("__complete", "bellows", "explain", "pod", "w"), /^web-1\n:4\n/);
});
