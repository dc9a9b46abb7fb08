import { X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { checkServerIdentity, createSecureContext } from "node:tls";
import { type ChannelCredentials, type ChannelOptions, Client, credentials } from "@grpc/grpc-js";
import type protobuf from "protobufjs";
import type { Environment } from "../../kube/transport.ts";
import { InputError, messageOf } from "../../model/errors.ts";
import { MIB } from "../../model/quantity.ts";
import { readUserFile } from "../../ports/files.ts";
import { type Address, proxyOf } from "./address.ts";

const LARGEST_REPLY_BYTES = 128 * MIB;
const LONGEST_RECONNECT_MS = 3000;

/** PEM text. Only `ca` is trusted. */
export interface Tls {
  readonly ca: string;
  readonly cert?: string;
  readonly key?: string;
}

export async function readCertificate(what: string, path: string): Promise<string> {
  const pem = await readUserFile(what, path);
  try {
    new X509Certificate(pem);
  } catch {
    throw new InputError(`${what}: ${path} holds no PEM certificate`);
  }
  return pem;
}

function secureCredentials(address: Address, tls: Tls): ChannelCredentials {
  // On a socket, Cluster Autoscaler expects the name "unix" of a provider and "localhost" of an expander.
  const names = address.kind === "tcp" ? [address.host] : ["localhost", "unix"];
  try {
    // Go takes any certificate in the trust file as an anchor, not only one that signs itself.
    return credentials.createFromSecureContext(createSecureContext({ ...tls, allowPartialTrustChain: true }), {
      checkServerIdentity(_name, certificate) {
        const faults = names.map((name) => checkServerIdentity(name, certificate));
        return faults.includes(undefined) ? undefined : faults[0];
      },
    });
  } catch (error) {
    throw new InputError(`the client certificate or its key cannot be used: ${messageOf(error)}`);
  }
}

/** What the library is to dial, and the options that lead from there to the server. */
function routeTo(address: Address, secure: boolean, env: Environment): [target: string, ChannelOptions] {
  if (address.kind === "unix") return [`unix:${address.path}`, {}];
  const proxy = proxyOf(address, env);
  const options: ChannelOptions = {
    // TLS forbids an address as the server name, so a reserved one is sent. The certificate must still bear the address.
    ...(secure && isIP(address.host) !== 0 && { "grpc.ssl_target_name_override": "address.invalid" }),
    "grpc.default_authority": address.authority,
    ...(proxy && { "grpc.http_connect_target": `dns:${address.authority}` }),
    ...(proxy?.credentials && { "grpc.http_connect_creds": proxy.credentials }),
  };
  return [`dns:${(proxy ?? address).authority}`, options];
}

/** Unary calls to one server. It connects on demand, and never repeats a call. */
export class Channel {
  readonly #client: Client;
  readonly #timeoutMs: number;

  constructor(address: Address, tls: Tls | undefined, timeoutMs: number, env: Environment) {
    const [target, route] = routeTo(address, tls !== undefined, env);
    const options: ChannelOptions = {
      "grpc.enable_retries": 0,
      "grpc.enable_channelz": 0,
      "grpc.service_config_disable_resolution": 1,
      "grpc.use_local_subchannel_pool": 1,
      "grpc.max_receive_message_length": LARGEST_REPLY_BYTES,
      "grpc.max_reconnect_backoff_ms": LONGEST_RECONNECT_MS,
      // The library's own choice of a proxy follows other rules than Go's.
      "grpc.enable_http_proxy": 0,
      ...route,
    };
    const security = tls ? secureCredentials(address, tls) : credentials.createInsecure();
    this.#client = new Client(target, security, options);
    this.#timeoutMs = timeoutMs;
  }

  call<Reply>(path: string, request: Uint8Array, replyType: protobuf.Type, signal: AbortSignal): Promise<Reply> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const cancel = (): void => call.cancel();
      const call = this.#client.makeUnaryRequest(
        path,
        (bytes: Uint8Array) => Buffer.from(bytes),
        (bytes) => replyType.toObject(replyType.decode(bytes), { longs: Number }),
        request,
        { deadline: Date.now() + this.#timeoutMs },
        (error, reply) => {
          signal.removeEventListener("abort", cancel);
          if (error) reject(error);
          else resolve(reply as Reply);
        },
      );
      signal.addEventListener("abort", cancel);
    });
  }

  close(): void {
    this.#client.close();
  }
}
