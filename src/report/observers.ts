import { messageOf } from "../model/errors.ts";
import type { Log } from "../ports/log.ts";
import type { Observer } from "../ports/observer.ts";

/** Tells every observer. A bug in one is logged once, and stops neither the others nor the controller. */
export function allOf(observers: readonly Observer[], log: Log): Observer {
  const broken = new Set<Observer>();
  const tell = (call: (observer: Observer) => void): void => {
    for (const observer of observers) {
      try {
        call(observer);
      } catch (error) {
        if (!broken.has(observer)) log.error(`${observer.constructor.name} failed to report: ${messageOf(error)}`);
        broken.add(observer);
      }
    }
  };
  return {
    passed: (pass) => tell((observer) => observer.passed(pass)),
    happened: (activity) => tell((observer) => observer.happened(activity)),
  };
}
