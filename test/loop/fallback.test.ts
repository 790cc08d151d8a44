import { describe, expect, it } from 'vitest';
import { MACHINE_TYPES, MINUTE, poolSpec, REMOTE, SECOND, World } from '../world/world.ts';
import { cordoned, eventText, extremes, worldWith } from './support.ts';

const POOLS = ['first', 'second', 'third'];
const serving = (world: World) => POOLS.map((pool) => world.serving(pool).length);

async function chain(replicas = 10, fallback = {}) {
  const world = new World();
  world.apply('first', poolSpec('azure', { replicas, spot: true, fallback: { pool: 'second', ...fallback } }));
  world.apply('second', poolSpec('gcp', { replicas: 1, spot: true, fallback: { pool: 'third' } }));
  world.apply('third', poolSpec('hetzner', { replicas: 0 }));
  await world.ready(...POOLS);
  await world.advance(6 * MINUTE);
  return world;
}

async function borrowing() {
  const world = await chain();
  world.setFaults({ cloud: 'azure', kind: 'stockout' }, { cloud: 'gcp', kind: 'quota', limit: 5 });
  world.machines('first').forEach(world.evict);
  await world.until(() => world.condition('first')?.reason === 'Borrowing', 4 * MINUTE);
  return world;
}

describe('falling back', () => {
  it('takes what fits from each pool of a chain, and says so', async () => {
    const world = await borrowing();
    expect(serving(world)).toEqual([0, 5, 6]);
    expect(world.status('second')).toMatchObject({ borrowed: 10, desiredReplicas: 11, shortfall: 6 });
    expect(world.condition('first', 'Degraded')?.message).toMatch(
      /Borrowing 10 of 10 machines from pool second\. .*[Aa]lloc/,
    );
    expect(eventText(world, 'first')).toContain('Warning Borrowing');
    expect(POOLS.map((pool) => world.pool(pool)!.metadata.generation)).toEqual([1, 1, 1]);
    const end = world.clock.now() + 6 * MINUTE;
    const seen = await extremes(world, { ready: () => Number(world.isReady('first')) }, () => world.clock.now() > end);
    expect(seen.ready.least).toBe(1);
  });

  it.each(['undisturbed', 'restarted', 'restored'])('comes back one at a time, never short (%s)', async (how) => {
    const world = await borrowing();
    world.management.workloads.deploy('shop', { replicas: 11, minAvailable: 10 });
    world.setFaults();
    await world.until(() => world.serving('first').length === 10);
    if (how === 'restored') for (const pool of POOLS) world.patch(pool, { status: null });
    if (how !== 'undisturbed') world.restart();
    await world.advance(4 * MINUTE);
    expect(world.serving().length).toBeGreaterThanOrEqual(21);
    const figures = {
      total: () => world.serving().length,
      draining: () =>
        cordoned(world).filter(({ metadata }) =>
          world.management.store.list('pods').some((pod) => pod.spec.nodeName === metadata.name),
        ).length,
    };
    const seen = await extremes(world, figures, () => world.machines().length === 11);
    await world.settle();
    expect([serving(world), seen.total.least]).toEqual([[10, 1, 0], 11]);
    expect(seen.draining.most).toBe(1);
    expect(world.condition('first', 'Degraded')).toBeUndefined();
  });

  it("passes on what a lender's maxReplicas does not allow, and takes it back", async () => {
    const world = await chain(4, { returnAfter: '10s' });
    world.edit('second', { maxReplicas: 3 });
    world.setFaults({ cloud: 'azure', kind: 'stockout' });
    world.machines('first').forEach(world.evict);
    await world.until(() => world.condition('first')?.reason === 'Borrowing');
    expect(serving(world)).toEqual([0, 3, 2]);
    expect(world.condition('second', 'Degraded')?.message).toContain('maxReplicas is 3');
    world.setFaults();
    await world.until(() => world.status('first').shortfall === 0);
    await world.settle();
    expect(serving(world)).toEqual([4, 1, 0]);
  });

  it('does not churn while capacity comes and goes', async () => {
    const world = await chain(2);
    const strike = async () => {
      world.setFaults({ cloud: 'azure', kind: 'stockout' });
      world.serving('first').forEach(world.evict);
      await world.advance(3 * MINUTE);
      world.setFaults();
      await world.until(() => world.serving('first').length === 2);
      await world.advance(3 * MINUTE);
    };
    await strike();
    const lent = world.ids('second');
    for (let round = 0; round < 3; round++) await strike();
    expect([lent.length, world.ids('second')]).toEqual([3, lent]);
  });

  it('waits for fallback.after when the cloud is unreachable, and borrows only what is missing', async () => {
    const world = await chain(3, { after: '3m' });
    world.setFaults({ cloud: 'azure', kind: 'outage' });
    world.evict(world.machines('first')[0]!);
    expect(await world.until(() => world.status('first').shortfall)).toBeGreaterThan(3 * MINUTE);
    await world.ready('first');
    expect(serving(world)).toEqual([2, 2, 0]);
  });

  it('borrows for a machine past joinTimeout, not for one that is booting', async () => {
    const world = await chain(1);
    world.setFaults({ cloud: 'azure', kind: 'neverJoin' });
    world.edit('first', { replicas: 4 });
    expect(await world.until(() => world.status('first').shortfall === 3)).toBeGreaterThan(15 * MINUTE);
    world.setFaults();
    await world.until(() => world.serving('first').length === 4);
    await world.advance(7 * MINUTE);
    expect(serving(world)).toEqual([4, 1, 0]);
  });

  it('does not borrow for a surge', async () => {
    const world = await chain(3);
    world.setFaults({ cloud: 'azure', kind: 'stockout', machineType: MACHINE_TYPES.azure[1] });
    world.edit('first', { machineType: MACHINE_TYPES.azure[1] });
    await world.advance(5 * MINUTE);
    expect(serving(world)).toEqual([3, 1, 0]);
  });

  it('serves several borrowers up to maxReplicas, and takes back from one that is deleted', async () => {
    const world = new World();
    world.setFaults({ cloud: 'azure', kind: 'stockout' });
    world.apply('third', poolSpec('hetzner', { replicas: 1, maxReplicas: 6 }));
    for (const pool of ['first', 'second']) world.apply(pool, poolSpec('azure', { fallback: { pool: 'third' } }));
    await world.advance(10 * MINUTE);
    expect([serving(world), world.isReady('first'), world.isReady('second')]).toEqual([[0, 0, 6], true, false]);
    world.delete('first');
    await world.advance(10 * MINUTE);
    expect([serving(world), world.isReady('second')]).toEqual([[0, 0, 4], true]);
  });

  it.each([
    ['FallbackNotFound', undefined],
    ['FallbackCycle', { fallback: { pool: 'web' } }],
    ['FallbackObserving', { mode: 'Observe' }],
    ['FallbackOtherCluster', REMOTE],
    ['FallbackAutoscaled', { replicas: null, clusterAutoscaler: { min: 1, max: 3 } }],
  ])('reports %s and holds its own count', async (reason, lender) => {
    const world = await worldWith('hetzner', { fallback: { pool: 'other' } });
    if (lender) world.apply('other', poolSpec('gcp', lender));
    await world.settle();
    const conditions = world.status('web').conditions!.map((each) => `${each.type}=${each.status} ${each.reason}`);
    expect(conditions).toEqual(['Ready=True Ready', `FallbackUnavailable=True ${reason}`]);
  });
});

describe('early notice', () => {
  const notice = { spec: { taints: [{ key: 'cloud.google.com/impending-node-termination', effect: 'NoSchedule' }] } };

  it('starts every replacement at once on Azure, beyond any brake, and drains meanwhile', async () => {
    const world = await worldWith('azure', { spot: true });
    world.management.workloads.deploy('shop', { replicas: 3, minAvailable: 3 });
    await world.settle();
    for (const machine of world.machines()) world.patchNode(machine, notice);
    await world.advance(15 * SECOND);
    expect(world.machines()).toHaveLength(6);
    expect(cordoned(world)).toHaveLength(3);
    expect(world.management.workloads.readyPods('shop')).toBe(3);
  });

  it('only drains on GCP, where the group brings the machine back', async () => {
    const world = await worldWith('gcp', { spot: true });
    const since = world.clock.now();
    const [machine] = world.machines();
    world.patchNode(machine!, notice);
    await world.advance(25 * SECOND);
    expect(cordoned(world)).toHaveLength(1);
    world.evict(machine!);
    await world.settle();
    expect([world.cloudWrites(since), world.serving().length]).toEqual([[], 3]);
  });

  it("means nothing on a dead Node that an earlier machine left under a new one's name", async () => {
    const world = await worldWith('azure', { spot: true, replicas: 0 });
    world.edit('web', { replicas: 1 });
    await world.until(() => world.machines().length === 1);
    const { id, nodeName, providerID } = world.machines()[0]!;
    world.management.store.create('nodes', {
      metadata: { name: nodeName },
      spec: { ...notice.spec, providerID },
      status: { conditions: [{ type: 'Ready', status: 'Unknown' }] },
    });
    await world.advance(25 * SECOND);
    expect(world.ids()).toEqual([id]);
  });

  it('means nothing on a regular machine', async () => {
    const world = await worldWith('azure');
    world.patchNode(world.machines()[0]!, notice);
    await world.settle();
    expect([cordoned(world), world.machines().length]).toEqual([[], 3]);
  });
});
