import { renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { eventually, userOfSandbox } from '../e2e/migration/user.ts';
import { installTofu, openTofu } from './tofu.ts';

const PATIENCE_MS = 900_000;
const POOLS = ['batch-workers', 'shop-workers'];
const AZURE = '/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/shop/providers';

beforeAll(installTofu, PATIENCE_MS);
const user = userOfSandbox({ kubeControllers: false });

/** What the configuration sets and no field of a pool describes. */
function unmodelled() {
  const set = `${AZURE}/Microsoft.Compute/virtualMachineScaleSets/shop-workers?api-version=2024-11-01`;
  const profile = user.callCloud('azure', 'GET', set).properties.virtualMachineProfile;
  const zone = '/compute/v1/projects/shop-project/zones/europe-west4-a';
  const group = user.callCloud('gcp', 'GET', `${zone}/instanceGroupManagers/batch-workers`);
  const template = user.callCloud('gcp', 'GET', new URL(group.versions[0].instanceTemplate).pathname);
  return [
    profile.networkProfile.networkInterfaceConfigurations[0].name,
    profile.extensionProfile.extensions[0].properties.settings.port,
    profile.storageProfile.dataDisks[0].diskSizeGB,
    group.namedPorts[0].port,
    template.properties.disks[1].deviceName,
  ];
}

test(
  'pools that OpenTofu applied are adopted and forgotten with none of their machines lost',
  { timeout: PATIENCE_MS },
  async () => {
    const tofu = await openTofu(user);
    const actions = async (file: string) => {
      await tofu(`plan -out=${file}`);
      const { resource_changes: changes } = JSON.parse(await tofu(`show -json ${file}`));
      return changes.flatMap(({ change }) => change.actions).filter((action) => action !== 'no-op');
    };
    const allReady = (count: number, reason?: string) =>
      Promise.all(POOLS.map((pool) => user.ready(pool, { readyReplicas: count, updatedReplicas: count }, reason)));
    const apply = (spec: object) => {
      for (const pool of POOLS) user.edit(`migration/pools/${pool}.yaml`, spec);
      return user.run('kubectl apply -f migration/secrets -f migration/pools');
    };

    await tofu('init');
    expect(await tofu('apply -auto-approve')).toContain('5 added, 0 changed, 0 destroyed');
    // The providers find in the simulated clouds just what they put there.
    expect(await tofu('plan')).toContain('No changes.');
    await eventually(() => expect(POOLS.map((pool) => user.ids(pool).length)).toEqual([2, 2]));
    const ids = POOLS.map((pool) => user.ids(pool));

    await user.run('workerpool import - --out migration', await tofu('show -json'));
    await user.run('workerpool import infra/terraform.tfstate --out raw');
    for (const pool of POOLS)
      expect(user.read(`raw/pools/${pool}.yaml`)).toBe(user.read(`migration/pools/${pool}.yaml`));
    const writes = user.cloudWrites().length;
    await apply({});
    await allReady(2, 'Observing');
    const { pools } = await user.json('workerpool plan -f migration/pools');
    expect(pools.map(({ changes }) => changes.map(({ field }) => field))).toEqual([
      // The template names an image family, which adoption pins.
      ['gcp.image', 'owner'],
      ['owner', 'overprovision', expect.stringContaining('shop-fixed')],
    ]);
    expect(user.cloudWrites()).toHaveLength(writes);

    await apply({ mode: 'Manage' });
    await allReady(2);
    const setting = `${AZURE}/Microsoft.Insights/autoscaleSettings/shop-fixed?api-version=2022-10-01`;
    expect(user.callCloud('azure', 'GET', setting).properties.enabled).toBe(false);

    rmSync(join(user.dir, 'infra/workers.tf'));
    expect(await actions('without.plan')).toEqual(Array(4).fill('delete'));
    renameSync(join(user.dir, 'migration/removed.tf'), join(user.dir, 'infra/removed.tf'));
    expect(await actions('with.plan')).toEqual(Array(4).fill('forget'));
    const [resources, adoption] = [user.sandbox.clouds.resources(), user.cloudWrites().length];
    expect(await tofu('apply with.plan')).toContain('0 added, 0 changed, 0 destroyed');
    expect(await tofu('state list')).toBe('terraform_data.network\n');
    expect(user.cloudWrites()).toHaveLength(adoption);
    expect(user.sandbox.clouds.resources()).toEqual(resources);
    expect(POOLS.map((pool) => user.ids(pool))).toEqual(ids);

    user.edit('migration/pools/shop-workers.yaml', { machineType: 'Standard_D4s_v5' });
    user.edit('migration/pools/batch-workers.yaml', { machineType: 'e2-standard-4' });
    await apply({ replicas: 3 });
    await allReady(3);
    expect(POOLS.flatMap((pool) => user.ids(pool)).filter((id) => ids.flat().includes(id))).toEqual([]);
    expect(unmodelled()).toEqual(['front', 10250, 100, 30080, 'scratch']);
  },
);
