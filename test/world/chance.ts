import { createHash } from 'node:crypto';

/** Repeatable randomness. Each name gives a stream of its own, so that one user's draws do not shift another's. */
export class Chance {
  #state: number;

  constructor(seed: number, name: string) {
    this.#state = createHash('sha256').update(`${seed} ${name}`).digest().readInt32BE();
  }

  /** In [0, 1): a Weyl sequence through MurmurHash3's finalizer. */
  readonly next = () => {
    let bits = (this.#state = (this.#state + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  };

  odds(probability: number) {
    return this.next() < probability;
  }

  /** Both ends included. */
  between(low: number, high: number) {
    return low + Math.floor(this.next() * (high - low + 1));
  }

  pick<Item>(items: readonly Item[]) {
    return items[this.between(0, items.length - 1)]!;
  }

  /** The wait for the next of a series of independent happenings. */
  exponential(mean: number) {
    return -mean * Math.log(1 - this.next());
  }
}
