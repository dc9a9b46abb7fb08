// Bundles src and its libraries into dist, which then needs nothing but Node.
import fs from "node:fs";
import path from "node:path";
import { build } from "esbuild";
import { ROOT } from "./install.mjs";
import { noticesFor } from "./notices.mjs";

/** Each becomes dist/NAME.js. All code lies directly in dist, so `new URL("NAME.js", import.meta.url)` finds one. */
const ENTRY_POINTS = { bellows: "src/bellows.ts", "liveness-thread": "src/cli/liveness/liveness-thread.ts" };

/**
 * `import()` of a CommonJS library gives its named exports in Node, but only `default` from esbuild's chunk.
 * A module that exports `then` decides what `import()` resolves to, so each such chunk gets one that gives both.
 */
function restoreNamedExports({ inputs, outputs }) {
  for (const [file, { entryPoint }] of Object.entries(outputs)) {
    if (inputs[entryPoint]?.format !== "cjs") continue;
    const addition =
      `import __library from "./${path.basename(file)}";\n` +
      "export const then = (resolve) => resolve({ ...__library, default: __library });\n";
    fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace(/^(?=\/\/# sourceMappingURL=)/m, addition));
  }
}

process.chdir(ROOT);
fs.rmSync("dist", { recursive: true, force: true });
const { metafile } = await build({
  absWorkingDir: ROOT,
  entryPoints: ENTRY_POINTS,
  outdir: "dist",
  bundle: true,
  // Each `import()` becomes a chunk, so a process loads only its own provider.
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  // Unused code can be dropped only from a library's ES modules.
  mainFields: ["module", "main"],
  alias: { http: "./scripts/http.cjs", "node:http": "./scripts/http.cjs" },
  // CommonJS libraries load Node's own modules with `require`, which an ES module lacks.
  banner: {
    js: 'import{createRequire as __createRequire}from"node:module";const require=__createRequire(import.meta.url);',
  },
  // V8 keeps the text of all loaded code in memory. Names are kept, so that a stack trace can be read without a map.
  minifyWhitespace: true,
  lineLimit: 200,
  legalComments: "none",
  sourcemap: true,
  sourcesContent: false,
  metafile: true,
  logLevel: "warning",
});
restoreNamedExports(metafile);
fs.cpSync("src/report/dashboard/page", "dist/page", { recursive: true });
fs.writeFileSync("dist/THIRD-PARTY-NOTICES.txt", noticesFor(metafile));
fs.chmodSync("dist/bellows.js", 0o755);
