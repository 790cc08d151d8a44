import type { Clock } from '../model/clock.ts';
import { type Log, messageOf } from '../model/log.ts';
import { type KubeApi, hasStatus } from './api.ts';

const REMEMBERED = 2000;
const MAX_MESSAGE_CHARS = 1024;
const REPEAT_MS = 30_000;
const WRITERS = 4;

export interface EventSubject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
}

interface Series {
  readonly name: string;
  readonly subject: EventSubject;
  readonly type: 'Normal' | 'Warning';
  readonly reason: string;
  readonly message: string;
  readonly firstAt: number;
  lastAt: number;
  count: number;
  created: boolean;
}

/** Writes Events in the background, as well as it can: a new one at once, and the count of a repeated one later. */
export class EventRecorder {
  readonly #api: KubeApi;
  readonly #clock: Clock;
  readonly #log: Log;
  /** Least recently seen first. */
  readonly #series = new Map<string, Series>();
  readonly #due = new Set<Series>();
  readonly #repeated = new Set<Series>();
  readonly #writes = new Set<Promise<void>>();
  #cancelTimer: (() => void) | undefined;
  #stamp = 0;

  constructor(api: KubeApi, clock: Clock, log: Log) {
    this.#api = api;
    this.#clock = clock;
    this.#log = log;
  }

  record(about: EventSubject, type: 'Normal' | 'Warning', reason: string, fullMessage: string): void {
    const { apiVersion, kind, namespace, name, uid } = about;
    const message = fullMessage.slice(0, MAX_MESSAGE_CHARS).toWellFormed();
    const key = [uid, type, reason, message].join('\n');
    const now = this.#clock.now();
    let series = this.#series.get(key);
    if (series) {
      series.count++;
      series.lastAt = now;
      this.#series.delete(key);
      this.#repeated.add(series);
      this.#cancelTimer ??= this.#clock.after(REPEAT_MS, () => this.#writeRepeats());
    } else {
      // Names must differ within a millisecond, and kubectl lists Events in the order of their names.
      this.#stamp = Math.max(this.#stamp + 1, Math.floor(now) * 1000);
      const subject = { apiVersion, kind, namespace, name, uid };
      const counts = { firstAt: now, lastAt: now, count: 1, created: false };
      series = { name: `${name}.${this.#stamp.toString(16)}`, subject, type, reason, message, ...counts };
      this.#due.add(series);
    }
    this.#series.set(key, series);
    this.#forgetOldest();
    this.#pump();
  }

  /** Resolves once all that was recorded has been written or has failed. Leaves no timer behind. */
  async flush(): Promise<void> {
    this.#writeRepeats();
    while (this.#writes.size > 0) await Promise.all(this.#writes);
  }

  #forgetOldest(): void {
    for (const [key, series] of this.#series) {
      if (this.#series.size <= REMEMBERED) return;
      this.#series.delete(key);
      this.#due.delete(series);
      this.#repeated.delete(series);
    }
  }

  #writeRepeats(): void {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
    for (const series of this.#repeated) this.#due.add(series);
    this.#repeated.clear();
    this.#pump();
  }

  #pump(): void {
    for (const series of this.#due) {
      if (this.#writes.size >= WRITERS) return;
      this.#due.delete(series);
      const write = this.#write(series)
        .catch((error: unknown) => {
          // A namespace that is being deleted takes no new Events, which is no fault.
          const ending = hasStatus(error, 403) && error.causes.some(({ reason }) => reason === 'NamespaceTerminating');
          const fields = { event: `${series.subject.namespace}/${series.name}`, error: messageOf(error) };
          this.#log[ending || hasStatus(error, 404) ? 'debug' : 'warn'](fields, 'Cannot record an Event');
        })
        .finally(() => {
          this.#writes.delete(write);
          this.#pump();
        });
      this.#writes.add(write);
    }
  }

  async #write(series: Series): Promise<void> {
    const { name, subject, type, reason, message, count } = series;
    const path = `/api/v1/namespaces/${subject.namespace}/events`;
    const tally = { count, lastTimestamp: new Date(series.lastAt).toISOString() };
    if (series.created) {
      try {
        await this.#api.request({ method: 'PATCH', path: `${path}/${name}`, body: tally });
        return;
      } catch (error) {
        // Events expire, and a create may have failed.
        if (!hasStatus(error, 404)) throw error;
      }
    }
    series.created = true;
    const body = {
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { name, namespace: subject.namespace },
      involvedObject: subject,
      type,
      reason,
      message,
      source: { component: 'workerpool' },
      firstTimestamp: new Date(series.firstAt).toISOString(),
      ...tally,
    };
    await this.#api.request({ method: 'POST', path, body });
  }
}
