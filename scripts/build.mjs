// Compiles src into dist, and copies the files that are served as they are.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const [source, dist] = ["src", "dist"].map((name) => path.join(root, name));
const compiler = path.join(root, "node_modules/typescript/bin/tsc");

if (!fs.existsSync(compiler)) {
  // Under --global, npm prepares a git URL without its dependencies, and then links to a folder that it deletes.
  console.error(
    "Bellows cannot be built before `npm ci` has run, which npm leaves out of a global install.\n" +
      "To install it globally, run this in a clone: npm ci && npm pack && npm install -g ./kube-bellows-*.tgz",
  );
  process.exit(1);
}

fs.rmSync(dist, { recursive: true, force: true });
// Types are checked by `npm run check`; leaving that out here keeps an install quick.
execFileSync(process.execPath, [compiler, "--noCheck"], {
  cwd: root,
  stdio: "inherit",
});
fs.cpSync(source, dist, { recursive: true, filter: (file) => !file.endsWith(".ts") });
fs.chmodSync(path.join(dist, "bellows.js"), 0o755);
