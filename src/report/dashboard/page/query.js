// What a search means. Its words must all occur, and kubectl's ways of naming things narrow it to one kind.

const MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const MONTH = `(${MONTHS.join("|")})`;
const KINDS = [
  ["node", /^(no|nodes?)$/],
  ["group", /^(node)?groups?$/],
  ["pod", /^(po|pods?|deploy|sts|ds|rs|(deployment|statefulset|daemonset|replicaset|job|cronjob)s?(\.\w+)?)$/],
];

const NAMESPACE = /(?<!\S)(?:(?:-n|--namespace)[ =]+|(?:ns|namespaces?)\/)(\S+)/g;

const twoDigits = (value) => String(value).padStart(2, "0");

/** Each form of a time, and the part of an ISO 8601 time that it stands for. */
const TIMES = [
  [/(?<!\S)(\d{4}-\d\d-\d\d)(?:t(\d\d:\d\d(?::\d\d)?)z?)?(?!\S)/g, (date, time = "") => `${date}T${time}`],
  [/(?<!\S)(\d\d?):(\d\d?(?::\d\d)?)?(?!\S)/g, (hour, rest = "") => `T${twoDigits(hour)}:${rest}`],
  [new RegExp(`(?<!\\S)(\\d\\d?) ${MONTH}(?!\\S)`, "g"), (day, month) => dayPart(day, month)],
  [new RegExp(`(?<!\\S)${MONTH} (\\d\\d?)(?!\\S)`, "g"), (month, day) => dayPart(day, month)],
];

const dayPart = (day, month) => `-${twoDigits(MONTHS.indexOf(month) + 1)}-${twoDigits(day)}T`;

const kindOf = (word) => KINDS.find(([, pattern]) => pattern.test(word))?.[0];

/** `{ kind, words, times }`, or undefined for an empty search. */
export function parseQuery(search) {
  let text = search.toLowerCase().trim();
  if (text === "") return undefined;
  const times = [];
  for (const [pattern, partOf] of TIMES) {
    for (const [, first, second] of text.matchAll(pattern)) times.push(partOf(first, second));
    text = text.replace(pattern, "");
  }
  const namespaces = [...text.matchAll(NAMESPACE)].map(([, name]) => `${name}/`);
  const words = text.replace(NAMESPACE, "").split(/\s+/).filter(Boolean);
  // "no" is short for "node" before a slash, but alone it begins "no node for".
  const place = words.findIndex(
    (word, i) => (word.includes("/") || (i === 0 && word !== "no")) && kindOf(word.split("/")[0]),
  );
  if (place < 0) return { kind: undefined, words: [...namespaces, ...words], times };
  const [prefix, ...name] = words[place].split("/");
  return { kind: kindOf(prefix), words: [...namespaces, ...words.with(place, name.join("/")).filter(Boolean)], times };
}

/** Whether it is a thing of the kind searched for, and its texts together hold every word. */
export function matches({ kind: wanted, words }, kind, ...texts) {
  if (wanted !== undefined && wanted !== kind) return false;
  const whole = texts.join("\n").toLowerCase();
  return words.every((word) => whole.includes(word));
}

/** A pod goes by its name without the namespace too, and a node by its host name without the domain. */
export function isExact({ words }, name) {
  const whole = name.toLowerCase();
  const short = whole.includes("/") ? whole.slice(whole.indexOf("/") + 1) : whole.split(".", 1)[0];
  return words.includes(whole) || words.includes(short);
}

/** The exact matches and the others, each in the order that they had. */
export function byExactness(items, isExactMatch) {
  const [exact, others] = [[], []];
  for (const item of items) (isExactMatch(item) ? exact : others).push(item);
  return [exact, others];
}
