import { NODE_ANNOTATIONS, POOL_LABEL } from '../api/names.ts';
import type { Retirement } from '../api/status.ts';
import type { NodeInfo, NodePatch, NodeTaint } from '../model/node.ts';
import { LONGEST_LAG_MS, type Observation } from '../model/observation.ts';
import type { Member } from './members.ts';
import type { Memory } from './memory.ts';
import type { Moment } from './pacing.ts';
import type { NodeAction, Snapshot } from './snapshot.ts';

/** A Ready Node is taken for an earlier machine's only if reads this far apart both say so. */
const SUPERSEDED_GRACE_MS = 2000;

type Wanted = Record<string, string | undefined>;

function differences(wanted: Wanted, actual: Readonly<Record<string, string>>): Record<string, string | null> {
  const changed = Object.entries(wanted).filter(
    ([key, value]) => (Object.hasOwn(actual, key) ? actual[key] : undefined) !== value,
  );
  return Object.fromEntries(changed.map(([key, value]) => [key, value ?? null]));
}

const taintID = ({ key, effect }: NodeTaint): string => `${key}:${effect}`;
const listed = (node: NodeInfo, annotation: string): string[] => node.annotations[annotation]?.split(',') ?? [];
const listing = (items: string[]): string | undefined => items.sort().join(',') || undefined;

/** The Node's whole list of taints, if ours differ from what it has. */
function taintsFor(node: NodeInfo, wanted: readonly NodeTaint[]): NodeTaint[] | undefined {
  const ours = new Set([...listed(node, NODE_ANNOTATIONS.taints), ...wanted.map(taintID)]);
  const same = (a: NodeTaint, b: NodeTaint): boolean =>
    taintID(a) === taintID(b) && (a.value ?? '') === (b.value ?? '');
  const kept = node.taints.filter((taint) => !ours.has(taintID(taint)) || wanted.some((each) => same(each, taint)));
  const added = wanted.filter((taint) => !kept.some((each) => same(each, taint)));
  return added.length > 0 || kept.length < node.taints.length ? [...kept, ...added] : undefined;
}

/** Only a cordon that we placed is noted, and only a noted one is lifted. */
function cordonPatch(node: NodeInfo, cordon: boolean): NodePatch | undefined {
  const { cordoned } = NODE_ANNOTATIONS;
  if (cordon ? node.unschedulable : node.annotations[cordoned] === undefined) return undefined;
  return { labels: {}, annotations: { [cordoned]: cordon ? 'true' : null }, unschedulable: cordon };
}

function patchFor(
  { pool, owner }: Snapshot,
  node: NodeInfo,
  { machineID, bootID }: { machineID: string; bootID: string | undefined },
  cordon: boolean,
): NodePatch | undefined {
  const { labels: wantedLabels = {}, taints: wantedTaints = [] } = pool.spec.node;
  const dropped: Wanted = Object.fromEntries(listed(node, NODE_ANNOTATIONS.labels).map((key) => [key, undefined]));
  const labels = differences({ ...dropped, ...wantedLabels, [POOL_LABEL]: pool.metadata.name }, node.labels);
  const stamps = {
    [NODE_ANNOTATIONS.machineID]: machineID,
    [NODE_ANNOTATIONS.bootID]: bootID,
    [NODE_ANNOTATIONS.joined]: node.ready ? machineID : node.annotations[NODE_ANNOTATIONS.joined],
    [NODE_ANNOTATIONS.owner]: owner,
    [NODE_ANNOTATIONS.labels]: listing(Object.keys(wantedLabels)),
    [NODE_ANNOTATIONS.taints]: listing(wantedTaints.map(taintID)),
  };
  const cordoning = cordonPatch(node, cordon);
  const annotations = { ...differences(stamps, node.annotations), ...cordoning?.annotations };
  const taints = taintsFor(node, wantedTaints);
  if (!taints && Object.keys(labels).length + Object.keys(annotations).length === 0) return undefined;
  return { labels, annotations, taints, unschedulable: cordoning?.unschedulable };
}

/** Lifts our cordon and removes our marks. Labels and taints stay, since workloads depend on them. */
export function releasePatch(node: NodeInfo): NodePatch {
  const { machineID, bootID, joined, owner, cordoned, labels, taints } = NODE_ANNOTATIONS;
  const annotations = Object.fromEntries(
    [machineID, bootID, joined, owner, cordoned, labels, taints].map((key) => [key, null]),
  );
  return { ...cordonPatch(node, false), labels: { [POOL_LABEL]: null }, annotations };
}

export interface Upkeep {
  readonly actions: readonly NodeAction[];
  readonly missing: Memory['missing'];
  /** A Node cannot be judged before the cloud is read again. */
  readonly awaitsRead: boolean;
}

/** Stamps, labels, taints and cordons the members' Nodes, and deletes those whose machines are gone. */
export function planUpkeep(
  snapshot: Snapshot,
  observation: Observation,
  members: readonly Member[],
  entries: readonly Retirement[],
  moment: Moment,
): Upkeep {
  const { nodes, memory } = snapshot;
  const actions: NodeAction[] = [];
  const missing = new Map<string, number>();
  let awaitsRead = false;
  if (nodes.sight !== 'tracked') return { actions, missing, awaitsRead };
  const entryOf = new Map<string | undefined, Retirement>(entries.map((entry) => [entry.id, entry]));

  for (const { machine, node } of members) {
    if (!node) continue;
    const { [NODE_ANNOTATIONS.machineID]: stampedID, [NODE_ANNOTATIONS.bootID]: stampedBoot } = node.annotations;
    if (node.seenAt > observation.at && stampedID !== machine.id) {
      awaitsRead = true;
      continue;
    }
    // The cloud is about to bring this name back, and the new kubelet should not find the old Node.
    const superseded = machine.state === 'stopped' && machine.healing && !node.ready && stampedBoot === node.bootID;
    if (superseded && stampedID === machine.id && !observation.unsettled && observation.at >= node.since) {
      actions.push({ type: 'deleteNode', node });
      continue;
    }
    // A new boot id is a reboot, and not another machine, if the same one is listed when no list can still lag.
    const provenAt = node.seenAt + LONGEST_LAG_MS;
    const rebooted = !observation.unsettled && observation.at >= provenAt;
    const unproven = stampedID === machine.id && stampedBoot !== node.bootID && observation.at < provenAt;
    if (unproven && moment.reached(provenAt)) awaitsRead = true;
    const bootID = stampedID !== machine.id || rebooted ? node.bootID : (stampedBoot ?? node.bootID);
    const patch = patchFor(snapshot, node, { machineID: machine.id, bootID }, entryOf.has(machine.id));
    if (patch) actions.push({ type: 'patchNode', node, patch });
  }

  for (const { node, superseded } of observation.unsettled ? [] : nodes.leftBehind) {
    const expected = !node.ready || entryOf.get(node.annotations[NODE_ANNOTATIONS.machineID])?.committed;
    // A kubelet that still reports Ready outweighs a list that lacks its machine.
    if (!expected && !superseded) continue;
    const since = memory.missing.get(node.uid) ?? observation.at;
    missing.set(node.uid, since);
    const grace = expected ? 0 : SUPERSEDED_GRACE_MS;
    if (observation.at >= Math.max(since + grace, node.seenAt)) actions.push({ type: 'deleteNode', node });
    else if (moment.reached(since + grace)) awaitsRead = true;
  }
  return { actions, missing, awaitsRead };
}
