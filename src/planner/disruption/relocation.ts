import { belongsToNode, type Pod, type PodShape, podPath } from "../../model/pod.ts";
import type { NodeReason } from "../../model/reasons.ts";
import type { Host } from "../../scheduling/placement.ts";
import type { Draft } from "../draft.ts";
import { distanceOf } from "../grow/misses.ts";
import { Rooms } from "../rooms.ts";
import { DRAINING, type Stage } from "../stage.ts";
import { estimatePerHour } from "../survey/price.ts";
import { usageOf } from "../survey/usage.ts";

/** How many nodes are looked at to say which came nearest to taking a pod. */
const MOST_COMPARED = 100;

/** Empties nodes on the stage, one after another, so that room is never promised twice. */
export class Relocation {
  readonly #stage: Stage;
  readonly #draft: Draft;
  readonly #rooms: Rooms;
  readonly #vacated = new Set<Host>();
  readonly #lastHosts = new Map<PodShape, Host>();
  /** Pods that an earlier move put on a host. If that host goes too, they need another. */
  readonly #guests = new Set<Pod>();
  #withExpendables: Host[] | undefined;

  /** `destinations` are in order of preference. */
  constructor(draft: Draft, stage: Stage, destinations: readonly Host[]) {
    this.#draft = draft;
    this.#stage = stage;
    this.#rooms = new Rooms(stage.placement, destinations);
  }

  /**
   * Finds room for `moved`, and for all that the plan has put on the host. If there is none it changes nothing and
   * says why. The host stays as a tainted topology domain, as it does for the scheduler while it drains.
   */
  vacate(host: Host, moved: readonly Pod[]): NodeReason | undefined {
    const { placement, holders } = this.#stage;
    const mark = placement.mark();
    const residents = [...placement.podsOn(host)].filter((pod) => !belongsToNode(pod));
    const homeless = [...moved, ...residents.filter((pod) => this.#guests.has(pod) || holders.has(pod))];
    for (const pod of residents) placement.lift(pod, host);
    placement.taint(host, DRAINING);
    this.#rooms.close(host);

    const touched = [host];
    for (const pod of largestFirst(homeless)) {
      const home = this.#rooms.seat(pod, this.#lastHosts.get(pod.shape)) ?? this.#preempt(pod, host);
      if (!home) {
        const reason = this.#noRoomFor(pod, host);
        placement.rollback(mark);
        for (const each of touched) this.#rooms.refresh(each);
        this.#lastHosts.clear();
        return reason;
      }
      touched.push(home);
      this.#lastHosts.set(pod.shape, home);
    }
    for (const pod of homeless) this.#guests.add(pod);
    this.#vacated.add(host);
    return undefined;
  }

  exclude(host: Host): void {
    this.#rooms.close(host);
    this.#vacated.add(host);
  }

  /** Expendable pods hold no node, so they give way where the scheduler would make them. */
  #preempt(pod: Pod, from: Host): Host | undefined {
    const { placement } = this.#stage;
    const { cluster, settings } = this.#draft;
    if (!pod.shape.preempts || pod.shape.priority < settings.expendablePriority) return undefined;
    const expendablesOn = (host: Host): Pod[] =>
      [...placement.podsOn(host)].filter(({ shape }) => shape.priority < settings.expendablePriority);
    this.#withExpendables ??= this.#rooms.hosts.filter(
      ({ name }) => cluster.loadOf(name).workloadCount > usageOf(this.#draft, name).workloadCount,
    );
    for (const host of this.#withExpendables) {
      if (host === from || this.#vacated.has(host)) continue;
      const mark = placement.mark();
      for (const victim of expendablesOn(host)) placement.lift(victim, host);
      if (placement.fits(pod, host)) {
        placement.place(pod, host);
        this.#rooms.refresh(host);
        return host;
      }
      placement.rollback(mark);
    }
    return undefined;
  }

  #noRoomFor(pod: Pod, from: Host): NodeReason {
    const holder = this.#stage.holders.get(pod);
    if (holder) return { kind: "reserved", holder };
    let nearest: Extract<NodeReason, { kind: "no-room" }>["nearest"];
    for (const host of this.#rooms.hosts.slice(-MOST_COMPARED)) {
      const misfit = host === from || this.#vacated.has(host) ? undefined : this.#stage.placement.check(pod, host);
      if (misfit && (!nearest || distanceOf(misfit) < distanceOf(nearest.misfit)))
        nearest = { node: host.name, misfit };
    }
    return { kind: "no-room", pod: podPath(pod), nearest };
  }
}

export const largestFirst = (pods: readonly Pod[]): Pod[] =>
  pods.toSorted(
    (a, b) => estimatePerHour(b.shape.requests) - estimatePerHour(a.shape.requests) || (a.key < b.key ? -1 : 1),
  );
