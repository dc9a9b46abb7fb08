import { InputError } from "../src/model/errors.ts";
import { BENCHMARKS } from "./benchmarks.ts";

const rows = Array.from(
  BENCHMARKS,
  ([name, { unit, sizes, summary }]) =>
    `  ${`${name}[:${unit.toUpperCase()}]`.padEnd(21)}${summary} (${sizes.join(", ")})`,
);

export const USAGE = `Usage: npm run bench -- NAME[:N]... [-- COMMAND...]...

Runs each benchmark against each command, and prints one line of JSON for each run.
A command is an autoscaler that takes Cluster Autoscaler's flags. The default is this build of Bellows.

${rows.join("\n")}`;

function runsOf(word) {
  const [, name, size] = /^([^:]*)(?::(.*))?$/s.exec(word);
  const benchmark = BENCHMARKS.get(name);
  if (!benchmark) throw new InputError(`there is no benchmark named "${name}"`);
  if (size !== undefined && !/^[1-9]\d*$/.test(size)) {
    throw new InputError(`${word}: the ${benchmark.unit} must be a whole number above 0`);
  }
  return (size ? [Number(size)] : benchmark.sizes).map((each) => ({ name, size: each }));
}

/** Gives the runs as `{ name, size }`, and the commands as lists of words. */
export function parseArguments(args) {
  const parts = [[]];
  for (const word of args) {
    if (word === "--") parts.push([]);
    else parts.at(-1).push(word);
  }
  const [names, ...commands] = parts;
  if (names.length === 0) throw new InputError("name a benchmark");
  if (commands.some((command) => command.length === 0)) throw new InputError("a command must follow each --");
  return { runs: names.flatMap(runsOf), commands };
}
