import { isCloud } from '../../world/network.ts';
import { poolOf } from '../../world/world.ts';
import { isOverdue, limitsOf, type Standing } from '../ledger.ts';
import type { Referee } from '../referee.ts';
import { meaningOf } from '../requests.ts';
import { RACE_MS } from './deletions.ts';

/** No duplicates: a new machine fits the count that held when it was asked for, with a surge only to replace one. */
export function watchGrowth(referee: Referee) {
  const { world, ledger } = referee;
  const requests = new Map<string, { at: number; horizon: number }>();
  const lastArrival = new Map<string, number>();
  const names = new Set(world.machines().map(({ name }) => name));

  world.network.observers.add((call) => {
    if (call.kind !== 'write' || !isCloud(call)) return undefined;
    const { pool, grows } = meaningOf(world, call);
    if (!pool) return undefined;
    if (call.target !== 'hetzner' && call.sent < (lastArrival.get(pool) ?? 0)) {
      referee.foul('shrink by name', `two writes to ${pool} were under way at once`);
    }
    lastArrival.set(pool, call.time);
    return () => grows && call.status < 300 && requests.set(pool, { at: call.time, horizon: ledger.horizon });
  });

  ledger.onChange.add((before, machine) => {
    if (before || !machine) return;
    const pool = poolOf(machine);
    const asked = requests.get(pool);
    const isRecreated = machine.cloud === 'gcp' && names.has(machine.name);
    names.add(machine.name);
    if (asked === undefined || isRecreated) return;

    const samples = ledger.since(pool, asked.horizon);
    const latest = samples.at(-1)!;
    if (machine.cloud === 'hetzner' && latest.pool.spec.node.track && latest.machines.get(machine.id)?.hasNode) {
      referee.foul('a machine is its unique id', `the name ${machine.name} was used again before its Node was gone`);
    }
    const committed = samples.flatMap((sample) => sample.pool.status?.retiring?.filter((one) => one.committed) ?? []);
    const leaving = new Set([...committed.map(({ id }) => id), ...ledger.named]);
    const staying = [...latest.machines].filter(([id, { dead }]) => !dead && !leaving.has(id)).length;
    const desired = Math.max(...samples.filter(({ time }) => time <= asked.at).map((sample) => sample.desired));
    const needsReplacing = (one: Standing) => one.outdated || isOverdue(one, latest.pool, world.clock.now());
    const surges = samples.some((sample) => sample.machines.values().some(needsReplacing));
    // Azure takes a size, not an increase, so it also refills a doomed machine that goes while the request is on its way.
    const doomed = new Set(
      samples.flatMap(({ machines }) => [...machines].flatMap(([id, { dead }]) => (dead ? [id] : []))),
    );
    const raced = [...doomed].filter(
      (id) => machine.cloud === 'azure' && asked.at - (world.struck.get(id) ?? -Infinity) < RACE_MS,
    );
    const most = desired + raced.length + (surges ? limitsOf(latest.pool).surge : 0);
    if (staying > most) {
      referee.foul('no more machines than asked for', `${machine.name} makes ${staying} where ${most} are allowed`);
    }
  });
}
