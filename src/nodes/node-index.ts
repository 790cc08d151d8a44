import { NODE_ANNOTATIONS } from '../api/names.ts';
import { canonicalProviderID, type Machine } from '../model/machine.ts';
import { MultiMap } from '../model/multimap.ts';
import type { MatchedNodes, NodeInfo } from '../model/node.ts';

const { machineID: MACHINE_ID, bootID: BOOT_ID, owner: OWNER } = NODE_ANNOTATIONS;

/**
 * A new machine's kubelet takes over a Node of its name that was not deleted in time. Deleting that Node would kill
 * running pods, and a kubelet registers only when it starts.
 */
function hasRebooted({ bootID, annotations }: NodeInfo): boolean {
  return annotations[BOOT_ID] !== undefined && annotations[BOOT_ID] !== bootID;
}

/** A cluster's Nodes, arranged so that matching costs a pool only its own size. */
export class NodeIndex {
  readonly #byName = new Map<string, NodeInfo>();
  readonly #byProviderID = new MultiMap<NodeInfo>();
  readonly #byOwner = new MultiMap<NodeInfo>();
  #notReady = 0;

  set(name: string, next: NodeInfo | undefined): void {
    const previous = this.#byName.get(name);
    if (previous) {
      this.#byName.delete(previous.name);
      this.#byProviderID.delete(previous.providerID, previous);
      this.#byOwner.delete(previous.annotations[OWNER], previous);
      if (!previous.ready) this.#notReady--;
    }
    if (!next) return;
    this.#byName.set(next.name, next);
    if (!next.ready) this.#notReady++;
    if (next.controlPlane) return;
    this.#byProviderID.add(next.providerID, next);
    this.#byOwner.add(next.annotations[OWNER], next);
  }

  get health(): { nodes: number; notReady: number } {
    return { nodes: this.#byName.size, notReady: this.#notReady };
  }

  named(name: string): NodeInfo | undefined {
    return this.#byName.get(name);
  }

  stamped(owner: string): NodeInfo[] {
    return [...this.#byOwner.get(owner)];
  }

  /** By providerID or, for a Node that has none, by exact host name. Never a control-plane Node. */
  #candidates(machine: Machine, owner: string): NodeInfo[] {
    const candidates = [...this.#byProviderID.get(canonicalProviderID(machine.providerID))];
    const namesake = machine.hostname === undefined ? undefined : this.#byName.get(machine.hostname);
    if (!namesake || namesake.providerID || namesake.controlPlane) return candidates;
    // A host name alone is too weak a claim on a Node that another pool has stamped for another machine.
    const { [OWNER]: stampedBy = owner, [MACHINE_ID]: id } = namesake.annotations;
    return stampedBy === owner || id === machine.id ? [...candidates, namesake] : candidates;
  }

  match(machines: readonly Machine[], owner: string): MatchedNodes {
    const byMachine = new Map<string, NodeInfo>();
    const leftBehind = new Map<NodeInfo, boolean>();
    const listed = new Map<string | undefined, Machine>(machines.map((machine) => [machine.id, machine]));
    const stamped = this.#byOwner.get(owner);
    for (const node of stamped) if (!listed.has(node.annotations[MACHINE_ID])) leftBehind.set(node, false);

    for (const machine of machines) {
      for (const node of this.#candidates(machine, owner)) {
        const id = node.annotations[MACHINE_ID];
        const earlier = id !== undefined && !listed.has(id);
        const takenOver = earlier && hasRebooted(node);
        if (earlier) leftBehind.set(node, !takenOver);
        const fits = !machine.provisional && (id === undefined || id === machine.id || takenOver);
        if (!fits || byMachine.get(machine.id)?.ready) continue;
        byMachine.set(machine.id, node);
        leftBehind.delete(node);
      }
    }
    // The stamp was made on a match, and holds even if the Node has since gained a providerID of another form.
    for (const node of stamped) {
      const machine = listed.get(node.annotations[MACHINE_ID]);
      if (machine && !byMachine.has(machine.id)) byMachine.set(machine.id, node);
    }
    return { byMachine, leftBehind: [...leftBehind].map(([node, superseded]) => ({ node, superseded })) };
  }
}
