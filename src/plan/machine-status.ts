import type { MachineStatus, Retirement } from '../api/status.ts';
import { problemOf } from '../model/problem.ts';
import type { Member } from './members.ts';
import type { Memory } from './memory.ts';

export const MOST_MACHINES_LISTED = 50;

function causeOf(member: Member): Pick<MachineStatus, 'reason' | 'message'> {
  const { machine, phase } = member;
  if (phase === 'Failed' && machine.failure) {
    return { reason: problemOf(machine.failure).reason, message: machine.failure.message.slice(0, 300) };
  }
  if (machine.healing) return { reason: 'CloudHealing' };
  if (member.untouchable && phase === 'Joining') return { reason: 'NodeNotFound' };
  if (member.neverJoined) return { reason: 'JoinTimeout' };
  return { reason: phase === 'Joining' ? 'NoNodeYet' : phase };
}

function describe(member: Member, entry: Retirement | undefined, memory: Memory): MachineStatus {
  const { machine, node, phase } = member;
  const identity = { name: machine.name, id: machine.id, node: node?.name };
  if (!entry) return { ...identity, phase, ...causeOf(member), since: new Date(member.since).toISOString() };
  if (entry.committed) return { ...identity, phase: 'Deleting', reason: entry.reason };
  return { ...identity, phase: 'Draining', reason: entry.reason, message: memory.drains.get(machine.id)?.message };
}

/** The machines that are not simply Ready, drains first, and the number of machines in each phase. */
export function describeMachines(
  members: readonly Member[],
  retiring: readonly Retirement[] | undefined,
  memory: Memory,
): { machines: MachineStatus[] | undefined; phases: Record<string, number> } {
  const entryOf = new Map(retiring?.map((entry) => [entry.id, entry]));
  const notable = members
    .filter(({ machine, phase }) => phase !== 'Ready' || entryOf.has(machine.id))
    .map((member) => describe(member, entryOf.get(member.machine.id), memory));
  const phases: Record<string, number> = { Ready: members.length - notable.length };
  for (const { phase } of notable) phases[phase] = (phases[phase] ?? 0) + 1;

  const order = ({ phase, name }: MachineStatus): string => `${phase === 'Draining' ? 0 : 1}${name}`;
  const machines = notable.sort((a, b) => (order(a) < order(b) ? -1 : 1)).slice(0, MOST_MACHINES_LISTED);
  return { machines: machines.length > 0 ? machines : undefined, phases };
}
