import type { HostPort, PodShape } from "../model/pod.ts";
import { type MutableNodeInfo, perRevision } from "./node-info.ts";

const ANY_IP = "0.0.0.0";

const portsInUse = perRevision((host) => host.pods().flatMap((pod) => pod.shape.hostPorts));

const clash = (a: HostPort, b: HostPort): boolean =>
  a.port === b.port && a.protocol === b.protocol && (a.ip === b.ip || a.ip === ANY_IP || b.ip === ANY_IP);

export function takenPort(shape: PodShape, host: MutableNodeInfo): HostPort | undefined {
  for (const wanted of shape.hostPorts) for (const used of portsInUse(host)) if (clash(wanted, used)) return wanted;
  return undefined;
}
