import { expect, it } from 'vitest';
import { poolSpec, SECOND, World } from '../world/world.ts';

it('takes up many pools one after another after a restart, and an edited one at once', async () => {
  const world = new World();
  const names = Array.from({ length: 70 }, (_, index) => `pool-${index + 10}`);
  for (const name of names) world.apply(name, poolSpec('azure', { replicas: 0 }));
  for (const name of names) await world.ready(name);
  await world.advance(20 * SECOND);

  const since = world.clock.now();
  world.restart();
  world.edit('pool-79', { replicas: 1 });
  const seen = () =>
    names.filter((name) =>
      world.calls.some(({ time, target, path }) => time > since && target === 'azure' && path.includes(name)),
    );
  await world.advance(400);
  expect(seen()).toContain('pool-79');
  expect(seen().length).toBeLessThan(45);
  await world.advance(2 * SECOND);
  expect(seen()).toEqual(names);
});
