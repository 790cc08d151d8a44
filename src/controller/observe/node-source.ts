import type { Pool } from '../../api/pool.ts';
import { digest } from '../../model/digest.ts';
import { messageOf } from '../../model/log.ts';
import type { Machine } from '../../model/machine.ts';
import type { NodeInfo } from '../../model/node.ts';
import { delay, type Problem, stall } from '../../model/problem.ts';
import type { WorkloadCluster } from '../../nodes/cluster.ts';
import type { NodeView } from '../../plan/snapshot.ts';
import type { ClusterLink, Follower } from '../clusters.ts';
import { secretValue, type Sources, untrusted } from './sources.ts';

/** How long a cluster's first list may take, for a page and in all, before its pools go ahead without their Nodes. */
const FIRST_LIST_MS = { page: 20_000, whole: 120_000 };
const RECONNECT_MS = 10_000;

/** One pool's view of its workload cluster. */
export class NodeSource {
  readonly #sources: Sources;
  readonly #follower: Follower;
  #link?: ClusterLink;
  #kubeconfig?: string;
  #fingerprint?: string;
  #problem?: Problem;
  #followed?: readonly Machine[];

  constructor(sources: Sources, follower: Follower) {
    this.#sources = sources;
    this.#follower = follower;
  }

  get cluster(): WorkloadCluster | undefined {
    return this.#link?.cluster;
  }

  /** While the first list is under way, the time at which to stop waiting for it. */
  get connectingUntil(): number | undefined {
    const { cluster } = this;
    if (!cluster || cluster.synced || cluster.problem) return undefined;
    const until = Math.min(cluster.heardAt + FIRST_LIST_MS.page, cluster.openedAt + FIRST_LIST_MS.whole);
    return this.#sources.clock.now() < until ? until : undefined;
  }

  /** While the watch has only just broken, the time at which that stops being routine. */
  get reconnectingUntil(): number | undefined {
    const { cluster } = this;
    const until = cluster?.synced ? (cluster.problemSince ?? -Infinity) + RECONNECT_MS : -Infinity;
    return this.#sources.clock.now() < until ? until : undefined;
  }

  /** Connects to the cluster that the pool names now. */
  async connect(pool: Pool): Promise<void> {
    const { track, kubeconfigRef } = pool.spec.node;
    const secret =
      track && kubeconfigRef ? await secretValue(this.#sources, pool, 'node.kubeconfigRef', kubeconfigRef) : undefined;
    const ownCluster = track && !kubeconfigRef;
    this.#problem = ownCluster
      ? untrusted(this.#sources, pool, "the controller's own Nodes", 'node.kubeconfigRef')
      : secret?.problem;
    if (!track || this.#problem) return this.close();

    const kubeconfig = secret && !secret.problem ? secret.value.toString() : undefined;
    if (this.#link && kubeconfig === this.#kubeconfig) return;
    this.close();
    try {
      this.#link = this.#sources.clusters.link(kubeconfig, this.#follower);
      this.#kubeconfig = kubeconfig;
      this.#fingerprint = kubeconfig && digest([this.#follower.owner, kubeconfig]);
    } catch (error) {
      this.#problem = stall('KubeconfigRefused', `Secret ${kubeconfigRef?.name}: ${messageOf(error)}`);
    }
  }

  stamped(): NodeInfo[] {
    return this.cluster?.nodes.stamped(this.#follower.owner) ?? [];
  }

  view(machines: readonly Machine[] | undefined): NodeView {
    if (this.#problem) return { sight: 'blind', problem: this.#problem };
    if (!this.#link) return { sight: 'untracked' };
    if (machines && machines !== this.#followed) this.#link.follow(machines);
    this.#followed = machines;
    const { nodes, synced, problem } = this.#link.cluster;
    if (problem !== undefined || !synced) {
      const cause = (problem ?? 'no reply').replace(/\.$/, '');
      const message = `The workload cluster cannot be read (${cause}). No live machine is deleted until it can.`;
      return { sight: 'blind', problem: delay('ClusterUnreachable', message) };
    }
    const matched = nodes.match(machines ?? [], this.#follower.owner);
    return {
      sight: 'tracked',
      ...matched,
      kubeconfig: this.#fingerprint,
      stamped: this.stamped(),
      cluster: nodes.health,
    };
  }

  close(): void {
    this.#link?.close();
    this.#link = undefined;
    this.#followed = undefined;
  }
}
