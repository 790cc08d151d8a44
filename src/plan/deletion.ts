import { NODE_ANNOTATIONS } from '../api/names.ts';
import type { Pool } from '../api/pool.ts';
import { type Problem, stall } from '../model/problem.ts';
import { type Decision, ownsNothing, type Situation, standStill } from './decision.ts';
import { goalOf } from './goal.ts';
import { planUpkeep, releasePatch } from './node-upkeep.ts';
import { retire } from './retirement.ts';
import type { CloudAction, NodeAction, Snapshot } from './snapshot.ts';
import type { Victims } from './victims.ts';

/** Removing the marks is a courtesy, and is given up after this many failures. */
const MOST_RELEASE_ATTEMPTS = 4;
/** With the machines gone, how long their Nodes may take to stop being Ready, or their cluster to come back. */
const LAST_NODES_WAIT_MS = 300_000;
export const ORPHAN_REMEDY = 'To let the pool go and leave its machines, set deletionPolicy: Orphan.';

export function orphans({ spec }: Pool): boolean {
  return spec.deletionPolicy === 'Orphan' || spec.mode === 'Observe';
}

function releaseNodes({ nodes, memory }: Snapshot): NodeAction[] {
  if (nodes.sight !== 'tracked' || (memory.setbacks.nodes?.count ?? 0) >= MOST_RELEASE_ATTEMPTS) return [];
  return nodes.stamped.map((node) => ({ type: 'patchNode', node, patch: releasePatch(node) }));
}

/** Leaves everything running, and needs no working credentials. */
export function orphan(snapshot: Snapshot): Decision {
  const { pool, cloud, memory } = snapshot;
  const decision = { ...standStill(snapshot, goalOf(snapshot, undefined)), intent: {} };
  if (pool.spec.mode === 'Observe') return { ...decision, finalizer: false };

  const { release, observe } = memory.setbacks;
  const attempts = Math.max(release?.count ?? 0, observe?.count ?? 0, memory.repeats.release?.count ?? 0);
  const hopeless = cloud.observation ? release?.failure.kind === 'denied' : cloud.problem.stalls;
  const marked = !cloud.observation || cloud.observation.ownership === 'ours';
  const trying = marked && !hopeless && attempts < MOST_RELEASE_ATTEMPTS;
  const nodes = releaseNodes(snapshot);
  return {
    ...decision,
    cloud: trying && cloud.observation ? [{ type: 'release' }] : [],
    nodes,
    finalizer: trying || nodes.length > 0 ? undefined : false,
  };
}

function blindness({ nodes }: Snapshot): Problem | undefined {
  if (nodes.sight !== 'blind') return undefined;
  const remedy = 'To delete the machines without draining them, set node.track: false.';
  return stall(nodes.problem.reason, `${nodes.problem.message} ${remedy}`);
}

function lastNodes(situation: Situation): Pick<Decision, 'nodes' | 'finalizer' | 'memory'> {
  const { snapshot, observation, moment } = situation;
  const { nodes, pool, memory } = snapshot;
  const left = nodes.sight === 'tracked' && observation.ownership === 'absent' ? nodes.stamped : [];
  const deleted = new Set<string | undefined>(pool.status.retiring?.map(({ id }) => id));
  const dead = left.filter(({ ready, annotations }) => !ready || deleted.has(annotations[NODE_ANNOTATIONS.machineID]));
  const unseen = nodes.sight === 'blind' && !nodes.problem.stalls;
  const emptySince = memory.emptySince ?? moment.now;
  const lingering = (left.length > 0 || unseen) && !moment.reached(emptySince + LAST_NODES_WAIT_MS);
  const done = memory.setbacks.nodes?.failure.kind === 'denied' || (dead.length === 0 && !lingering);
  return {
    nodes: dead.map((node) => ({ type: 'deleteNode', node })),
    finalizer: done && ownsNothing(situation) ? false : undefined,
    memory: { ...memory, emptySince },
  };
}

/** Drains and deletes the machines, then the group, then the Nodes, and only then lets the pool go. */
export function dismantle(situation: Situation): Decision {
  const { snapshot, observation, traits, members, moment } = situation;
  const still = standStill(snapshot, goalOf(snapshot, undefined));
  if (observation.unsettled) return still;

  if (observation.ownership !== 'ours' && !observation.leftovers) return { ...still, ...lastNodes(situation) };

  const ours = observation.ownership === 'ours' ? members : [];
  const victims: Victims = new Map(
    ours.filter(({ phase }) => phase !== 'Deleting').map((each) => [each, 'PoolDeleted']),
  );
  const { entries, drains, removals, problem } = retire(snapshot, ours, victims, traits, moment);
  const upkeep = planUpkeep(snapshot, observation, ours, entries, moment);
  const going = new Set(removals);
  const clear = ours.every(({ machine }) => machine.state === 'deleting' || going.has(machine));
  const cloud: CloudAction[] = [];
  if (clear) cloud.push({ type: 'destroy' });
  else if (removals.length > 0) cloud.push({ type: 'remove', machines: removals });
  return {
    ...still,
    intent: { retiring: entries.length > 0 ? [...entries] : undefined },
    cloud,
    nodes: [...upkeep.actions, ...drains],
    problems: [clear ? undefined : blindness(snapshot), problem],
    memory: { ...snapshot.memory, missing: upkeep.missing },
    awaitsRead: upkeep.awaitsRead,
  };
}
