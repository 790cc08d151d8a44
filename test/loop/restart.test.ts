import { describe, expect, it } from 'vitest';
import { poolSpec, SECOND, World } from '../world/world.ts';
import { extremes, reasonIs } from './support.ts';

const names = Array.from({ length: 70 }, (_, index) => `pool-${index + 10}`);

/** 70 pools, and `web`, which is last in line. */
async function crowdedWorld(replicas: number, last = poolSpec('azure', { replicas })) {
  const world = new World({ bootMs: SECOND, joinMs: SECOND });
  for (const name of names) world.apply(name, poolSpec('azure', { replicas }));
  await world.advance(3 * SECOND);
  world.apply('web', last);
  await world.advance(20 * SECOND);
  expect([...names, 'web'].filter((name) => !world.isReady(name))).toEqual([]);
  return world;
}

describe('a new leader', () => {
  it('takes up many pools one after another, and an edited one at once', async () => {
    const world = await crowdedWorld(0);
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

  it.each(['before', 'after'])('replaces at once a machine whose Node failed just %s it started', async (when) => {
    const world = await crowdedWorld(1);
    const [machine] = world.machines('web');
    const since = world.clock.now();
    world.crash();
    if (when === 'after') {
      world.restart();
      await world.advance(100);
    }
    world.vanish(machine!);
    world.patchNode(machine!, { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } });
    if (when === 'before') world.restart();
    expect(await world.until(() => world.cloudWrites(since).length > 0)).toBeLessThan(800);
  });

  it('knows the addresses of a pool that it has not taken up yet, under another Secret too', async () => {
    const addresses = (range: string) => ({ hetzner: { network: { addresses: [range] } } });
    const world = await crowdedWorld(0, poolSpec('hetzner', addresses('172.16.0.80-172.16.0.89'), { replicas: 0 }));
    world.crash();
    world.setSecret('copy', world.clouds.simulated.hetzner.credentials);
    world.apply(
      'batch',
      poolSpec('hetzner', addresses('172.16.0.89-172.16.0.99'), { credentialsRef: { name: 'copy' } }),
    );
    world.restart();
    await world.advance(10 * SECOND);
    expect(world.machines('batch')).toEqual([]);
    await reasonIs(world, 'batch', 'AddressOverlap');
  });
});

it('adds nothing in the first seconds if its predecessor was at work, since the list may lack what that made', async () => {
  const world = new World({ quirk: (name, usually) => usually || name === 'hetzner.listLagsCreate' });
  world.apply('web', poolSpec('hetzner', { replicas: 1 }));
  await world.ready('web');
  const [lost] = world.machines();
  world.setFaults({ cloud: 'hetzner', kind: 'outage' });
  world.vanish(lost!);
  await world.advance(60 * SECOND);
  world.setFaults();
  await world.until(() => world.machines().length === 1 && world.nodes().length === 0);
  world.restart();
  const { machines } = await extremes(world, { machines: () => world.machines().length }, () => world.isReady('web'));
  expect(machines.most).toBe(1);
});
