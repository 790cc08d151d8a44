import { expect, test } from 'vitest';
import { CLOUDS } from '../support/clouds.ts';
import { eventually } from '../support/cluster.ts';
import type { LocalCluster } from '../support/local-cluster.ts';
import type { LocalController } from '../support/local-controller.ts';
import { each } from '../support/pool.ts';
import type { Rig } from '../support/rig.ts';

/** Restarts the API server and breaks whole clouds, so nothing else may run meanwhile. */
export function chaos(rig: Rig<LocalController>, cluster: LocalCluster) {
  test('through kills, cut watches, lost replies and a restart of the API server, nothing is doubled or leaked', async () => {
    const controller = await rig.release('chaos');
    const pools = CLOUDS.map((cloud) =>
      rig.pool(`chaos/chaos-${cloud}`, cloud, { replicas: 2, spot: cloud !== 'hetzner' }),
    );
    const scale = (replicas: number) => each(pools, (pool) => pool.edit({ replicas }));
    const evictOneOfEach = () => rig.clouds.act('evict', ...pools.map((pool) => pool.running[0]));
    const made = () => pools.map((pool) => pool.everMade.length);

    /** Does something, and kills the controller as soon as that cloud has had a write for it. */
    async function killedDuring(cloud: string, act: () => Promise<unknown>) {
      const { length } = await rig.clouds.call('GET', '/requests');
      await act();
      const wrote = expect.objectContaining({ cloud, write: true });
      await eventually(async () =>
        expect(await rig.clouds.call('GET', `/requests?skip=${length}`)).toContainEqual(wrote),
      );
      await controller.kill();
      await controller.start();
    }

    await killedDuring('gcp', () => each(pools, (pool) => pool.create()));
    await each(pools, (pool) => pool.settles(2));

    const answer = await rig.clouds.fault(...CLOUDS.map((cloud) => ({ cloud, kind: 'loseReply' as const })));
    await killedDuring('azure', () => Promise.all([evictOneOfEach(), scale(3)]));
    await killedDuring('hetzner', () => scale(4));
    await answer();
    await each(pools, (pool) => pool.settles(4));

    // From here one process must see it through, with no restart to refill its caches.
    const survivor = controller.replicas.at(-1)!;
    expect(controller.cutConnections()).toBeGreaterThanOrEqual(3);
    await scale(5);
    await eventually(() => expect(Math.min(...made())).toBeGreaterThanOrEqual(6));
    await cluster.plane.stopApiServer();
    await evictOneOfEach();
    await cluster.plane.restartApiServer();
    await eventually(() => scale(6));
    await each(pools, (pool) => pool.settles(6));
    expect(survivor.running()).toBe(true);

    await killedDuring('azure', () => scale(3));
    controller.cutConnections();
    await each(pools, (pool) => pool.settles(3));
    // Six, and two that were lost.
    expect(made()).toEqual([8, 8, 8]);

    await killedDuring('gcp', () => rig.kubectl('delete workerpools --all -n chaos --wait=false'));
    await each(pools, (pool) => pool.vanishes());
    expect(await rig.clouds.resources()).toEqual([]);
  });
}
