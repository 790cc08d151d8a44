import { durationMs } from '../api/duration.ts';
import { POOL_ANNOTATIONS } from '../api/names.ts';
import type { PoolStatus } from '../api/status.ts';
import { backoffMs } from '../model/clock.ts';
import { type Problem, stall } from '../model/problem.ts';
import { share } from './limits.ts';
import { count, type Member } from './members.ts';
import type { Moment } from './pacing.ts';
import type { Snapshot } from './snapshot.ts';

const FIRST_WAIT_MS = 30_000;
const LONGEST_WAIT_MS = 3_600_000;
/** After this long without a repair, the next one is not another in a row. */
const FORGET_AFTER_MS = 3 * LONGEST_WAIT_MS;
const MOST_JOIN_ATTEMPTS = 3;

export interface Repair {
  readonly victims: readonly Member[];
  readonly history: PoolStatus['repairs'];
  /** Which Nodes are failing together, so that the fault is probably not in the machines. */
  readonly massFailure?: string;
  readonly problem?: Problem;
}

const isSick = (member: Member): boolean =>
  (member.phase === 'NotReady' || member.phase === 'Stopped') && !member.machine.healing && !member.doomed;

function massFailureOf({ pool, nodes }: Snapshot, members: readonly Member[]): string | undefined {
  const { maxUnhealthy } = pool.spec.repair;
  const sick = count(members, isSick);
  if (sick > share(maxUnhealthy, members.length, Math.ceil)) {
    return `${sick} of the pool's ${members.length} machines are unhealthy`;
  }
  if (nodes.sight !== 'tracked' || maxUnhealthy === '100%') return undefined;
  const { nodes: total, notReady } = nodes.cluster;
  // Rounding up would let the only Node of a cluster through.
  const tooMany = notReady > share(maxUnhealthy, total, Math.ceil) || (notReady > 0 && notReady === total);
  return tooMany ? `${notReady} of the cluster's ${total} Nodes are not Ready` : undefined;
}

/** The repairs so far that still bear on the next: a new model or new bootstrap data is a new start. */
function historyOf({ pool, model }: Snapshot, members: readonly Member[]): PoolStatus['repairs'] {
  const { repairs, bootstrap } = pool.status;
  if (!repairs || repairs.model !== model) return undefined;
  const last = Date.parse(repairs.last);
  if (Date.parse(bootstrap?.changed ?? '') > last) return undefined;
  const waiting = members.some(({ phase }) => phase === 'Creating' || phase === 'Joining');
  if (waiting) return repairs;
  const joinedSince = members.some(({ phase, since }) => phase === 'Ready' && since >= last - 1000);
  return joinedSince ? { ...repairs, neverJoined: 0 } : repairs;
}

function joinBrake({ pool }: Snapshot, members: readonly Member[], attempts: number): Problem | undefined {
  const strays = count(members, (member) => member.neverJoined && !member.untouchable);
  const limit = share(pool.spec.repair.maxUnhealthy, members.length, Math.ceil);
  if (strays === 0 || (strays + count(members, isSick) <= limit && attempts < MOST_JOIN_ATTEMPTS)) return undefined;
  return stall(
    'MachinesNotJoining',
    `${strays} of ${members.length} machines have no Ready Node after ${pool.spec.repair.joinTimeout}, so replacing has ` +
      `stopped. Check the image, the network and the bootstrap data; changing one of them, or setting ` +
      `${POOL_ANNOTATIONS.restartedAt}, starts it again.`,
  );
}

/** Chooses among the members that count. `mayBegin` is false while a replacement could not be made. */
export function planRepair(snapshot: Snapshot, members: readonly Member[], mayBegin: boolean, moment: Moment): Repair {
  const { pool, nodes, memory, model } = snapshot;
  const { enabled, unhealthyAfter, maxUnhealthy } = pool.spec.repair;
  const mass = massFailureOf(snapshot, members);
  const history = historyOf(snapshot, members);

  const idle = { victims: [], history, massFailure: mass };
  if (!enabled || nodes.sight !== 'tracked') return idle;

  const repairable = members.filter(({ machine, untouchable }) => !machine.healing && !untouchable);
  const sick = repairable.filter(isSick);
  const patience = durationMs(unhealthyAfter);
  const strays = repairable.filter(({ neverJoined }) => neverJoined);
  if (mass) {
    if (strays.length === 0 && !sick.some(({ since }) => moment.reached(since + patience))) return idle;
    const message = `${mass}, which repair.maxUnhealthy (${maxUnhealthy}) does not allow. Repair resumes when fewer are.`;
    return { ...idle, problem: stall('RepairStopped', message) };
  }

  // After an outage Nodes come back one by one, and the last of them is no more broken than the first.
  const calm = moment.reached((memory.brakedAt ?? -Infinity) + patience);
  const problem = joinBrake(snapshot, members, history?.neverJoined ?? 0);
  // A pool that is borrowing keeps probing with its newest machine, or it would never come back.
  const probe = pool.status.shortfall ? strays.toSorted((a, b) => b.since - a.since)[0] : undefined;
  const probes = strays.filter((each) => !problem || each === probe || each.retirement?.reason === 'Repair');
  const due = [...sick.filter(({ since }) => moment.reached(since + patience)), ...probes];
  const begun = due.filter(({ retirement }) => retirement?.reason === 'Repair');
  const waitUntil = history
    ? Date.parse(history.last) + backoffMs(history.attempts, FIRST_WAIT_MS, LONGEST_WAIT_MS)
    : 0;
  if (due.length === begun.length || !mayBegin || !calm || !moment.reached(waitUntil))
    return { ...idle, victims: begun, problem };

  const attempts = history && moment.now - Date.parse(history.last) < FORGET_AFTER_MS ? history.attempts + 1 : 1;
  const neverJoined = (history?.neverJoined ?? 0) + (probes.length > 0 ? 1 : 0);
  return { ...idle, victims: due, problem, history: { attempts, neverJoined, last: moment.text, model } };
}
