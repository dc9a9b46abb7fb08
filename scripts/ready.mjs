// Makes a fresh clone ready to run: installs the dependencies when they are missing or out of date, and builds.
import fs from "node:fs";
import path from "node:path";
import { installDependencies, ROOT } from "./install.mjs";

const modifiedMs = (file) => fs.statSync(path.join(ROOT, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;

// npm writes this file last, so an install that was cut short is done again.
if (modifiedMs("node_modules/.package-lock.json") < modifiedMs("package-lock.json")) installDependencies();
await import("./build.mjs");
