import { API_VERSION, KIND } from '../api/names.ts';
import type { Pool } from '../api/pool.ts';
import { cloudOf } from '../api/spec.ts';
import type { Condition, PoolStatus } from '../api/status.ts';
import type { EventRecorder, EventSubject } from '../kube/events.ts';
import type { Plan, Snapshot } from '../plan/snapshot.ts';
import type { ControllerOptions } from './options.ts';

export function listOf(names: readonly string[]): string {
  return names.slice(0, 5).join(', ') + (names.length > 5 ? ` and ${names.length - 5} more` : '');
}

const holding = (status: PoolStatus, type: string): Condition | undefined =>
  status.conditions?.find((each) => each.type === type && each.status === 'True');

const ALIVE = ['Ready', 'NotReady', 'Joining', 'Unknown'];

/** Tells what happens to one pool: in Events, the log and the metrics. */
export class Narrator {
  readonly #options: ControllerOptions;
  readonly #events: EventRecorder;
  readonly #subject: EventSubject;
  #lostAt?: number;
  #lastWarning?: string;

  constructor(options: ControllerOptions, events: EventRecorder, { metadata: { namespace, name, uid } }: Pool) {
    this.#options = options;
    this.#events = events;
    this.#subject = { apiVersion: API_VERSION, kind: KIND, namespace, name, uid };
  }

  say(reason: string, message: string, type: 'Normal' | 'Warning' = 'Normal'): void {
    const { namespace, name } = this.#subject;
    this.#options.log[type === 'Normal' ? 'info' : 'warn']({ namespace, pool: name, reason }, message);
    this.#events.record(this.#subject, type, reason, message);
  }

  /** Notices machines that went without our asking. */
  planned({ pool, memory }: Snapshot, plan: Plan): void {
    const { spot, clusterAutoscaler } = pool.spec;
    if (pool.metadata.deletionTimestamp || clusterAutoscaler) return;
    const chosen = new Set(pool.status.retiring?.filter(({ reason }) => reason !== 'Notice').map(({ id }) => id));
    let lost = 0;
    for (const [id, { phase }] of memory.phases) {
      const now = plan.memory.phases.get(id)?.phase ?? 'Deleting';
      if (ALIVE.includes(phase) && !chosen.has(id) && (now === 'Deleting' || (now === 'Stopped' && spot))) lost++;
    }
    if (lost === 0) return;
    this.#lostAt ??= this.#options.clock.now();
    this.#options.telemetry?.machinesLost(this.#subject, lost, spot);
    this.say('MachinesLost', `Lost ${lost} ${spot ? 'spot ' : ''}machine${lost > 1 ? 's' : ''}.`, 'Warning');
  }

  /** To be called once the plan's status is stored. */
  reported({ pool }: Snapshot, { status, phases, warning }: Plan): void {
    const { telemetry, clock } = this.#options;
    const ready = holding(status, 'Ready');
    if (warning && warning.reason !== this.#lastWarning) this.say(warning.reason, warning.message, 'Warning');
    this.#lastWarning = warning?.reason;
    if (ready && ready.reason !== holding(pool.status, 'Ready')?.reason) this.say(ready.reason, ready.message);

    const unavailable = holding(status, 'FallbackUnavailable');
    if (unavailable && unavailable.reason !== holding(pool.status, 'FallbackUnavailable')?.reason) {
      this.say(unavailable.reason, unavailable.message, 'Warning');
    }
    const [before, after] = [pool.status.shortfall ?? 0, status.shortfall ?? 0];
    if (after > before) this.say('Borrowing', holding(status, 'Degraded')?.message ?? '', 'Warning');
    if (after < before) this.say('Returning', `Giving back ${before - after} borrowed machines; ${after} remain.`);

    if (ready && this.#lostAt !== undefined) {
      telemetry?.lossReplaced(this.#subject, (clock.now() - this.#lostAt) / 1000);
      this.#lostAt = undefined;
    }
    telemetry?.poolSeen(this.#subject, {
      cloud: cloudOf(pool.spec),
      ready: ready !== undefined,
      stalled: holding(status, 'Stalled') !== undefined,
      desired: status.desiredReplicas ?? 0,
      shortfall: after,
      borrowed: status.borrowed ?? 0,
      phases,
    });
  }

  gone(): void {
    this.#options.telemetry?.poolGone(this.#subject);
  }
}
