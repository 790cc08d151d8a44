import type { Clock } from '../../src/model/clock.ts';
import type { SimulatedMachine } from '../../src/sandbox/simulated/cloud.ts';
import type { Clouds } from './clouds.ts';
import type { Cluster } from './cluster.ts';
import { timestamp } from './objects.ts';

export interface KubeletSettings {
  /** From a running machine to a Ready Node. */
  readonly joinMs: number;
  /** From a machine's death until its Node is NotReady. */
  readonly noticeMs: number;
  /** Whether a kubelet whose Node was deleted registers again, as it does only when something restarts it. */
  readonly registersAgain: boolean;
  /** Without a cloud controller manager, Nodes have no providerID. */
  readonly providerIDs: boolean;
}

interface Kubelet {
  readonly machine: SimulatedMachine;
  /** Absent if it will never join. */
  readonly cluster?: Cluster;
  readonly bootID: string;
  sick?: boolean;
}

/** Gives each running machine a Node, in the cluster that its bootstrap data names. It never deletes one. */
export class Kubelets {
  readonly #running = new Map<string, Kubelet>();
  /** By Node uid, the kubelet that reported last. */
  readonly #reporters = new Map<string, Kubelet>();
  readonly #clock: Clock;
  readonly #clouds: Clouds;
  readonly #clusters: readonly Cluster[];
  readonly #settings: KubeletSettings;
  #scheduled = false;
  #boots = 0;

  constructor(clock: Clock, clouds: Clouds, clusters: readonly Cluster[], settings: KubeletSettings) {
    this.#clock = clock;
    this.#clouds = clouds;
    this.#clusters = clusters;
    this.#settings = settings;
    clouds.listeners.add(() => {
      if (!this.#scheduled) clock.after(0, () => this.#followMachines());
      this.#scheduled = true;
    });
    for (const { store } of settings.registersAgain ? clusters : []) {
      store.listeners.add(({ before, after }) => {
        const kubelet = after ? undefined : this.#reporters.get(before!.metadata.uid);
        if (kubelet) clock.after(settings.joinMs, () => this.#register(kubelet));
      });
    }
  }

  /** The machine, as it was when it booted, that is or was last behind a Node. */
  machineBehind(node: { metadata: { uid: string } }) {
    return this.#reporters.get(node.metadata.uid)?.machine;
  }

  nodeOf(id: string) {
    const { machine, cluster } = this.#running.get(id) ?? {};
    const node = machine && cluster?.store.find('nodes', machine.nodeName);
    return node && this.machineBehind(node)?.id === id ? node : undefined;
  }

  clusterOf(id: string) {
    return this.#running.get(id)?.cluster;
  }

  setSick(id: string, sick: boolean) {
    const kubelet = this.#running.get(id);
    if (!kubelet) return;
    kubelet.sick = sick;
    this.#report(kubelet, sick ? 'False' : 'True');
  }

  #followMachines() {
    this.#scheduled = false;
    const machines = this.#clouds.machines().filter(({ state }) => state === 'running');
    const ids = new Set(machines.map(({ id }) => id));
    for (const [id, kubelet] of this.#running) {
      if (ids.has(id)) continue;
      this.#running.delete(id);
      this.#clock.after(this.#settings.noticeMs, () => this.#report(kubelet, 'Unknown'));
    }
    for (const machine of machines) {
      if (this.#running.has(machine.id)) continue;
      const userData = Buffer.from(machine.userData, 'base64').toString();
      const joins = !this.#clouds.hasFault(machine.cloud, 'neverJoin', machine.machineType);
      const cluster = this.#clusters.find(({ name }) => joins && userData.includes(`join: ${name}`));
      const kubelet = { machine, cluster, bootID: `boot-${++this.#boots}` };
      this.#running.set(machine.id, kubelet);
      this.#clock.after(this.#settings.joinMs, () => this.#register(kubelet));
    }
  }

  /** Like a real kubelet, it takes over a Node of its name as it finds it, cordon and annotations included. */
  #register(kubelet: Kubelet) {
    const { machine, cluster } = kubelet;
    if (!cluster || this.#running.get(machine.id) !== kubelet) return;
    const node =
      cluster.store.find('nodes', machine.nodeName) ??
      cluster.store.create('nodes', {
        metadata: { name: machine.nodeName, labels: { 'kubernetes.io/hostname': machine.nodeName } },
        spec: { providerID: this.#settings.providerIDs ? machine.providerID : undefined },
        status: { conditions: [], nodeInfo: { bootID: kubelet.bootID } },
      });
    this.#reporters.set(node.metadata.uid, kubelet);

    this.#report(kubelet, kubelet.sick ? 'False' : 'True');
  }

  #report(kubelet: Kubelet, status: keyof typeof REASONS) {
    const node = kubelet.cluster?.store.find('nodes', kubelet.machine.nodeName);
    if (!node || this.#reporters.get(node.metadata.uid) !== kubelet) return;

    const same = node.status.conditions.find((one) => one.type === 'Ready' && one.status === status);
    const lastTransitionTime = same?.lastTransitionTime ?? timestamp(this.#clock.now());
    const ready = { type: 'Ready', status, reason: REASONS[status], lastTransitionTime };
    const conditions = [...node.status.conditions.filter(({ type }) => type !== 'Ready'), ready];
    const nodeInfo = { bootID: kubelet.bootID };
    kubelet.cluster!.store.patch('nodes', node.metadata.name, { status: { conditions, nodeInfo } });
  }
}

const REASONS = { True: 'KubeletReady', False: 'KubeletNotReady', Unknown: 'NodeStatusUnknown' };
