import { describe, expect, it } from 'vitest';
import { bootstrapData, CLOUDS, MACHINE_TYPES, MINUTE, poolSpec, REMOTE, World } from '../world/world.ts';
import { extremes, reasonIs, survivors, worldWith } from './support.ts';

describe.each(CLOUDS)('repair on %s', (cloud) => {
  it('replaces a machine that stays NotReady, though its pods can never finish terminating', async () => {
    const world = await worldWith(cloud);
    world.management.workloads.deploy('shop', { replicas: 3, minAvailable: 1 });
    await world.settle();
    const [sick] = world.machines();
    world.sicken(sick!);
    expect(await world.until(() => !world.ids().includes(sick!.id))).toBeGreaterThan(5 * MINUTE);
    await world.ready('web');
    expect(world.serving()).toHaveLength(3);
  });

  it('leaves one that recovers in time, or whose pool has repair off', async () => {
    const world = await worldWith(cloud);
    const before = world.ids();
    const [sick] = world.machines();
    world.sicken(sick!);
    await world.advance(4 * MINUTE);
    world.heal(sick!);
    await world.advance(10 * MINUTE);
    world.edit('web', { repair: { enabled: false } });
    world.sicken(sick!);
    await world.advance(20 * MINUTE);
    expect(world.ids()).toEqual(before);
  });

  it.each([[[1]], [[1, 1, 1]], [[5]]])('deletes nothing when pools of %j all turn NotReady', async (sizes) => {
    const world = new World();
    const pools = sizes.map((_, index) => `web${index}`);
    pools.forEach((pool, index) => world.apply(pool, poolSpec(cloud, { replicas: sizes[index] })));
    await world.ready(...pools);
    const before = world.machines();
    before.forEach(world.sicken);
    await world.advance(20 * MINUTE);
    expect(world.condition('web0', 'Stalled')?.reason).toBe('RepairStopped');
    // They come back one by one, and the stragglers are not punished for it.
    for (const machine of before) {
      world.heal(machine);
      await world.advance(MINUTE);
    }
    await world.settle();
    expect(world.ids()).toEqual(before.map(({ id }) => id));
  });

  it('stops when a whole pool never joins, and recovers once the bootstrap data is fixed', async () => {
    const world = new World();
    world.setSecret('bootstrap', { value: bootstrapData('nowhere') });
    world.apply('web', poolSpec(cloud));
    await world.advance(5 * MINUTE);
    const strays = world.ids();
    await world.advance(20 * MINUTE);
    expect([world.ids(), world.condition('web', 'Stalled')?.reason]).toEqual([strays, 'MachinesNotJoining']);
    world.setSecret('bootstrap', { value: bootstrapData('management') });
    await world.ready('web');
    expect([survivors(world, strays), world.machines().length]).toEqual([[], 3]);
  });

  it('replaces losses but deletes no live machine while the workload cluster is unreachable', async () => {
    const world = await worldWith(cloud, REMOTE);
    const [lost, ...live] = world.machines();
    world.workload.reach = 'refusing';
    world.restart();
    world.vanish(lost!);
    world.edit('web', { machineType: MACHINE_TYPES[cloud][1] });
    await world.advance(20 * MINUTE);
    expect([world.condition('web')?.reason, world.serving().length]).toEqual(['ClusterUnreachable', 3]);
    if (cloud === 'hetzner') expect(world.machines().map(({ name }) => name)).not.toContain(lost!.name);
    world.edit('web', { replicas: 1 });
    await world.advance(20 * MINUTE);
    expect(
      survivors(
        world,
        live.map(({ id }) => id),
      ),
    ).toHaveLength(2);
    world.workload.reach = 'reachable';
    await world.ready('web');
    expect([world.machines().length, world.nodes().length]).toEqual([1, 1]);
  });

  it('keeps the count and never looks at Nodes under track: false', async () => {
    const world = await worldWith(cloud, { node: { track: false } });
    world.edit('web', { replicas: 2, machineType: MACHINE_TYPES[cloud][1] });
    await world.settle();
    expect(world.status('web')).toMatchObject({ readyReplicas: 2, updatedReplicas: 0 });
    expect(world.calls.filter(({ path }) => path.startsWith('/api/v1/nodes'))).toEqual([]);
  });
});

it('waits longer before each repair in a row', async () => {
  const world = await worldWith('hetzner', { repair: { unhealthyAfter: '1s' } });
  const healthy = world.ids().slice(1);
  const times: number[] = [];
  while (times.length < 6) {
    await world.ready('web');
    const machine = world.machines().find(({ id }) => !healthy.includes(id))!;
    world.sicken(machine);
    await world.until(() => !world.ids().includes(machine.id));
    times.push(world.clock.now());
  }
  expect(times[5]! - times[4]!).toBeGreaterThan(1.9 * (times[4]! - times[3]!));
});

it('gives a stopped regular machine the time of a repair, since it may have been stopped on purpose', async () => {
  const world = await worldWith('hetzner');
  const [stopped] = world.machines();
  world.stop(stopped!);
  expect(await world.until(() => !world.ids().includes(stopped!.id))).toBeGreaterThan(5 * MINUTE);
});

it('follows a rotated kubeconfig, and shares one watch between pools', async () => {
  const world = await worldWith('hetzner', REMOTE);
  world.apply('batch', poolSpec('azure', REMOTE));
  await world.ready('batch');
  const since = world.clock.now();
  world.setSecret('workload', { value: 'cluster: workload\ntoken: second' });
  const ready = () => Number(world.isReady('web') && world.isReady('batch'));
  const seen = await extremes(world, { ready }, () => world.clock.now() > since + 20_000);
  const watches = world.calls.filter(
    ({ target, kind, time }) => target === 'workload' && kind === 'watch' && time > since,
  );
  expect([seen.ready.least, watches.length]).toEqual([1, 1]);
  world.setSecret('workload', { value: 'nonsense' });
  await reasonIs(world, 'web', 'KubeconfigRefused');
});

describe('labels and taints', () => {
  it('are kept in place, and only our own are removed', async () => {
    const taint = { key: 'role', value: 'batch', effect: 'NoSchedule' };
    const foreign = { key: 'theirs', effect: 'NoSchedule' };
    const role = 'node-role.kubernetes.io/worker';
    const world = await worldWith('gcp', { node: { labels: { [role]: '', tier: 'a' }, taints: [taint] } });
    const [machine] = world.machines();
    const node = () => world.nodeOf(machine!)!;
    expect(node().metadata.labels).toMatchObject({ [role]: '', tier: 'a', 'workerpool.dev/pool': 'web' });

    world.patchNode(machine!, { metadata: { labels: { tier: null, theirs: 'x' } }, spec: { taints: [foreign] } });
    await world.settle();
    expect([node().metadata.labels!.tier, node().spec.taints]).toEqual(['a', [foreign, taint]]);

    world.edit('web', { node: { labels: null, taints: null } });
    await world.settle();
    expect(Object.keys(node().metadata.labels!).filter((key) => [role, 'tier', 'theirs'].includes(key))).toEqual([
      'theirs',
    ]);
    expect(node().spec.taints).toEqual([foreign]);
  });

  it.each(CLOUDS)('reach Nodes that have no providerID on %s', async (cloud) => {
    const world = await worldWith(cloud, {}, { providerIDs: false });
    expect(world.nodes().map(({ metadata }) => metadata.labels!['workerpool.dev/pool'])).toEqual(['web', 'web', 'web']);
  });
});
