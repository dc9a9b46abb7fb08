#!/usr/bin/env node
import { basename } from "node:path";
import { main } from "./cli/main.ts";

// Node keeps quiet about deprecations within node_modules, which a bundle lacks. They would break a log in JSON.
process.noDeprecation ||= true;

const outputs = [process.stdout, process.stderr];

// A reader that has seen enough, such as `head`, is no fault.
for (const output of outputs) {
  output.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
  });
}

const code = await main(process.argv.slice(2), basename(process.argv[1] ?? ""));
// Exiting is explicit because an SDK's idle socket would keep the process alive, so pipes are emptied first.
await Promise.all(outputs.map((output) => new Promise((resolve) => output.write("", resolve))));
process.exit(code);
