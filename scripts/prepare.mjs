// npm runs this before it packs Bellows, which includes an install from a git URL.
import fs from "node:fs";
import path from "node:path";
import { installDependencies, ROOT } from "./install.mjs";

const isOn = (option) => process.env[`npm_config_${option}`] === "true";

// Under --global, npm prepares a git URL without its dependencies.
if (!fs.existsSync(path.join(ROOT, "node_modules/esbuild"))) {
  if (isOn("global") && !isOn("install_links")) {
    console.error("npm would link to a clone that it then deletes. Run: npm install --global --install-links URL");
    process.exit(1);
  }
  installDependencies();
}
await import("./build.mjs");
