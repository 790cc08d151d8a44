import { POOL_ANNOTATIONS } from '../api/names.ts';
import type { PoolStatus } from '../api/status.ts';
import type { Ownership } from '../model/owner.ts';
import type { Snapshot } from './snapshot.ts';

/** How many machines the pool should have, and why. */
export interface Goal extends Pick<PoolStatus, 'held' | 'owed'> {
  readonly own: number;
  readonly borrowed: number;
  readonly desired: number;
  /** Borrowers that have not reported. While there are any, the true count may be higher. */
  readonly silent: readonly string[];
}

export interface Live {
  readonly machines: number;
  /** How many of them the cloud has promised and does not list. */
  readonly incoming: number;
  /** How many may be a rollout's surge. */
  readonly surge: number;
  readonly ownership: Ownership;
}

/** The size is cluster-autoscaler's, apart from its minimum and what we have deleted and not yet put back. */
function autoscaledGoal(snapshot: Snapshot, bounds: { min: number; max: number }, live: Live | undefined): Goal {
  const { status } = snapshot.pool;
  const goal = { borrowed: 0, silent: [] };
  if (!live) {
    const desired = status.desiredReplicas ?? bounds.min;
    return { ...goal, own: desired, desired, owed: status.owed };
  }
  const { from = 0, to = 0 } = status.owed ?? {};
  const shrunk = Math.max(0, from - live.machines);
  const restore = Math.min(to - shrunk, bounds.max);
  // A size that lags a deletion looks like a promise, so only a listed machine pays the debt.
  const owed = restore > live.machines - live.incoming ? { from: from - shrunk, to: restore } : undefined;
  const desired = Math.max(bounds.min, live.machines, restore);
  return { ...goal, own: desired, desired, owed };
}

/** A manifest made from stale Terraform state must not delete machines, so adoption keeps a higher live count. */
function heldCount({ pool }: Snapshot, live: Live | undefined, borrowed: number): PoolStatus['held'] {
  const { spec, status, metadata } = pool;
  const { replicas } = spec;
  if (replicas === undefined || spec.mode === 'Observe') return undefined;
  if (metadata.annotations[POOL_ANNOTATIONS.confirmReplicas]?.trim() === String(replicas)) return undefined;
  const statusLost = status.replicas === undefined && !status.held;
  if (spec.adopt && live && (live.ownership !== 'ours' || statusLost)) {
    const count = live.machines - live.surge - borrowed;
    return count > replicas ? { count, replicas } : undefined;
  }
  return status.held?.replicas === replicas ? status.held : undefined;
}

export function goalOf(snapshot: Snapshot, live: Live | undefined): Goal {
  const { spec, metadata } = snapshot.pool;
  if (metadata.deletionTimestamp) return { own: 0, borrowed: 0, desired: 0, silent: [] };
  if (spec.clusterAutoscaler) return autoscaledGoal(snapshot, spec.clusterAutoscaler, live);

  const borrowed = snapshot.borrowers.reduce((sum, { shortfall }) => sum + (shortfall ?? 0), 0);
  const silent = snapshot.borrowers.filter(({ shortfall }) => shortfall === undefined).map(({ name }) => name);
  const held = heldCount(snapshot, live, borrowed);
  const own = held?.count ?? spec.replicas ?? Math.max(0, (live?.machines ?? 0) - borrowed);
  const desired = Math.min(own + borrowed, Math.max(spec.maxReplicas, held?.count ?? 0));
  return { own, borrowed, desired, silent, held };
}
