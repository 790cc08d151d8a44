import type { VirtualMachineScaleSet } from '@azure/arm-compute';
import type { Clock } from '../../model/clock.ts';
import { CloudError } from '../../model/errors.ts';
import { type Machine, remembered } from '../../model/machine.ts';
import type { Observation } from '../../model/observation.ts';
import { instanceIdOf } from './machines.ts';
import type { ScaleSetApi } from './scale-set-api.ts';

type Count = Pick<Observation, 'machines' | 'incoming' | 'unsettled'>;

/** How far a list is believed to lag at most, where nothing else can tell. */
const LIST_LAG_MS = 10_000;
const GONE_KEPT_MS = 600_000;
const INCOMPLETE = "Azure's list of VMs is incomplete or out of date.";

export function activeCount(machines: readonly Machine[]): number {
  return machines.filter(({ state }) => state !== 'deleting').length;
}

/** Decides whether a list of VMs is the whole truth, from the capacity and from earlier lists. */
export class Census {
  readonly #api: ScaleSetApi;
  readonly #clock: Clock;
  #known: readonly Machine[] = [];
  readonly #goneAt = new Map<string, number>();
  #doubtedSince?: number;

  constructor(api: ScaleSetApi, clock: Clock) {
    this.#api = api;
    this.#clock = clock;
  }

  /** The machines that were there last time and are not in this list, newest first. */
  lost(ids: ReadonlySet<string>): Machine[] {
    const lost = this.#known.filter(({ id, provisional }) => !provisional && !ids.has(id));
    return lost.sort((a, b) => (b.createdAt ?? 0) - (a.createdAt ?? 0));
  }

  reset(): void {
    this.#known = [];
  }

  async take(set: VirtualMachineScaleSet, listed: readonly Machine[], expected: readonly string[]): Promise<Count> {
    const ids = new Set(listed.map(({ id }) => id));
    const lost = this.lost(ids);
    const known = new Set(this.#known.map(({ id }) => id));
    const strangers = expected.filter((id) => !ids.has(id) && !known.has(id) && !this.#goneAt.has(id));
    const capacity = set.sku?.capacity ?? 0;
    const gap = capacity - activeCount(listed);
    const deleting = listed.length - activeCount(listed);
    const missing = strangers.length > 0 || lost.some(({ state }) => state !== 'deleting');
    // Capacity vouches for no VM that is being deleted, and may still count one.
    const unexplained = gap > (missing ? 0 : deleting);
    const leaving = lost.filter(({ state }) => state === 'deleting');
    const doubtful = unexplained || leaving.length > 0 || strangers.length > 0;
    const hidden = doubtful && (await this.#api.headcount()) > listed.length;
    const inProgress = /^(Creating|Updating)$/i.test(set.provisioningState ?? '');

    if (hidden && strangers.length > 0) throw new CloudError('transient', INCOMPLETE);
    let unsettled: string | undefined;
    if (gap < 0) unsettled = `Azure reports a capacity of ${capacity} and lists ${activeCount(listed)} VMs.`;
    else if (hidden && unexplained && (missing || !inProgress)) unsettled = INCOMPLETE;
    else if (listed.some(({ id }) => this.#recentlyGone(id))) unsettled = INCOMPLETE;
    else if (this.#maySwap(strangers, listed, expected) || (await this.#stillThere(lost))) unsettled = INCOMPLETE;
    if (unsettled) return { machines: [...listed, ...lost.map(remembered)], incoming: 0, unsettled };

    const lingering = hidden ? leaving : [];
    const machines = [...listed, ...lingering];
    this.#remember(machines, [...strangers, ...lost.filter((vm) => !lingering.includes(vm)).map(({ id }) => id)]);
    return { machines, incoming: inProgress ? Math.max(0, gap - deleting) : 0 };
  }

  #recentlyGone(id: string): boolean {
    return this.#clock.now() - (this.#goneAt.get(id) ?? 0) < 6 * LIST_LAG_MS;
  }

  /** An old list can have the right length and the wrong members. With no earlier list, only time tells. */
  #maySwap(strangers: readonly string[], listed: readonly Machine[], expected: readonly string[]): boolean {
    if (strangers.length === 0 || listed.every(({ id }) => expected.includes(id)) || this.#known.length > 0) {
      this.#doubtedSince = undefined;
      return false;
    }
    this.#doubtedSince ??= this.#clock.now();
    return this.#clock.now() - this.#doubtedSince < LIST_LAG_MS;
  }

  /** An old list lacks the newest VM first, so one direct read speaks for all. */
  async #stillThere(lost: readonly Machine[]): Promise<boolean> {
    const newest = lost.find(({ state }) => state !== 'deleting');
    return newest !== undefined && (await this.#api.member(instanceIdOf(newest)))?.vmId === newest.id;
  }

  #remember(listed: readonly Machine[], gone: readonly string[]): void {
    const now = this.#clock.now();
    this.#known = listed;
    for (const [id, at] of this.#goneAt) if (now - at > GONE_KEPT_MS) this.#goneAt.delete(id);
    for (const id of gone) this.#goneAt.set(id, now);
  }
}
