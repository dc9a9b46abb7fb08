/** `kubectl cluster-info dump` prints each container's log between the lists, and older releases add a last line. */
const NOT_DATA = /\n(?:==== START logs for (.+) ====|Cluster info dumped to .+)(?=\n)/;
const LONGEST_MARK = 1024;

const lineEndsOf = (text: string): string => text.replace(/[^\n]+/g, "");

/** Blanks the logs in a stream of text. Their line ends stay, so that a later fault is reported on its own line. */
export async function* withoutLogs(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  let text = "";
  /** Whose log is being skipped. */
  let container: string | undefined;
  const cut = (length: number): string => {
    const start = text.slice(0, Math.max(0, length));
    text = text.slice(start.length);
    return start;
  };

  for await (const chunk of chunks) {
    text += chunk;
    for (;;) {
      if (container !== undefined) {
        // A log need not end its last line, so this mark may stand anywhere.
        const mark = `==== END logs for ${container} ====`;
        const at = text.indexOf(mark);
        yield lineEndsOf(cut(at < 0 ? text.length - mark.length : at + mark.length));
        if (at < 0) break;
      }
      const found = NOT_DATA.exec(text);
      container = found?.[1];
      if (!found) {
        // A short last line may be the start of a mark.
        const lastLine = text.lastIndexOf("\n");
        yield cut(lastLine >= 0 && text.length - lastLine < LONGEST_MARK ? lastLine : text.length);
        break;
      }
      yield cut(found.index) + lineEndsOf(cut(found[0].length));
    }
  }
  if (container !== undefined) throw new Error(`the file ends in the log of ${container}; it was cut short`);
  yield text;
}
