import { fileURLToPath } from "node:url";

/** The command that is measured unless another is named: the build, with the young heap that the image gives it. */
export const BUILT = [
  process.execPath,
  "--max-semi-space-size=4",
  fileURLToPath(new URL("../dist/bellows.js", import.meta.url)),
];
