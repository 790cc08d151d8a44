import { describe, expect, it } from 'vitest';
import { attachAutoscaler, callCloud, makeUnmarked } from '../world/unmarked.ts';
import { CLOUDS, MACHINE_TYPES, MINUTE, poolSpec, World } from '../world/world.ts';
import { eventText, extremes, reasonIs, survivors, worldWith } from './support.ts';

const SCALE_SET =
  '/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/demo/providers/Microsoft.Compute/virtualMachineScaleSets/web?api-version=2024-11-01';
const GROUP = '/compute/v1/projects/demo-project/zones/europe-north1-a/instanceGroupManagers/web';

describe.each(['azure', 'gcp'] as const)('other writers on %s', (cloud) => {
  const autoscaled = { replicas: null, clusterAutoscaler: { min: 2, max: 6, clusterName: 'demo' } };
  const resize = (world: World, size: number) =>
    cloud === 'azure'
      ? callCloud(world, cloud, 'PATCH', SCALE_SET, { sku: { capacity: size } })
      : callCloud(world, cloud, 'POST', `${GROUP}/resize?size=${size}`);

  it('follows the size that cluster-autoscaler sets, down to its minimum', async () => {
    const world = await worldWith(cloud, autoscaled);
    const since = world.clock.now();
    for (const size of [5, 3]) {
      resize(world, size);
      await world.advance(5 * MINUTE);
      expect([world.status('web').desiredReplicas, world.serving().length, world.isReady('web')]).toEqual([
        size,
        size,
        true,
      ]);
    }
    expect(world.cloudWrites(since)).toEqual([]);
    resize(world, 1);
    await world.advance(5 * MINUTE);
    expect(world.serving()).toHaveLength(2);
  });

  it('rolls an autoscaled pool by deleting one and adding one, through restarts', async () => {
    const world = await worldWith(cloud, autoscaled);
    resize(world, 4);
    await world.advance(5 * MINUTE);
    const original = world.ids();
    world.edit('web', { machineType: MACHINE_TYPES[cloud][1] });
    await world.until(() => world.machines().some(({ state }) => state === 'deleting'));
    world.restart();
    const figures = { all: () => world.machines().length, serving: () => world.serving().length };
    const seen = await extremes(world, figures, () => world.isReady('web'));
    expect([seen.all.most, seen.serving.least, world.serving().length, survivors(world, original)]).toEqual([
      4,
      3,
      4,
      [],
    ]);
  });

  it('reports a second writer by name, and does not fight it', async () => {
    const world = await worldWith(cloud);
    attachAutoscaler(world, cloud, 'web', 4);
    await reasonIs(world, 'web', 'SecondWriter');
    expect(world.condition('web')?.message).toContain('by-hand');
    const since = world.clock.now();
    world.edit('web', { replicas: 1 });
    await world.advance(30 * MINUTE);
    expect(world.cloudWrites(since)).toEqual([]);
  });
});

describe.each(CLOUDS)('adoption on %s', (cloud) => {
  it('observes without writing, then takes over without replacing', async () => {
    const world = new World();
    const adopt = await makeUnmarked(world, cloud, 'web', 3);
    const before = world.ids();
    world.apply('web', poolSpec(cloud, adopt, { mode: 'Observe', node: { labels: { tier: 'a' } } }));
    await world.ready('web');
    await world.settle();
    expect(world.writes().filter(({ path }) => !/\/status$|\/events/.test(path))).toEqual([]);
    expect(world.status('web')).toMatchObject({ replicas: 3, readyReplicas: 3 });

    world.edit('web', { mode: 'Manage' });
    await world.advance(20 * MINUTE);
    expect([world.ids(), world.isReady('web'), world.status('web').updatedReplicas]).toEqual([before, true, 3]);
    world.edit('web', { machineType: MACHINE_TYPES[cloud][1] });
    await world.ready('web');
    expect(survivors(world, before)).toEqual([]);
  });

  it('keeps and refills a live count above replicas until that is confirmed', async () => {
    const world = new World();
    world.apply('web', poolSpec(cloud, await makeUnmarked(world, cloud, 'web', 4), { replicas: 2 }));
    await reasonIs(world, 'web', 'CountHeld');
    world.vanish(world.machines()[0]!);
    world.restart();
    await world.advance(10 * MINUTE);
    expect(world.serving()).toHaveLength(4);
    world.annotate('web', { 'workerpool.dev/confirm-replicas': '2' });
    await world.settle();
    expect([world.machines().length, world.condition('web')?.reason]).toEqual([2, 'Ready']);
  });

  it('never deletes an adopted machine whose Node it has not seen', async () => {
    const world = new World();
    world.apply('web', poolSpec(cloud, await makeUnmarked(world, cloud, 'web', 3, 'workload')));
    const before = world.ids();
    await reasonIs(world, 'web', 'NodesNotFound');
    expect(world.condition('web')?.message).toContain('node.kubeconfigRef');
    await world.settle();
    world.edit('web', { replicas: 2, machineType: MACHINE_TYPES[cloud][1], repair: { maxUnhealthy: '100%' } });
    await world.advance(20 * MINUTE);
    expect(world.ids()).toEqual(before);
  });
});

it('switches an autoscale setting off on adoption, and says so', async () => {
  const world = new World();
  const adopt = await makeUnmarked(world, 'azure', 'web', 3);
  attachAutoscaler(world, 'azure', 'web', 3);
  world.apply('web', poolSpec('azure', adopt, { replicas: 4 }));
  await world.ready('web');
  await world.advance(10 * MINUTE);
  expect(world.serving()).toHaveLength(4);
  expect(eventText(world, 'web')).toMatch(/Adopted .*by-hand.*overprovision|Adopted .*overprovision.*by-hand/i);
});

it('gives up no Ready machine while GCP is still bringing back an adopted one', async () => {
  const world = new World();
  world.apply('web', poolSpec('gcp', await makeUnmarked(world, 'gcp', 'web', 3)));
  await world.ready('web');
  world.vanish(world.machines()[0]!);
  await world.until(() => world.machines().some(({ state }) => state === 'creating'));
  world.edit('web', { replicas: 2 });
  const done = () => world.isReady('web') && world.machines().length === 2;
  const { serving } = await extremes(world, { serving: () => world.serving().length }, done);
  expect(serving.least).toBe(2);
});
