import { durationMs } from '../api/duration.ts';
import { NODE_ANNOTATIONS } from '../api/names.ts';
import type { Retirement } from '../api/status.ts';
import type { Machine } from '../model/machine.ts';
import type { Traits } from '../model/observation.ts';
import { delay, type Problem, stall } from '../model/problem.ts';
import type { Member } from './members.ts';
import type { Moment } from './pacing.ts';
import type { NodeAction, Snapshot } from './snapshot.ts';
import type { Victims } from './victims.ts';

/** A Node found empty longer ago than this is looked at again before its machine goes. */
const DRAIN_VALID_MS = 10_000;

export interface Retirements {
  readonly entries: readonly Retirement[];
  readonly drains: readonly NodeAction[];
  /** Committed, and not yet shown as deleting. */
  readonly removals: readonly Machine[];
  readonly problem?: Problem;
}

const isDead = ({ machine, phase }: Member): boolean => machine.state === 'stopped' || phase === 'Failed';

function isDrained(snapshot: Snapshot, member: Member, since: number, moment: Moment): boolean {
  const { nodes, memory, pool } = snapshot;
  if (isDead(member) || nodes.sight === 'untracked') return true;
  if (nodes.sight === 'blind') return false;
  if (!member.node) return true;
  const progress = memory.drains.get(member.machine.id);
  if (!progress || !member.node.unschedulable) return false;
  if (progress.done && moment.now - progress.at < DRAIN_VALID_MS) return true;
  return pool.spec.drain.onTimeout === 'Force' && moment.reached(since + durationMs(pool.spec.drain.timeout));
}

function drainProblem({ pool, memory }: Snapshot, member: Member, since: number, moment: Moment): Problem | undefined {
  const progress = memory.drains.get(member.machine.id);
  if (!progress || progress.done) return undefined;
  const { timeout } = pool.spec.drain;
  const what = `Node ${member.node?.name ?? member.machine.name}`;
  if (moment.reached(since + durationMs(timeout))) {
    const remedy = 'Clear that, or set drain.onTimeout: Force.';
    return stall('DrainTimedOut', `${what} is not drained after ${timeout}: ${progress.message}. ${remedy}`);
  }
  return progress.blocked ? delay('DrainBlocked', `${what} cannot be drained yet: ${progress.message}.`) : undefined;
}

/** Entries that outlast their choice: a committed one stays until both its machine and its Node are gone. */
function committedEntries({ pool, nodes }: Snapshot, members: readonly Member[]): Retirement[] {
  if (!pool.status.retiring) return [];
  const phases = new Map(members.map(({ machine, phase }) => [machine.id, phase]));
  const stamped = nodes.sight === 'tracked' ? nodes.stamped : [];
  const withNode = new Set(stamped.map(({ annotations }) => annotations[NODE_ANNOTATIONS.machineID]));
  return pool.status.retiring
    .filter(({ id, committed }) => (phases.has(id) ? phases.get(id) === 'Deleting' : committed && withNode.has(id)))
    .map((entry) => ({ ...entry, committed: true }));
}

/** Takes each victim from chosen, through drained, to committed, after which only its deletion is left. */
export function retire(
  snapshot: Snapshot,
  members: readonly Member[],
  victims: Victims,
  traits: Traits,
  moment: Moment,
): Retirements {
  const entries = committedEntries(snapshot, members);
  const drains: NodeAction[] = [];
  const problems: Problem[] = [];
  const removals = members
    .filter((member) => member.retirement?.committed && member.machine.state !== 'deleting')
    .filter((member) => snapshot.nodes.sight !== 'blind' || isDead(member))
    .map(({ machine }) => machine);

  for (const [member, reason] of victims) {
    const { machine, node } = member;
    const entry = { id: machine.id, name: machine.name, reason, since: member.retirement?.since ?? moment.text };
    const since = Date.parse(entry.since);
    const cloudEndsIt = reason === 'Notice' && traits.recreatesLostMachines;
    if (!cloudEndsIt && isDrained(snapshot, member, since, moment)) {
      entries.push({ ...entry, committed: true });
      removals.push(machine);
      continue;
    }
    entries.push(entry);
    const problem = reason === 'Notice' ? undefined : drainProblem(snapshot, member, since, moment);
    if (problem) problems.push(problem);
    const last = snapshot.memory.drains.get(machine.id)?.at ?? -Infinity;
    const pause = Math.min(5000, Math.max(500, (last - since) / 4));
    if (node?.unschedulable && moment.reached(last + pause))
      drains.push({ type: 'drain', node, machineID: machine.id, since });
  }
  entries.sort((a, b) => (a.id < b.id ? -1 : 1));
  return { entries, drains, removals, problem: problems.find(({ stalls }) => stalls) ?? problems[0] };
}
