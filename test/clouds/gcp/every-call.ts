import { PROJECT, setUp } from './world.ts';

/** Takes a pool through every call that the driver can make. */
export async function everyCall(spec: object) {
  const { harness, pool, simulated, ids } = setUp({ ...spec, adopt: true, deletionPolicy: 'Delete' });
  await pool.settle(2);
  simulated.vanish(ids()[0]!);
  harness.setFaults({ kind: 'stockout' });
  await pool.repeat(() => pool.pass(2), 5000);
  harness.setFaults();
  const gcp = {
    ...pool.target.spec.gcp!,
    healthCheck: undefined,
    image: `${PROJECT}/global/images/one`,
    serviceAccount: { email: 'default' },
  };
  pool.edit(
    {
      replicas: undefined,
      clusterAutoscaler: { min: 0, max: 3 },
      gcp: { ...gcp, network: { ...gcp.network, externalIP: true } },
    },
    'v1-second',
  );
  await pool.settle(2, ids());
  await pool.release();
  await pool.settle(2);
  await pool.destroy();
  return harness.calls.filter(({ kind }) => kind !== 'token');
}
