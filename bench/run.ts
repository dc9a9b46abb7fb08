// `npm run bench`: see docs/performance.md.
import { InputError, messageOf } from "../src/model/errors.ts";
import { parseArguments, USAGE } from "./arguments.ts";
import { BENCHMARKS } from "./benchmarks.ts";
import { BUILT } from "./built.ts";

/** Resolves to the exit code. A run that fails does not stop the others. */
async function main(args) {
  const { runs, commands } = parseArguments(args);
  let code = 0;
  for (const { name, size } of runs) {
    for (const command of commands.length > 0 ? commands : [undefined]) {
      const line = { benchmark: `${name}:${size}`, command: command?.join(" ") };
      try {
        Object.assign(line, await BENCHMARKS.get(name).run(command ?? BUILT, size));
      } catch (error) {
        console.error(error);
        line.error = messageOf(error).split("\n")[0];
        code = 1;
      }
      console.log(JSON.stringify(line));
    }
  }
  return code;
}

try {
  process.exit(await main(process.argv.slice(2)));
} catch (error) {
  if (!(error instanceof InputError)) throw error;
  console.error(`bench: ${error.message}\n\n${USAGE}`);
  process.exit(2);
}
