import { type Machine, remembered } from '../../model/machine.ts';
import { LONGEST_LAG_MS } from '../../model/observation.ts';
import type { ComputeApi } from './api.ts';
import { idOf, machineOf } from './machines.ts';
import type { Place } from './marks.ts';
import type { Reading } from './reading.ts';
import { isLeaving } from './resources.ts';

/** A list that lags is caught by a sample, and calls must not grow with machines. */
const MAX_PROBES = 3;

/** Turns lists of members, which may lag or miss one, into machines that are left out only on proof. */
export class Census {
  readonly #api: ComputeApi;
  readonly #place: Place;
  #known = new Map<string, Machine>();
  /** When each id was last seen being deleted, or was found gone. */
  readonly #departed = new Map<string, number>();
  #strayedAt?: number;

  constructor(api: ComputeApi, place: Place) {
    this.#api = api;
    this.#place = place;
  }

  async count(
    reading: Reading,
    expected: readonly string[],
    now: number,
  ): Promise<{ machines: Machine[]; doubt?: string }> {
    if (!reading.group || reading.ownership === 'foreign') {
      this.#known.clear();
      return { machines: [] };
    }
    for (const [id, at] of this.#departed) if (now - at > LONGEST_LAG_MS) this.#departed.delete(id);
    const listed = new Map(
      reading.members.map((member) => [
        idOf(member),
        machineOf(this.#place, reading, member, this.#known.get(idOf(member))),
      ]),
    );
    const missing = [...new Set([...expected, ...this.#known.keys()])].filter(
      (id) => /^\d+$/.test(id) && !listed.has(id),
    );
    const doubt = this.#disagreement(reading) ?? (await this.#survivor(reading, missing, now));
    if (doubt) {
      for (const [id, known] of this.#known) {
        if (known.provisional) continue;
        if (!listed.has(id)) listed.set(id, remembered(known));
        else if (known.state === 'deleting') listed.set(id, known);
      }
      return { machines: [...listed.values()], doubt };
    }
    this.#known = listed;
    this.#strayedAt = undefined;
    for (const id of missing) this.#departed.set(id, now);
    for (const { id, state, provisional } of listed.values())
      if (state === 'deleting' && !provisional) this.#departed.set(id, now);
    return { machines: [...listed.values()] };
  }

  /** The group counts its members too, in a call of its own. */
  #disagreement({ group, members }: Reading): string | undefined {
    const staying = members.filter((member) => !isLeaving(member));
    const counts = Object.values(group?.currentActions ?? {}).filter((count) => typeof count === 'number');
    const total = counts.reduce((sum, count) => sum + count, 0);
    const leaving = Number(group?.currentActions.deleting ?? 0) + Number(group?.currentActions.abandoning ?? 0);
    if (total !== members.length || total - leaving !== staying.length || staying.length > (group?.targetSize ?? 0)) {
      return `The group has size ${group?.targetSize} and counts ${total - leaving} members and ${leaving} leaving, but lists ${staying.length} and ${members.length - staying.length}.`;
    }
    const revenant = staying.find((member) => this.#departed.has(idOf(member)));
    return revenant && `The group's list is behind: it shows ${revenant.name} as it was before.`;
  }

  /** Asks for VMs by id. One that lives on outside the list was abandoned, unless the list soon catches up. */
  async #survivor({ members }: Reading, missing: readonly string[], now: number): Promise<string | undefined> {
    const unexplained = missing.filter((id) => !this.#departed.has(id) && this.#known.get(id)?.state !== 'deleting');
    for (const id of unexplained.slice(0, MAX_PROBES)) {
      const name = await this.#api.instanceName(id);
      if (name === undefined) continue;
      this.#strayedAt ??= now;
      if (now - this.#strayedAt < LONGEST_LAG_MS || members.some((member) => member.name === name)) {
        return `VM ${name} exists, but the group's list does not show it.`;
      }
    }
    return undefined;
  }
}
