import { describe, expect, it } from 'vitest';
import { CLOUDS, MINUTE, poolSpec, REMOTE } from '../world/world.ts';
import { cordoned, reasonIs, resources, worldWith } from './support.ts';

describe.each(CLOUDS)('deleting a pool on %s', (cloud) => {
  it('keeps the pool until the cloud holds nothing of it, even if its Secrets are deleted first', async () => {
    const world = await worldWith(cloud, REMOTE);
    for (const secret of [cloud, 'workload', 'bootstrap-workload']) world.deleteSecret(secret);
    world.delete('web');
    await world.until(() => !world.pool('web'));
    expect([resources(world, cloud), world.nodes()]).toEqual([[], []]);
    await world.until(() => !world.secret(cloud) && !world.secret('workload'));
  });

  it('holds a shared Secret until the last pool that needs it is gone', async () => {
    const world = await worldWith(cloud);
    world.apply('batch', poolSpec(cloud));
    await world.ready('batch');
    world.delete('web');
    await world.settle();
    expect(world.secret(cloud)!.metadata.finalizers).toEqual(['workerpool.dev/in-use']);
    expect(world.secret('bootstrap')!.metadata.finalizers ?? []).toEqual([]);
    world.delete('batch');
    await world.settle();
    expect(world.secret(cloud)!.metadata.finalizers ?? []).toEqual([]);
  });

  it('can be turned into Orphan half-way, which uncordons the Nodes and removes the marks', async () => {
    const world = await worldWith(cloud);
    world.management.workloads.deploy('shop', { replicas: 3, minAvailable: 3 });
    await world.settle();
    world.delete('web');
    await reasonIs(world, 'web', 'DrainBlocked');
    world.edit('web', { deletionPolicy: 'Orphan' });
    await world.until(() => !world.pool('web'));
    expect([world.serving().length, cordoned(world)]).toEqual([3, []]);
    expect(JSON.stringify(world.nodes())).not.toContain('workerpool.dev/');
    world.apply('web', poolSpec(cloud));
    await reasonIs(world, 'web', 'NameTaken');
  });

  it('waits through an outage, and lets go under Orphan without the cloud', async () => {
    const world = await worldWith(cloud);
    world.setFaults({ cloud, kind: 'outage' });
    world.delete('web');
    await world.advance(10 * MINUTE);
    expect(world.condition('web')?.message).toContain('deletionPolicy: Orphan');
    world.edit('web', { deletionPolicy: 'Orphan' });
    await world.until(() => !world.pool('web'), MINUTE);
    expect(world.serving()).toHaveLength(3);
  });
});

it('waits a while for an unreachable cluster, to remove the last Nodes', async () => {
  const world = await worldWith('hetzner', { ...REMOTE, replicas: 1 });
  world.stop(world.machines()[0]!);
  await world.advance(MINUTE);
  world.workload.reach = 'refusing';
  world.restart();
  world.delete('web');
  await world.advance(2 * MINUTE);
  world.workload.reach = 'reachable';
  await world.until(() => !world.pool('web'));
  expect(world.nodes()).toEqual([]);
});

it('removes the Node of a last server that was lost just before', async () => {
  const world = await worldWith('hetzner', { replicas: 1 });
  world.setFaults({ cloud: 'hetzner', kind: 'stockout' });
  world.vanish(world.machines()[0]!);
  await world.until(() => world.status('web').replicas === 0);
  await world.advance(1000);
  world.delete('web');
  await world.until(() => !world.pool('web'));
  expect(world.nodes()).toEqual([]);
});
