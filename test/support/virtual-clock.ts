import type { Clock } from '../../src/model/clock.ts';

let draining = 0;

/** Waits for promises, and for `setImmediate` too, through which Google's SDK returns every result. */
async function drainPromises() {
  do {
    draining++;
    await new Promise((resolve) => setImmediate(resolve));
    draining--;
  } while (process.getActiveResourcesInfo().filter((resource) => resource === 'Immediate').length > draining);
}

/** Time that moves only when asked to, from one timer to the next. */
export class VirtualClock implements Clock {
  #now = Date.UTC(2027, 0, 1);
  /** Latest first, so that the next one is popped. */
  #timers: { at: number; callback: () => void }[] = [];

  now() {
    return this.#now;
  }

  after(ms: number, callback: () => void) {
    const timer = { at: this.#now + Math.max(0, Math.ceil(ms)), callback };
    this.#timers.splice(this.#timers.findLastIndex((other) => other.at > timer.at) + 1, 0, timer);
    return () => {
      const index = this.#timers.indexOf(timer);
      if (index >= 0) this.#timers.splice(index, 1);
    };
  }

  get pendingTimers() {
    return this.#timers.length;
  }

  /** Fires each timer that falls due, and lets all that it started run, until the time is up or `done` says so. */
  async advance(ms: number, done?: () => boolean) {
    const end = this.#now + ms;
    await drainPromises();
    while (!done?.()) {
      if ((this.#timers.at(-1)?.at ?? Infinity) > end) {
        this.#now = end;
        return;
      }
      const timer = this.#timers.pop()!;
      this.#now = timer.at;
      timer.callback();
      await drainPromises();
    }
  }
}
