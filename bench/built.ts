import { fileURLToPath } from "node:url";

/** The command that is measured unless another is named. */
export const BUILT = [process.execPath, fileURLToPath(new URL("../dist/bellows.js", import.meta.url))];
