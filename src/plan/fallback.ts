import { durationMs } from '../api/duration.ts';
import type { PoolStatus } from '../api/status.ts';
import type { Goal } from './goal.ts';
import type { Moment } from './pacing.ts';
import type { Snapshot } from './snapshot.ts';

/** What the pool has, and can expect, of its own. */
export interface Supply {
  /** Machines that work or may yet: Ready, booting within joinTimeout, or awaiting repair. */
  readonly viable: number;
  readonly neverJoined: number;
  /** When each Ready machine became so. */
  readonly readySince: readonly number[];
  /** The cloud has said that it has no more. */
  readonly refused: boolean;
  /** Since when it has been unreachable, or failing to produce machines. */
  readonly troubleSince?: number;
}

/** A Node's transition time is cut to the second. */
const ROUNDING_MS = 1000;

/** What the pool answers for. Loans beyond its maxReplicas are not its to make, so it passes them down the chain. */
export function demandOf({ own, borrowed, desired }: Pick<Goal, 'own' | 'borrowed' | 'desired'>): number {
  return Math.min(own, desired) + borrowed;
}

/** Undefined means "not known yet", on which the lender keeps what it has. */
export function shortfallOf(snapshot: Snapshot, goal: Goal, supply: Supply, moment: Moment): number | undefined {
  const { pool, lender } = snapshot;
  const { fallback, mode } = pool.spec;
  if (!fallback || !lender || lender.problem || mode === 'Observe' || pool.metadata.deletionTimestamp) return 0;
  const previous = pool.status.shortfall;

  const gap = Math.max(0, goal.desired - supply.viable);
  const waited = supply.troubleSince !== undefined && moment.reached(supply.troubleSince + durationMs(fallback.after));
  const demand = demandOf(goal);
  const needed = demand - goal.desired + (supply.refused || waited ? gap : Math.min(gap, supply.neverJoined));
  if (goal.silent.length > 0) return previous === undefined ? undefined : Math.max(previous, needed);
  if (previous !== undefined && needed >= previous) return needed;

  const returnAfter = durationMs(fallback.returnAfter) + ROUNDING_MS;
  const proven = supply.readySince.filter((since) => moment.reached(since + returnAfter)).length;
  const unproven = Math.max(needed, demand - proven);
  if (previous === undefined) {
    // Status was lost, or the pool is new: whatever the chain holds to spare may be ours.
    if (lender.spare !== undefined) return Math.max(needed, Math.min(unproven, lender.spare));
    return needed > 0 || unproven === 0 ? needed : undefined;
  }
  if (unproven >= previous) return previous;
  // Machines at work go back one at a time. Those that were never delivered, or are no longer wanted, go at once.
  const stepped = lender.caughtUp ? previous - 1 : previous;
  return Math.max(unproven, Math.min(stepped, demand, lender.caughtUp ? lender.ready : previous));
}

/** Shares what is Ready beyond the pool's own count among its borrowers. */
export function loansOf({ borrowers }: Snapshot, goal: Goal, ready: number): PoolStatus['loans'] {
  let spare = Math.max(0, Math.min(ready, demandOf(goal)) - Math.min(goal.own, goal.desired));
  const loans = borrowers.flatMap(({ name, shortfall }) => {
    if (!shortfall) return [];
    const share = Math.min(shortfall, spare);
    spare -= share;
    return [{ pool: name, asked: shortfall, ready: share }];
  });
  return loans.length > 0 ? loans : undefined;
}
