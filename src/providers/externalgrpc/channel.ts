import { X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { checkServerIdentity, createSecureContext } from "node:tls";
import { type ChannelCredentials, type ChannelOptions, Client, credentials } from "@grpc/grpc-js";
import type protobuf from "protobufjs";
import { InputError, messageOf } from "../../model/errors.ts";
import { MIB } from "../../model/quantity.ts";
import { readUserFile } from "../../ports/files.ts";

const LARGEST_REPLY_BYTES = 128 * MIB;
const LONGEST_RECONNECT_MS = 3000;

export interface Address {
  readonly host: string;
  /** `host:port`, with brackets around IPv6. */
  readonly authority: string;
}

/** PEM text. Only `ca` is trusted. */
export interface Tls {
  readonly ca: string;
  readonly cert?: string;
  readonly key?: string;
}

export function parseAddress(text: string, where: string): Address {
  const authority = text.trim().replace(/^dns:\/\/\//, "");
  const [, ipv6, name, port] = /^(?:\[([^\]%]+)(?:%[^\]]+)?\]|([^\s:/[\]]+)):(\d{1,5})$/.exec(authority) ?? [];
  const host = ipv6 ?? name;
  if (!host || Number(port) < 1 || Number(port) > 65535 || (ipv6 && isIP(ipv6) !== 6)) {
    throw new InputError(`${where}: expected host:port or [IPv6]:port, not "${text}"`);
  }
  return { host, authority };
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

function secureCredentials({ host }: Address, tls: Tls): ChannelCredentials {
  try {
    return credentials.createFromSecureContext(createSecureContext(tls), {
      checkServerIdentity: (_name, certificate) => checkServerIdentity(host, certificate),
    });
  } catch (error) {
    throw new InputError(`the client certificate or its key cannot be used: ${messageOf(error)}`);
  }
}

/** Unary calls to one server. It connects on demand, and never repeats a call. */
export class Channel {
  readonly #client: Client;
  readonly #timeoutMs: number;

  constructor(address: Address, tls: Tls | undefined, timeoutMs: number) {
    const options: ChannelOptions = {
      "grpc.enable_retries": 0,
      "grpc.enable_channelz": 0,
      "grpc.service_config_disable_resolution": 1,
      "grpc.use_local_subchannel_pool": 1,
      "grpc.max_receive_message_length": LARGEST_REPLY_BYTES,
      "grpc.max_reconnect_backoff_ms": LONGEST_RECONNECT_MS,
      // TLS forbids an address as the server name, so a reserved one is sent. The certificate must still bear the address.
      ...(tls && isIP(address.host) !== 0 && { "grpc.ssl_target_name_override": "address.invalid" }),
      "grpc.default_authority": address.authority,
    };
    const security = tls ? secureCredentials(address, tls) : credentials.createInsecure();
    this.#client = new Client(`dns:${address.authority}`, security, options);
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
