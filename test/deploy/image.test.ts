// No container engine is needed: this lays the files out as the Dockerfile's last stage does, and runs them.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import { temporaryFolder } from "../support/processes.ts";

const REPOSITORY = path.resolve(import.meta.dirname, "../..");
const DIST = path.resolve(process.env.BELLOWS_BIN ?? path.join(REPOSITORY, "dist/bellows.js"), "..");
const read = (file) => fs.readFileSync(path.join(REPOSITORY, file), "utf8");

const instructionsIn = (text, keyword) =>
  text
    .split("\n")
    .filter((line) => line.startsWith(`${keyword} `))
    .map((line) => line.split(" ").slice(1));

const DOCKERFILE = read("Dockerfile");
const LAST_STAGE = DOCKERFILE.slice(DOCKERFILE.lastIndexOf("FROM "));
const [uid, gid] = instructionsIn(LAST_STAGE, "USER")[0][0].split(":").map(Number);
const ENVIRONMENT = Object.fromEntries(
  instructionsIn(LAST_STAGE, "ENV").flatMap((words) => words.map((word) => word.split("="))),
);
const { dir: root, remove } = temporaryFolder("image");

/** Hard links where the file system allows, since Node is a hundred megabytes. */
function place(source, target) {
  fs.mkdirSync(path.dirname(target), { recursive: true });
  const sameDevice = fs.statSync(source).dev === fs.statSync(root).dev;
  execFileSync("cp", [sameDevice && process.getuid() === 0 ? "-Rl" : "-R", source, target]);
}

/** The running Node, with any libraries of its own: it may be installed where the image's user cannot look. */
function placeNode(target) {
  const prefix = path.resolve(process.execPath, "../..");
  const libraries = process.report.getReport().sharedObjects.filter((file) => file.startsWith(`${prefix}/`));
  place(process.execPath, path.join(target, "bin/node"));
  for (const file of libraries) place(fs.realpathSync(file), path.join(target, path.relative(prefix, file)));
}

before(() => {
  fs.chmodSync(root, 0o755);
  placeNode(path.join(root, "usr/local"));
  for (const words of instructionsIn(LAST_STAGE, "COPY")) {
    const [source, target] = [words.at(-2).replace("/build/", ""), path.join(root, words.at(-1))];
    place(source === "dist" ? DIST : path.join(REPOSITORY, source), target);
  }
});

after(remove);

/** Root becomes the image's user, who can write nowhere in the layout. Anyone else is unprivileged already. */
function run(program, ...args) {
  const missing = path.join(root, "nonexistent");
  return execFileSync(program, args, {
    cwd: path.join(root, instructionsIn(LAST_STAGE, "WORKDIR")[0][0]),
    env: { ...ENVIRONMENT, PATH: path.join(root, "usr/local/bin"), HOME: missing, TMPDIR: missing },
    encoding: "utf8",
    ...(process.getuid() === 0 && { uid, gid }),
  });
}

test("the entry runs in each way that manifests call it", () => {
  const { version } = JSON.parse(read("package.json"));
  const entry = path.join(root, JSON.parse(instructionsIn(LAST_STAGE, "ENTRYPOINT")[0][0])[0]);
  for (const command of [["./cluster-autoscaler"], [entry], [entry, "./cluster-autoscaler"]]) {
    assert.ok(run(...command, "--version").includes(version));
  }
});

test("the entry keeps the young heap small, unless NODE_OPTIONS sizes it", () => {
  const report =
    'process.stdout.write(String(require("v8").getHeapStatistics().heap_size_limit / 2 ** 20)); process.exit();';
  fs.writeFileSync(path.join(root, "report.cjs"), report, { mode: 0o644 });
  const heapMiB = (more) =>
    Number(
      run("/usr/bin/env", `NODE_OPTIONS=-r ./report.cjs --max-old-space-size=100 ${more}`, "./cluster-autoscaler"),
    );
  // V8 counts three semi-spaces.
  assert.deepEqual([heapMiB(""), heapMiB("--max-semi-space-size=32")], [112, 196]);
});

test("every chunk loads with no package beside it, as a user other than root", () => {
  const chunks = fs.readdirSync(DIST).filter((file) => /-[A-Z0-9]{8}\.js$/.test(file));
  assert.ok(chunks.some((file) => file.startsWith("azure-")));
  const imports = chunks.map((file) => `await import("./opt/bellows/dist/${file}");`);
  const script = `${imports.join("")} console.log(process.getuid());`;
  assert.ok(Number(run("node", "--input-type=module", "--eval", script)) > 0);
});

test("the home directory is that of Cluster Autoscaler's image, where manifests mount .oci/config", () => {
  assert.equal(ENVIRONMENT.HOME, "/home/nonroot");
});

test("the build context holds all that the Dockerfile copies", () => {
  const admitted = read(".dockerignore").split("\n");
  const fromContext = instructionsIn(DOCKERFILE, "COPY").filter(([first]) => !first.startsWith("--from"));
  for (const source of fromContext.flatMap((words) => words.slice(0, -1))) {
    assert.ok(admitted.includes(`!${source}`) && fs.existsSync(path.join(REPOSITORY, source)), source);
  }
});
