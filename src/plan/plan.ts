import type { Problem } from '../model/problem.ts';
import { notOurs, wrongAccount, wrongCluster } from './access.ts';
import { type Decision, ownsNothing, type Situation, standStill } from './decision.ts';
import { dismantle, orphan, orphans } from './deletion.ts';
import { goalOf } from './goal.ts';
import { manage, observeOnly } from './manage.ts';
import { membersOf } from './members.ts';
import { type Memory, withoutSetbacks } from './memory.ts';
import { Moment, pace } from './pacing.ts';
import { report } from './report.ts';
import type { Plan, Snapshot } from './snapshot.ts';

/** A read that probably came from another account or cluster is no read at all. */
function vetted(snapshot: Snapshot): Snapshot {
  const { cloud, nodes, pool } = snapshot;
  const account = cloud.observation && wrongAccount(pool, cloud.observation, cloud.credentials);
  const cluster = wrongCluster(pool, nodes);
  return {
    ...snapshot,
    cloud: account ? { problem: account } : cloud,
    nodes: cluster ? { sight: 'blind', problem: cluster } : nodes,
  };
}

function situationOf(snapshot: Snapshot, foreign: Problem | undefined, moment: Moment): Situation | undefined {
  if (!snapshot.cloud.observation) return undefined;
  const { observation, traits } = snapshot.cloud;
  const members = foreign ? [] : membersOf(snapshot, observation, traits, moment);
  return { snapshot, observation, traits, members, moment };
}

function decide(snapshot: Snapshot, situation: Situation | undefined, foreign: Problem | undefined): Decision {
  const { pool } = snapshot;
  const deleted = pool.metadata.deletionTimestamp !== undefined;
  if (deleted && orphans(pool)) return orphan(snapshot);
  if (!situation) return standStill(snapshot, goalOf(snapshot, undefined));
  if (deleted) return dismantle(situation);
  if (foreign) {
    const finalizer = pool.metadata.finalizers.length > 0 && ownsNothing(situation) ? false : undefined;
    return {
      ...standStill(snapshot, goalOf(snapshot, undefined), foreign),
      intent: { held: pool.status.held },
      finalizer,
    };
  }
  return pool.spec.mode === 'Observe' ? observeOnly(situation) : manage(situation);
}

function remember(
  { memory, intent }: Decision,
  snapshot: Snapshot,
  situation: Situation | undefined,
  now: number,
): Memory {
  const draining = new Set(intent.retiring?.filter(({ committed }) => !committed).map(({ id }) => id));
  return {
    ...memory,
    phases: situation
      ? new Map(situation.members.map(({ machine, phase, since }) => [machine.id, { phase, since }]))
      : memory.phases,
    drains: new Map([...memory.drains].filter(([id]) => draining.has(id))),
    brakedAt: snapshot.nodes.sight === 'blind' ? now : memory.brakedAt,
  };
}

function isBusy({ observation, members, snapshot }: Situation, decision: Decision): boolean {
  if (observation.unsettled || observation.incoming > 0 || decision.cloud.length > 0) return true;
  if (snapshot.pool.metadata.deletionTimestamp || decision.memory.missing.size > 0) return true;
  return members.some(({ phase, doomed }) => doomed || !['Ready', 'Joining', 'Unknown'].includes(phase));
}

/** Decides a pool's next step. It does no I/O, reads no clock and names no cloud. */
export function planPool(given: Snapshot, now: number): Plan {
  const moment = new Moment(now);
  const snapshot = vetted(given);
  const foreign = snapshot.cloud.observation && notOurs(snapshot.pool, snapshot.cloud.observation);
  const situation = situationOf(snapshot, foreign, moment);
  const wanted = decide(snapshot, situation, foreign);

  // An unsettled read says nothing about which writes are still wanted, so their back-off is kept.
  const settled = situation && (!situation.observation.unsettled || wanted.cloud.length > 0);
  const paced = settled
    ? pace(wanted.cloud, situation.observation, wanted.memory, moment)
    : { due: [], memory: wanted.memory };
  const nodesRested = wanted.nodes.length === 0 && (paced.memory.setbacks.nodes?.retryAt ?? 0) <= now;
  const keepsTrying = !nodesRested || snapshot.pool.metadata.deletionTimestamp;
  const decision = { ...wanted, memory: keepsTrying ? paced.memory : withoutSetbacks(paced.memory, 'nodes') };
  const { troubleSince, ...outcome } = report(snapshot, decision, situation, moment);
  const nodesDue = decision.nodes.length > 0 && moment.reached(decision.memory.setbacks.nodes?.retryAt ?? 0);
  const creates = paced.due.some(({ type }) => type === 'applyModel' || type === 'add');
  return {
    intent: decision.intent,
    finalizer: creates ? true : decision.finalizer,
    fillReplicas: decision.fillReplicas,
    cloud: paced.due,
    nodes: nodesDue ? decision.nodes : [],
    ...outcome,
    memory: { ...remember(decision, snapshot, situation, now), troubleSince },
    busy: situation !== undefined && isBusy(situation, decision),
    awaitsRead: decision.awaitsRead ?? false,
    lookAt: moment.next,
  };
}
