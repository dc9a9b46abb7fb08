import type { FlagType } from "./types.ts";

/**
 * `core` flags decide scaling, `ops` flags run the process, `feature` flags belong to optional subsystems,
 * `tuning` flags adjust Cluster Autoscaler's internals, and `bellows` flags are not Cluster Autoscaler's.
 */
export type FlagClass = "core" | "ops" | "feature" | "tuning" | "bellows";

export interface Flag<Value = unknown> {
  readonly class: FlagClass;
  readonly type: FlagType<Value>;
  /** The default, as it would be typed. */
  readonly fallback: string;
  /** For an `inert` flag, why it changes nothing. */
  readonly help: string;
  /** Giving an `inert` flag earns a notice. */
  readonly support: "works" | "inert";
}

export type FlagTable = Readonly<Record<string, Flag>>;

export interface FlagTopic {
  readonly title: string;
  readonly flags: FlagTable;
}

const ofClass =
  (flagClass: FlagClass) =>
  <Value>(type: FlagType<Value>, fallback: string, help: string): Flag<Value> => ({
    class: flagClass,
    type,
    fallback,
    help,
    support: "works",
  });

export const core = ofClass("core");
export const ops = ofClass("ops");
export const feature = ofClass("feature");
export const tuning = ofClass("tuning");
export const own = ofClass("bellows");

export const inert = <Value>(flag: Flag<Value>): Flag<Value> => ({ ...flag, support: "inert" });
