export type LogFields = Readonly<Record<string, string | number | boolean | undefined>>;

/** A message is a whole sentence for people; the fields repeat its facts for machines. */
export interface Log {
  debug(message: string, fields?: LogFields): void;
  info(message: string, fields?: LogFields): void;
  warn(message: string, fields?: LogFields): void;
  error(message: string, fields?: LogFields): void;
}

export const silentLog: Log = { debug() {}, info() {}, warn() {}, error() {} };
