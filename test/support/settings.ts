import { parseFlags } from "../../src/cli/flags/parse.ts";
import { settingsFrom } from "../../src/cli/settings.ts";

/** The settings that this command line gives. */
export const settings = (...flags: string[]) => settingsFrom(parseFlags(flags));
