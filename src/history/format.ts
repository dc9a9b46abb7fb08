/**
 * A segment is JSON Lines: a header, the whole state, a mark, and then what happened.
 *
 *   250                      so many milliseconds pass
 *   ["=",{...}]              a value that facts share. Values are numbered from 0, and a field names one as [7]
 *   ["+","pods",{...}]       a new fact. Facts are numbered from 0 too
 *   ["~",12,{"ready":true}]  fields of a fact change, and null takes one away
 *   ["-",12]                 a fact is deleted
 *   ["!",{...}]              an event
 *   ["."]                    the state is whole
 *
 * It names no field of any fact, so new kinds and fields are recorded without a change here.
 */

export const HISTORY_KIND = "BellowsHistory";
export const HISTORY_VERSION = 1;

export interface SegmentHeader {
  readonly kind: typeof HISTORY_KIND;
  readonly version: number;
  readonly release: string;
  readonly startMs: number;
  /** Nothing was lost between the last segment of the same process and this one. */
  readonly continues: boolean;
}

export const WHOLE_MARK = '["."]';

/** Only so many of the latest values may be named, which bounds the memory of a reader. */
export const VALUES_KEPT = 65_536;
