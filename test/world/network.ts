import type { Clock } from '../../src/model/clock.ts';
import type { SimulatedCloudName } from '../../src/sandbox/simulated/cloud.ts';

/** One request from the controller. */
export interface Call {
  /** When it arrived. */
  time: number;
  readonly sent: number;
  readonly target: SimulatedCloudName | 'management' | 'workload';
  readonly kind: 'read' | 'write' | 'token' | 'watch';
  readonly method: string;
  /** With its query. */
  readonly path: string;
  readonly body?: unknown;
  /** 0 if it was never served. */
  status: number;
  mishap?: Mishap;
}

/** `drop` loses the request, and `loseReply` the reply. */
export type Mishap = 'drop' | 'loseReply' | 'crashBefore' | 'crashAfter';

export const isCloud = ({ target }: Call) => target !== 'management' && target !== 'workload';

/** One run of the controller. Once it has ended, none of its timers fires and no reply reaches it. */
export class Process implements Clock {
  alive = true;
  readonly #clock: Clock;
  readonly #cleanUps = new Set<() => void>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  now() {
    return this.#clock.now();
  }

  after(ms: number, callback: () => void) {
    if (!this.alive) return () => {};
    const cancel = this.#clock.after(ms, () => {
      this.#cleanUps.delete(cancel);
      callback();
    });
    return this.holding(cancel);
  }

  /** Returns a function that runs the clean-up early. */
  holding(cleanUp: () => void) {
    this.#cleanUps.add(cleanUp);
    return () => {
      if (this.#cleanUps.delete(cleanUp)) cleanUp();
    };
  }

  /** Its timers and open watches. */
  get held() {
    return this.#cleanUps.size;
  }

  end() {
    this.alive = false;
    for (const cleanUp of this.#cleanUps) cleanUp();
    this.#cleanUps.clear();
  }
}

/** Carries the controller's requests: it delays, records and, when asked to, loses them. */
export class Network {
  /** In order of arrival. */
  readonly calls: Call[] = [];
  /** Each is told of a call just before it is served. What it returns is called just after. */
  readonly observers = new Set<(call: Call) => (() => void) | undefined | void>();
  /** One way. It is asked for the request and again for the reply. */
  latencyMs = (call: Call): number => (isCloud(call) ? 25 : 2);
  mishap: (call: Call) => Mishap | undefined = () => undefined;
  readonly #clock: Clock;
  readonly #crash: () => void;

  constructor(clock: Clock, crash: () => void) {
    this.#clock = clock;
    this.#crash = crash;
  }

  /** Resolves to what `serve` returned, or to undefined if the request or the reply was lost. */
  carry<Reply extends { status: number }>(
    from: Process,
    request: Omit<Call, 'time' | 'sent' | 'status'>,
    serve: (call: Call) => Reply | undefined,
  ) {
    const call: Call = { ...request, time: 0, sent: this.#clock.now(), status: 0 };
    return new Promise<Reply | undefined>((resolve) => {
      if (!from.alive) return;
      // On the world's clock, since a request that has left arrives even if its sender dies.
      this.#clock.after(this.latencyMs(call), () => {
        call.time = this.#clock.now();
        call.mishap = from.alive ? this.mishap(call) : undefined;
        this.calls.push(call);
        const reply = call.mishap === 'drop' || call.mishap === 'crashBefore' ? undefined : this.#serve(call, serve);
        if (call.mishap === 'crashBefore' || call.mishap === 'crashAfter') this.#crash();
        from.after(this.latencyMs(call), () => resolve(call.mishap ? undefined : reply));
      });
    });
  }

  #serve<Reply extends { status: number }>(call: Call, serve: (call: Call) => Reply | undefined) {
    const afterwards = Array.from(this.observers, (observer) => observer(call));
    const reply = serve(call);
    call.status = reply?.status ?? 0;
    for (const finish of afterwards) finish?.();
    return reply;
  }
}
