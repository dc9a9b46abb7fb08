import type { Flag, FlagTopic } from "./flag.ts";
import { bool } from "./types.ts";

const WIDTH = 100;
const INDENT = "        ";
const SUPPORT_NOTES = { works: "", inert: "No effect. " };

export const describeFlag = ({ support, help, type }: Flag): string =>
  `${SUPPORT_NOTES[support]}${help}${type.join ? " Repeatable." : ""}`;

function wrap(text: string): string {
  const lines: string[] = [];
  for (const word of text.split(" ")) {
    const last = lines.at(-1);
    if (last !== undefined && last.length + word.length < WIDTH) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(INDENT + word);
  }
  return lines.join("\n");
}

export function helpText(topics: readonly FlagTopic[]): string {
  const entry = ([name, flag]: [string, Flag]): string => {
    const value = flag.type === bool ? "" : `=${flag.type.name}`;
    const fallback = flag.fallback === "" || flag.fallback === "false" ? "" : ` (default ${flag.fallback})`;
    return `  --${name}${value}${fallback}\n${wrap(describeFlag(flag))}\n`;
  };
  return topics.map(({ title, flags }) => `${title}:\n${Object.entries(flags).map(entry).join("")}`).join("\n");
}
