import { isDeepStrictEqual } from "node:util";
import { InputError } from "../../model/errors.ts";
import type { Flag } from "./flag.ts";
import { type Parsed, parseArguments } from "./syntax.ts";
import { FLAGS } from "./table.ts";

export type Flags = Parsed<typeof FLAGS>;
export type FlagName = keyof typeof FLAGS;

// client-go spreads its tries by this factor, and asks the same of its flags.
const LEASE_JITTER = 1.2;

function isDefault(flags: Flags, name: FlagName): boolean {
  const { type, fallback }: Flag = FLAGS[name];
  return isDeepStrictEqual(flags[name], type.read(fallback));
}

/** Flags with which the autoscaler refuses to start. */
export function* conflictsIn(flags: Flags): Generator<string> {
  if (flags["drain-priority-config"].length > 0 && !isDefault(flags, "max-graceful-termination-sec")) {
    yield "--drain-priority-config replaces --max-graceful-termination-sec; give only one of them";
  }
  const allowed = flags["allowed-scheduler-names"];
  for (const name of allowed.length > 0 ? flags["bypassed-scheduler-names"] : []) {
    if (!allowed.includes(name)) yield `--bypassed-scheduler-names: ${name} is not among --allowed-scheduler-names`;
  }
  for (const name of flags.expander.includes("grpc") ? (["grpc-expander-url", "grpc-expander-cert"] as const) : []) {
    if (flags[name] === "") yield `--expander=grpc needs --${name}`;
  }
  if (!flags["leader-elect"]) return;
  if (flags["leader-elect-lease-duration"] <= flags["leader-elect-renew-deadline"]) {
    yield "--leader-elect-lease-duration must be longer than --leader-elect-renew-deadline";
  }
  if (flags["leader-elect-renew-deadline"] <= LEASE_JITTER * flags["leader-elect-retry-period"]) {
    yield `--leader-elect-renew-deadline must be over ${LEASE_JITTER} times --leader-elect-retry-period`;
  }
}

/** Throws an `InputError` for an unknown flag, a bad value, flags that conflict, or a feature that Bellows lacks. */
export function parseFlags(args: readonly string[]): Flags {
  const flags = parseArguments(FLAGS, args);
  const conflicts = flags.help ? [] : [...conflictsIn(flags)];
  if (conflicts.length > 0) throw new InputError(conflicts.join("\n"));
  return flags;
}

/** What a user should hear once, at the start: the parts of the command line that do not do what they seem to. */
export function* noticesAbout(flags: Flags): Generator<string> {
  for (const name of flags.given) {
    const { support, help } = FLAGS[name];
    if (support === "inert") yield `--${name} has no effect. ${help}`;
  }
  for (const word of flags.words) {
    const hint = /^(true|false)$/i.test(word) ? ` To give a switch a value, write --flag=${word}.` : "";
    yield `The argument "${word}" belongs to no flag and is ignored.${hint}`;
  }
  const labelled = flags["balancing-label"].length + flags["balance-label"].length > 0;
  if (labelled && flags["balancing-ignore-label"].length > 0) {
    yield "--balancing-ignore-label has no effect. With --balancing-label, only the labels that it names are compared.";
  }
  for (const name of ["log-file", "log-dir"] as const) {
    if (flags[name] !== "" && flags.logtostderr) yield `--${name} has no effect without --logtostderr=false.`;
  }
  for (const name of ["scale-down-utilization-threshold", "scale-down-gpu-utilization-threshold"] as const) {
    if (flags[name] > 1) yield `--${name} is a share from 0 to 1, so at ${flags[name]} even a full node is below it.`;
  }
}
