import { hasStatus } from '../../kube/api.ts';
import { Informer } from '../../kube/informer.ts';
import type { Fault, SimulatedMachine } from '../simulated/cloud.ts';
import { Chores } from './chores.ts';
import { type Kubelet, Kubelets } from './kubelets.ts';
import { CachedNode, type Health, nodeConditions, nodeLabels, nodeLease, nodeStatus } from './node-object.ts';
import { type ClusterLink, Pods } from './pods.ts';

export interface SimulatedNodesOptions extends ClusterLink {
  /** The machines that join this cluster. */
  machines(): readonly SimulatedMachine[];
  faults(): readonly Fault[];
  /** How long a Node takes to show its machine's death, and to come back after it is deleted. */
  readonly nodeDelayMs: number;
  /** Whether to renew Node leases, as the node lifecycle controller requires. */
  readonly heartbeats: boolean;
  /** By default, all but Flatcar machines, whose clusters run no cloud controller manager. */
  readonly hasProviderID?: (machine: SimulatedMachine) => boolean;
}

const NODES = '/api/v1/nodes';
const LEASES = '/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases';
const HEARTBEAT_MS = 10_000;
/** Reading every machine takes a while in a large fleet, so changes are gathered for longer there. */
const MACHINES_PER_MS_OF_GATHERING = 50;

const isNotFlatcar = (machine: SimulatedMachine): boolean => !/flatcar/i.test(machine.image);

/** Plays the kubelet of every simulated machine in one cluster. */
export class SimulatedNodes {
  readonly #options: SimulatedNodesOptions;
  readonly #kubelets = new Kubelets();
  readonly #nodes: Informer<CachedNode>;
  readonly #pods: Pods;
  readonly #syncs: Chores;
  readonly #heartbeats: Chores;
  #machineCount = 0;
  #cancelScan: (() => void) | undefined;

  constructor(options: SimulatedNodesOptions) {
    const { api, clock, random, log } = options;
    const link = { api, clock, random, log };
    this.#options = options;
    this.#syncs = new Chores(clock, log, (name) => this.#sync(name));
    this.#heartbeats = new Chores(clock, log, (name) => this.#beat(name));
    this.#pods = new Pods(link, (name) => {
      const kubelet = this.#kubelets.named(name);
      return kubelet?.running && kubelet.reported?.health === kubelet.health ? kubelet.health : undefined;
    });
    this.#nodes = new Informer({
      ...link,
      path: NODES,
      parse: (raw) => CachedNode.parse(raw),
      onChange: (next, previous) => this.#nodeChanged(next, previous),
      onHealth: () => {
        for (const name of this.#kubelets.names()) this.#syncs.add(name);
      },
    });
  }

  /** Never rejects, and resolves once the signal aborts. */
  async run(signal: AbortSignal): Promise<void> {
    this.#scan();
    await Promise.all([this.#nodes.run(signal), this.#pods.run(signal)]);
    this.#cancelScan?.();
    this.#syncs.stop();
    this.#heartbeats.stop();
  }

  /** To be called whenever a machine appears, changes state or goes. */
  machinesChanged(): void {
    const gatherMs = this.#machineCount / MACHINES_PER_MS_OF_GATHERING;
    this.#cancelScan ??= this.#options.clock.after(gatherMs, () => this.#scan());
  }

  /** Returns false if this cluster has no such machine. Making it healthy also lets it join if it never did. */
  setHealth(id: string, health: Kubelet['health']): boolean {
    if (this.#cancelScan) this.#scan();
    const kubelet = this.#kubelets.withID(id);
    if (!kubelet) return false;
    kubelet.health = health;
    if (health === 'healthy' && kubelet.neverJoins) {
      kubelet.neverJoins = false;
      this.#scan();
    }
    this.#syncs.add(kubelet.machine.nodeName);
    return true;
  }

  #scan(): void {
    this.#cancelScan?.();
    this.#cancelScan = undefined;
    const { clock, nodeDelayMs } = this.#options;
    const machines = this.#options.machines();
    this.#machineCount = machines.length;
    for (const kubelet of this.#kubelets.update(machines, this.#options.faults())) {
      kubelet.dueAt = kubelet.running ? undefined : clock.now() + nodeDelayMs;
      this.#syncs.add(kubelet.machine.nodeName);
    }
  }

  #nodeChanged(next: CachedNode | undefined, previous: CachedNode | undefined): void {
    const name = (next ?? previous)?.metadata.name ?? '';
    const kubelet = this.#kubelets.named(name);
    if (!kubelet) return;
    if (!next && kubelet.running) kubelet.dueAt = this.#options.clock.now() + this.#options.nodeDelayMs;
    this.#syncs.add(name);
  }

  /** Writes only when the kubelet's own state changes, so that a condition patched in by hand stays. */
  async #sync(name: string): Promise<void> {
    const kubelet = this.#kubelets.named(name);
    if (!kubelet || !this.#nodes.synced) return;
    const node = this.#nodes.get(name);
    const waitMs = (kubelet.dueAt ?? 0) - this.#options.clock.now();
    if (waitMs > 0 && !(kubelet.running && node)) return this.#syncs.addAfter(name, waitMs);

    const { reported, health } = kubelet;
    if (!kubelet.running) {
      // The name may have passed to this machine before its predecessor's death showed.
      if (node) await this.#report(kubelet, node, 'dead');
      if (this.#kubelets.named(name) === kubelet) this.#kubelets.release(name);
    } else if (!node) {
      await this.#register(kubelet);
    } else if (node.metadata.uid !== reported?.uid) {
      await this.#takeOver(kubelet, node);
    } else if (reported.health !== health) {
      await this.#report(kubelet, node, health);
    }
  }

  async #register(kubelet: Kubelet): Promise<void> {
    const { api, clock } = this.#options;
    const { machine, health } = kubelet;
    const body = {
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name: machine.nodeName, labels: nodeLabels(machine) },
      spec: { providerID: this.#providerID(machine) },
      status: nodeStatus(machine, nodeConditions(health, [], clock.now())),
    };
    this.#reported(kubelet, await api.request({ method: 'POST', path: NODES, body }), health);
  }

  /** A Node's providerID cannot change, so one left by an earlier machine keeps that machine's. */
  async #takeOver(kubelet: Kubelet, node: CachedNode): Promise<void> {
    const { machine } = kubelet;
    const providerID = node.spec.providerID ?? this.#providerID(machine);
    const body = { metadata: { uid: node.metadata.uid, labels: nodeLabels(machine) }, spec: { providerID } };
    const reply = await this.#options.api.request({ method: 'PATCH', path: `${NODES}/${machine.nodeName}`, body });
    await this.#report(kubelet, CachedNode.parse(reply), kubelet.health);
  }

  async #report(kubelet: Kubelet, node: CachedNode, health: Health): Promise<void> {
    const { api, clock } = this.#options;
    const { name, resourceVersion } = node.metadata;
    const conditions = nodeConditions(health, node.status.conditions, clock.now());
    const status = health === 'dead' ? { conditions } : nodeStatus(kubelet.machine, conditions);
    const body = { metadata: { resourceVersion }, status };
    this.#reported(kubelet, await api.request({ method: 'PATCH', path: `${NODES}/${name}/status`, body }), health);
  }

  #reported(kubelet: Kubelet, reply: unknown, health: Health): void {
    const { name, uid } = CachedNode.parse(reply).metadata;
    kubelet.reported = { uid, health };
    this.#nodes.absorb(reply);
    this.#pods.nodeChanged(name);
    if (this.#options.heartbeats) this.#heartbeats.addAfter(name, HEARTBEAT_MS);
  }

  #providerID(machine: SimulatedMachine): string | undefined {
    return (this.#options.hasProviderID ?? isNotFlatcar)(machine) ? machine.providerID : undefined;
  }

  async #beat(name: string): Promise<void> {
    const { api, clock } = this.#options;
    const kubelet = this.#kubelets.named(name);
    const node = this.#nodes.get(name);
    if (!kubelet?.running || !node) return;
    const body = nodeLease(node, clock.now());
    await api.request({ method: 'PATCH', path: `${LEASES}/${name}`, body }).catch((error: unknown) => {
      if (!hasStatus(error, 404)) throw error;
      return api.request({ method: 'POST', path: LEASES, body });
    });
    this.#heartbeats.addAfter(name, HEARTBEAT_MS);
    // The node lifecycle controller gave the Node up, as it does when the API server has been away.
    if (node.status.conditions.some(({ type, status }) => type === 'Ready' && status === 'Unknown')) {
      kubelet.reported = { uid: node.metadata.uid, health: 'dead' };
      this.#syncs.add(name);
    }
  }
}
