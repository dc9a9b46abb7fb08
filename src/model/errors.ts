/** A fault in what the user wrote. Its message names the place and the cause, and the command exits 2. */
export class InputError extends Error {
  override readonly name = "InputError";
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
