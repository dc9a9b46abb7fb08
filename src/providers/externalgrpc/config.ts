import { parseDurationMs } from "../../model/duration.ts";
import { InputError } from "../../model/errors.ts";
import { readUserFile } from "../../ports/files.ts";
import type { Log } from "../../ports/log.ts";
import { type ConfigKeys, readConfigFile } from "../shared/config.ts";
import { type Address, parseAddress } from "./address.ts";
import { readCertificate, type Tls } from "./channel.ts";

export interface GrpcConfig {
  readonly address: Address;
  readonly tls: Tls | undefined;
  readonly timeoutMs: number;
}

async function readTls(config: ConfigKeys, log: Log): Promise<Tls | undefined> {
  const [cert, key, ca] = ["cert", "key", "cacert"].map((name) => config.text(name));
  if (!cert) {
    const unused = key || ca ? ", and key and cacert have no effect" : "";
    log.warn(`${config.where} has no cert, so calls to the provider are not encrypted${unused}.`);
    return undefined;
  }
  if (!key || !ca) throw new InputError(`${config.where}: with cert, ${key ? "cacert" : "key"} is needed too`);
  return {
    cert: await readCertificate(`${config.where}: cert`, cert),
    key: await readUserFile(`${config.where}: key`, key),
    ca: await readCertificate(`${config.where}: cacert`, ca),
  };
}

export async function readConfig(path: string, log: Log): Promise<GrpcConfig> {
  if (path === "") throw new InputError("--cloud-provider=externalgrpc needs --cloud-config, a YAML file with address");
  const config = await readConfigFile("--cloud-config", path);
  const address = config.text("address");
  if (!address) throw new InputError(`${config.where}: address is missing; expected host:port`);
  const timeout = config.text("grpc_timeout") ?? "5s";
  const timeoutMs = parseDurationMs(timeout) ?? 0;
  if (timeoutMs <= 0)
    throw new InputError(`${config.where}: grpc_timeout must be a duration such as 5s, not "${timeout}"`);
  return { address: parseAddress(address, `${config.where}: address`), tls: await readTls(config, log), timeoutMs };
}
