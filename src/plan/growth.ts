import type { Retirement } from '../api/status.ts';
import type { Observation, Traits } from '../model/observation.ts';
import { type Problem, stall } from '../model/problem.ts';
import type { Goal } from './goal.ts';
import { count, type Member } from './members.ts';

export interface Growth {
  readonly add: number;
  /** The pool has all that it wants, surge included. */
  readonly satisfied: boolean;
  /** The pool has its count, and only a surge is missing. */
  readonly surgeOnly: boolean;
  /** The group has no room for what is wanted. */
  readonly problem?: Problem;
}

export const SURGE_REMEDY = 'To replace machines without a surge, set rollout.maxSurge: 0 and maxUnavailable: 1.';

export interface GrowthInputs {
  readonly observation: Observation;
  readonly traits: Traits;
  readonly members: readonly Member[];
  readonly entries: readonly Retirement[];
  readonly goal: Goal;
  readonly surge: number;
}

export function planGrowth({ observation, traits, members, entries, goal, surge }: GrowthInputs): Growth {
  const entryOf = new Map(entries.map((entry) => [entry.id, entry]));
  const staying = members.filter(({ machine, counts }) => counts && !entryOf.get(machine.id)?.committed);
  const replaced = ({ machine }: Member): boolean =>
    ['Rollout', 'Repair'].includes(entryOf.get(machine.id)?.reason ?? '');
  const have = staying.length + observation.incoming;
  const wanted =
    goal.desired +
    Math.min(
      surge,
      count(staying, (member) => member.outdated || replaced(member)),
    );

  // What we delete to replace uses up the surge until it is gone. A loss never does: its refill waits for nothing.
  const leaving = traits.slowDeletes ? 0 : count(members, replaced) - count(staying, replaced);
  const add = Math.max(0, Math.min(wanted, goal.desired + surge - leaving) - have);
  const standing = { satisfied: have >= wanted, surgeOnly: have >= goal.desired };

  const { limit } = observation;
  if (!limit) return { ...standing, add };
  const room = Math.max(0, limit.machines - members.length - observation.incoming);
  if (wanted <= limit.machines || wanted <= have) return { ...standing, add: Math.min(add, room) };
  if (goal.desired <= limit.machines) {
    // With room for part of a surge, or with a victim already on its way, the rollout is slower but not stuck.
    const stuck = limit.machines === goal.desired && entries.length === 0 && standing.surgeOnly;
    const problem = stall('SurgeBlocked', `There is no room for a surge. ${limit.message} ${SURGE_REMEDY}`);
    return { ...standing, add: Math.min(add, room), problem: stuck ? problem : undefined };
  }
  // A new pool that can never be whole is a mistake to be fixed before anything is billed.
  const mistaken = goal.own > limit.machines && observation.ownership === 'absent';
  const problem = stall(limit.reason, `The pool needs ${goal.desired} machines. ${limit.message}`);
  return { ...standing, add: mistaken ? 0 : Math.min(add, room), problem };
}
