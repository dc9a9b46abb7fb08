import { execSync } from "node:child_process";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));

/** Installs what the lock file names into the checkout, whatever npm command this runs under. */
export function installDependencies() {
  console.error("Installing dependencies...");
  execSync("npm ci --global=false --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error", {
    cwd: ROOT,
    stdio: ["ignore", 2, 2],
  });
}
