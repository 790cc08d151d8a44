import type { Clock } from '../../model/clock.ts';
import type { Machine } from '../../model/machine.ts';

const LISTED_WITHIN_MS = 15_000;

/** The VMs that were ordered and not listed yet. An old list can add up, when another VM has gone meanwhile. */
export class Arrivals {
  readonly #clock: Clock;
  readonly #seen = new Set<string>();
  #count = 0;
  #until = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get outstanding(): boolean {
    return this.#count > 0 && this.#clock.now() < this.#until;
  }

  order(count: number, present: readonly Machine[]): void {
    this.#count = count + (this.outstanding ? this.#count : 0);
    this.#until = this.#clock.now() + LISTED_WITHIN_MS;
    for (const { id } of present) this.#seen.add(id);
  }

  note(machines: readonly Machine[]): void {
    if (!this.outstanding) return this.#seen.clear();
    const arrived = machines.filter(({ id, provisional }) => !provisional && !this.#seen.has(id));
    for (const { id } of arrived) this.#seen.add(id);
    this.#count -= arrived.length;
  }
}
