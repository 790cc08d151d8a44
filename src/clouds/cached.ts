import type { Clock } from '../model/clock.ts';

/** One read that many callers share, while it is under way and afterwards. A failure is not kept. */
export class Cached<T> {
  readonly #clock: Clock;
  readonly #read: () => Promise<T>;
  #entry?: { readonly at: number; readonly value: Promise<T> };

  constructor(clock: Clock, read: () => Promise<T>) {
    this.#clock = clock;
    this.#read = read;
  }

  async get(maxAgeMs: number): Promise<T> {
    const now = this.#clock.now();
    if (!this.#entry || now - this.#entry.at > maxAgeMs) this.#entry = { at: now, value: this.#read() };
    const entry = this.#entry;
    try {
      return await entry.value;
    } catch (error) {
      if (this.#entry === entry) this.forget();
      throw error;
    }
  }

  forget(): void {
    this.#entry = undefined;
  }
}
