import { digest } from "./digest.ts";
import type { PodShape } from "./pod.ts";

/** Gives equal contents one object, and forgets it once nothing else holds it. */
export class Interner<Value extends object> {
  readonly #values = new Map<string, WeakRef<Value>>();
  readonly #collected = new FinalizationRegistry<string>((key) => {
    if (!this.#values.get(key)?.deref()) this.#values.delete(key);
  });

  get(key: string, make: () => Value): Value {
    const known = this.#values.get(key)?.deref();
    if (known) return known;
    const value = make();
    this.#values.set(key, new WeakRef(value));
    this.#collected.register(value, key);
    return value;
  }

  intern(value: Value): Value {
    return this.get(JSON.stringify(value), () => value);
  }
}

const shapes = new Interner<PodShape>();

/** The shape of a pod that asks for nothing. */
export const PLAIN_SHAPE: Omit<PodShape, "id"> = {
  namespace: "default",
  schedulerName: "default-scheduler",
  priority: 0,
  preempts: true,
  requests: {},
  scoringRequests: {},
  containerScoringRequests: undefined,
  nodeSelector: {},
  nodeAffinity: undefined,
  preferredNodeAffinity: [],
  tolerations: [],
  hostPorts: [],
  affinity: [],
  antiAffinity: [],
  preferredAffinity: [],
  spread: [],
  inlineDisks: [],
  claimTemplates: undefined,
  requiredFeatures: undefined,
  unmodelled: undefined,
};

/** The one object for these fields. Those left out are those of a pod that asks for nothing. */
export function internShape(fields: Partial<PodShape>): PodShape {
  const whole = { ...PLAIN_SHAPE, ...fields, id: "" };
  const text = JSON.stringify(whole);
  return shapes.get(text, () => ({ ...whole, id: digest(text) }));
}
