import { z } from 'zod';
import type { KubeApi } from '../../kube/api.ts';
import { messageOf } from '../../model/log.ts';

const Namespace = z.object({ metadata: z.object({ uid: z.string() }) });

/** The default of `--cluster-id`: the one name that a cluster keeps for life and shares with no other. */
export async function readClusterID(api: KubeApi): Promise<string> {
  try {
    return Namespace.parse(await api.request({ method: 'GET', path: '/api/v1/namespaces/kube-system' })).metadata.uid;
  } catch (error) {
    throw new Error(
      `Cannot read the namespace kube-system, whose UID is the default --cluster-id: ${messageOf(error)}`,
    );
  }
}
