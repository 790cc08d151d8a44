import { describe, expect, it } from 'vitest';
import { makeUnmarked } from '../world/unmarked.ts';
import { bootstrapData, CLOUDS, MACHINE_TYPES, MINUTE, poolSpec, World } from '../world/world.ts';
import { eventText, reasonIs, resources, worldWith } from './support.ts';

describe.each(CLOUDS)('bad input on %s', (cloud) => {
  const own = { bootstrap: { secretRef: { name: 'mine' }, substitute: true } };
  const mend = (world: World) => world.setSecret('mine', { value: bootstrapData('management') });
  const cases: [string, string, object, Record<string, string> | undefined, (world: World) => void][] = [
    ['SecretNotFound', 'mine', own, undefined, mend],
    ['SecretKeyMissing', 'no key value', own, { config: 'x' }, mend],
    ['BootstrapTooLarge', 'bytes', own, { value: 'x'.repeat(300_000) }, mend],
    ['UnknownPlaceholder', '((wp.pool.nam))', own, { value: 'a: ((wp.pool.nam))' }, mend],
    [
      'CredentialsInvalid',
      'Secret mine',
      { credentialsRef: { name: 'mine' } },
      { other: 'x' },
      (world) => world.setSecret('mine', world.clouds.simulated[cloud].credentials),
    ],
    [
      'CloudRefused',
      'x9',
      { machineType: cloud === 'azure' ? 'Standard_x9' : 'x9' },
      undefined,
      (world) => world.edit('bad', { machineType: MACHINE_TYPES[cloud][0] }),
    ],
  ];

  it.each(cases)(
    'names the cause (%s %s), makes nothing and recovers',
    async (reason, words, overrides, secret, fix) => {
      const world = new World();
      if (secret) world.setSecret('mine', secret);
      world.apply('bad', poolSpec(cloud, overrides));
      await world.advance(5 * MINUTE);
      const stalled = world.condition('bad', 'Stalled');
      expect(stalled?.reason).toBe(reason);
      expect(stalled?.message).toContain(words);
      expect(eventText(world, 'bad')).toContain(`Warning ${stalled?.reason}`);
      expect(resources(world, cloud)).toEqual([]);
      expect(world.pool('bad')!.metadata.finalizers ?? []).toEqual([]);

      world.apply('good', poolSpec(cloud));
      await world.ready('good');
      fix(world);
      expect(await world.ready('bad')).toBeLessThan(2 * MINUTE);
    },
  );

  it('reports a name that something else holds, and leaves it alone even when deleted', async () => {
    const world = new World();
    await makeUnmarked(world, cloud, 'web', 2);
    world.apply('web', poolSpec(cloud));
    await reasonIs(world, 'web', 'NameTaken');
    world.delete('web');
    await world.settle();
    expect([world.pool('web'), world.cloudWrites(), world.serving().length]).toEqual([undefined, [], 2]);
  });

  it("yields another cluster's machines only to the take-over annotation", async () => {
    const world = await worldWith(cloud);
    const before = world.ids();
    const since = world.clock.now();
    world.restart({ clusterID: 'restored' });
    await reasonIs(world, 'web', 'NameTaken');
    expect(world.condition('web')?.message).toContain('workerpool.dev/take-over=management');
    await world.settle();
    expect(world.cloudWrites(since)).toEqual([]);
    world.annotate('web', { 'workerpool.dev/take-over': 'management' });
    await world.ready('web');
    await world.settle();
    expect([world.ids(), world.nodes().length]).toEqual([before, 3]);
  });

  it("refuses an untrusted namespace the controller's Nodes", async () => {
    const world = new World();
    world.setSecret(`tenant/${cloud}`, world.clouds.simulated[cloud].credentials);
    world.setSecret('tenant/bootstrap', { value: bootstrapData('management') });
    world.apply('tenant/web', poolSpec(cloud));
    await world.settle();
    expect(world.condition('tenant/web', 'Stalled')?.reason).toBe('NamespaceNotTrusted');
    expect(resources(world, cloud)).toEqual([]);
  });
});

it("refuses an untrusted namespace the controller's identity", async () => {
  const world = new World();
  world.apply('tenant/web', poolSpec('azure', { credentialsRef: null, node: { track: false } }));
  await reasonIs(world, 'tenant/web', 'NamespaceNotTrusted');
  expect(world.calls.filter(({ target }) => target === 'azure')).toEqual([]);
});

it('lets a pool with wrong credentials be deleted at once', async () => {
  const world = new World();
  world.setSecret('hetzner', { token: 'w'.repeat(64) });
  world.apply('web', poolSpec('hetzner'));
  await reasonIs(world, 'web', 'AccessDenied');
  world.delete('web');
  expect(world.pool('web')).toBeUndefined();
});

it('stalls when new credentials show none of the machines, until that is confirmed', async () => {
  const world = await worldWith('hetzner');
  const since = world.clock.now();
  world.setSecret('hetzner', { token: `${world.clouds.simulated.hetzner.credentials.token}-other\n` });
  await reasonIs(world, 'web', 'CredentialsChanged');
  world.restart();
  await world.settle();
  expect([world.cloudWrites(since), world.nodes().length]).toEqual([[], 3]);
  const value = /confirm-credentials=(\w+)/.exec(world.condition('web')!.message)![1]!;
  world.annotate('web', { 'workerpool.dev/confirm-credentials': value });
  await world.until(() => world.condition('web')?.reason !== 'CredentialsChanged');
});
