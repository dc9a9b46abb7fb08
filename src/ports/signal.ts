import { setMaxListeners } from "node:events";

/** Why the signal must abort by now, if it must. */
export type Expiry = () => Error | undefined;

const expiries = new WeakMap<AbortSignal, Expiry>();

function checkOnRead(controller: AbortController, expiry: Expiry): void {
  const { signal } = controller;
  const hasAborted = (): boolean => Reflect.get(AbortSignal.prototype, "aborted", signal);
  const check = (): boolean => {
    const reason = hasAborted() ? undefined : expiry();
    if (reason) controller.abort(reason);
    return hasAborted();
  };
  const throwIfAborted = (): void => {
    if (check()) throw signal.reason;
  };
  Object.defineProperties(signal, { aborted: { get: check }, throwIfAborted: { value: throwIfAborted } });
  expiries.set(signal, () => (check() ? signal.reason : undefined));
}

/**
 * A controller that aborts when `parent` does. Aborting it also lets go of the parent.
 *
 * A timer cannot enforce a deadline: in a process that was frozen or busy, other callbacks run before it. So `expiry`
 * is asked whenever `aborted` or `throwIfAborted` is used, on this signal or on one that `childOf` derives from it.
 * That is how each write checks the leader's lease as it is sent. `AbortSignal.any` does not pass the check on.
 */
export function childOf(parent: AbortSignal, expiry?: Expiry): AbortController {
  const child = new AbortController();
  // Many sleeps and calls share a signal, so Node's warning of too many listeners would be a false alarm.
  setMaxListeners(0, parent, child.signal);
  const follow = (): void => child.abort(parent.reason);
  if (parent.aborted) follow();
  else parent.addEventListener("abort", follow, { once: true });
  child.signal.addEventListener("abort", () => parent.removeEventListener("abort", follow), { once: true });
  const inherited = expiries.get(parent);
  if (inherited ?? expiry) checkOnRead(child, () => inherited?.() ?? expiry?.());
  return child;
}
