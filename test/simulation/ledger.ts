import { durationMs } from '../../src/api/duration.ts';
import { NODE_ANNOTATIONS, POOL_ANNOTATIONS } from '../../src/api/names.ts';
import type { SimulatedMachine } from '../../src/sandbox/simulated/cloud.ts';
import { isReady, type NodeObject, type PoolObject } from '../world/objects.ts';
import { SECOND, type World } from '../world/world.ts';

/** The controller sees the world late. What it does must have been right at some moment of this much of the past. */
const LATELY_MS = 60 * SECOND;

/** What is true of a machine. */
export interface Standing {
  readonly machine: SimulatedMachine;
  /** It runs, and its Node is Ready if the pool looks at Nodes. */
  readonly healthy: boolean;
  /** Healthy, or at work on a Node that still has an earlier machine's stamp. */
  readonly serves: boolean;
  /** It failed to come up, or is a spot machine that has been stopped or given notice. */
  readonly dead: boolean;
  readonly hasNode: boolean;
  /** It has been healthy at some time. */
  readonly joined: boolean;
  /** Since when it has not been healthy. */
  readonly unwellSince?: number;
  /** A user has changed the pool's machines, or asked for this one to be replaced. */
  readonly outdated: boolean;
  readonly deleteFirst: boolean;
}

/** What is true of a pool, from one change until the next. */
export interface Sample {
  readonly time: number;
  readonly pool: PoolObject;
  /** Its own count and what its borrowers ask, worked out here. */
  readonly desired: number;
  /** By id, without those that are being deleted. */
  readonly machines: ReadonlyMap<string, Standing>;
}

export const NOTICE = { type: 'PreemptionScheduled', status: 'True' };

const hasNotice = (node?: NodeObject) => node?.status.conditions.some(({ type }) => type === NOTICE.type) ?? false;

interface Life {
  machine: SimulatedMachine;
  readonly born: number;
  unwellSince?: number;
  joined?: boolean;
  firstServed?: number;
}

/** Keeps the history of the truth, for the rules to judge by. It learns nothing from the controller's insides. */
export class Ledger {
  /** Every machine that exists, by id. */
  readonly lives = new Map<string, Life>();
  /** The machines whose deletion a cloud has accepted. */
  readonly named = new Set<string>();
  readonly onChange = new Set<(before: SimulatedMachine | undefined, after: SimulatedMachine | undefined) => void>();
  readonly #world: World;
  readonly #samples = new Map<string, Sample[]>();
  /** What each borrower last said. A lost status does not take that back. */
  readonly #shortfalls = new Map<string, number>();
  readonly #restarts = new Map<string, { at: string; until: number }>();
  readonly #cutOff = { from: 0, to: 0 };
  #dirty = true;

  constructor(world: World) {
    this.#world = world;
    const touch = () => {
      if (!this.#dirty) world.clock.after(0, () => this.update());
      this.#dirty = true;
    };
    world.clouds.listeners.add(touch);
    world.network.observers.add(({ time }) => {
      if (world.management.reach === 'reachable') return;
      if (time - this.#cutOff.to > LATELY_MS) this.#cutOff.from = time;
      this.#cutOff.to = time;
    });
    for (const { store } of world.clusters) {
      store.listeners.add(({ resource }) => (resource === 'nodes' || resource === 'workerpools') && touch());
    }
    this.update();
  }

  /** The samples that have held at any time since then, oldest first. */
  since(pool: string, time: number) {
    this.update();
    const samples = this.#samples.get(pool) ?? [];
    const first = samples.findLastIndex((sample) => sample.time < time);
    return samples.slice(Math.max(0, first));
  }

  lately(pool: string) {
    return this.since(pool, this.horizon);
  }

  /** How far back the controller's knowledge may lie: further while it is cut off from the pools. */
  get horizon() {
    const recently = this.#world.clock.now() - LATELY_MS;
    return this.#cutOff.to > recently ? this.#cutOff.from - LATELY_MS : recently;
  }

  update() {
    if (!this.#dirty) return;
    this.#dirty = false;
    const world = this.#world;
    const time = world.clock.now();
    const changes = this.#followMachines(time);
    const pools = world.management.store.list('workerpools').filter(({ metadata }) => metadata.namespace === 'default');
    for (const { metadata, status } of pools) {
      if (metadata.deletionTimestamp) this.#shortfalls.delete(metadata.name);
      else if (status?.shortfall !== undefined) this.#shortfalls.set(metadata.name, status.shortfall);
    }
    for (const pool of pools) {
      const { spec, metadata, status } = pool;
      const borrowers = pools.filter((other) => other.spec.fallback?.pool === metadata.name);
      const borrowed = borrowers.reduce((sum, other) => sum + (this.#shortfalls.get(other.metadata.name) ?? 0), 0);
      const held = status?.held?.replicas === spec.replicas ? status?.held?.count : undefined;
      const own = held ?? spec.replicas ?? spec.clusterAutoscaler?.min ?? 0;
      const desired = metadata.deletionTimestamp ? 0 : Math.min(own + borrowed, spec.maxReplicas);
      const present = world.machines(metadata.name).filter(({ state }) => state !== 'deleting');
      const bornBefore = this.#restartedUntil(pool, present, time);
      const machines = new Map(present.map((one) => [one.id, this.#standing(one, pool, bornBefore, time)]));
      if (!this.#samples.has(metadata.name)) this.#samples.set(metadata.name, []);
      this.#samples.get(metadata.name)!.push({ time, pool, desired, machines });
    }
    for (const [before, after] of changes) for (const listener of this.onChange) listener(before, after);
  }

  #followMachines(now: number) {
    const current = new Map(this.#world.machines().map((machine) => [machine.id, machine]));
    const changes: [SimulatedMachine | undefined, SimulatedMachine | undefined][] = [];
    for (const [id, { machine }] of this.lives) {
      if (current.has(id)) continue;
      this.lives.delete(id);
      changes.push([machine, undefined]);
    }
    for (const [id, machine] of current) {
      const life = this.lives.get(id);
      if (life?.machine.state !== machine.state) changes.push([life?.machine, machine]);
      if (life) life.machine = machine;
      else this.lives.set(id, { machine, born: now });
    }
    return changes;
  }

  /** Nothing outside shows whether a machine was made before a restart reached the cloud, until the restart is over. */
  #restartedUntil({ metadata }: PoolObject, machines: readonly SimulatedMachine[], now: number) {
    const at = metadata.annotations?.[POOL_ANNOTATIONS.restartedAt];
    if (!at) return -Infinity;
    if (this.#restarts.get(metadata.name)?.at !== at) this.#restarts.set(metadata.name, { at, until: Infinity });
    const restart = this.#restarts.get(metadata.name)!;
    const began = Date.parse(at);
    const renewed = machines.length > 0 && machines.every(({ id }) => this.lives.get(id)!.born > began);
    const { replicas, updatedReplicas, conditions } = this.#world.status(metadata.name);
    const readySince = Date.parse(conditions?.find(({ type }) => type === 'Ready')?.lastTransitionTime ?? '');
    const over = renewed && this.#world.isReady(metadata.name) && replicas === updatedReplicas && readySince > began;
    if (over && restart.until === Infinity) restart.until = began;
    return Math.min(restart.until, now + 1);
  }

  #standing(machine: SimulatedMachine, { spec }: PoolObject, bornBefore: number, now: number): Standing {
    const life = this.lives.get(machine.id)!;
    const node = this.#world.nodeOf(machine);
    const isItsOwn = (node?.metadata.annotations?.[NODE_ANNOTATIONS.machineID] ?? machine.id) === machine.id;
    const serves = machine.state === 'running' && (!spec.node.track || Boolean(node && isReady(node)));
    const healthy = serves && (isItsOwn || !spec.node.track);
    if (serves) life.firstServed ??= now;
    life.joined ||= healthy;
    life.unwellSince = healthy ? undefined : (life.unwellSince ?? now);
    const named = this.#world.clusters.map(({ store }) => store.find('nodes', machine.nodeName)).find(Boolean);
    const annotations = named?.metadata.annotations ?? {};
    const changed = machine.machineType !== spec.machineType || life.born < bornBefore;
    const rolls = spec.node.track && spec.rollout?.strategy !== 'OnDelete';
    return {
      machine,
      healthy,
      serves,
      joined: life.joined,
      dead: machine.state === 'failed' || (machine.spot && (machine.state === 'stopped' || hasNotice(node))),
      hasNode: named !== undefined,
      unwellSince: life.unwellSince,
      outdated: (changed && rolls) || NODE_ANNOTATIONS.replace in annotations,
      deleteFirst: NODE_ANNOTATIONS.deleteFirst in annotations,
    };
  }
}

/** Whether a machine has been unwell for long enough to be repaired. Kubernetes cuts times to the second. */
export function isOverdue({ unwellSince = Infinity, hasNode, machine }: Standing, { spec }: PoolObject, now: number) {
  const patience = hasNode || machine.state === 'stopped' ? spec.repair.unhealthyAfter : spec.repair.joinTimeout;
  return now + SECOND - unwellSince >= durationMs(patience);
}

/** The limits that api.md gives a rollout. The simulation sets only counts. */
export function limitsOf({ spec }: PoolObject) {
  const autoscaled = spec.clusterAutoscaler !== undefined;
  const { maxSurge = autoscaled ? 0 : 1, maxUnavailable = autoscaled ? 1 : 0 } = spec.rollout ?? {};
  return { surge: Number(maxSurge), unavailable: Number(maxUnavailable) };
}
