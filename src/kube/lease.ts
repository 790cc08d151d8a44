import { z } from 'zod';
import { type Clock, sleep } from '../model/clock.ts';
import { type Log, messageOf } from '../model/log.ts';
import { type KubeApi, type KubeRequest, hasStatus } from './api.ts';

const LEASE_SECONDS = 15;
/** The leader gives up this long after its last renewal began, five seconds before another may start. */
const RENEW_DEADLINE_MS = 10_000;
const RENEW_EVERY_MS = 2000;
/** Half the renewal period, so that a released lease is taken within a second. */
const STANDBY_EVERY_MS = 1000;
/** Short enough that a renewal sent down a dead connection leaves time for another. */
const CALL_DEADLINE_MS = 4000;

const Lease = z.object({
  metadata: z.looseObject({ resourceVersion: z.string() }),
  spec: z
    .object({
      holderIdentity: z.string().optional(),
      leaseDurationSeconds: z.number().optional(),
      acquireTime: z.string().optional(),
      renewTime: z.string().optional(),
      leaseTransitions: z.number().optional(),
    })
    .default({}),
});
type Lease = z.infer<typeof Lease>;

export interface ElectionOptions {
  /** Its own connection, so that no other traffic delays a renewal. */
  readonly api: KubeApi;
  /** Must be monotonic. Times in the Lease are written for people, and never compared with this clock. */
  readonly clock: Clock;
  readonly log: Log;
  readonly namespace: string;
  readonly name: string;
  /** Unique to this process. */
  readonly identity: string;
}

/** Leader election on a Lease. */
export class Election {
  readonly #options: ElectionOptions;
  readonly #collection: string;
  /** Another's hold as last seen, and when it runs out unless it is renewed. */
  #rival = { record: '', holder: '', expiresAt: -Infinity };
  /** What we last wrote, or nothing if it has to be read again. */
  #lease: Lease | undefined;
  #heldUntil = -Infinity;
  #problem: string | undefined = 'The lease has not been read yet';

  constructor(options: ElectionOptions) {
    this.#options = options;
    this.#collection = `/apis/coordination.k8s.io/v1/namespaces/${options.namespace}/leases`;
  }

  /** Reads the clock each time, so it is right even before any timer has run, as after a pause of the process. */
  get held(): boolean {
    return this.#options.clock.now() < this.#heldUntil;
  }

  /** Why the last attempt to read or write the lease failed. */
  get problem(): string | undefined {
    return this.#problem;
  }

  /** Resolves once the lease is held, or the signal aborts. */
  async acquire(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.#attempt(async () => {
        const lease = await this.#read();
        if (this.#isFree(lease) && !signal.aborted) this.#heldUntil = await this.#claim(lease);
      });
      if (this.held) return;
      await sleep(this.#options.clock, STANDBY_EVERY_MS, signal);
    }
  }

  /** Renews until the signal aborts, or resolves to the reason why the lease is lost. A lost lease stays lost. */
  async hold(signal: AbortSignal): Promise<string | undefined> {
    const { clock, identity } = this.#options;
    let usurper: string | undefined;
    while (this.held) {
      await sleep(clock, Math.min(RENEW_EVERY_MS, this.#heldUntil - clock.now()), signal);
      if (signal.aborted) return undefined;
      if (!this.held) break;
      await this.#attempt(async () => {
        const lease = await this.#current();
        const holder = lease ? (lease.spec.holderIdentity ?? '') : identity;
        if (holder !== identity) usurper = holder || 'nobody';
        const until = holder === identity ? await this.#claim(lease) : -Infinity;
        if (this.held) this.#heldUntil = until;
      });
    }
    if (usurper) return `it is now held by ${usurper}`;
    return `it was not renewed within ${RENEW_DEADLINE_MS / 1000} s${this.#problem ? `: ${this.#problem}` : ''}`;
  }

  /** Lets a standby start at once. Call it after `hold` has ended and nothing else is being written. */
  async release(): Promise<void> {
    if (!this.held) return;
    await this.#attempt(async () => {
      const lease = await this.#read();
      if (lease?.spec.holderIdentity !== this.#options.identity) return;
      await this.#write(lease, { ...lease.spec, holderIdentity: undefined });
    });
    this.#heldUntil = -Infinity;
  }

  /** A lease that was deleted under its holder is waited out too: the holder may not have noticed. */
  #isFree(lease: Lease | undefined): boolean {
    const { clock, log, identity, name } = this.#options;
    if (lease) {
      const { holderIdentity: holder, renewTime, leaseDurationSeconds = LEASE_SECONDS } = lease.spec;
      if (!holder || holder === identity) return true;
      const record = `${holder} ${renewTime}`;
      if (holder !== this.#rival.holder) log.info({ lease: name, leader: holder }, 'Standing by');
      if (record !== this.#rival.record) {
        this.#rival = { record, holder, expiresAt: clock.now() + leaseDurationSeconds * 1000 };
      }
    }
    return clock.now() >= this.#rival.expiresAt;
  }

  /** Returns until when the claim may be relied on, counted from before it was sent. */
  async #claim(lease: Lease | undefined): Promise<number> {
    const { clock, identity } = this.#options;
    const now = clock.now();
    // The API server insists on six fractional digits.
    const time = new Date(now).toISOString().replace('Z', '000Z');
    const ours = lease?.spec.holderIdentity === identity;
    await this.#write(lease, {
      holderIdentity: identity,
      leaseDurationSeconds: LEASE_SECONDS,
      acquireTime: ours ? lease.spec.acquireTime : time,
      renewTime: time,
      leaseTransitions: (lease?.spec.leaseTransitions ?? 0) + (lease && !ours ? 1 : 0),
    });
    return now + RENEW_DEADLINE_MS;
  }

  /** The resourceVersion in the metadata makes an update a compare-and-swap. */
  async #write(lease: Lease | undefined, spec: Lease['spec']): Promise<void> {
    const { name } = this.#options;
    const body = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: lease?.metadata ?? { name }, spec };
    const path = lease ? `${this.#collection}/${name}` : this.#collection;
    this.#lease = undefined;
    this.#lease = await this.#call({ method: lease ? 'PUT' : 'POST', path, body });
  }

  async #read(): Promise<Lease | undefined> {
    try {
      return await this.#call({ method: 'GET', path: `${this.#collection}/${this.#options.name}` });
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  async #current(): Promise<Lease | undefined> {
    return this.#lease ?? this.#read();
  }

  async #call(request: KubeRequest): Promise<Lease> {
    const { api, clock } = this.#options;
    const ms = this.held ? Math.min(CALL_DEADLINE_MS, this.#heldUntil - clock.now()) : CALL_DEADLINE_MS;
    const deadline = new AbortController();
    const cancel = clock.after(ms, () => deadline.abort(new Error('timed out')));
    return Lease.parse(await api.request({ ...request, signal: deadline.signal }).finally(cancel));
  }

  async #attempt(step: () => Promise<void>): Promise<void> {
    try {
      await step();
      this.#problem = undefined;
    } catch (error) {
      // Losing a race for the lease is no fault, and the next attempt reads who won.
      const problem = hasStatus(error, 409) ? undefined : messageOf(error);
      const fields = { lease: this.#options.name, error: problem };
      if (problem && problem !== this.#problem) this.#options.log.warn(fields, 'Cannot read or write the lease');
      this.#problem = problem;
    }
  }
}
