import { z } from 'zod';
import type { KubeApi } from '../kube/api.ts';

const podSchema = z.object({
  metadata: z.object({
    name: z.string(),
    namespace: z.string(),
    uid: z.string(),
    labels: z.record(z.string(), z.string()).default({}),
    annotations: z.object({ 'kubernetes.io/config.mirror': z.string().optional() }).default({}),
    ownerReferences: z.array(z.object({ kind: z.string(), controller: z.boolean().optional() })).default([]),
    /** The end of the grace period, not the time of the request. */
    deletionTimestamp: z.string().optional(),
  }),
  spec: z.object({
    volumes: z
      .array(z.object({ persistentVolumeClaim: z.unknown().optional(), ephemeral: z.unknown().optional() }))
      .default([]),
  }),
  status: z.object({ phase: z.string().optional() }).default({}),
});

export type Pod = z.output<typeof podSchema>;

export async function podsOn(api: KubeApi, nodeName: string): Promise<Pod[]> {
  const query = { fieldSelector: `spec.nodeName=${nodeName}` };
  const list = await api.request({ method: 'GET', path: '/api/v1/pods', query });
  return z.object({ items: z.array(podSchema) }).parse(list).items;
}

/** DaemonSet and mirror pods would only come back. */
export function staysWithNode({ metadata }: Pod): boolean {
  const daemon = metadata.ownerReferences.some(({ kind, controller }) => controller && kind === 'DaemonSet');
  return daemon || metadata.annotations['kubernetes.io/config.mirror'] !== undefined;
}

export function needsEviction(pod: Pod): boolean {
  return !staysWithNode(pod) && pod.status.phase !== 'Succeeded' && pod.status.phase !== 'Failed';
}
