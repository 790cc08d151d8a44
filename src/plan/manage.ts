import { handsOff } from './access.ts';
import { type Decision, ownsNothing, type Situation, standStill } from './decision.ts';
import { type Goal, goalOf } from './goal.ts';
import { planUpkeep } from './node-upkeep.ts';
import { liveOf, modelWrites, steer, unmatched, withAddOutcome } from './steer.ts';

export function observeOnly(situation: Situation): Decision {
  const { snapshot, observation, members } = situation;
  const goal = goalOf(snapshot, liveOf(situation));
  const found = members.map((member) => ({ ...member, untouchable: !member.node }));
  const decision = standStill(snapshot, goal, handsOff(snapshot.pool, observation), unmatched(snapshot, found));
  return {
    ...decision,
    intent: { held: snapshot.pool.status.held },
    finalizer: observation.ownership === 'ours' ? undefined : false,
  };
}

function decide(situation: Situation, goal: Goal): Decision {
  const { snapshot, observation, members, moment } = situation;
  const { pool, nodes, blueprint } = snapshot;
  const { ownership } = observation;
  const obstacle = handsOff(pool, observation);
  const still = standStill(snapshot, goal, obstacle);

  if (ownership === 'unmarked' || ownership === 'yielded') {
    const cloud = obstacle || observation.unsettled ? [] : modelWrites(snapshot);
    return { ...still, intent: { held: goal.held }, cloud };
  }
  // Machines that could never be matched to Nodes are not made in the first place.
  if (ownership === 'absent' && nodes.sight === 'blind' && nodes.problem.stalls && !pool.status.replicas) return still;
  if (obstacle || observation.unsettled) {
    const standing = new Map(members.map(({ machine, retirement }) => [machine.id, retirement]));
    const entries = (pool.status.retiring ?? [])
      .map((entry) => standing.get(entry.id) ?? entry)
      // With a second writer at work no drain may end in a deletion, so none goes on.
      .filter(({ committed }) => committed || !obstacle);
    const upkeep = planUpkeep(snapshot, observation, members, entries, moment);
    const intent = { ...still.intent, held: goal.held, retiring: entries.length > 0 ? entries : undefined };
    const memory = { ...withAddOutcome(situation, false), missing: upkeep.missing };
    return { ...still, intent, nodes: upkeep.actions, memory, awaitsRead: upkeep.awaitsRead };
  }
  if (pool.spec.replicas !== undefined || pool.spec.clusterAutoscaler) return steer(situation, goal);
  return {
    ...still,
    fillReplicas: goal.silent.length === 0 || members.length === 0 ? goal.own : undefined,
    problems: [blueprint.problem],
  };
}

export function manage(situation: Situation): Decision {
  const { snapshot, observation } = situation;
  const decision = decide(situation, goalOf(snapshot, liveOf(situation)));
  if (observation.ownership === 'ours' || observation.leftovers) return { ...decision, finalizer: true };
  const inDoubt = Object.values(decision.memory.setbacks).some(({ failure }) => failure.kind === 'transient');
  const held = snapshot.pool.metadata.finalizers.length > 0;
  const hasNodes = snapshot.nodes.sight === 'tracked' && snapshot.nodes.stamped.length > 0;
  return { ...decision, finalizer: held && !inDoubt && !hasNodes && ownsNothing(situation) ? false : undefined };
}
