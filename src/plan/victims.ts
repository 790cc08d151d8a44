import { NODE_ANNOTATIONS } from '../api/names.ts';
import type { Retirement } from '../api/status.ts';
import type { RolloutLimits } from './limits.ts';
import { count, isAvailable, type Member } from './members.ts';

export type Victims = Map<Member, Retirement['reason']>;

export interface Bounds extends RolloutLimits {
  readonly desired: number;
  readonly mayShrink: boolean;
  /** False while a replacement could not be made: drains go on, but none begins. */
  readonly mayBeginRollout: boolean;
  readonly massFailure: boolean;
}

/** Lower goes first. */
function rankOf(member: Member): number {
  const { retirement, outdated, node, phase } = member;
  if (retirement?.reason === 'Shrink' || (retirement && outdated)) return 0;
  if (node?.annotations[NODE_ANNOTATIONS.deleteFirst] !== undefined) return 1;
  if (phase === 'Failed' || member.neverJoined) return 2;
  if (phase === 'NotReady' || phase === 'Stopped' || member.doomed) return 3;
  // After a restore, the drain that was under way shows only on its Node.
  if (node?.annotations[NODE_ANNOTATIONS.cordoned] !== undefined && !retirement) return 4;
  if (outdated || !member.current) return phase === 'Ready' ? 6 : 5;
  return phase === 'Ready' ? 8 : 7;
}

const names = new Intl.Collator('en', { numeric: true });

function newestFirst({ machine: a }: Member, { machine: b }: Member): number {
  return (b.createdAt ?? 0) - (a.createdAt ?? 0) || names.compare(b.name, a.name);
}

/** The members that stay, from which victims are taken one at a time. */
class Kept {
  readonly members: Set<Member>;
  readonly #ranks: Map<Member, number>;
  readonly #zones = new Map<string | undefined, number>();
  available: number;
  outdated: number;

  constructor(members: readonly Member[]) {
    this.members = new Set(members.toSorted(newestFirst));
    this.#ranks = new Map(members.map((member) => [member, rankOf(member)]));
    for (const { machine } of members) this.#zones.set(machine.zone, (this.#zones.get(machine.zone) ?? 0) + 1);
    this.available = count(members, isAvailable);
    this.outdated = count(members, ({ outdated }) => outdated);
  }

  /** Takes the eligible member of the lowest rank, from the fullest zone. */
  take(eligible: (member: Member) => boolean): Member | undefined {
    let best: { member: Member; score: number } | undefined;
    for (const member of this.members) {
      const rank = this.#ranks.get(member) ?? 0;
      const score = rank * (this.members.size + 1) - (this.#zones.get(member.machine.zone) ?? 0);
      if ((!best || score < best.score) && !member.untouchable && eligible(member)) best = { member, score };
    }
    if (!best) return undefined;
    const { member } = best;
    this.members.delete(member);
    this.#zones.set(member.machine.zone, (this.#zones.get(member.machine.zone) ?? 0) - 1);
    if (isAvailable(member)) this.available--;
    if (member.outdated) this.outdated--;
    return member;
  }
}

/**
 * Chooses afresh on every pass, preferring those already chosen, so that a drain whose reason has gone simply is not
 * chosen again.
 */
export function chooseVictims(members: readonly Member[], bounds: Bounds): Victims {
  const { desired, surge, unavailable } = bounds;
  const victims: Victims = new Map();
  if (members.length <= desired && !members.some(({ outdated }) => outdated)) return victims;
  const kept = new Kept(members);
  const spareable = (member: Member): boolean => !isAvailable(member) || kept.available > desired - unavailable;
  const askedFor = ({ node }: Member): boolean => node?.annotations[NODE_ANNOTATIONS.deleteFirst] !== undefined;
  // An adopted machine with no Node is never taken. While it may yet join, no Ready one is taken in its place.
  const awaited = members.some(
    ({ untouchable, neverJoined, phase }) => untouchable && !neverJoined && ['Creating', 'Joining'].includes(phase),
  );

  while (bounds.mayShrink && kept.members.size > desired + Math.min(surge, kept.outdated)) {
    const victim = kept.take((member) => spareable(member) || askedFor(member)) ?? kept.take(() => !awaited);
    if (!victim) break;
    victims.set(victim, 'Shrink');
  }

  // An old machine that is not Ready costs no availability, but it too goes only as new ones prove that they work.
  const unproven = count(kept.members, (member) => !member.outdated && !isAvailable(member));
  const floor = desired - (bounds.massFailure ? 0 : unavailable);
  while (kept.members.size - unproven > floor) {
    const victim = kept.take(
      (member) =>
        member.outdated &&
        !member.machine.healing &&
        spareable(member) &&
        (bounds.mayBeginRollout || member.retirement !== undefined),
    );
    if (!victim) break;
    victims.set(victim, 'Rollout');
  }
  return victims;
}
