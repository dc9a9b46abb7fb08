import type { Pod } from "../../model/pod.ts";
import type { Host, Placement } from "../../scheduling/placement.ts";
import type { Rooms } from "../rooms.ts";
import { type Demand, isWaiting } from "./demand.ts";

/** Where each pod was put. */
export type Seats = Map<Pod, Host>;

/** So many pods, of any of these demands, are meant for this host. */
export interface Booking {
  readonly host: Host;
  readonly demands: readonly Demand[];
  count: number;
}

export type Admission = (pod: Pod, host: Host) => boolean;

/** Repeats a sweep while it places pods, since one pod's place can open a place for another. */
export function whilePlacing(seats: Seats, sweep: () => void): void {
  for (let before = -1; seats.size > before; ) {
    before = seats.size;
    sweep();
  }
}

/** Replays bookings through the exact filters. What does not pass stays waiting. */
export function seatBookings(
  placement: Placement,
  bookings: readonly Booking[],
  seats: Seats,
  admits?: Admission,
): void {
  let open = bookings;
  whilePlacing(seats, () => {
    for (const booking of open) {
      for (const { sample, waiting } of booking.demands) {
        if (admits && !admits(sample, booking.host)) continue;
        for (
          let pod = waiting.at(-1);
          pod && booking.count > 0 && placement.fits(pod, booking.host);
          pod = waiting.at(-1)
        ) {
          placement.place(pod, booking.host);
          seats.set(pod, booking.host);
          waiting.pop();
          booking.count--;
        }
      }
    }
    open = open.filter(({ count, demands }) => count > 0 && demands.some(isWaiting));
  });
}

/** First fit, until a pod finds no room: the rest are like it. */
export function seatInRooms(rooms: Rooms, { waiting }: Demand, seats: Seats, from?: Host): void {
  let host = from;
  for (let pod = waiting.at(-1); pod; pod = waiting.at(-1)) {
    host = rooms.seat(pod, host);
    if (!host) return;
    seats.set(pod, host);
    waiting.pop();
  }
}
