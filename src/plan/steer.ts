import type { PoolStatus, Retirement } from '../api/status.ts';
import { type Problem, problemOf, stall } from '../model/problem.ts';
import { type Decision, mayLackLastAdd, type Situation } from './decision.ts';
import type { Goal, Live } from './goal.ts';
import { planGrowth, SURGE_REMEDY } from './growth.ts';
import { rolloutLimits } from './limits.ts';
import { count, type Member } from './members.ts';
import { type Memory, withoutSetbacks, withSetback } from './memory.ts';
import { planUpkeep } from './node-upkeep.ts';
import { planRepair, type Repair } from './repair.ts';
import { retire } from './retirement.ts';
import type { CloudAction, Snapshot } from './snapshot.ts';
import { chooseVictims, type Victims } from './victims.ts';

export function liveOf({ snapshot: { pool }, members, observation: { incoming, ownership } }: Situation): Live {
  const machines = count(members, ({ counts }) => counts) + incoming;
  const outdated = count(members, (member) => member.counts && member.outdated);
  const surge = Math.min(rolloutLimits(pool.spec, pool.spec.replicas ?? 0).surge, outdated, machines - outdated);
  return { machines, incoming, surge, ownership };
}

/** A machine that failed in creation backs off the next add; having all that is wanted, and running, ends that. */
export function withAddOutcome(
  { snapshot: { memory }, observation, members, moment }: Situation,
  satisfied: boolean,
): Memory {
  const failed = members.find(
    ({ phase, machine }) => phase === 'Failed' && !machine.healing && memory.phases.get(machine.id)?.phase !== 'Failed',
  );
  if (failed) {
    const { name, failure = { kind: 'transient', message: `Machine ${name} failed to start.` } } = failed.machine;
    return withSetback(memory, 'add', failure, moment.now, true);
  }
  const starting = observation.incoming > 0 || members.some(({ phase }) => phase === 'Creating');
  return satisfied && !starting ? withoutSetbacks(memory, 'add') : memory;
}

function victimsOf(situation: Situation, goal: Goal, canCreate: boolean): { victims: Victims; repair: Repair } {
  const { snapshot, members, moment } = situation;
  const { spec } = snapshot.pool;
  const counted = members.filter(({ counts }) => counts);
  const repair = planRepair(snapshot, counted, canCreate, moment);
  const certain = goal.silent.length === 0;

  if (snapshot.nodes.sight === 'blind') {
    // Nothing can be drained, so drains under way only keep their place. A member that never came up needs none.
    const victims: Victims = new Map(
      counted.flatMap((each) => (each.retirement ? [[each, each.retirement.reason]] : [])),
    );
    const surplus = certain && !spec.clusterAutoscaler ? Math.max(0, counted.length - victims.size - goal.desired) : 0;
    const unborn = counted.filter(({ phase, untouchable }) => phase === 'Failed' && !untouchable);
    for (const member of unborn.slice(0, surplus)) victims.set(member, 'Shrink');
    return { victims, repair };
  }

  const repairing = new Set(repair.victims);
  const victims = chooseVictims(certain ? counted.filter((member) => !repairing.has(member)) : [], {
    ...rolloutLimits(spec, goal.desired),
    desired: goal.desired,
    mayShrink: !spec.clusterAutoscaler,
    mayBeginRollout: canCreate,
    massFailure: repair.massFailure !== undefined,
  });
  for (const member of repairing) victims.set(member, 'Repair');
  for (const member of members) if (member.doomed && !victims.has(member)) victims.set(member, 'Notice');
  return { victims, repair };
}

function replacedIDs(entries: readonly Retirement[]): Set<string> {
  return new Set(entries.filter(({ committed, reason }) => committed && reason !== 'Notice').map(({ id }) => id));
}

/** Under cluster-autoscaler a deletion lowers the size, so the size to come back to is stored with it. */
function owedAfter(situation: Situation, goal: Goal, entries: readonly Retirement[]): PoolStatus['owed'] {
  if (!situation.snapshot.pool.spec.clusterAutoscaler) return undefined;
  const replaced = replacedIDs(entries);
  const going = count(situation.members, ({ machine, counts }) => counts && replaced.has(machine.id));
  return going > 0 ? { from: liveOf(situation).machines - going, to: goal.desired } : goal.owed;
}

export function unmatched({ pool, nodes }: Snapshot, members: readonly Member[]): Problem | undefined {
  const strangers = count(members, ({ untouchable, phase }) => untouchable && phase === 'Joining');
  if (strangers === 0 || nodes.sight !== 'tracked') return undefined;
  const cause = pool.spec.node.kubeconfigRef
    ? 'Check that node.kubeconfigRef names their cluster'
    : 'The likely cause is a missing node.kubeconfigRef: they may belong to another cluster';
  return stall('NodesNotFound', `${strangers} existing machines match no Node, and are left alone. ${cause}.`);
}

/** With no surge, a rollout would take a working machine from a cluster that is already short. */
function brakedRollout(members: readonly Member[], massFailure: string | undefined): Problem | undefined {
  if (!massFailure || !members.some(({ outdated }) => outdated)) return undefined;
  const remedy = 'It goes on when fewer are. Delete the Nodes of machines that are gone, or allow a surge.';
  return stall('RolloutStalled', `The rollout waits, since ${massFailure}. ${remedy}`);
}

/** Creates the group, claims it, or brings its model up to date. */
export function modelWrites({ blueprint }: Snapshot): CloudAction[] {
  return !blueprint.problem && blueprint.changes.length > 0 ? [{ type: 'applyModel', changes: blueprint.changes }] : [];
}

/** Moves a group that is ours, and was read in full, towards its goal. */
export function steer(situation: Situation, goal: Goal): Decision {
  const { snapshot, observation, traits, members, moment } = situation;
  const { pool, blueprint } = snapshot;
  const cloud = modelWrites(snapshot);
  const canCreate = !blueprint.problem && cloud.length === 0;

  const { victims, repair } = victimsOf(situation, goal, canCreate);
  const { entries, drains, removals, problem: drainProblem } = retire(snapshot, members, victims, traits, moment);
  const surge =
    goal.silent.length === 0 && snapshot.nodes.sight !== 'blind' ? rolloutLimits(pool.spec, goal.desired).surge : 0;
  const growth = planGrowth({ observation, traits, members, entries, goal, surge });
  const upkeep = planUpkeep(snapshot, observation, members, entries, moment);
  const memory = withAddOutcome(situation, growth.satisfied);

  // cluster-autoscaler learns that its scale-up failed from the failed machines, and clears them itself.
  const leaveFailed = pool.spec.clusterAutoscaler && liveOf(situation).machines >= goal.desired;
  const dead = members.filter(
    ({ lost, untouchable, phase }) => lost && !untouchable && !(leaveFailed && phase === 'Failed'),
  );
  const machines = [...removals, ...dead.map(({ machine }) => machine)];
  if (machines.length > 0) cloud.push({ type: 'remove', machines });
  // Should a deletion be called off after its refill, the extra machine would pass for cluster-autoscaler's.
  const replaced = replacedIDs(entries);
  const undeleted = count(members, ({ machine }) => replaced.has(machine.id) && machine.state !== 'deleting');
  const add = growth.add - (pool.spec.clusterAutoscaler ? undeleted : 0);
  if (canCreate && add > 0 && !mayLackLastAdd(situation)) cloud.push({ type: 'add', count: add });
  if (observation.needsTending) cloud.push({ type: 'tend' });

  const failure = members.find(({ phase, counts }) => counts && phase === 'Failed')?.machine.failure;
  const refusal = failure ?? memory.setbacks.add?.failure;
  const refused = refusal && problemOf(refusal);
  const working = count(members, ({ counts, phase }) => counts && phase !== 'Failed' && phase !== 'Creating');
  const surgeRefused = refused && refusal.kind === 'quota' && growth.surgeOnly && working >= goal.desired;
  return {
    goal,
    intent: {
      retiring: entries.length > 0 ? [...entries] : undefined,
      repairs: repair.history,
      held: goal.held,
      owed: owedAfter(situation, goal, entries),
    },
    cloud,
    nodes: [...upkeep.actions, ...drains],
    problems: [
      drainProblem,
      growth.problem,
      surgeRefused
        ? stall('SurgeBlocked', `There is no quota for a surge. ${refused.message} ${SURGE_REMEDY}`)
        : refused,
      unmatched(snapshot, members),
      repair.problem,
      surge === 0 && entries.length === 0 ? brakedRollout(members, repair.massFailure) : undefined,
    ],
    memory: { ...memory, missing: upkeep.missing, brakedAt: repair.massFailure ? moment.now : memory.brakedAt },
    awaitsRead: upkeep.awaitsRead,
    full: growth.problem !== undefined && !growth.surgeOnly,
  };
}
