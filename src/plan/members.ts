import { durationMs } from '../api/duration.ts';
import { NODE_ANNOTATIONS } from '../api/names.ts';
import type { Retirement } from '../api/status.ts';
import type { Machine } from '../model/machine.ts';
import { isCurrent } from '../model/model-hash.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Observation, Traits } from '../model/observation.ts';
import { rolloutStrategy } from './limits.ts';
import { isShortage } from './memory.ts';
import type { Moment } from './pacing.ts';
import type { Snapshot } from './snapshot.ts';

export type Phase = 'Ready' | 'Creating' | 'Joining' | 'NotReady' | 'Stopped' | 'Failed' | 'Unknown' | 'Deleting';

/** A machine, its Node, and what the two mean for the pool. */
export interface Member {
  readonly machine: Machine;
  readonly node?: NodeInfo;
  readonly phase: Phase;
  readonly since: number;
  /** What status already says about its deletion. */
  readonly retirement?: Retirement;
  /** It is on the pool's model. */
  readonly current: boolean;
  /** A rollout should replace it. */
  readonly outdated: boolean;
  /** It has had joinTimeout to produce a Ready Node. */
  readonly neverJoined: boolean;
  /** It is dead, and the cloud will not bring it back. */
  readonly lost: boolean;
  /** A spot machine whose Node has announced its end. */
  readonly doomed: boolean;
  /** Adopted and without a Node: it may be at work in a cluster that we cannot see. */
  readonly untouchable: boolean;
  /** It fills one of the pool's places, well or badly. */
  readonly counts: boolean;
}

const AUTOSCALER_TAINT = 'ToBeDeletedByClusterAutoscaler';

/** A cloud can call a machine failed while its kubelet is at work, so out of sight only a new one is believed. */
function failedInCreation(machine: Machine, node: NodeInfo | undefined, { nodes, memory }: Snapshot): boolean {
  if (machine.healing || nodes.sight !== 'blind') return !node || Boolean(machine.healing);
  const last = memory.phases.get(machine.id)?.phase;
  return last
    ? last === 'Creating' || last === 'Failed'
    : isShortage(machine.failure) || (machine.createdAt ?? 0) > memory.since;
}

function phaseOf(machine: Machine, node: NodeInfo | undefined, snapshot: Snapshot): Phase {
  const { sight } = snapshot.nodes;
  if (machine.state === 'deleting') return 'Deleting';
  if (machine.state === 'stopped') return 'Stopped';
  if (node?.ready && !machine.healing) return 'Ready';
  if (machine.state === 'failed' && failedInCreation(machine, node, snapshot)) return 'Failed';
  if (machine.state === 'creating') return 'Creating';
  if (sight !== 'tracked') return sight === 'blind' ? 'Unknown' : 'Ready';
  if (node?.ready) return 'Ready';
  // A kubelet registers before its network works, and has joined only once it has been Ready.
  const joined =
    node && (machine.adopted || !machine.model || node.annotations[NODE_ANNOTATIONS.joined] === machine.id);
  return joined ? 'NotReady' : 'Joining';
}

function sinceOf(machine: Machine, node: NodeInfo | undefined, phase: Phase, snapshot: Snapshot, now: number): number {
  if (node && (phase === 'Ready' || phase === 'NotReady')) return Math.max(node.since, machine.createdAt ?? 0);
  const last = snapshot.memory.phases.get(machine.id);
  const goesOn = last?.phase === phase || (phase === 'Joining' && last?.phase === 'Creating');
  return last && goesOn ? last.since : now;
}

/** While a deletion is held up its machine may join, or be uncordoned, and must then be drained after all. */
function standingRetirement(entry: Retirement | undefined, machine: Machine, node?: NodeInfo): Retirement | undefined {
  const atWork = node && !node.unschedulable && (machine.state === 'running' || machine.state === 'creating');
  return entry?.committed && atWork ? { ...entry, committed: undefined } : entry;
}

export function membersOf(snapshot: Snapshot, observation: Observation, traits: Traits, moment: Moment): Member[] {
  const { nodes, model, pool } = snapshot;
  const { spec, status } = pool;
  const retirements = new Map(status.retiring?.map((each) => [each.id, each]));
  const joinTimeout = durationMs(spec.repair.joinTimeout);
  const recoveryMs = Math.min(joinTimeout, durationMs(spec.repair.unhealthyAfter));
  const rolling = rolloutStrategy(spec) === 'Rolling';
  const bootstrapChanged = Date.parse(status.bootstrap?.changed ?? '');

  return observation.machines.map((machine) => {
    const node = nodes.sight === 'tracked' ? nodes.byMachine.get(machine.id) : undefined;
    const retirement = standingRetirement(retirements.get(machine.id), machine, node);
    const phase = retirement?.committed ? 'Deleting' : phaseOf(machine, node, snapshot);
    const since = sinceOf(machine, node, phase, snapshot, moment.now);
    const current = isCurrent(machine.model, model);
    const untouchable = Boolean(machine.adopted && !machine.provisional && !node && nodes.sight !== 'untracked');
    // A Node may have been Ready unseen, so one that has only just changed gets time to recover.
    const joinBy = Math.max(since + joinTimeout, (node?.since ?? -Infinity) + recoveryMs);
    const neverJoined =
      (phase === 'Creating' || phase === 'Joining') && nodes.sight !== 'blind' && moment.reached(joinBy);
    // A cloud that retries a member does so from the model that it was given.
    const dead = phase === 'Failed' || (phase === 'Stopped' && spec.spot);
    const lost = dead && (!machine.healing || (phase === 'Failed' && !current));
    // Until a machine has joined, a notice on its Node may be one that an earlier machine left.
    const doomed = spec.spot && node?.notice !== undefined && (phase === 'Ready' || phase === 'NotReady');
    const asked = node?.annotations[NODE_ANNOTATIONS.replace] !== undefined;
    const stale = (rolling && !current) || asked || (neverJoined && since < bootstrapChanged);
    const outdated = stale && !untouchable && !node?.taints.some(({ key }) => key === AUTOSCALER_TAINT);
    const counts = phase !== 'Deleting' && !lost && (!doomed || traits.recreatesLostMachines);
    return {
      machine,
      node,
      phase,
      since,
      retirement,
      current,
      outdated,
      neverJoined,
      lost,
      doomed,
      untouchable,
      counts,
    };
  });
}

export function isAvailable(member: Member): boolean {
  // A Node inherited from a drained machine takes no pods until our cordon is lifted.
  const stillCordoned = !member.retirement && member.node?.annotations[NODE_ANNOTATIONS.cordoned] !== undefined;
  return member.phase === 'Ready' && !member.doomed && !stillCordoned;
}

export function count<T>(items: Iterable<T>, test: (item: T) => boolean): number {
  let total = 0;
  for (const item of items) if (test(item)) total++;
  return total;
}
