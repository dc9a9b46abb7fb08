// What bundling could break without any test of the sources noticing.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { runBellows } from "../support/bellows.ts";

const REPOSITORY = path.resolve(import.meta.dirname, "../..");
const ENTRY = path.resolve(process.env.BELLOWS_BIN ?? path.join(REPOSITORY, "dist/bellows.js"));
const DIST = path.dirname(ENTRY);
const CHUNKS = fs.readdirSync(DIST).filter((file) => file.endsWith(".js"));
const textOf = (file) => fs.readFileSync(path.join(DIST, file), "utf8");
const chunkNamed = (name) => CHUNKS.find((file) => file.startsWith(`${name}-`));

/** The source files of the chunks, and of all that they import statically. */
function sourcesLoadedBy(...first) {
  const loaded = new Set(first);
  for (const chunk of loaded) {
    const text = textOf(chunk).replaceAll("\\\n", "");
    for (const [, file] of text.matchAll(/(?:from|import)\s*"\.\/([\w-]+\.js)"/g)) loaded.add(file);
  }
  return [...loaded].flatMap((chunk) => JSON.parse(textOf(`${chunk}.map`)).sources);
}

const SDKS = { aws: "@aws-sdk", azure: "@azure", gce: "@googleapis", oci: "oci-common", externalgrpc: "@grpc" };
const sdksIn = (sources) =>
  Object.keys(SDKS).filter((name) => sources.some((file) => file.includes(`node_modules/${SDKS[name]}/`)));

test("the autoscaler starts with no cloud's SDK, and each provider loads only its own", () => {
  const atStart = sourcesLoadedBy("bellows.js", chunkNamed("run"));
  assert.ok(atStart.includes("../src/controller/controller.ts"));
  assert.deepEqual(sdksIn(atStart), []);
  // `import { z }` keeps all of zod, where `import * as z` keeps what is used.
  assert.ok(!atStart.some((file) => file.endsWith("zod/v4/locales/fr.js")));
  for (const name of Object.keys(SDKS)) assert.deepEqual(sdksIn(sourcesLoadedBy(chunkNamed(name))), [name]);
});

test("`import()` of a CommonJS library gives its named exports", async () => {
  const libraries = CHUNKS.filter((file) => /export default require_/.test(textOf(file)));
  const loaded = await Promise.all(libraries.map((file) => import(pathToFileURL(path.join(DIST, file)).href)));
  // The last is how Google's SDK reaches a proxy.
  for (const name of ["ComputeClient", "HttpsProxyAgent"]) {
    assert.ok(
      loaded.some((library) => typeof library[name] === "function"),
      name,
    );
  }
});

test("the flags that name source files see them through the source maps", async () => {
  const source = fs.readFileSync(path.join(REPOSITORY, "src/cli/commands/run.ts"), "utf8").split("\n");
  const place = `run.ts:${source.findIndex((line) => line.includes("is starting with")) + 1}`;
  const flags = [
    "--cloud-provider=aws",
    "--kubeconfig=/nonexistent",
    "--add-dir-header",
    `--log-backtrace-at=${place}`,
  ];
  const { stderr } = await runBellows(flags, { command: [process.execPath, ENTRY] });
  assert.match(stderr, new RegExp(` commands/${place} Bellows .*\\n +at .*src/cli/commands/${place}:`));
});

test("no chunk imports node:http as an ES module, which is slow on Node 24", () => {
  assert.deepEqual(
    CHUNKS.filter((file) => /from\s*"(node:)?http"/.test(textOf(file))),
    [],
  );
});

test("the lock file names no registry", () => {
  assert.doesNotMatch(fs.readFileSync(path.join(REPOSITORY, "package-lock.json"), "utf8"), /"resolved"/);
});
