import { backoffMs } from '../model/clock.ts';
import { digest } from '../model/digest.ts';
import type { CloudWrite, Observation } from '../model/observation.ts';
import type { Memory } from './memory.ts';
import type { CloudAction } from './snapshot.ts';

/** The present, and the earliest later moment that any decision has asked about. */
export class Moment {
  readonly now: number;
  next = Infinity;

  constructor(now: number) {
    this.now = now;
  }

  /** Whether that time has come. If not, the next look will be no later. */
  reached(time: number): boolean {
    if (time > this.now) this.next = Math.min(this.next, time);
    return time <= this.now;
  }

  get text(): string {
    return new Date(this.now).toISOString();
  }
}

function signatureOf(action: CloudAction, { machines, ownership }: Observation): string {
  return digest([action, ownership, machines.map(({ id, state }) => id + state)]);
}

export function withWrite(memory: Memory, action: CloudAction, observation: Observation, now: number): Memory {
  const signature = signatureOf(action, observation);
  const last = memory.repeats[action.type];
  const count = last?.signature === signature ? last.count + 1 : 1;
  const repeat = { signature, count, retryAt: now + backoffMs(count, 250, 30_000) };
  return { ...memory, repeats: { ...memory.repeats, [action.type]: repeat } };
}

const WRITES: readonly CloudWrite[] = ['applyModel', 'add', 'remove', 'tend', 'destroy', 'release'];

/** Holds back writes that are backing off, and forgets the history of those that are no longer wanted. */
export function pace(
  wanted: readonly CloudAction[],
  observation: Observation,
  memory: Memory,
  moment: Moment,
): { due: CloudAction[]; memory: Memory } {
  const due = wanted.filter((action) => {
    const repeat = memory.repeats[action.type];
    const repeatAt = repeat?.signature === signatureOf(action, observation) ? repeat.retryAt : 0;
    return moment.reached(Math.max(repeatAt, memory.setbacks[action.type]?.retryAt ?? 0));
  });
  const setbacks = { ...memory.setbacks };
  const repeats = { ...memory.repeats };
  for (const write of WRITES) {
    if (wanted.some(({ type }) => type === write)) continue;
    delete repeats[write];
    // An add that was accepted can still fail, so its back-off ends only when the machines run.
    if (write !== 'add') delete setbacks[write];
  }
  return { due, memory: { ...memory, setbacks, repeats } };
}
