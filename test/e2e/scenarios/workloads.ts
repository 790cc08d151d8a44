import { expect, test } from 'vitest';
import { POOL_LABEL } from '../../../src/api/names.ts';
import { isReady } from '../../world/objects.ts';
import { MACHINE_TYPES } from '../../world/specs.ts';
import { CLOUDS } from '../support/clouds.ts';
import { eventually } from '../support/cluster.ts';
import { each, idsOf, type Pool } from '../support/pool.ts';
import type { Rig } from '../support/rig.ts';

/** Puts a Deployment or a DaemonSet on the pool's Nodes. */
function run(rig: Rig, pool: Pool, resource: string, app: string, more = {}) {
  const pod = { nodeSelector: { [POOL_LABEL]: pool.name }, containers: [{ name: 'app', image: 'app' }] };
  return rig.view.create(`/apis/apps/v1/namespaces/${pool.namespace}/${resource}`, {
    metadata: { name: app },
    spec: { ...more, selector: { matchLabels: { app } }, template: { metadata: { labels: { app } }, spec: pod } },
  });
}

const readyPods = (rig: Rig, app: string) =>
  rig.pods(app).filter((pod) => !pod.metadata.deletionTimestamp && pod.status.conditions && isReady(pod));

/** Runs a Deployment of the pool's name under a budget, and returns what removes the budget. */
async function runGuarded(rig: Rig, pool: Pool, replicas: number, minAvailable: number) {
  const budgets = `/apis/policy/v1/namespaces/${pool.namespace}/poddisruptionbudgets`;
  const name = `${pool.name}-budget`;
  await run(rig, pool, 'deployments', pool.name, { replicas });
  await rig.view.create(budgets, {
    metadata: { name },
    spec: { minAvailable, selector: { matchLabels: { app: pool.name } } },
  });
  await eventually(() => expect(readyPods(rig, pool.name)).toHaveLength(replicas));
  return () => rig.view.delete(`${budgets}/${name}`);
}

export function workloads(rig: Rig) {
  test('on each cloud, five machines change type within every limit, though the controller is killed midway', async () => {
    const controller = await rig.release('rollout');
    const pools = CLOUDS.map((cloud) => rig.pool(`rollout/roll-${cloud}`, cloud, { replicas: 5 }));
    const typeOf = (pool: Pool) => MACHINE_TYPES[pool.cloud][1];
    const updated = (pool: Pool) => pool.running.filter(({ machineType }) => machineType === typeOf(pool));
    await each(pools, (pool) => pool.create());
    await each(pools, (pool) => pool.settles(5));
    // Six pods on five Nodes, so that some drain has to wait for the budget.
    const unguard = await each(pools, (pool) => runGuarded(rig, pool, 6, 5));

    const samples = pools.map((pool) => ({
      pods: rig.sample(() => readyPods(rig, pool.name).length),
      nodes: rig.sample(() => pool.usableNodes.length),
      machines: rig.sample(() => pool.machines.length),
    }));
    await each(pools, (pool) => pool.edit({ machineType: typeOf(pool) }));
    await eventually(() => expect(Math.min(...pools.map((pool) => pool.everMade.length))).toBeGreaterThan(5));
    await eventually(() => expect(Math.max(...pools.map((pool) => updated(pool).length))).toBeGreaterThanOrEqual(3));
    await controller.kill();
    await controller.start();

    await each(pools, async (pool) => {
      await pool.settles(5);
      expect(updated(pool)).toHaveLength(5);
      expect(pool.everMade).toHaveLength(10);
      const hosts = pool.nodes.map(({ metadata }) => metadata.name);
      await eventually(() =>
        expect(readyPods(rig, pool.name).filter(({ spec }) => hosts.includes(spec.nodeName!))).toHaveLength(6),
      );
    });
    const extremes = samples.map(({ pods, nodes, machines }) => ({
      pods: pods().least,
      nodes: nodes().least,
      machines: machines().most,
    }));
    expect(extremes).toEqual(pools.map(() => ({ pods: 5, nodes: 5, machines: 6 })));

    await Promise.all(unguard.map((remove) => remove()));
    await each(pools, (pool) => pool.delete());
  });

  test("a blocked drain names the pod and the budget, and leaves a DaemonSet's pod alone", async () => {
    const pool = rig.pool('blocked', 'hetzner', { replicas: 1 });
    await pool.create();
    await pool.settles(1);
    await run(rig, pool, 'daemonsets', 'agent');
    const unguard = await runGuarded(rig, pool, 1, 1);
    await eventually(() => expect(readyPods(rig, 'agent')).toHaveLength(1));
    const [guarded] = readyPods(rig, pool.name);
    const agentsWhileRunning = rig.sample(() => readyPods(rig, 'agent').length);

    await pool.edit({ replicas: 0 });
    const message = await pool.reports('DrainBlocked');
    expect(message).toContain(`pod default/${guarded.metadata.name}`);
    expect(message).toContain('blocked-budget');
    expect(pool.running).toHaveLength(1);
    expect(agentsWhileRunning().least).toBe(1);

    await unguard();
    await pool.settles(0);
    expect(rig.pods(pool.name).map(({ metadata }) => metadata.uid)).not.toContain(guarded.metadata.uid);
    await pool.delete();
  });
}

/** Makes all the cluster's simulated Nodes fail, so nothing else may run meanwhile. */
export function massFailure(rig: Rig) {
  test('when every Node turns NotReady no machine is deleted, in pools of one too, though a lone one is', async () => {
    const repair = { unhealthyAfter: '3s' };
    const ones = CLOUDS.map((cloud) => rig.pool(`dark-${cloud}`, cloud, { replicas: 1, repair }));
    const three = rig.pool('dark-three', 'hetzner', { replicas: 3, repair });
    const pools = [...ones, three];
    const settled = () => each(pools, (pool) => pool.settles(pool === three ? 3 : 1));
    await each(pools, (pool) => pool.create());
    await settled();
    const machines = pools.flatMap((pool) => pool.machines);

    await rig.clouds.act('sicken', ...rig.clouds.machines);
    // A pool says this only once a repair would otherwise be due.
    await each(pools, (pool) => pool.reports('RepairStopped'));
    await rig.clouds.act('heal', ...rig.clouds.machines);
    await settled();
    expect(idsOf(pools.flatMap((pool) => pool.running))).toEqual(idsOf(machines));
    expect(pools.flatMap((pool) => pool.everMade)).toHaveLength(6);

    const [sick] = three.machines;
    await rig.clouds.act('sicken', sick);
    await eventually(() => expect(idsOf(three.machines)).not.toContain(sick.id));
    await three.settles(3);
    await each(pools, (pool) => pool.delete());
  });
}
