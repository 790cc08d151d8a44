import { expect, test } from 'vitest';
import { eventually } from '../support/cluster.ts';
import { each, idsOf } from '../support/pool.ts';
import type { Rig } from '../support/rig.ts';

/** Ten Azure spot VMs move to GCP, which has room for six, and to Hetzner, and come back. */
async function story(rig: Rig, namespace: string, cores: number, atEachStage: () => Promise<unknown>) {
  // A fault holds for a machine type, and no other scenario uses these.
  const [azureType, gcpType] = [`Standard_E${cores}s_v5`, `c2-standard-${cores}`];
  const chained = (cloud: string) => ({ spot: true, fallback: { pool: `${namespace}-${cloud}`, returnAfter: '1s' } });
  const key = (cloud: string) => `${namespace}/${namespace}-${cloud}`;
  const azure = rig.pool(key('azure'), 'azure', chained('gcp'), { replicas: 10, machineType: azureType });
  const gcp = rig.pool(key('gcp'), 'gcp', chained('hetzner'), { replicas: 0, machineType: gcpType });
  const hetzner = rig.pool(key('hetzner'), 'hetzner', { replicas: 1 });
  const pools = [azure, gcp, hetzner];
  const settled = (...counts: number[]) => each(pools, (pool) => pool.settles(counts[pools.indexOf(pool)]));
  await each(pools, (pool) => pool.create());
  await settled(10, 0, 1);

  await rig.clouds.fault({ cloud: 'gcp', kind: 'stockout', machineType: gcpType, limit: 6 });
  const restock = await rig.clouds.fault({ cloud: 'azure', kind: 'stockout', machineType: azureType });
  const evicted = azure.machines;
  await rig.clouds.act('evict', ...evicted);
  await atEachStage();
  await eventually(() => expect(azure.object?.status?.shortfall).toBe(10));
  await atEachStage();
  await eventually(() => {
    expect(pools.map((pool) => pool.usableNodes.length)).toEqual([0, 6, 5]);
    expect(azure.condition()).toMatchObject({ status: 'True', reason: 'Borrowing' });
    expect(azure.condition('Degraded')?.message).toContain(`10 of 10 machines from pool ${gcp.name}`);
  });

  const total = rig.sample(() => pools.flatMap((pool) => pool.usableNodes).length);
  // Simulated VMs join so quickly that, unless held back, they would hide a loan that is returned too soon.
  await rig.clouds.fault({ cloud: 'azure', kind: 'neverJoin', machineType: azureType });
  await restock();
  await atEachStage();
  const joining = () => azure.object?.status?.machines?.filter(({ phase }) => phase === 'Joining') ?? [];
  await eventually(() => expect([joining().length, azure.running.length]).toEqual([10, 10]));
  expect(azure.object?.status?.shortfall).toBe(10);
  await rig.clouds.act('heal', ...azure.running);
  await atEachStage();
  await eventually(() => expect(azure.object?.status?.shortfall).toBeLessThanOrEqual(5));
  await atEachStage();
  await settled(10, 0, 1);

  // The ten, and Hetzner's own one.
  expect(total().least).toBe(11);
  expect([gcp.everMade.length, hetzner.everMade.length]).toEqual([6, 5]);
  expect(idsOf(azure.machines).filter((id) => idsOf(evicted).includes(id))).toEqual([]);
  expect(pools.map((pool) => pool.object?.metadata.generation)).toEqual([1, 1, 1]);
  await eventually(() => expect(azure.condition('Degraded')).toBeUndefined());
  await each(pools, (pool) => pool.delete());
}

export function fallback(rig: Rig) {
  test('ten evicted Azure VMs are made up for on GCP and Hetzner, and come back without a dip', () =>
    story(rig, 'default', 4, async () => {}));

  test('they do so too if the controller is killed at each stage', async () => {
    const controller = await rig.release('shaken');
    await story(rig, 'shaken', 8, async () => {
      await controller.kill();
      await controller.start();
    });
  });
}
