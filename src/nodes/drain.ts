import { hasStatus, type KubeApi, KubeError } from '../kube/api.ts';
import type { DrainProgress, NodeInfo } from '../model/node.ts';
import { cameBack, needsEviction, type Pod, podsOn, staysWithNode } from './pods.ts';

const nameOf = ({ metadata }: Pod): string => `${metadata.namespace}/${metadata.name}`;
const andOthers = (total: number): string => (total > 1 ? ` (and ${total - 1} more)` : '');

/** Returns why the eviction was refused, if it was. */
async function evict(api: KubeApi, pod: Pod): Promise<string | undefined> {
  const { name, namespace, uid } = pod.metadata;
  try {
    await api.request({
      method: 'POST',
      path: `/api/v1/namespaces/${encodeURIComponent(namespace)}/pods/${encodeURIComponent(name)}/eviction`,
      body: {
        apiVersion: 'policy/v1',
        kind: 'Eviction',
        metadata: { name, namespace },
        deleteOptions: { preconditions: { uid } },
      },
    });
    return undefined;
  } catch (error) {
    // Gone, or replaced by a namesake that the next step will see.
    if (hasStatus(error, 404, 409)) return undefined;
    if (!(error instanceof KubeError) || error.status === 0) throw error;
    const budget = error.causes.find(({ reason }) => reason === 'DisruptionBudget');
    return `pod ${nameOf(pod)} cannot be evicted: ${(budget?.message ?? error.message).replace(/\.$/, '')}`;
  }
}

/** Only a kubelet ends a terminating pod, so on a Node without one nothing is gained past the grace period. */
function isStranded({ metadata }: Pod, node: NodeInfo, now: number): boolean {
  return !node.ready && metadata.deletionTimestamp !== undefined && Date.parse(metadata.deletionTimestamp) <= now;
}

/** Evicts what it can from a cordoned Node, and says what is left. It never waits. */
export async function drainStep(api: KubeApi, node: NodeInfo, now: number, began: number): Promise<DrainProgress> {
  const pods = await podsOn(api, node.name);
  const remaining = pods.filter((pod) => needsEviction(pod) && !cameBack(pod, began) && !isStranded(pod, node, now));

  const refusals: string[] = [];
  for (const pod of remaining) {
    const refusal = pod.metadata.deletionTimestamp ? undefined : await evict(api, pod);
    if (refusal) refusals.push(refusal);
  }
  if (refusals[0]) return { done: false, blocked: true, message: refusals[0] + andOthers(refusals.length) };
  if (remaining[0]) {
    const message = `waiting for pod ${nameOf(remaining[0])}${andOthers(remaining.length)} to terminate`;
    return { done: false, blocked: false, message };
  }

  // The volumes of pods that stay will not detach, and none will without a kubelet to unmount it.
  const staying = pods.filter((pod) => staysWithNode(pod) || cameBack(pod, began)).flatMap(({ spec }) => spec.volumes);
  const attached = node.attachedVolumes - staying.filter((each) => each.persistentVolumeClaim ?? each.ephemeral).length;
  if (node.ready && attached > 0) {
    return { done: false, blocked: false, message: `waiting for ${attached} volumes to detach` };
  }
  return { done: true, blocked: false, message: 'drained' };
}
