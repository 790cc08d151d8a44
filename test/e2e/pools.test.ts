import { describe, expect, test } from 'vitest';
import { fallback } from './scenarios/fallback.ts';
import { DOOMED, lifecycle } from './scenarios/lifecycle.ts';
import { refusals } from './scenarios/refusals.ts';
import { massFailure, workloads } from './scenarios/workloads.ts';
import { eventually } from './support/cluster.ts';
import { kindCluster } from './support/kind-cluster.ts';
import { LocalCluster } from './support/local-cluster.ts';
import { NO_ELECTION, useRig } from './support/rig.ts';

// What holds on any cluster. `npm test` runs it on a local control plane, and `npm run test:kind` on kind.
const kind = kindCluster(process.env);
const rig = useRig(kind ?? new LocalCluster(), {
  values: { trustedNamespaces: ['default', DOOMED], ...(!kind && NO_ELECTION) },
});

describe.concurrent('side by side', () => {
  fallback(rig);
  workloads(rig);
  lifecycle(rig);
  refusals(rig);
});

describe('alone', () => massFailure(rig));

describe('in the end', () => {
  test('the clouds are empty, and no Secret is held', async () => {
    expect(await rig.clouds.resources()).toEqual([]);
    const finalizers = async () =>
      (await rig.view.get('/api/v1/secrets')).items.flatMap(({ metadata }) => metadata.finalizers ?? []);
    await eventually(async () => expect(await finalizers()).toEqual([]));
  });

  test("the chart's roles have allowed all that the controllers asked", () => rig.expectNoRefusal());
});
