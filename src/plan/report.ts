import { POOL_LABEL } from '../api/names.ts';
import { cloudOf } from '../api/spec.ts';
import type { PoolStatus } from '../api/status.ts';
import { awaitsTakeOver } from './access.ts';
import { conditionsOf } from './conditions.ts';
import type { Decision, Situation } from './decision.ts';
import { demandOf, loansOf, shortfallOf, type Supply } from './fallback.ts';
import { describeMachines } from './machine-status.ts';
import { count, isAvailable } from './members.ts';
import { isShortage, type Memory } from './memory.ts';
import type { Moment } from './pacing.ts';
import type { Plan, Snapshot } from './snapshot.ts';
import { borrowingMessage, judge, mainProblem } from './verdict.ts';

/** With the cloud out of reach, the Nodes are the only witnesses. */
function witnessed({ pool, nodes }: Snapshot): Pick<Supply, 'viable' | 'readySince'> {
  if (nodes.sight !== 'tracked') return { viable: pool.status.readyReplicas ?? 0, readySince: [] };
  const ready = nodes.stamped.filter((node) => node.ready && !node.notice);
  return { viable: ready.length, readySince: ready.map(({ since }) => since) };
}

function supplyOf(snapshot: Snapshot, decision: Decision, situation: Situation | undefined, now: number): Supply {
  const { setbacks, troubleSince } = decision.memory;
  if (!situation) return { ...witnessed(snapshot), neverJoined: 0, refused: false, troubleSince: troubleSince ?? now };

  const counted = situation.members.filter(({ counts, doomed }) => counts && !doomed);
  const neverJoined = count(counted, (member) => member.neverJoined);
  const failed = counted.filter(({ phase }) => phase === 'Failed');
  const failures = [
    setbacks.add?.failure,
    setbacks.applyModel?.failure,
    ...failed.map(({ machine }) => machine.failure),
  ];
  // A loss that the cloud should mend itself is trouble until it has.
  const mending = count(counted, ({ phase, machine }) => phase === 'Stopped' && Boolean(machine.healing));
  const troubled = failed.length + mending > 0 || failures.some(Boolean) || snapshot.blueprint.problem !== undefined;
  return {
    viable: counted.length - neverJoined - failed.length - mending + situation.observation.incoming,
    neverJoined,
    readySince: counted.filter(isAvailable).map(({ since }) => since),
    refused: Boolean(decision.full) || failures.some(isShortage),
    troubleSince: troubled ? (troubleSince ?? now) : undefined,
  };
}

function countsOf(snapshot: Snapshot, situation: Situation | undefined, supply: Supply): PoolStatus {
  const { replicas, readyReplicas, updatedReplicas, credentials } = snapshot.pool.status;
  if (!situation || !snapshot.cloud.observation || awaitsTakeOver(snapshot.pool, situation.observation)) {
    return { replicas, readyReplicas: supply.viable, updatedReplicas, credentials };
  }
  const present = situation.members.filter(({ phase }) => phase !== 'Deleting');
  return {
    replicas: present.length,
    readyReplicas: snapshot.nodes.sight === 'blind' ? readyReplicas : count(present, ({ phase }) => phase === 'Ready'),
    updatedReplicas: count(present, ({ current }) => current),
    credentials: snapshot.cloud.credentials,
  };
}

function blueprintStatus({ blueprint, pool }: Snapshot, now: string): PoolStatus {
  const { image, imageSource, bootstrap } = pool.status;
  if (blueprint.problem) return { image, imageSource, bootstrap };
  const changed = bootstrap && bootstrap.digest !== blueprint.bootstrap ? now : bootstrap?.changed;
  return {
    image: blueprint.image,
    imageSource: blueprint.imageSource,
    bootstrap: { digest: blueprint.bootstrap, changed },
  };
}

/** The status that describes a decision. Without a situation, what the cloud was last seen to hold is kept. */
export function report(
  snapshot: Snapshot,
  decision: Decision,
  situation: Situation | undefined,
  moment: Moment,
): Pick<Plan, 'status' | 'phases' | 'warning'> & Pick<Memory, 'troubleSince'> {
  const { pool, lender } = snapshot;
  const { goal, intent, memory } = decision;
  const supply = supplyOf(snapshot, decision, situation, moment.now);
  // A restored pool may be borrowing, and cannot tell until it has its machines back.
  const unknown = situation && lender && awaitsTakeOver(pool, situation.observation);
  const shortfall = unknown ? pool.status.shortfall : shortfallOf(snapshot, goal, supply, moment);
  const lent = lender && !lender.problem ? Math.min(lender.ready, shortfall ?? 0) : 0;
  const { machines, phases } = describeMachines(situation?.members ?? [], intent.retiring, memory);
  const counts = countsOf(snapshot, situation, supply);
  const status: PoolStatus = {
    observedGeneration: pool.metadata.generation,
    cloud: cloudOf(pool.spec),
    selector: `${POOL_LABEL}=${pool.metadata.name}`,
    desiredReplicas: goal.desired,
    ...counts,
    shortfall,
    borrowed: goal.borrowed,
    kubeconfig: snapshot.nodes.sight === 'tracked' ? snapshot.nodes.kubeconfig : pool.status.kubeconfig,
    loans: loansOf(snapshot, goal, (counts.readyReplicas ?? 0) + lent),
    machines: situation ? machines : pool.status.machines,
    ...blueprintStatus(snapshot, moment.text),
    ...intent,
  };

  const standing = {
    situation,
    problem: mainProblem(snapshot, decision, situation),
    status,
    lent,
    demand: demandOf(goal),
  };
  const degraded = shortfall ? { reason: 'Borrowing', message: borrowingMessage(snapshot, standing) } : undefined;
  const extra = { Degraded: degraded, FallbackUnavailable: lender?.problem };
  const conditions = conditionsOf(pool, judge(snapshot, decision, standing), extra, moment.text);
  return { status: { ...status, conditions }, phases, warning: standing.problem, troubleSince: supply.troubleSince };
}
