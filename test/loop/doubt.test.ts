import { describe, expect, it } from 'vitest';
import type { CloudName } from '../../src/api/spec.ts';
import { makeUnmarked } from '../world/unmarked.ts';
import { MINUTE, poolSpec, REMOTE, SECOND, World } from '../world/world.ts';
import { extremes, reasonIs, worldWith } from './support.ts';

const QUICK = { repair: { joinTimeout: '2m' } };

it('deletes nothing when a new kubeconfig opens another cluster', async () => {
  const world = await worldWith('hetzner', { ...REMOTE, ...QUICK, replicas: 1 });
  const before = world.ids();
  world.crash();
  world.setSecret('workload', { value: 'cluster: management' });
  world.restart();
  await world.advance(20 * MINUTE);
  expect([world.ids(), world.condition('web', 'Stalled')?.reason]).toEqual([before, 'KubeconfigChanged']);
  world.setSecret('workload', { value: 'cluster: workload\n' });
  await world.ready('web');
});

it('neither reports nor stops repairing for a watch that breaks now and then', async () => {
  const world = await worldWith('hetzner', REMOTE);
  const since = world.clock.now();
  world.workload.cutWatches();
  await world.advance(MINUTE);
  expect(world.writes(since)).toEqual([]);
  const [sick] = world.machines();
  world.sicken(sick!);
  for (let minute = 0; minute < 8; minute++) {
    world.workload.cutWatches();
    await world.advance(MINUTE);
  }
  expect(world.ids()).not.toContain(sick!.id);
});

it('stalls a rollout whose new Nodes register and never turn Ready', async () => {
  const world = await worldWith('hetzner', QUICK);
  const old = world.ids();
  const made = new Set<string>();
  world.edit('web', { machineType: 'cax31' });
  const end = world.clock.now() + 40 * MINUTE;
  await world.until(() => {
    for (const machine of world.machines().filter(({ id, state }) => state === 'running' && !old.includes(id))) {
      made.add(machine.id);
      if (!world.nodeOf(machine)) world.kubelets.setSick(machine.id, true);
    }
    return world.clock.now() > end;
  });
  expect([made.size, world.nodes().length, world.condition('web', 'Stalled')?.reason]).toEqual([
    4,
    4,
    'RolloutStalled',
  ]);
});

it('does not hold earlier strays against a pool whose replacements joined', async () => {
  const world = await worldWith('hetzner', QUICK);
  for (let replicas = 4; replicas < 9; replicas++) {
    world.setFaults({ cloud: 'hetzner', kind: 'neverJoin' });
    world.edit('web', { replicas });
    await world.advance(MINUTE);
    world.setFaults();
    await world.ready('web');
  }
  expect(world.serving()).toHaveLength(8);
});

it('keeps a held count through mode Observe', async () => {
  const world = new World();
  world.apply('web', poolSpec('hetzner', await makeUnmarked(world, 'hetzner', 'web', 4), { replicas: 2 }));
  await reasonIs(world, 'web', 'CountHeld');
  for (const mode of ['Observe', 'Manage']) {
    world.edit('web', { mode });
    await world.settle();
  }
  expect(world.serving()).toHaveLength(4);
});

async function lending() {
  const world = new World();
  world.setFaults({ cloud: 'azure', kind: 'stockout' });
  world.apply('lender', poolSpec('hetzner', { replicas: 1 }));
  world.apply('web', poolSpec('azure', { fallback: { pool: 'lender' } }));
  await reasonIs(world, 'web', 'Borrowing');
  return world;
}

it('keeps borrowed machines when the lender is taken over before its borrower', async () => {
  const world = await lending();
  const lent = world.ids('lender');
  world.crash();
  for (const pool of ['web', 'lender']) world.patch(pool, { status: null });
  world.restart({ clusterID: 'restored' });
  for (const pool of ['lender', 'web']) {
    await world.advance(MINUTE);
    world.annotate(pool, { 'workerpool.dev/take-over': 'management' });
  }
  await reasonIs(world, 'web', 'Borrowing');
  expect(world.ids('lender')).toEqual(lent);
});

it("does not take another borrower's machines for a new pool's own", async () => {
  const world = await lending();
  world.apply('batch', poolSpec('hetzner', { fallback: { pool: 'lender' } }));
  const seen = await extremes(world, { lender: () => world.machines('lender').length }, () => world.isReady('batch'));
  expect(seen.lender.most).toBe(4);
});

it('slows down and reports when something keeps undoing a label', async () => {
  const world = await worldWith('hetzner', { replicas: 1, node: { labels: { tier: 'a' } } });
  const [machine] = world.machines();
  const since = world.clock.now();
  await world.until(() => {
    if (world.nodeOf(machine!)!.metadata.labels!.tier)
      world.patchNode(machine!, { metadata: { labels: { tier: null } } });
    return world.clock.now() > since + 60 * SECOND;
  });
  expect(world.writes(since).filter(({ path }) => path.includes('/nodes/')).length).toBeLessThan(12);
  expect(world.condition('web')?.message).toContain('keeps undoing');
});

it('lets an orphaned pool go when neither its credentials nor its Nodes work', async () => {
  const world = await worldWith('hetzner', { deletionPolicy: 'Orphan' });
  world.setSecret('hetzner', { other: 'x' });
  world.network.mishap = ({ method, path }) => (method === 'PATCH' && path.includes('/nodes/') ? 'drop' : undefined);
  world.delete('web');
  await world.until(() => !world.pool('web'), 30 * SECOND);
  expect(world.serving()).toHaveLength(3);
});

it('keeps to the lowest free number while a watch is only reconnecting', async () => {
  const world = await worldWith('hetzner', REMOTE);
  world.workload.cutWatches();
  world.edit('web', { replicas: 4 });
  await world.ready('web');
  expect(world.machines().map(({ name }) => name)).toEqual(['web-1', 'web-2', 'web-3', 'web-4']);
});

it('does not count on a Node that still carries our cordon', async () => {
  const world = await worldWith('hetzner');
  world.edit('web', { machineType: 'cax31' });
  await world.until(() => world.machines().length === 4);
  world.crash();
  await world.until(() => world.serving().length === 4);
  const cordon = { metadata: { annotations: { 'workerpool.dev/cordoned': 'true' } }, spec: { unschedulable: true } };
  world.patchNode(world.machines()[3]!, cordon);
  world.restart();
  world.network.mishap = ({ method, path }) => (method === 'PATCH' && path.endsWith('/web-4') ? 'drop' : undefined);
  const end = world.clock.now() + MINUTE;
  const seen = await extremes(world, { serving: () => world.serving().length }, () => world.clock.now() > end);
  expect(seen.serving.least).toBe(3);
});

it.each([
  ['shrinks', (world: World) => world.edit('web', { replicas: 0 })],
  ['is deleted', (world: World) => world.delete('web')],
])('spares a machine that joined behind a silent watch when its pool %s', async (_, act) => {
  const world = new World({ bootMs: SECOND, joinMs: 3 * SECOND });
  world.apply('web', poolSpec('hetzner', REMOTE, { replicas: 1 }));
  await world.until(() => world.machines()[0]?.state === 'running');
  world.workload.reach = 'silent';
  await world.until(() => world.serving().length === 1);
  act(world);
  await world.advance(3 * MINUTE);
  expect(world.serving()).toHaveLength(1);
  world.workload.reach = 'reachable';
  await world.until(() => world.machines().length + world.nodes().length === 0);
});

describe('a machine that joins while its deletion is being stored is drained first', () => {
  /** The second machine of a shrinking pool is chosen just before it joins, and that takes 2 s to store. */
  async function shrinkAsItJoins(cloud: CloudName) {
    const world = await worldWith(cloud, { replicas: 1 }, { bootMs: SECOND, joinMs: 10 * SECOND });
    const [elder] = world.ids();
    world.edit('web', { replicas: 2 });
    await world.until(() => world.machines().filter(({ state }) => state === 'running').length === 2);
    await world.advance(9 * SECOND);
    const { id } = world.machines().find((machine) => machine.id !== elder)!;
    const usual = world.network.latencyMs;
    world.network.latencyMs = (call) => (call.path.endsWith('/status') ? SECOND : usual(call));
    world.edit('web', { replicas: 1 });
    await world.until(() => world.kubelets.nodeOf(id));
    const { name } = world.kubelets.nodeOf(id)!.metadata;
    const since = world.clock.now();
    const wasEmptied = () =>
      world.calls.some(({ time, path }) => time > since && path.includes('/pods') && path.includes(name));
    const isDeleted = () => !world.machines().some((machine) => machine.id === id && machine.state === 'running');
    return { world, wasEmptied, isDeleted };
  }

  it('when its Node shows at once', async () => {
    const { world, wasEmptied, isDeleted } = await shrinkAsItJoins('hetzner');
    await world.until(isDeleted);
    expect(wasEmptied()).toBe(true);
  });

  it('when the next read of the cloud is in doubt', async () => {
    const { world, wasEmptied, isDeleted } = await shrinkAsItJoins('gcp');
    world.setFaults({ cloud: 'gcp', kind: 'partialRead' });
    await world.advance(20 * SECOND);
    world.setFaults();
    await world.until(isDeleted);
    expect(wasEmptied()).toBe(true);
  });
});

it('says why a rollout with no surge waits while much of the cluster is not Ready', async () => {
  const world = await worldWith('azure', { rollout: { maxSurge: 0, maxUnavailable: 1 } });
  const { store } = world.management;
  const dead = ['a', 'b', 'c', 'd'];
  const status = { conditions: [{ type: 'Ready', status: 'Unknown' }] };
  for (const name of dead) store.create('nodes', { metadata: { name }, spec: {}, status });
  world.edit('web', { machineType: 'Standard_D4s_v5' });
  await world.advance(2 * MINUTE);
  expect(world.condition('web', 'Stalled')?.message).toContain("4 of the cluster's 7 Nodes are not Ready");
  for (const name of dead) store.delete('nodes', name);
  await world.ready('web');
});

it('adds nothing to an autoscaled pool for a machine whose deletion is held up', async () => {
  const clusterAutoscaler = { min: 2, max: 5, clusterName: 'demo' };
  const world = await worldWith('azure', {
    ...REMOTE,
    replicas: null,
    clusterAutoscaler,
    azure: { terminationNotice: true },
  });
  world.network.mishap = ({ path }) => (path.includes('/web/delete') ? 'crashBefore' : undefined);
  world.edit('web', { machineType: 'Standard_D4s_v5' });
  await world.until(() => !world.process.alive);
  world.network.mishap = () => undefined;
  world.workload.reach = 'refusing';
  world.restart();
  await world.advance(3 * MINUTE);
  expect([world.machines().length, world.status('web').retiring?.[0]?.committed]).toEqual([2, true]);
  world.workload.reach = 'reachable';
  await world.ready('web');
  expect(world.serving()).toHaveLength(2);
});

it('gives a Node its time to recover, though it joined and failed while the controller was away', async () => {
  const world = new World();
  world.apply('web', poolSpec('hetzner', { replicas: 1, repair: { joinTimeout: '2m', maxUnhealthy: '100%' } }));
  await world.until(() => world.status('web').machines?.[0]?.phase === 'Joining');
  world.crash();
  await world.advance(5 * MINUTE);
  const before = world.ids();
  world.sicken(world.machines()[0]!);
  world.restart();
  await world.advance(MINUTE);
  expect([world.ids(), world.status('web').retiring]).toEqual([before, undefined]);
  await world.ready('web');
});
