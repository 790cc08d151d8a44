import { describe, expect, it } from 'vitest';
import { bootstrapData, CLOUDS, MINUTE, poolSpec, SECOND, World } from '../world/world.ts';
import { eventText, extremes, reasonIs, survivors, worldWith } from './support.ts';

describe.each(CLOUDS)('holding the count on %s', (cloud) => {
  it('scales up, down, to zero and back', async () => {
    const world = await worldWith(cloud);
    for (const replicas of [5, 2, 0, 3]) {
      world.edit('web', { replicas });
      await world.ready('web');
      expect([world.machines().length, world.serving().length, world.nodes().length]).toEqual(Array(3).fill(replicas));
      expect(world.status('web')).toMatchObject({ replicas, readyReplicas: replicas, updatedReplicas: replicas });
    }
  });

  it('writes nothing once settled, not even after a restart', async () => {
    const world = await worldWith(cloud);
    const since = world.clock.now();
    await world.advance(10 * MINUTE);
    world.restart();
    await world.advance(10 * MINUTE);
    expect(world.writes(since)).toEqual([]);
  });

  it('replaces a machine that was deleted behind its back, once, and removes its Node', async () => {
    const world = await worldWith(cloud);
    const [lost] = world.machines();
    const oldNode = world.nodeOf(lost!)!.metadata.uid;
    world.vanish(lost!);
    const live = () => world.machines().filter(({ state }) => state !== 'deleting').length;
    const start = world.clock.now();
    const seen = await extremes(world, { live }, () => world.clock.now() > start + 5 * MINUTE);
    expect(seen.live.most).toBe(3);
    expect(world.serving()).toHaveLength(3);
    expect(world.nodes().map(({ metadata }) => metadata.uid)).not.toContain(oldNode);
    expect(world.nodes()).toHaveLength(3);
  });

  it('shrinks by the unhealthy and the annotated first', async () => {
    const world = await worldWith(cloud, { replicas: 5 });
    const [sick, marked, ...rest] = world.machines();
    world.sicken(sick!);
    world.patchNode(marked!, { metadata: { annotations: { 'workerpool.dev/delete-first': '' } } });
    await world.until(() => world.status('web').readyReplicas === 4);
    world.edit('web', { replicas: 4 });
    await world.until(() => world.machines().length === 4);
    expect(world.ids()).not.toContain(marked!.id);
    world.edit('web', { replicas: 3 });
    await world.ready('web');
    expect(world.ids().sort()).toEqual(rest.map(({ id }) => id).sort());
  });

  it('gives new machines the rotated bootstrap data, and replaces none', async () => {
    const world = await worldWith(cloud);
    const before = world.ids();
    world.setSecret('bootstrap', { value: bootstrapData('management', 2) });
    await world.advance(10);
    world.edit('web', { replicas: 4, tags: { team: 'web' } });
    await world.ready('web');
    await world.settle();
    const added = world.machines().filter(({ id }) => !before.includes(id));
    expect(survivors(world, before)).toHaveLength(3);
    expect(added.map(({ userData }) => atob(userData))).toEqual([bootstrapData('management', 2)]);
  });

  it('writes nothing while it cannot read, even after a restart', async () => {
    const world = await worldWith(cloud);
    const since = world.clock.now();
    world.setFaults({ cloud, kind: 'throttle' });
    world.restart();
    world.edit('web', { replicas: 4 });
    await reasonIs(world, 'web', 'Throttled');
    await world.advance(5 * MINUTE);
    expect(world.cloudWrites(since)).toEqual([]);
    expect(world.nodes()).toHaveLength(3);
    world.setFaults();
    await world.ready('web');
    expect(world.machines()).toHaveLength(4);
  });

  it('makes no duplicate when every reply is lost', async () => {
    const world = new World();
    world.setFaults({ cloud, kind: 'loseReply' });
    world.apply('web', poolSpec(cloud));
    const seen = await extremes(world, { all: () => world.machines().length }, () => world.isReady('web'));
    expect(seen.all.most).toBe(3);
  });

  it('clears away machines that fail in creation, ever more slowly, and keeps the others', async () => {
    const world = await worldWith(cloud);
    const before = world.ids();
    const since = world.clock.now();
    world.setFaults({ cloud, kind: 'failCreate' });
    world.edit('web', { replicas: 4 });
    await world.advance(60 * MINUTE);
    expect(world.isReady('web')).toBe(false);
    expect(world.cloudWrites(since).length).toBeLessThan(40);
    world.setFaults();
    await world.ready('web');
    await world.settle();
    expect(survivors(world, before)).toHaveLength(3);
    expect(world.machines()).toHaveLength(4);
  });

  it.each([
    ['stockout', 'NoCapacity'],
    ['quota', 'QuotaExceeded'],
  ] as const)('takes what fits in a %s, says why, and gets the rest later', async (kind, reason) => {
    const world = new World();
    world.setFaults({ cloud, kind, limit: 2 });
    world.apply('web', poolSpec(cloud, { replicas: 6 }));
    await world.advance(10 * MINUTE);
    expect(world.serving()).toHaveLength(2);
    expect(world.condition('web')).toMatchObject({ status: 'False', reason });
    expect(eventText(world, 'web')).toContain(`Warning ${reason}`);
    world.setFaults();
    expect(await world.ready('web')).toBeLessThan(5 * MINUTE);
  });

  it('fills in a missing count once', async () => {
    const world = await worldWith(cloud, { replicas: null });
    expect(world.pool('web')!.spec.replicas).toBe(0);
    world.edit('web', { replicas: 2 });
    await world.ready('web');
    world.edit('web', { replicas: null });
    await world.settle();
    expect([world.pool('web')!.spec.replicas, world.machines().length]).toEqual([2, 2]);
  });

  it('keeps to maxReplicas', async () => {
    const world = await worldWith(cloud, { replicas: 5, maxReplicas: 2 });
    expect([world.status('web').desiredReplicas, world.machines().length]).toEqual([2, 2]);
  });
});

describe.each(['azure', 'gcp'] as const)('spot on %s', (cloud) => {
  it('comes back from one eviction after another without overshooting', async () => {
    const world = await worldWith(cloud, { spot: true });
    for (let round = 0; round < 3; round++) {
      const evicted = world.machines().slice(0, round + 1);
      evicted.forEach(world.evict);
      const running = () => world.machines().filter(({ state }) => ['creating', 'running'].includes(state)).length;
      const start = world.clock.now();
      const seen = await extremes(world, { running }, () => world.clock.now() > start + 4 * MINUTE);
      expect(seen.running.most).toBe(3);
      expect([world.serving().length, world.nodes().length, world.isReady('web')]).toEqual([3, 3, true]);
    }
    expect(eventText(world, 'web')).toContain('MachinesLost');
  });
});

describe('Azure', () => {
  it('replaces and removes a spot VM that was stopped instead of deleted', async () => {
    const world = await worldWith('azure', { spot: true });
    const [stopped] = world.machines();
    world.stop(stopped!);
    await world.advance(3 * MINUTE);
    expect(world.ids()).not.toContain(stopped!.id);
    expect(world.serving()).toHaveLength(3);
  });

  it('looks at once when a Node fails, without waiting for the poll', async () => {
    const world = await worldWith('azure', {}, { noticeMs: 0 });
    const polls = world.calls.length;
    await world.until(() => world.calls.slice(polls).some(({ target }) => target === 'azure'));
    await world.advance(SECOND);
    const since = world.clock.now();
    world.vanish(world.machines()[0]!);
    expect(await world.until(() => world.cloudWrites(since).length > 0)).toBeLessThan(10 * SECOND);
  });

  it('keeps zones balanced when it shrinks', async () => {
    const world = await worldWith('azure', { replicas: 9, azure: { zones: ['1', '2', '3'] } });
    const [first] = world.machines();
    world.patchNode(first!, { metadata: { annotations: { 'workerpool.dev/delete-first': '' } } });
    await world.advance(SECOND);
    world.edit('web', { replicas: 6 });
    await world.ready('web');
    expect(
      world
        .machines()
        .map(({ zone }) => zone!)
        .sort(),
    ).toEqual(['1', '1', '2', '2', '3', '3']);
  });
});

describe('Hetzner', () => {
  const addresses = (range: string) => ({ hetzner: { network: { addresses: [range] } } });

  it('makes no server for a pool with fewer addresses than replicas', async () => {
    const world = new World();
    world.apply('web', poolSpec('hetzner', addresses('172.16.0.80-172.16.0.81')));
    await world.settle();
    expect(world.condition('web', 'Stalled')?.message).toContain('addresses');
    expect(world.machines()).toEqual([]);
    world.edit('web', addresses('172.16.0.80-172.16.0.89'));
    await world.ready('web');
  });

  it("makes no server for a pool whose addresses overlap an older pool's", async () => {
    const world = await worldWith('hetzner', addresses('172.16.0.80-172.16.0.89'));
    world.apply('batch', poolSpec('hetzner', addresses('172.16.0.89-172.16.0.99')));
    world.restart();
    await reasonIs(world, 'batch', 'AddressOverlap');
    expect(world.machines('batch')).toEqual([]);
    expect(world.isReady('web')).toBe(true);
  });
});

describe('a VM that GCP recreates under the same name', () => {
  it.each([
    ['deletes the Node that was left', false],
    ['keeps the Node if the new kubelet has already taken it over', true],
  ])('%s', async (_, away) => {
    const world = await worldWith('gcp', { spot: true }, { registersAgain: false });
    const [evicted] = world.machines();
    const { uid } = world.nodeOf(evicted!)!.metadata;
    if (away) world.crash();
    world.evict(evicted!);
    await world.advance(3 * MINUTE);
    world.restart();
    await world.settle();
    const successor = world.machines().find(({ name }) => name === evicted!.name)!;
    const { metadata } = world.nodeOf(successor)!;
    expect([metadata.uid === uid, metadata.annotations!['workerpool.dev/machine-id']]).toEqual([away, successor.id]);
  });
});
