import type { PoolStatus } from '../api/status.ts';
import type { Change } from '../model/observation.ts';
import type { Problem } from '../model/problem.ts';
import { wrongCluster } from './access.ts';
import { membersOf } from './members.ts';
import { Moment } from './pacing.ts';
import { planPool } from './plan.ts';
import { type Departure, Rehearsal } from './rehearsal.ts';
import type { Snapshot } from './snapshot.ts';

/** All that the controller would do to a pool, if the cloud refused nothing and every drain finished. */
export interface Preview {
  readonly changes: readonly Change[];
  /** New machines, beside those that replace others. */
  readonly created: number;
  /** In order, as is `removed`. */
  readonly replaced: readonly Departure[];
  readonly removed: readonly Departure[];
  /** Nodes that stay, and whose labels or taints change. */
  readonly relabelled: readonly string[];
  /** The status in which the pool comes to rest, and what is then still wrong. */
  readonly status: PoolStatus;
  readonly problem?: Problem;
}

/** A machine counts as replaced only if a new one comes in its place. In a pool that also shrinks, the first get none. */
function sortOut({ departures, added, awaited }: Rehearsal): Pick<Preview, 'created' | 'replaced' | 'removed'> {
  const candidates = departures.filter(({ reason }) => reason !== 'Shrink' && reason !== 'PoolDeleted');
  const replaced = new Set(candidates.slice(Math.max(0, candidates.length - added - awaited)));
  return {
    created: Math.max(0, added - replaced.size),
    replaced: [...replaced],
    removed: departures.filter((each) => !replaced.has(each)),
  };
}

/** Runs the planner step after step, with time standing still, until it has nothing more to ask of the cloud. */
export function previewPool(given: Snapshot, now: number): Preview {
  // Judged beforehand, since the Nodes that a rehearsal imagines would make any cluster look like the right one.
  const elsewhere = wrongCluster(given.pool, given.nodes);
  const snapshot: Snapshot = elsewhere ? { ...given, nodes: { sight: 'blind', problem: elsewhere } } : given;
  const { cloud } = snapshot;
  let plan = planPool(snapshot, now);
  if (!cloud.observation) {
    const nothing = { changes: [], created: 0, replaced: [], removed: [], relabelled: [] };
    return { ...nothing, status: plan.status, problem: cloud.problem };
  }
  const members = membersOf(snapshot, cloud.observation, cloud.traits, new Moment(now));
  const rehearsal = new Rehearsal(snapshot, cloud.observation, members, now);
  // At worst a replacement takes three steps: to add a machine, to stamp its Node, and to remove another.
  let stepsLeft = 3 * (members.length + cloud.observation.incoming) + 10;
  do {
    if (stepsLeft-- === 0) throw new Error(`The plan for ${snapshot.pool.metadata.name} does not come to rest`);
    plan = planPool(rehearsal.snapshot(), now);
  } while (rehearsal.carryOut(plan));
  const { changes, relabelled } = rehearsal;
  return {
    changes,
    ...sortOut(rehearsal),
    relabelled: [...relabelled.values()],
    status: plan.status,
    problem: elsewhere ?? plan.warning,
  };
}
