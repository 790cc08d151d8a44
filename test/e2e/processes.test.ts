import { beforeAll, describe, test } from 'vitest';
import { chaos } from './scenarios/chaos.ts';
import { failover } from './scenarios/failover.ts';
import { badSecrets, identity, MARKER, watchForLeaks } from './scenarios/secrets.ts';
import { twoClusters } from './scenarios/two-clusters.ts';
import { LocalCluster } from './support/local-cluster.ts';
import { NO_ELECTION, useRig } from './support/rig.ts';

// What needs a hand on the processes themselves, or a second cluster on loopback.
const cluster = new LocalCluster();
const rig = useRig(cluster, { values: NO_ELECTION, sandboxArgs: ['--workload-cluster'] });
const planted: string[] = [];
const expectNoLeak = watchForLeaks(rig, planted);

beforeAll(async () => {
  for (const name of ['bootstrap', 'workload-bootstrap']) {
    const { value } = await rig.secret('default', name);
    await rig.putSecret('default', name, { value: `${value}token: ${MARKER}\n` });
  }
});

describe.concurrent('side by side', () => {
  failover(rig);
  twoClusters(rig, planted);
  identity(rig);
  badSecrets(rig, planted);
});

// An API server that has just restarted refuses everybody for a moment, so this cannot come last.
test("the chart's roles have allowed all that the controllers asked", () => rig.expectNoRefusal());

describe('alone', () => chaos(rig, cluster));

describe('in the end', () => {
  test('no Secret or token has reached a log, an Event, a status or a metric', expectNoLeak);
});
