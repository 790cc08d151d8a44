import { describe, expect, it } from 'vitest';
import { bootstrapData, CLOUDS, MACHINE_TYPES, MINUTE, type World } from '../world/world.ts';
import { cordoned, extremes, reasonIs, survivors, worldWith } from './support.ts';

const types = (world: World) => [...new Set(world.machines().map(({ machineType }) => machineType))];

function countCreations(world: World) {
  const seen = new Set(world.ids());
  const before = seen.size;
  return () => {
    for (const id of world.ids()) seen.add(id);
    return seen.size - before;
  };
}

describe.each(CLOUDS)('rolling replacement on %s', (cloud) => {
  const [small, medium, large] = MACHINE_TYPES[cloud];

  it.each([
    [{}, 5, 6],
    [{ maxSurge: 0, maxUnavailable: 1 }, 4, 5],
    [{ maxSurge: '30%', maxUnavailable: '30%' }, 4, 7],
  ])('keeps within %j and the disruption budget', async (rollout, leastServing, mostMachines) => {
    const world = await worldWith(cloud, { replicas: 5, rollout });
    const { workloads } = world.management;
    workloads.deploy('shop', { replicas: 6, minAvailable: 5 });
    await world.settle();
    world.edit('web', { machineType: medium });
    const figures = {
      serving: () => world.serving().length,
      machines: () => world.machines().length,
      pods: () => workloads.readyPods('shop'),
      created: countCreations(world),
    };
    const seen = await extremes(world, figures, () => world.isReady('web'));
    expect([seen.serving.least, seen.machines.most, seen.pods.least]).toEqual([leastServing, mostMachines, 5]);
    expect([types(world), seen.created.most, world.nodes().length]).toEqual([[medium], 5, 5]);
  });

  it('replaces only what a revert makes outdated', async () => {
    const world = await worldWith(cloud, { replicas: 4 });
    const original = world.ids();
    world.edit('web', { machineType: medium });
    await world.until(() => world.serving().some(({ machineType }) => machineType === medium));
    await world.until(() => survivors(world, original).length === 3);
    world.edit('web', { machineType: small });
    await world.ready('web');
    expect([types(world), survivors(world, original).length]).toEqual([[small], 3]);
  });

  it('goes straight to the latest of two edits and a new count', async () => {
    const world = await worldWith(cloud, { replicas: 5 });
    const created = countCreations(world);
    world.edit('web', { machineType: medium });
    await world.until(() => created() === 1);
    world.edit('web', { machineType: large, replicas: 3 });
    const seen = await extremes(world, { created }, () => world.isReady('web'));
    expect([types(world), world.machines().length, seen.created.most]).toEqual([[large], 3, 4]);
  });

  it('keeps the old machines and stops launching when new ones never join', async () => {
    const world = await worldWith(cloud, { repair: { joinTimeout: '2m' } });
    const original = world.ids();
    world.setSecret('broken', { value: bootstrapData('nowhere') });
    world.edit('web', { bootstrap: { secretRef: { name: 'broken' } } });
    const end = world.clock.now() + 15 * MINUTE;
    const created = countCreations(world);
    await extremes(world, { created }, () => world.clock.now() > end);
    const stuck = world.ids();
    await world.advance(20 * MINUTE);
    expect([world.ids(), created(), world.serving().map(({ id }) => id)]).toEqual([stuck, 4, original]);
    expect(world.condition('web', 'Stalled')?.reason).toBe('RolloutStalled');

    world.setSecret('broken', { value: bootstrapData('management') });
    await world.ready('web');
    expect(survivors(world, stuck)).toEqual([]);
  });

  it('leaves OnDelete machines alone unless their Node asks', async () => {
    const world = await worldWith(cloud, { rollout: { strategy: 'OnDelete' } });
    const [first, ...rest] = world.machines();
    world.edit('web', { machineType: medium });
    await world.settle();
    expect([world.isReady('web'), world.status('web').updatedReplicas, types(world)]).toEqual([true, 0, [small]]);
    world.patchNode(first!, { metadata: { annotations: { 'workerpool.dev/replace': 'true' } } });
    await world.settle();
    expect(survivors(world, [first!.id, ...rest.map(({ id }) => id)])).toEqual(rest.map(({ id }) => id));
    expect(world.status('web')).toMatchObject({ replicas: 3, updatedReplicas: 1 });
  });

  it('replaces all on restarted-at, and none when it or status is lost', async () => {
    const world = await worldWith(cloud);
    const original = world.ids();
    world.annotate('web', { 'workerpool.dev/restarted-at': '2027-01-01T00:00:00Z' });
    await world.settle();
    const restarted = world.ids();
    const { image } = world.status('web');
    expect([survivors(world, original), restarted.length]).toEqual([[], 3]);
    world.crash();
    world.patch('web', { status: null, metadata: { annotations: null } });
    world.restart();
    await world.settle();
    expect([world.ids(), world.status('web').image, world.isReady('web')]).toEqual([restarted, image, true]);
  });

  it('names the remedy when there is no quota for a surge', async () => {
    const world = await worldWith(cloud);
    world.setFaults({ cloud, kind: 'quota', limit: 3 });
    world.edit('web', { bootstrap: { secretRef: { name: 'again' } } });
    world.setSecret('again', { value: bootstrapData('management') });
    const original = world.ids();
    await reasonIs(world, 'web', 'SurgeBlocked');
    expect(world.condition('web')?.message).toContain('maxUnavailable: 1');
    world.edit('web', { rollout: { maxSurge: 0, maxUnavailable: 1 } });
    await world.ready('web');
    expect(survivors(world, original)).toEqual([]);
  });
});

it('names the remedy when there is no spare address for a surge', async () => {
  const world = await worldWith('hetzner', { hetzner: { network: { addresses: ['172.16.0.80-172.16.0.82'] } } });
  world.edit('web', { machineType: 'cax31' });
  await reasonIs(world, 'web', 'SurgeBlocked');
  world.edit('web', { rollout: { maxUnavailable: 1 } });
  await world.ready('web');
  expect(types(world)).toEqual(['cax31']);
});

it("does not wait out Azure's termination notice between machines", async () => {
  const world = await worldWith('azure', { azure: { terminationNotice: true } });
  world.edit('web', { machineType: MACHINE_TYPES.azure[1] });
  expect(await world.ready('web')).toBeLessThan(5 * MINUTE);
});

describe.each(CLOUDS)('a blocked drain on %s', (cloud) => {
  async function blocked(overrides = {}) {
    const world = await worldWith(cloud, overrides);
    world.management.workloads.deploy('shop', { replicas: 3, minAvailable: 3 });
    await world.settle();
    world.edit('web', { replicas: 2 });
    await reasonIs(world, 'web', 'DrainBlocked');
    return { world, victim: world.machines().find(({ id }) => id === world.status('web').retiring![0]!.id)! };
  }

  it('names the pod and the budget, waits, and keeps its victim through a restart', async () => {
    const { world, victim } = await blocked();
    expect(world.condition('web')?.message).toMatch(/pod default\/shop-\d .* disruption budget shop/);
    world.restart();
    await world.advance(31 * MINUTE);
    expect([world.condition('web', 'Stalled')?.reason, world.machines().length]).toEqual(['DrainTimedOut', 3]);
    world.management.workloads.deploy('shop', { replicas: 3, minAvailable: 2 });
    await world.ready('web');
    expect([world.machines().length, survivors(world, [victim.id])]).toEqual([2, []]);
  });

  it('goes ahead after the timeout under Force', async () => {
    const { world } = await blocked({ drain: { timeout: '2m', onTimeout: 'Force' } });
    expect(await world.until(() => world.machines().length === 2)).toBeGreaterThan(110_000);
  });

  it('is given up when the pool is scaled back', async () => {
    const { world, victim } = await blocked();
    world.edit('web', { replicas: 3 });
    await world.ready('web');
    expect([cordoned(world), survivors(world, [victim.id])]).toEqual([[], [victim.id]]);
  });

  it('ends once the cloud confirms the machine dead', async () => {
    const { world, victim } = await blocked();
    world.stop(victim);
    await world.until(() => world.isReady('web'), 5 * MINUTE);
    expect(world.machines()).toHaveLength(2);
  });
});

it("leaves someone else's cordon when a drain is given up", async () => {
  const world = await worldWith('hetzner');
  world.management.workloads.deploy('shop', { replicas: 3, minAvailable: 3 });
  await world.settle();
  for (const machine of world.machines()) world.patchNode(machine, { spec: { unschedulable: true } });
  world.edit('web', { replicas: 2 });
  await reasonIs(world, 'web', 'DrainBlocked');
  world.edit('web', { replicas: 3 });
  await world.ready('web');
  expect(cordoned(world)).toHaveLength(3);
});

it('drains a machine that joined while its deletion was held up', async () => {
  const world = await worldWith('hetzner', { replicas: 1 });
  world.edit('web', { replicas: 2 });
  await world.until(() => world.machines().filter(({ state }) => state === 'running').length === 2);
  world.network.mishap = ({ method, target }) =>
    target === 'hetzner' && method === 'DELETE' ? 'crashBefore' : undefined;
  world.edit('web', { replicas: 1 });
  await world.until(() => !world.process.alive);
  world.network.mishap = () => undefined;
  await world.until(() => world.serving().length === 2);
  world.management.workloads.deploy('shop', { replicas: 2, minAvailable: 2 });
  await world.advance(MINUTE);
  world.restart();
  await reasonIs(world, 'web', 'DrainBlocked');
  expect(world.management.workloads.readyPods('shop')).toBe(2);
});
