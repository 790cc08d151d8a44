import { backoffMs, type Clock } from '../model/clock.ts';

export interface QueueOptions {
  readonly clock: Clock;
  /** Returns when the key is next due, or undefined to forget it. */
  work(key: string): Promise<number | undefined>;
  onFailure(key: string, error: unknown, failures: number): void;
}

interface Entry {
  failures: number;
  dueAt: number;
  cancel?: () => void;
  running?: { readonly since: number; readonly done: Promise<void> };
  again: boolean;
}

/** Node's timers overflow beyond 24 days, and fire at once. */
const LONGEST_DELAY_MS = 3_600_000;

/**
 * Runs each key once at a time, and again if it was woken meanwhile. Keys do not wait for each other: the work is
 * nearly all I/O, and a cap would let a few hanging accounts hold up the rest.
 */
export class WorkQueue {
  readonly #options: QueueOptions;
  readonly #entries = new Map<string, Entry>();
  #stopped = false;

  constructor(options: QueueOptions) {
    this.#options = options;
  }

  wake(key: string): void {
    const entry = this.#entries.get(key) ?? { failures: 0, dueAt: Infinity, again: false };
    this.#entries.set(key, entry);
    const now = this.#options.clock.now();
    if (entry.running) entry.again = true;
    else if (entry.dueAt > now) this.#schedule(key, entry, now);
  }

  /** Keys that are running or due. */
  depth(): number {
    return this.#waits().length;
  }

  longestWaitMs(): number {
    return this.#waits().reduce((longest, wait) => Math.max(longest, wait), 0);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    for (const entry of this.#entries.values()) entry.cancel?.();
    await Promise.all([...this.#entries.values()].flatMap(({ running }) => (running ? [running.done] : [])));
  }

  #waits(): number[] {
    const now = this.#options.clock.now();
    return [...this.#entries.values()]
      .map((entry) => now - (entry.running?.since ?? entry.dueAt))
      .filter((ms) => ms >= 0);
  }

  #schedule(key: string, entry: Entry, at: number): void {
    if (this.#stopped) return;
    const { clock } = this.#options;
    const delay = Math.min(LONGEST_DELAY_MS, Math.max(0, at - clock.now()));
    entry.cancel?.();
    entry.dueAt = clock.now() + delay;
    entry.cancel = clock.after(delay, () => {
      entry.again = false;
      // The work starts a tick later, so that a wake from inside it finds the entry running.
      entry.running = { since: clock.now(), done: Promise.resolve().then(() => this.#run(key, entry)) };
    });
  }

  async #run(key: string, entry: Entry): Promise<void> {
    const { clock } = this.#options;
    let next: number | undefined;
    try {
      next = await this.#options.work(key);
      entry.failures = 0;
    } catch (error) {
      this.#options.onFailure(key, error, ++entry.failures);
      next = clock.now() + backoffMs(entry.failures, 100, 30_000);
    }
    entry.running = undefined;
    // A pass that keeps failing may be waking itself.
    if (entry.again && entry.failures < 3) next = clock.now();
    if (next === undefined) this.#entries.delete(key);
    else this.#schedule(key, entry, next);
  }
}
