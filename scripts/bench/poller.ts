import { setTimeout as delay } from 'node:timers/promises';
import type { SimulatedCloud } from '../../src/sandbox/simulated/cloud.ts';

const interval = (): number => 30_000 + Math.random() * 30_000;

/**
 * A model of an autoscaler that looks at an account every 30 to 60 s. It really runs, and reads the same simulated cloud,
 * but writes nothing: the moment at which it sees a loss counts as its request for a replacement.
 */
export class Poller {
  readonly #cloud: SimulatedCloud;
  readonly #watched = new Map<string, () => void>();

  /** Start it a minute before the first loss, so that its phase is by then a matter of chance. */
  constructor(cloud: SimulatedCloud, signal: AbortSignal) {
    this.#cloud = cloud;
    void this.#run(signal);
  }

  /** Milliseconds from now until a poll finds that the machine no longer runs. */
  timeToNotice(id: string): Promise<number> {
    const began = Date.now();
    return new Promise((resolve) => this.#watched.set(id, () => resolve(Date.now() - began)));
  }

  async #run(signal: AbortSignal): Promise<void> {
    for (let wait = Math.random() * interval(); !signal.aborted; wait = interval()) {
      await delay(wait, undefined, { ref: false });
      if (this.#watched.size === 0) continue;
      const running = new Set(this.#cloud.machines().flatMap(({ id, state }) => (state === 'running' ? [id] : [])));
      for (const [id, noticed] of this.#watched) {
        if (running.has(id)) continue;
        this.#watched.delete(id);
        noticed();
      }
    }
  }
}
