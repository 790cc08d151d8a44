import { expect, test } from 'vitest';
import { CLOUDS } from '../support/clouds.ts';
import { eventually } from '../support/cluster.ts';
import type { LocalController, Replica } from '../support/local-controller.ts';
import { each } from '../support/pool.ts';
import type { Rig } from '../support/rig.ts';

/** Two replicas, and a pool on each cloud that the leader has just begun to scale from one to three. */
async function duringScaleUp(rig: Rig<LocalController>, namespace: string) {
  const controller = await rig.release(namespace, {});
  let leader: Replica | undefined;
  // On an overloaded machine, loading the SDKs can cost a replica its lease. A kubelet would start it again.
  function restartOnFailure(replica: Replica) {
    void replica.exited.then((code) => code === 1 && replica !== leader && controller.start().then(restartOnFailure));
    return replica;
  }
  restartOnFailure(controller.replicas[0]);
  const pools = CLOUDS.map((cloud) => rig.pool(`${namespace}/${namespace}-${cloud}`, cloud, { replicas: 1 }));
  await each(pools, (pool) => pool.create());
  await each(pools, (pool) => pool.settles(1));
  leader = controller.replicas.at(-1)!;
  const standby = restartOnFailure(await controller.start());
  await each(pools, (pool) => pool.edit({ replicas: 3 }));
  await eventually(() => expect(pools.flatMap((pool) => pool.machines).length).toBeGreaterThan(3));
  expect(standby.log()).not.toContain('"Leading"');

  async function growTo(replicas: number) {
    await each(pools, (pool) => pool.edit({ replicas }));
    await each(pools, (pool) => pool.settles(replicas));
    expect(pools.map((pool) => pool.everMade.length)).toEqual(pools.map(() => replicas));
  }
  return { leader, growTo, end: () => each(pools, (pool) => pool.delete()) };
}

export function failover(rig: Rig<LocalController>) {
  test('when the leader is killed during a scale-up, the standby finishes it with no duplicate', async () => {
    const { leader, growTo, end } = await duringScaleUp(rig, 'killed');
    await leader.stop('SIGKILL');
    await growTo(4);
    await end();
  });

  test('a leader that is frozen past its lease during a scale-up adds nothing when it wakes, and exits', async () => {
    const { leader, growTo, end } = await duringScaleUp(rig, 'frozen');
    process.kill(leader.pid, 'SIGSTOP');
    await growTo(4);
    process.kill(leader.pid, 'SIGCONT');
    await growTo(5);
    await eventually(() => expect(leader.running()).toBe(false));
    expect(await leader.exited).toBe(1);
    expect(leader.log()).toContain('Lost the lease');
    await end();
  });
}
