import { expect, test } from 'vitest';
import { POOL_LABEL, poolPath } from '../../../src/api/names.ts';
import { isReady } from '../../world/objects.ts';
import { CLOUDS } from '../support/clouds.ts';
import { eventually } from '../support/cluster.ts';
import { each, idsOf } from '../support/pool.ts';
import type { Rig } from '../support/rig.ts';

/** The release `main` must trust this namespace. */
export const DOOMED = 'doomed';

export function lifecycle(rig: Rig) {
  test.each(CLOUDS)('%s: a pool is applied, scaled, made whole after a loss, and deleted', async (cloud) => {
    const spot = cloud !== 'hetzner';
    const pool = rig.pool(`life-${cloud}`, cloud, { replicas: 2, spot });
    await rig.apply(pool.manifest);
    await rig.kubectl(`wait --for=condition=Ready wp/${pool.name} --timeout=3m`);
    const labelled = await rig.view.get(`/api/v1/nodes?labelSelector=${POOL_LABEL}=${pool.name}`);
    expect(labelled.items.map(isReady)).toEqual([true, true]);

    await rig.kubectl(`scale wp/${pool.name} --replicas=3`);
    await pool.settles(3);

    const [lost, ...kept] = pool.machines;
    await rig.clouds.act(spot ? 'evict' : 'vanish', lost);
    await eventually(() => expect(idsOf(pool.machines)).not.toContain(lost.id));
    await pool.settles(3);
    expect(idsOf(pool.machines)).toEqual(expect.arrayContaining(idsOf(kept)));
    expect(pool.everMade).toHaveLength(4);

    await pool.edit({ replicas: 1 });
    await pool.settles(1);
    expect(await rig.kubectl(`get wp ${pool.name} --no-headers`)).toMatch(
      new RegExp(` ${cloud} +\\S+ +1 +1 +1 +Ready `),
    );
    expect((await pool.events()).map(({ reason }) => reason)).toContain('Ready');

    await rig.kubectl(`delete wp ${pool.name} --timeout=3m`);
    await pool.vanishes();
  });

  test("gcp: an evicted VM's Node is deleted, and the namesake that the group makes gets a new one", async () => {
    const machineType = 'n1-standard-1';
    const pool = rig.pool('namesake', 'gcp', { replicas: 1, spot: true, machineType });
    await pool.create();
    await pool.settles(1);
    const [evicted] = pool.machines;
    // Left alone, the simulated VM is back within a moment, and its kubelet may get to the Node first.
    const restock = await rig.clouds.fault({ cloud: 'gcp', kind: 'stockout', machineType });
    await rig.clouds.act('evict', evicted);
    await eventually(() => expect(pool.nodes).toEqual([]));
    await restock();
    await pool.settles(1);
    expect(pool.everMade.map(({ name }) => name)).toEqual([evicted.name, evicted.name]);
    await pool.delete();
  });

  test('a controller that is killed while machines are being created makes none twice', async () => {
    const controller = await rig.release('interrupted');
    for (const cloud of CLOUDS) {
      const pool = rig.pool(`interrupted/birth-${cloud}`, cloud);
      await pool.create();
      await eventually(() => expect(pool.machines).not.toEqual([]));
      await controller.kill();
      await controller.start();
    }
    const pools = CLOUDS.map((cloud) => rig.pool(`interrupted/birth-${cloud}`, cloud));
    await each(pools, (pool) => pool.settles(3));
    expect(pools.map((pool) => pool.everMade.length)).toEqual([3, 3, 3]);
    await each(pools, (pool) => pool.delete());
  });

  test('deleting a namespace, credentials and all, leaves nothing in any cloud', async () => {
    await rig.namespace(DOOMED);
    const pools = CLOUDS.map((cloud) => rig.pool(`${DOOMED}/doomed-${cloud}`, cloud, { replicas: 1 }));
    await each(pools, (pool) => pool.create());
    await each(pools, (pool) => pool.settles(1));
    await rig.kubectl(`delete namespace ${DOOMED} --timeout=3m`);
    await each(pools, (pool) => pool.vanishes());
  });

  test('every example turns Ready', async () => {
    const applied = (await rig.kubectl('apply -f examples/ -o name')).split('\n');
    expect(applied.length).toBeGreaterThanOrEqual(10);
    await rig.kubectl('wait --for=condition=Ready -f examples/ --timeout=3m');
    for (const name of applied.map((line) => line.split('/')[1])) {
      const { spec } = await rig.view.get(poolPath('default', name));
      const nodes = await rig.view.get(`/api/v1/nodes?labelSelector=${POOL_LABEL}=${name}`);
      expect(nodes.items.filter(isReady), name).toHaveLength(spec.replicas);
    }
    await rig.kubectl('delete -f examples/ --timeout=3m');
  });

  test('a new count, a new tag and rotated Secrets replace no machine', async () => {
    await each(
      CLOUDS.map((cloud) =>
        rig.pool(`steady-${cloud}`, cloud, {
          replicas: 1,
          credentialsRef: { name: `steady-${cloud}` },
          bootstrap: { secretRef: { name: `steady-${cloud}-bootstrap` } },
        }),
      ),
      async (pool) => {
        const credentials = await rig.secret('default', pool.cloud);
        await rig.putSecret('default', pool.name, credentials);
        await rig.putSecret('default', `${pool.name}-bootstrap`, { value: 'first' });
        await pool.create();
        await pool.settles(1);
        const [first] = pool.machines;
        const before = pool.object?.status;

        // Each simulated cloud knows one credential, so it is the Secret's contents that change.
        await rig.putSecret('default', pool.name, { ...credentials, rotated: 'today' });
        await rig.putSecret('default', `${pool.name}-bootstrap`, { value: 'second' });
        await pool.edit({ tags: { team: 'infra' } });
        await eventually(() => {
          expect(pool.object?.status?.credentials).not.toBe(before?.credentials);
          expect(pool.object?.status?.bootstrap?.digest).not.toBe(before?.bootstrap?.digest);
        });
        await pool.edit({ replicas: 2 });
        await pool.settles(2);
        expect(pool.everMade.map(({ userData }) => atob(userData))).toEqual(['first', 'second']);
        expect(idsOf(pool.machines)).toContain(first.id);
        await pool.delete();
      },
    );
  });

  // With no metrics server, an autoscaler still holds its target between its bounds.
  test.each([
    { name: 'up', from: 1, minReplicas: 2, maxReplicas: 4 },
    { name: 'down', from: 3, minReplicas: 1, maxReplicas: 2 },
  ])('a HorizontalPodAutoscaler scales a pool $name', async ({ name, from, minReplicas, maxReplicas }) => {
    const pool = rig.pool(`hpa-${name}`, 'hetzner', { replicas: from });
    await pool.create();
    await pool.settles(from);
    const scaleTargetRef = { apiVersion: 'workerpool.dev/v1alpha1', kind: 'WorkerPool', name: pool.name };
    await rig.view.create('/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers', {
      metadata: { name: pool.name },
      spec: { scaleTargetRef, minReplicas, maxReplicas },
    });
    await pool.settles(2);
    await pool.delete();
  });
}
