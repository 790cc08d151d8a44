import { hasStatus, type KubeApi } from '../kube/api.ts';
import { Informer } from '../kube/informer.ts';
import type { Clock, Random } from '../model/clock.ts';
import type { Log } from '../model/log.ts';
import type { NodeInfo, NodePatch } from '../model/node.ts';
import { NodeIndex } from './node-index.ts';
import { parseNode } from './parse.ts';
import { Turnstile } from './turnstile.ts';

/** Half of the connections, so that thousands of new Nodes hold up no status, eviction or Event. */
const CALLS_AT_ONCE = 16;

export interface ClusterOptions {
  readonly api: KubeApi;
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Log;
  onNode(next: NodeInfo | undefined, previous: NodeInfo | undefined): void;
  onHealth(): void;
}

const nodePath = ({ name }: { name: string }): string => `/api/v1/nodes/${encodeURIComponent(name)}`;

/** One workload cluster: a watch on its Nodes, and the writes to them. */
export class WorkloadCluster {
  readonly api: KubeApi;
  readonly nodes = new NodeIndex();
  readonly openedAt: number;
  /** When a Node last arrived, even as part of a list that is not yet complete. */
  heardAt: number;
  problemSince?: number;
  readonly #informer: Informer<NodeInfo>;
  readonly #stop = new AbortController();
  readonly #turnstile = new Turnstile(CALLS_AT_ONCE);

  constructor(options: ClusterOptions) {
    const { api, clock, random, log } = options;
    this.api = api;
    this.openedAt = this.heardAt = clock.now();

    this.#informer = new Informer({
      api,
      clock,
      random,
      log,
      path: '/api/v1/nodes',
      parse: (raw) => {
        this.heardAt = clock.now();
        return parseNode(raw, this.heardAt, (name) => this.nodes.named(name));
      },
      onChange: (next, previous) => {
        const name = (next ?? previous)?.name;
        if (name !== undefined) this.nodes.set(name, next);
        options.onNode(next, previous);
      },
      onHealth: () => {
        this.problemSince = this.problem === undefined ? undefined : (this.problemSince ?? clock.now());
        options.onHealth();
      },
    });
    void this.#informer.run(this.#stop.signal);
  }

  get synced(): boolean {
    return this.#informer.synced;
  }

  /** Why the Nodes in memory cannot be trusted to be current. */
  get problem(): string | undefined {
    return this.#informer.problem;
  }

  /** Asks for a Node that the watch has not shown, since a watch can be dead for a while before that is noticed. */
  async hasMissed(name: string): Promise<boolean> {
    if (this.nodes.named(name)) return false;
    try {
      await this.#turnstile.pass(() => this.api.request({ method: 'GET', path: nodePath({ name }) }));
      return true;
    } catch (error) {
      if (hasStatus(error, 404)) return false;
      throw error;
    }
  }

  async patch(node: NodeInfo, { labels, annotations, taints, unschedulable }: NodePatch): Promise<void> {
    // The list of taints is replaced whole, and whose cordon it is depends on what we saw.
    const exclusive = taints !== undefined || unschedulable !== undefined;
    const precondition = exclusive ? { resourceVersion: node.resourceVersion } : { uid: node.uid };
    const body = { metadata: { ...precondition, labels, annotations }, spec: { taints, unschedulable } };
    const send = (): Promise<unknown> => this.api.request({ method: 'PATCH', path: nodePath(node), body });
    this.#informer.absorb(await this.#turnstile.pass(send));
  }

  async delete(node: NodeInfo): Promise<void> {
    const body = { preconditions: { uid: node.uid, resourceVersion: node.resourceVersion } };
    try {
      await this.api.request({ method: 'DELETE', path: nodePath(node), body });
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
    }
    // Ahead of the watch, so that it is not deleted twice.
    if (this.nodes.named(node.name) === node) this.nodes.set(node.name, undefined);
  }

  close(): void {
    this.#stop.abort();
  }
}
