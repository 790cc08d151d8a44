import type { Clock } from '../model/clock.ts';
import { CloudError } from '../model/errors.ts';

export interface BudgetLimits {
  /** For messages: "the Hetzner project's API budget". */
  readonly name: string;
  readonly size: number;
  readonly perSecond: number;
  /** The share that is left to the budget's other users, such as a CSI driver. */
  readonly reserve?: number;
}

export type Priority = 'write' | 'read' | 'poll';

/** The share above the reserve that a call must leave for more urgent ones. */
const HEADROOM: Record<Priority, number> = { write: 0, read: 0.05, poll: 0.2 };
/** Under the promised quarter, to leave room for the occasional look-up. */
const IDLE_SHARE = 0.22;

/** A token bucket that mirrors one of a cloud's own. It refuses and never waits, so no reconcile is held up. */
export class Budget {
  readonly #limits: BudgetLimits;
  readonly #clock: Clock;
  readonly #pollRates = new Map<unknown, number>();
  readonly #lastTurnAt = { read: 0, poll: 0 };
  #pollRate = 0;
  #tokens: number;
  #countedAt: number;
  #pause = { until: 0, message: '' };

  constructor(limits: BudgetLimits, clock: Clock) {
    this.#limits = limits;
    this.#clock = clock;
    this.#tokens = limits.size;
    this.#countedAt = clock.now();
  }

  get remaining(): number {
    const refilled = (Math.max(0, this.#clock.now() - this.#countedAt) / 1000) * this.#limits.perSecond;
    return Math.min(this.#limits.size, this.#tokens + refilled);
  }

  /**
   * Takes one call's token, or throws a throttled CloudError that says when to come back. A read of several calls starts
   * again if any is refused, so readers that came back for each new token would use them all and never finish. Each is
   * instead given a turn of its own, with `turn` calls saved up for it.
   */
  spend(priority: Priority, turn = 0): void {
    const paused = this.#pause.until - this.#clock.now();
    if (paused > 0) throw new CloudError('throttled', this.#pause.message, { retryAfterMs: paused });
    const { name, size, reserve = 0 } = this.#limits;
    const remaining = this.remaining;
    const missing = size * (reserve + HEADROOM[priority]) + 1 - remaining;
    if (missing > 0) {
      const retryAfterMs = this.#nextTurnMs(priority, missing, turn);
      throw new CloudError('throttled', `Waiting for ${name} to refill.`, { retryAfterMs });
    }
    this.report(remaining - 1);
  }

  /** Takes the cloud's word for what is left. */
  report(remaining: number): void {
    this.#tokens = remaining;
    this.#countedAt = this.#clock.now();
  }

  /** Refuses every call for a while, in the cloud's words. */
  pause(ms: number, message: string): void {
    this.#pause = { until: Math.max(this.#pause.until, this.#clock.now() + ms), message };
  }

  /** Records what one poller would like to spend, and returns its interval, stretched so that all of them fit. */
  pollIntervalMs(poller: unknown, callsPerPoll: number, wantedMs: number): number {
    this.forget(poller);
    const rate = callsPerPoll / (wantedMs / 1000);
    this.#pollRates.set(poller, rate);
    this.#pollRate += rate;
    return Math.round(wantedMs * Math.max(1, this.#pollRate / (this.#limits.perSecond * IDLE_SHARE)));
  }

  forget(poller: unknown): void {
    this.#pollRate -= this.#pollRates.get(poller) ?? 0;
    this.#pollRates.delete(poller);
  }

  #nextTurnMs(priority: Priority, missing: number, turn: number): number {
    const now = this.#clock.now();
    const refillMs = (calls: number): number => Math.ceil((calls / this.#limits.perSecond) * 1000);
    if (priority === 'write' || turn === 0) return refillMs(missing);
    this.#lastTurnAt[priority] = Math.max(this.#lastTurnAt[priority], now + refillMs(missing)) + refillMs(turn);
    return this.#lastTurnAt[priority] - now;
  }
}
