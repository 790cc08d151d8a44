import { expect, it } from 'vitest';
import { seededRandom } from '../../support/cloud-harness.ts';
import { withAzure, world } from './world.ts';

const FAULTS = ['staleRead', 'partialRead', 'loseReply', 'stockout', 'quota', 'throttle', 'failCreate'] as const;

it.each([1, 2, 3, 4, 5, 6, 63])(
  'deletes only named machines, mislabels and misses none, and converges, under random faults (seed %i)',
  async (seed) => {
    const random = seededRandom(seed * 7919);
    const below = (limit: number) => Math.floor(random() * limit);
    const spec = withAzure({ terminationNotice: seed % 3 === 0, zones: ['1', '2'] });
    const { pool, harness, simulated, clock, machines, restart } = world(spec, {
      seed,
      quirks: seed % 2 ? {} : 'flipped',
    });
    const named = new Set<string>();
    const watchRemovals = () => {
      const { driver } = pool;
      const remove = driver.remove.bind(driver);
      driver.remove = (target, victims) => (victims.forEach(({ id }) => named.add(id)), remove(target, victims));
    };
    watchRemovals();
    // Each model has bootstrap data of its own, so a machine's data tells its true model.
    pool.userData = () => Buffer.from(pool.model);
    let size = 3;
    let expected: string[] = [];

    async function checkedPass() {
      const before = pool.last;
      const alive = machines();
      try {
        return await pool.pass(size);
      } finally {
        expect(machines().filter(({ id, state }) => state === 'deleting' && !named.has(id))).toEqual([]);
        const seen = pool.last;
        if (seen && seen !== before && !seen.unsettled) {
          const shown = new Map(seen.machines.map(({ id, model }) => [id, model]));
          for (const { id, userData } of alive.filter(({ id }) => machines().some((now) => now.id === id))) {
            if (expected.includes(id)) expect(shown.has(id)).toBe(true);
            if (shown.has(id)) expect([atob(userData), 'v1-earlier']).toContain(shown.get(id));
          }
          expected = [...shown.keys()];
        }
      }
    }

    for (let step = 0; step < 25; step++) {
      const event = below(7);
      if (event === 0) size = below(7);
      if (event === 1) pool.edit({}, `v1-${step}`);
      if (event === 2) simulated.vanish(machines()[below(machines().length)]?.id ?? '');
      if (event === 3) harness.setFaults({ kind: FAULTS[below(FAULTS.length)]!, limit: below(4) });
      if (event === 4) harness.setFaults({ kind: 'staleRead' });
      if (event === 5) {
        const { last } = pool;
        restart();
        watchRemovals();
        // Status carries the known machines across a restart.
        pool.last = last;
      }
      await pool.repeat(checkedPass, below(8000) + 1);
      await clock.advance(below(3) * 1000);
    }
    harness.setFaults();
    expect(await pool.repeat(checkedPass)).toBe(true);
    expect(machines()).toHaveLength(size);
  },
);
