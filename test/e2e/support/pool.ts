import { expect } from 'vitest';
import { API_VERSION, KIND, NODE_ANNOTATIONS, poolPath } from '../../../src/api/names.ts';
import type { CloudName } from '../../../src/api/spec.ts';
import { type EventObject, isReady, type NodeObject, type PoolObject } from '../../world/objects.ts';
import { eventually } from './cluster.ts';
import type { Rig } from './rig.ts';
import type { View } from './view.ts';

export const idsOf = (machines: { id: string }[]) => machines.map(({ id }) => id).sort();

/** Does the same to several pools at once. */
export const each = <T>(pools: Pool[], act: (pool: Pool) => T | Promise<T>) => Promise.all(pools.map(act));

/** One WorkerPool. Its machines and Nodes are told by their names, not by anything that the controller says. */
export class Pool {
  readonly name: string;
  readonly namespace: string;
  readonly cloud: CloudName;
  readonly manifest: object;
  /** The cluster that its Nodes join. */
  workload: View;
  readonly #rig: Rig;
  readonly #hostName: RegExp;
  #generation = 0;

  constructor(rig: Rig, cloud: CloudName, metadata: { name: string; namespace: string; labels: object }, spec: object) {
    this.#rig = rig;
    this.name = metadata.name;
    this.namespace = metadata.namespace;
    this.cloud = cloud;
    this.manifest = { apiVersion: API_VERSION, kind: KIND, metadata, spec };
    this.workload = rig.view;
    this.#hostName = new RegExp(`^${this.name}-[a-z0-9]+$`, 'i');
  }

  get object() {
    return this.#rig.view.list<PoolObject>(poolPath()).find(({ metadata }) => metadata.name === this.name);
  }

  condition(type = 'Ready') {
    return this.object?.status?.conditions?.find((condition) => condition.type === type);
  }

  /** In any state. */
  get machines() {
    return this.#rig.clouds.machines.filter(({ nodeName }) => this.#hostName.test(nodeName));
  }

  get running() {
    return this.machines.filter(({ state }) => state === 'running');
  }

  /** Those that are gone too, so that a duplicate counts even if it was deleted again. */
  get everMade() {
    return [...this.#rig.clouds.seen.values()].filter(({ nodeName }) => this.#hostName.test(nodeName));
  }

  get nodes() {
    return this.workload.list<NodeObject>('/api/v1/nodes').filter(({ metadata }) => this.#hostName.test(metadata.name));
  }

  /** Ready and not cordoned. */
  get usableNodes() {
    return this.nodes.filter((node) => isReady(node) && !node.spec.unschedulable);
  }

  async events(): Promise<EventObject[]> {
    const path = `/api/v1/namespaces/${this.namespace}/events?fieldSelector=involvedObject.name=${this.name}`;
    return (await this.#rig.view.get(path)).items;
  }

  async create() {
    await this.#rig.view.create(poolPath(this.namespace), this.manifest);
  }

  async edit(spec: object) {
    const { metadata } = await this.#rig.view.patch(poolPath(this.namespace, this.name), { spec });
    this.#generation = metadata.generation;
  }

  /** Waits until the status, the cloud and the Nodes all show this many machines and nothing else. */
  settles(count: number) {
    return eventually(() => {
      const { metadata, status } = this.object ?? {};
      const why = `${this.name} (${this.condition()?.reason}: ${this.condition()?.message})`;
      expect(status?.observedGeneration ?? 0, why).toBeGreaterThanOrEqual(
        Math.max(this.#generation, metadata?.generation ?? 1),
      );
      expect([this.condition()?.status, status?.readyReplicas], why).toEqual(['True', count]);
      expect([this.machines.length, this.running.length, this.usableNodes.length], why).toEqual([count, count, count]);
      const stamps = this.nodes.map((node) => node.metadata.annotations?.[NODE_ANNOTATIONS.machineID] ?? '');
      expect(stamps.sort(), why).toEqual(idsOf(this.machines));
    });
  }

  /** Waits until the pool is not Ready for this reason, and returns the message. */
  reports(reason: string) {
    return eventually(() => {
      const condition = this.condition();
      expect(condition?.reason, `${this.name} (${condition?.message})`).toBe(reason);
      expect(condition?.status).not.toBe('True');
      return condition?.message ?? '';
    });
  }

  /** Waits until the pool is gone, and checks that it went last. */
  async vanishes() {
    await eventually(() => expect(this.object?.status, `${this.name} (${this.condition()?.message})`).toBeUndefined());
    const named = new RegExp(`/${this.name}($|[-_])`);
    expect((await this.#rig.clouds.resources()).filter((resource) => named.test(resource))).toEqual([]);
    await eventually(() => expect(this.nodes.map(({ metadata }) => metadata.name)).toEqual([]));
  }

  async delete() {
    await this.#rig.view.delete(poolPath(this.namespace, this.name));
    await this.vanishes();
  }
}
