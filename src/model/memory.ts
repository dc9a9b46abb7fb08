/** What one pass hands to the next. */
export interface Memory {
  readonly groups: ReadonlyMap<string, unknown>;
}
