import { durationMs } from '../../../src/api/duration.ts';
import type { Retirement } from '../../../src/api/status.ts';
import type { PoolObject } from '../../world/objects.ts';
import { isOverdue, limitsOf, type Sample, type Standing } from '../ledger.ts';
import type { Referee } from '../referee.ts';

function onStatusWritten({ world }: Referee, judge: (before: PoolObject, after: PoolObject) => void) {
  world.network.observers.add(({ kind, path }) => {
    const name = kind === 'write' && /\/default\/workerpools\/([^/]+)\/status/.exec(path)?.[1];
    const before = name && world.pool(name);
    return before ? () => judge(before, world.pool(name)!) : undefined;
  });
}

const count = ({ machines }: Sample, test: (standing: Standing) => boolean) =>
  [...machines.values()].filter(test).length;

/** Every machine is chosen in status before it is touched, so that is where the choice is judged. */
export function watchVictims(referee: Referee) {
  const everChosen = new Set<string>();
  onStatusWritten(referee, (before, after) => {
    const retiring = after.status?.retiring ?? [];
    for (const entry of retiring) {
      const earlier = before.status?.retiring?.find(({ id }) => id === entry.id);
      const isNews = !earlier || (entry.committed && !earlier.committed);
      if (!isNews || referee.ledger.named.has(entry.id)) continue;
      const others = new Set(retiring.filter((other) => other !== entry).map(({ id }) => id));
      // After a lost status, a drain that was under way is not begun again.
      const isResumed = earlier !== undefined || (everChosen.has(entry.id) && isCordoned(referee, entry.id));
      judgeVictim(referee, after.metadata.name, entry, others, isResumed);
      everChosen.add(entry.id);
    }
  });
}

function isCordoned({ world }: Referee, id: string) {
  return world.kubelets.nodeOf(id)?.spec.unschedulable === true;
}

function judgeVictim(referee: Referee, pool: string, entry: Retirement, others: Set<string>, isResumed: boolean) {
  const { ledger, world } = referee;
  const lately = ledger.lately(pool);
  const latest = lately.at(-1)!;
  const victim = latest.machines.get(entry.id);
  if (!victim || latest.pool.metadata.deletionTimestamp) return;
  const { repair } = latest.pool.spec;
  const was = (test: (standing: Standing, sample: Sample) => boolean) =>
    lately.some((sample) => sample.machines.has(entry.id) && test(sample.machines.get(entry.id)!, sample));
  const stays = ({ machine, dead }: Standing) => !dead && !others.has(machine.id) && !ledger.named.has(machine.id);
  // The spec and the machines are seen with different delays.
  const desired = Math.min(...lately.map((sample) => sample.desired));
  const about = `${entry.name} was chosen for ${entry.reason}`;
  if (was(({ dead }) => dead)) return;

  // A refill can pre-empt a deletion on Azure, and the machine may then turn out to work.
  const isBack = ({ machine, serves, dead }: Standing) =>
    machine.cloud === 'azure' && serves && !dead && !others.has(machine.id);
  // A MIG's member that waits for a VM fills a place without being a machine, so there one that serves nobody, or is marked, may go.
  const isSpare = was(
    ({ healthy, deleteFirst, machine }, sample) =>
      count(sample, (one) => stays(one) || isBack(one)) > desired ||
      ((!healthy || deleteFirst) && machine.cloud === 'gcp' && entry.reason === 'Shrink'),
  );
  if (!isSpare && !was(({ outdated }) => outdated)) {
    if (!was((standing) => isOverdue(standing, latest.pool, world.clock.now()))) {
      const detail = `${about}, though it is not spare, outdated, dead or overdue for repair`;
      return referee.foul('only an edit replaces a healthy machine', detail);
    }
    const isSick = ({ healthy, hasNode, machine }: Standing) => !healthy && hasNode && machine.state === 'running';
    const isBooting = (one: Standing) =>
      !one.joined && world.clock.now() - (one.unwellSince ?? 0) < durationMs(repair.joinTimeout);
    const isAllowed = (sample: Sample) =>
      count(sample, (one) => isSick(one) && !isBooting(one) && stays(one)) <=
      Math.ceil(
        (Math.max(sample.machines.size, sample.pool.status?.replicas ?? 0) *
          Number.parseInt(String(repair.maxUnhealthy))) /
          100,
      );
    if (!isResumed && victim.joined && isSick(victim) && !lately.some(isAllowed)) {
      return referee.foul('destruction has brakes', `${about} while more than maxUnhealthy were unhealthy`);
    }
  }

  const isAffordable = ({ healthy, deleteFirst }: Standing, sample: Sample) =>
    !healthy ||
    deleteFirst ||
    count(sample, (one) => one.serves && stays(one)) > desired - limitsOf(sample.pool).unavailable;
  if (!isResumed && !was(isAffordable)) {
    const left = count(latest, (one) => one.serves && stays(one)) - 1;
    referee.foul('no fewer Ready Nodes than allowed', `${about}, which leaves ${left} of ${latest.desired}`);
  }
}

/** A borrower gives back a machine that is at work only once one of its own has taken its place. */
export function watchReturns(referee: Referee) {
  const { ledger, world } = referee;
  const asked = new Map<string, number>();
  onStatusWritten(referee, (_, { metadata, spec, status }) => {
    if (status?.shortfall === undefined) return;
    const { shortfall } = status;
    const previous = asked.get(metadata.name) ?? 0;
    asked.set(metadata.name, shortfall);
    const lender = spec.fallback && world.pool(spec.fallback.pool);
    if (shortfall >= previous || !lender || lender.metadata.deletionTimestamp || metadata.deletionTimestamp) return;
    const healthy = (sample: Sample) => count(sample, (one) => one.healthy && !ledger.named.has(one.machine.id));
    const isCovered = (sample: Sample) => count(sample, (one) => one.serves) + shortfall >= sample.desired;
    const lentLittle = (sample: Sample) => healthy(sample) - (sample.pool.spec.replicas ?? 0) <= shortfall;
    if (ledger.lately(metadata.name).some(isCovered) || ledger.lately(lender.metadata.name).some(lentLittle)) return;
    const detail = `${metadata.name} lowered its shortfall from ${previous} to ${shortfall} with too few of its own`;
    referee.foul('no fewer Ready Nodes than allowed', detail);
  });
}
