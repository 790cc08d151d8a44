import { z } from 'zod';
import type { KubeApi } from '../../kube/api.ts';
import { Informer } from '../../kube/informer.ts';
import type { Clock, Random } from '../../model/clock.ts';
import type { Log } from '../../model/log.ts';
import { MultiMap } from '../../model/multimap.ts';
import { Chores } from './chores.ts';
import { Condition, type Health, mergeConditions, timestamp } from './node-object.ts';

const CachedPod = z.object({
  metadata: z.object({
    namespace: z.string(),
    name: z.string(),
    uid: z.string(),
    resourceVersion: z.string(),
    deletionGracePeriodSeconds: z.number().optional(),
  }),
  spec: z.object({
    nodeName: z.string().default(''),
    containers: z.array(z.object({ name: z.string(), image: z.string() })).default([]),
  }),
  status: z.object({ phase: z.string().optional(), conditions: z.array(Condition).default([]) }).prefault({}),
});
type CachedPod = z.infer<typeof CachedPod>;

const RUNNING = ['PodReadyToStartContainers', 'Initialized', 'ContainersReady', 'Ready'].map((type) => ({
  type,
  status: 'True',
}));

export interface ClusterLink {
  readonly api: KubeApi;
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Log;
}

/** What a kubelet does with its pods, short of running them. */
export class Pods {
  readonly #link: ClusterLink;
  readonly #healthOf: (nodeName: string) => Health | undefined;
  readonly #chores: Chores;
  readonly #cache: Informer<CachedPod>;
  readonly #keysByNode = new MultiMap<string>();

  constructor(link: ClusterLink, healthOf: (nodeName: string) => Health | undefined) {
    this.#link = link;
    this.#healthOf = healthOf;
    this.#chores = new Chores(link.clock, link.log, (key) => this.#sync(key));
    this.#cache = new Informer({
      ...link,
      path: '/api/v1/pods',
      parse: (raw) => CachedPod.parse(raw),
      onChange: (next, previous) => this.#changed(next, previous),
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    await this.#cache.run(signal);
    this.#chores.stop();
  }

  nodeChanged(nodeName: string): void {
    for (const key of this.#keysByNode.get(nodeName)) this.#chores.add(key);
  }

  #changed(next: CachedPod | undefined, previous: CachedPod | undefined): void {
    const pod = next ?? previous;
    if (!pod?.spec.nodeName) return;
    const key = `${pod.metadata.namespace}/${pod.metadata.name}`;
    if (next) this.#keysByNode.add(pod.spec.nodeName, key);
    else this.#keysByNode.delete(pod.spec.nodeName, key);
    this.#chores.add(key);
  }

  async #sync(key: string): Promise<void> {
    const pod = this.#cache.get(key);
    if (!pod) return;
    const { api, clock } = this.#link;
    const { namespace, name, uid, resourceVersion, deletionGracePeriodSeconds } = pod.metadata;
    const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
    const health = this.#healthOf(pod.spec.nodeName);

    if (deletionGracePeriodSeconds !== undefined) {
      // At zero, only finalizers hold the pod.
      if (deletionGracePeriodSeconds === 0 || (health !== 'healthy' && health !== 'shuttingDown')) return;
      await api.request({ method: 'DELETE', path, body: { gracePeriodSeconds: 0, preconditions: { uid } } });
      return;
    }

    const { phase, conditions } = pod.status;
    const ready = conditions.some(({ type, status }) => type === 'Ready' && status === 'True');
    if (health !== 'healthy' || ready || phase === 'Succeeded' || phase === 'Failed') return;
    const startedAt = timestamp(clock.now());
    const running = { imageID: '', ready: true, started: true, restartCount: 0, state: { running: { startedAt } } };
    const status = {
      phase: 'Running',
      startTime: startedAt,
      conditions: mergeConditions(conditions, RUNNING, clock.now()),
      containerStatuses: pod.spec.containers.map((container) => ({ ...container, ...running })),
    };
    const body = { metadata: { resourceVersion }, status };
    this.#cache.absorb(await api.request({ method: 'PATCH', path: `${path}/status`, body }));
  }
}
