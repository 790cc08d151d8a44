import { hasStatus, KubeError } from '../kube/api.ts';
import type { Clock } from '../model/clock.ts';
import { digest } from '../model/digest.ts';
import type { Failure } from '../model/errors.ts';
import type { WorkloadCluster } from '../nodes/cluster.ts';
import { drainStep } from '../nodes/drain.ts';
import { withoutSetbacks, withSetback } from '../plan/memory.ts';
import type { NodeAction } from '../plan/snapshot.ts';
import type { Narrator } from './narrator.ts';
import type { PoolObserver } from './observe/pool-observer.ts';

const AT_ONCE = 10;
/** A large pool's Nodes take several turns, so that a lost machine does not wait behind them. */
const MOST_PER_TURN = 50;
const CONTEST_MS = 60_000;

interface NodeStage {
  readonly observer: PoolObserver;
  readonly narrator: Narrator;
  readonly clock: Clock;
}

async function perform(
  { observer, narrator, clock }: NodeStage,
  cluster: WorkloadCluster,
  action: NodeAction,
): Promise<void> {
  const { node } = action;
  if (action.type === 'deleteNode') {
    await cluster.delete(node);
    narrator.say('NodeDeleted', `Deleted Node ${node.name}, whose machine is gone.`);
  } else if (action.type === 'patchNode') {
    await cluster.patch(node, action.patch);
    const { unschedulable } = action.patch;
    if (unschedulable) narrator.say('Draining', `Draining Node ${node.name}${node.notice ? ` (${node.notice})` : ''}.`);
    if (unschedulable === false)
      narrator.say('Uncordoned', `Uncordoned Node ${node.name}, whose present machine is not to be deleted.`);
  } else {
    const progress = await drainStep(cluster.api, node, clock.now(), action.since);
    const drains = new Map(observer.memory.drains).set(action.machineID, { ...progress, at: clock.now() });
    observer.memory = { ...observer.memory, drains };
  }
}

/** Notes the patches, and returns a Node that keeps needing the same one: something else is undoing it. */
function contested({ observer, clock }: NodeStage, actions: readonly NodeAction[]): Failure | undefined {
  const now = clock.now();
  const patches = new Map([...observer.memory.patches].filter(([, { at }]) => now - at < CONTEST_MS));
  let loser: string | undefined;
  for (const action of actions) {
    if (action.type !== 'patchNode') continue;
    const signature = digest(action.patch);
    const last = patches.get(action.node.uid);
    const count = last?.signature === signature ? last.count + 1 : 1;
    patches.set(action.node.uid, { signature, count, at: now });
    if (count > 3) loser = action.node.name;
  }
  observer.memory = { ...observer.memory, patches };
  const message = `Something else keeps undoing this pool's labels, taints or cordon on Node ${loser}.`;
  return loser === undefined ? undefined : { kind: 'throttled', reason: 'NodeUpdateFailed', message };
}

function failureOf(error: KubeError): Failure {
  const message = `A Node could not be drained or updated: ${error.message}`;
  if (error.status === 401 || error.status === 403) return { kind: 'denied', reason: 'ClusterAccessDenied', message };
  // The Node changed or went under us, which the watch is about to say.
  return {
    kind: [404, 409, 422].includes(error.status) ? 'conflict' : 'throttled',
    reason: 'NodeUpdateFailed',
    message,
  };
}

export async function actOnNodes(stage: NodeStage, actions: readonly NodeAction[]): Promise<void> {
  const { observer, clock } = stage;
  const { cluster } = observer.nodes;
  if (!cluster) return;
  const queue = actions.slice(0, MOST_PER_TURN);
  const errors: KubeError[] = [];
  const work = async (): Promise<void> => {
    for (let action = queue.shift(); action && !errors.some((each) => hasStatus(each, 0)); action = queue.shift()) {
      try {
        await perform(stage, cluster, action);
      } catch (error) {
        if (!(error instanceof KubeError)) throw error;
        errors.push(error);
      }
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  const worst = errors.find(({ status }) => status !== 409) ?? errors[0];
  const failure = worst ? failureOf(worst) : contested(stage, actions.slice(0, MOST_PER_TURN));
  observer.memory = failure
    ? withSetback(observer.memory, 'nodes', failure, clock.now())
    : withoutSetbacks(observer.memory, 'nodes');
}
