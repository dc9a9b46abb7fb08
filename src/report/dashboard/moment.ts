/** Such as "5 Jan 10:20", in UTC, as the page writes a time. */
export const momentText = (ms: number): string =>
  new Date(ms).toUTCString().replace(/^\w+, 0?(\d+ \w+) \d+ (\d+:\d+).*/, "$1 $2");
