// The licences of the libraries whose code is in the bundle.
import fs from "node:fs";
import path from "node:path";

const PACKAGE_FOLDER = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/;
const NOTICE_FILE = /^(licen[cs]e|copying|notice|third.party)/i;

function noticeOf(folder) {
  const read = (file) => fs.readFileSync(path.join(folder, file), "utf8").trim();
  const { name, version, license, author } = JSON.parse(read("package.json"));
  const texts = fs
    .readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isFile() && NOTICE_FILE.test(entry.name))
    .map((entry) => read(entry.name));
  if (!license && texts.length === 0) throw new Error(`${folder} names no licence, so it cannot be bundled`);
  const facts = [`${name} ${version}`, license && `Licence: ${license}`, author && `Author: ${author.name ?? author}`];
  return [facts.filter(Boolean).join("\n"), ...texts].join("\n\n");
}

/** `metafile` is esbuild's account of a build. */
export function noticesFor(metafile) {
  const files = Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs));
  const folders = new Set(files.flatMap((file) => PACKAGE_FOLDER.exec(file) ?? []));
  const notices = [...new Set(Array.from(folders, noticeOf))].sort();
  return `${["Bellows includes code from these packages.", ...notices].join(`\n\n${"=".repeat(80)}\n`)}\n`;
}
