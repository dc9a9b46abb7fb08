/** Calls of asynchronous functions between two threads. Arguments and results must survive structured cloning. */
import type { MessagePort } from "node:worker_threads";
import { messageOf } from "../../model/errors.ts";

type Functions = Record<string, (...args: never[]) => unknown>;

export type Caller<Remote extends Functions> = <Name extends keyof Remote & string>(
  name: Name,
  ...args: Parameters<Remote[Name]>
) => Promise<Awaited<ReturnType<Remote[Name]>>>;

type Message =
  | { readonly kind: "call"; readonly id: number; readonly name: string; readonly args: never[] }
  | { readonly kind: "result"; readonly id: number; readonly value: unknown }
  | { readonly kind: "error"; readonly id: number; readonly message: string };

/** Serves `local` to the other thread, and returns the means to call that thread's functions. */
export function connect<Remote extends Functions>(
  port: Pick<MessagePort, "postMessage"> & { on(event: "message", listener: (message: Message) => void): unknown },
  local: Functions,
): Caller<Remote> {
  const pending = new Map<number, { resolve(value: unknown): void; reject(error: Error): void }>();
  const send = (message: Message): void => port.postMessage(message);
  let lastId = 0;

  async function answer({ id, name, args }: Extract<Message, { kind: "call" }>): Promise<void> {
    try {
      send({ kind: "result", id, value: await local[name]?.(...args) });
    } catch (error) {
      send({ kind: "error", id, message: messageOf(error) });
    }
  }

  port.on("message", (message) => {
    if (message.kind === "call") return void answer(message);
    const call = pending.get(message.id);
    pending.delete(message.id);
    if (message.kind === "result") call?.resolve(message.value);
    else call?.reject(new Error(message.message));
  });

  return (name, ...args) =>
    new Promise((resolve, reject) => {
      pending.set(++lastId, { resolve, reject });
      send({ kind: "call", id: lastId, name, args });
    });
}
