// Writes flags.md from the flag table: node --import tsx docs/generate.ts
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { Flag, FlagTopic } from "../src/cli/flags/flag.ts";
import { describeFlag } from "../src/cli/flags/help.ts";
import { TOPICS } from "../src/cli/flags/table.ts";

export const FLAGS_PAGE = new URL("flags.md", import.meta.url);

const INTRODUCTION = `# Flags

\`bellows [flags]\` takes Cluster Autoscaler's flags, and a few of its own. \`bellows --help\` prints the same list.
This page is written from \`src/cli/flags\` by \`node --import tsx docs/generate.ts\`.

## Syntax

| Topic | Rule |
|---|---|
| Form | \`--name=value\` or \`--name value\`. \`_\` in a name is \`-\`. Only \`-v\` and \`-h\` take one dash. \`--\` ends the flags. |
| Switches | \`--name\` is true. A value needs \`=\`, as in \`--name=false\`. |
| Whole numbers | Decimal, \`0x\`, \`0o\`, \`0b\`, a leading \`0\` for octal, and Helm's \`1e+06\`. |
| Durations | \`90s\`, \`1h30m\`, \`.5s\`. Only \`0\` needs no unit. |
| Repeats | The last value wins, unless the flag is repeatable. Only types that end in \`,...\` split at commas. |
| Mistakes | An unknown flag, a bad value or a conflict exits with code 2, and names the flag. |

## Classes

| Class | Flags that |
|---|---|
| core | decide how the cluster scales |
| ops | run the process |
| feature | belong to an optional subsystem |
| tuning | adjust Cluster Autoscaler's internals |
| bellows | Cluster Autoscaler does not have |

A flag marked "No effect" is accepted, and earns one warning at the start.
`;

const code = (text: string): string => (text ? `\`${text.replaceAll("|", "\\|")}\`` : "");

function row([name, flag]: [string, Flag]): string {
  const meaning = describeFlag(flag).replace(/--[a-z][\w-]*(=\w+)?|\*/g, code);
  return `| ${[code(`--${name}`), code(flag.type.name), code(flag.fallback), flag.class, meaning].join(" | ")} |\n`;
}

const section = ({ title, flags }: FlagTopic): string =>
  `## ${title}\n\n| Flag | Type | Default | Class | Meaning |\n|---|---|---|---|---|\n${Object.entries(flags).map(row).join("")}`;

export const flagsPage = (): string => [INTRODUCTION, ...TOPICS.map(section)].join("\n");

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(FLAGS_PAGE, flagsPage());
