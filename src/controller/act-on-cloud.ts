import type { Driver, Target } from '../clouds/driver.ts';
import { KubeError } from '../kube/api.ts';
import { CloudError } from '../model/errors.ts';
import type { Machine } from '../model/machine.ts';
import type { Observation } from '../model/observation.ts';
import type { Ownership } from '../model/owner.ts';
import { withoutSetbacks, withSetback } from '../plan/memory.ts';
import { withWrite } from '../plan/pacing.ts';
import type { CloudAction } from '../plan/snapshot.ts';
import { listOf, type Narrator } from './narrator.ts';
import type { PoolObserver } from './observe/pool-observer.ts';

export interface CloudStage {
  readonly observer: PoolObserver;
  readonly narrator: Narrator;
  readonly observation: Observation;
  readonly nodesUnknown: boolean;
  now(): number;
  elders(): Promise<readonly Target[]>;
}

const MODEL_EVENTS: Partial<Record<Ownership, string>> = {
  absent: 'Created',
  unmarked: 'Adopted',
  yielded: 'TakenOver',
};

/** A live machine goes undrained only if it has no Node, so the cluster itself is asked before it does. */
async function confirmNodes({ observer, observation }: CloudStage, machines: readonly Machine[]): Promise<void> {
  const { cluster } = observer.nodes;
  if (!cluster || observation.ownership !== 'ours') return;
  const live = machines.filter(({ state }) => state === 'running' || state === 'creating');
  const asked = live.flatMap(({ hostname }) => (hostname ? [cluster.hasMissed(hostname)] : []));
  const missed = await Promise.all(asked).catch((error: unknown) => {
    if (!(error instanceof KubeError)) throw error;
    const message = `No live machine is deleted until the workload cluster answers: ${error.message}`;
    throw new CloudError('conflict', message, { reason: 'ClusterUnreachable' });
  });
  const nodes = observer.nodes.view(observation.machines);
  const atWork = nodes.sight === 'tracked' && live.some(({ id }) => nodes.byMachine.get(id)?.unschedulable === false);
  if (atWork || missed.includes(true))
    throw new CloudError('conflict', 'A machine has just joined, and is drained first.');
}

async function perform(stage: CloudStage, driver: Driver, action: CloudAction): Promise<true> {
  const { observer, narrator, observation } = stage;
  const { target, blueprint } = observer;
  const { group, ownership } = observation;
  if (action.type === 'remove') {
    await confirmNodes(stage, action.machines);
    await driver.remove(target, action.machines);
    narrator.say('DeletingMachines', `Deleting ${listOf(action.machines.map(({ name }) => name))}.`);
  } else if (action.type === 'applyModel' && blueprint) {
    const notes = await driver.applyModel(blueprint);
    const fields = ownership === 'absent' ? '' : `: ${listOf(action.changes.map(({ field }) => field))}`;
    narrator.say(
      MODEL_EVENTS[ownership] ?? 'ModelUpdated',
      [`Applying the spec to ${group}${fields}.`, ...notes].join(' '),
    );
  } else if (action.type === 'add' && blueprint) {
    const isNameTaken = (hostname: string): boolean => observer.nodes.cluster?.nodes.named(hostname) !== undefined;
    const { added, refusal } = await driver.add(blueprint, {
      count: action.count,
      isNameTaken,
      nodesUnknown: stage.nodesUnknown,
      elders: () => stage.elders(),
    });
    if (added > 0) narrator.say('AddingMachines', `Adding ${added} to ${group}.`);
    if (refusal) observer.memory = withSetback(observer.memory, 'add', refusal, stage.now());
  } else if (action.type === 'tend' || action.type === 'destroy' || action.type === 'release') {
    if (action.type === 'destroy') await confirmNodes(stage, observation.machines);
    await driver[action.type](target);
  }
  return true;
}

/** Sends the writes one at a time, and stops at the first that fails: what the cloud now holds is then unknown. */
export async function actOnCloud(stage: CloudStage, actions: readonly CloudAction[]): Promise<void> {
  const { observer, observation } = stage;
  const driver = observer.account?.driver;
  if (!driver) return;
  for (const action of actions) {
    const done = await observer.attempt(action.type, () => perform(stage, driver, action));
    observer.reads.invalidate(stage.now());
    if (!done) return;
    observer.memory = withWrite(observer.memory, action, observation, stage.now());
    // These are done once accepted; the others can still fail, and keep their back-off until they are not wanted.
    if (action.type === 'remove' || action.type === 'tend')
      observer.memory = withoutSetbacks(observer.memory, action.type);
  }
}
