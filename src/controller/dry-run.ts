import type { Plan } from "../model/plan.ts";
import type { Settings } from "../model/settings.ts";
import { EMPTY_STORED_STATE, type StoredGroupState } from "../model/stored-state.ts";
import type { Provider } from "../ports/provider.ts";

/** Turns each plan of a dry run into one that does nothing, and that remembers nothing as begun. */
export class DryRun {
  #sizes = new Map<string, { readonly target: number; readonly grewMs: number | undefined }>();

  /** A scale-up that is only wished is wished anew by every pass, and would delay scale-down for ever. */
  adjust(settings: Settings, nowMs: number): Settings {
    const { scaleDown } = settings;
    const grew = [...this.#sizes.values()].some(({ grewMs = -Infinity }) => nowMs < grewMs + scaleDown.delayAfterAddMs);
    return grew ? settings : { ...settings, scaleDown: { ...scaleDown, delayAfterAddMs: 0 } };
  }

  stripActions(plan: Plan, nowMs: number): Plan {
    this.#followSizes(plan, nowMs);
    const { groups, unregisteredSinceMs, schedulerMismatches, startups, unneededSinceMs, refusals } = plan.stored;
    // What is kept is named, and not what is dropped, so that a new kind of intent is never taken for a deed.
    const observed = (id: string, { backoff, missing, definition, learned }: StoredGroupState): StoredGroupState => ({
      backoff,
      missing,
      definition,
      learned,
      grewMs: this.#sizes.get(id)?.grewMs,
    });
    return {
      ...plan,
      actions: plan.actions.filter(({ kind }) => kind === "ask-expander"),
      nominations: [],
      gates: [],
      steering: undefined,
      stored: {
        ...EMPTY_STORED_STATE,
        groups: new Map([...groups].map(([id, group]) => [id, observed(id, group)])),
        unregisteredSinceMs,
        schedulerMismatches,
        startups,
        unneededSinceMs,
        refusals,
        demand: plan.stored.demand,
        consolidatableSinceMs: plan.stored.consolidatableSinceMs,
        consolidation: plan.stored.consolidation,
      },
    };
  }

  /** The other autoscaler's scale-ups delay scale-down as Bellows's own would. */
  #followSizes({ groups }: Plan, nowMs: number): void {
    const sizes = groups.map(({ group: { id, target } }) => {
      const before = this.#sizes.get(id);
      return [id, { target, grewMs: before && target > before.target ? nowMs : before?.grewMs }] as const;
    });
    this.#sizes = new Map(sizes);
  }
}

/** The provider with every way to change the cloud taken out. */
export function readOnly(provider: Provider): Provider {
  const refuse = async () => ({ kind: "refused", why: "denied", message: "a dry run writes nothing" }) as const;
  const { factory } = provider;
  return {
    traits: provider.traits,
    observe: (signal) => provider.observe(signal),
    onChange: (listener) => provider.onChange?.(listener),
    close: () => provider.close?.(),
    grow: refuse,
    trim: refuse,
    remove: refuse,
    factory: factory && { machineTypes: (...args) => factory.machineTypes(...args), create: refuse, delete: refuse },
  };
}
