import { resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { fixturePath } from '../terraform/states.ts';
import { commandScenarios } from './migration/commands.ts';
import { hetznerUserData, makeServers, RECORDINGS, replay } from './migration/estate.ts';
import { eventually, PATIENCE_MS, userOfSandbox } from './migration/user.ts';

const user = userOfSandbox({ bootMs: 300, nodeDelayMs: 300, nodeLifecycle: false, rateLimits: false });
const stateFile = (name: string) => resolve(fixturePath(name));

interface Move {
  /** How many machines it has. */
  readonly count: number;
  /** An edit that asks for one more. */
  readonly grow: object;
  readonly machineType: string;
}

async function nodesOf(pool: string) {
  const names = user.machines(pool).map(({ nodeName }) => nodeName);
  return (await user.get('/api/v1/nodes')).items.filter(({ metadata }) => names.includes(metadata.name));
}

/** From the files that import wrote into `out`, through Observe and plan, to Manage. Returns the plans. */
async function adopt(out: string, pools: Record<string, Move>) {
  const names = Object.keys(pools);
  const each = (work: (name: string, move: Move) => unknown) =>
    Promise.all(names.map((name) => work(name, pools[name]!)));
  await each((name, { count }) =>
    eventually(async () => {
      expect(user.machines(name).map(({ state }) => state)).toEqual(Array(count).fill('running'));
      expect(await nodesOf(name)).toHaveLength(count);
    }),
  );
  const ids = names.map((name) => user.ids(name));
  const marksOnNodes = async () =>
    (await each(nodesOf)).flat().map(({ metadata, spec }) => [metadata.labels, metadata.annotations, spec]);
  const untouched = await marksOnNodes();

  await user.run(`kubectl apply -f ${out}/secrets -f ${out}/pools`);
  await each((name, { count }) => user.ready(name, { replicas: count, readyReplicas: count }, 'Observing'));
  const plans = (await user.json(`workerpool plan -f ${out}/pools`)).pools;
  expect(plans).toHaveLength(names.length);
  for (const plan of plans) expect(plan).toMatchObject({ mode: 'Observe', created: 0, replaced: [], removed: [] });
  const { items } = await user.json(`workerpool machines ${names.join(' ')}`);
  expect(items.map(({ id }) => id).sort()).toEqual(ids.flat().sort());
  for (const text of [...names, ...ids.flat().map((id) => `/${id}`)]) expect(user.cloudWrites(text)).toEqual([]);
  expect(await marksOnNodes()).toEqual(untouched);

  for (const name of names) user.edit(`${out}/pools/${name}.yaml`, { mode: 'Manage' });
  await user.run(`kubectl apply -f ${out}/pools`);
  await each((name, { count }) => user.ready(name, { replicas: count, readyReplicas: count, updatedReplicas: count }));
  expect(await user.run(`workerpool plan -f ${out} --exit-code`)).toContain('No changes.');
  expect(names.map((name) => user.ids(name))).toEqual(ids);
  return Object.fromEntries(plans.map((plan) => [plan.name, plan.changes]));
}

async function scaleAndRoll(out: string, pools: Record<string, Move>) {
  const moves = Object.entries(pools).map(([name, move]) => ({ name, ...move, adopted: user.ids(name) }));
  for (const { name, grow } of moves) user.edit(`${out}/pools/${name}.yaml`, grow);
  await user.run(`kubectl apply -f ${out}/pools`);
  for (const { name, count, adopted } of moves) {
    await user.ready(name, { readyReplicas: count + 1 });
    expect(user.ids(name)).toEqual(expect.arrayContaining(adopted));
  }

  const old = moves.flatMap(({ name }) => user.machines(name));
  for (const { name, machineType } of moves) user.edit(`${out}/pools/${name}.yaml`, { machineType });
  const { pools: plans } = await user.json(`workerpool plan -f ${out}/pools`);
  const announced = plans.flatMap(({ replaced }) => replaced.map(({ name }) => name));
  expect(announced.sort()).toEqual(old.map(({ name }) => name).sort());
  await user.run(`kubectl apply -f ${out}/pools`);
  for (const { name, count, machineType } of moves) {
    await user.ready(name, { replicas: count + 1, readyReplicas: count + 1, updatedReplicas: count + 1 });
    const userData = /value: (.*)/.exec(user.read(`${out}/secrets/${name}-bootstrap.yaml`))![1];
    expect(user.machines(name)).toMatchObject(Array(count + 1).fill({ machineType, userData }));
  }
}

/** What a recorded scale set has that no field of the spec describes. */
function unmodelled({ properties: { virtualMachineProfile: profile, resiliencyPolicy } }) {
  const interfaces = profile.networkProfile.networkInterfaceConfigurations.map(({ name, properties }) => [
    name,
    properties.ipConfigurations.map((each) => [each.name, each.properties.publicIPAddressConfiguration?.name]),
  ]);
  return { interfaces, resiliencyPolicy, budget: profile.extensionProfile?.extensionsTimeBudget };
}

const fieldsOf = (changes: { field: string }[]) => new Set(changes.map(({ field }) => field));

describe.concurrent(
  'pools that Terraform made are adopted as they are, then scaled and rolled',
  { timeout: PATIENCE_MS },
  () => {
    test('two scale sets under cluster-autoscaler', async () => {
      await replay(user, 'azure', RECORDINGS.talosAzure);
      await user.run(`workerpool import ${stateFile('talos-azure.show.json')} --out talos`);
      const move = { count: 2, grow: { clusterAutoscaler: { min: 3 } }, machineType: 'Standard_D8ads_v5' };
      const pools = { 'worker-uksouth': move, 'worker-uksouth-as': move };

      const changes = await adopt('talos', pools);
      for (const name in pools) expect(fieldsOf(changes[name])).toEqual(new Set(['owner']));
      await scaleAndRoll('talos', pools);
      for (const { url, body } of RECORDINGS.talosAzure) {
        const now = user.callCloud('azure', 'GET', url);
        expect(unmodelled(now)).toEqual(unmodelled(body));
        expect(now.tags).toMatchObject({ ...body.tags, min: '3' });
      }
    });

    test('a scale set that an autoscale setting holds at its size', async () => {
      const [scaleSet, setting] = RECORDINGS.flatcarAzure;
      await replay(user, 'azure', RECORDINGS.flatcarAzure);
      await user.run('workerpool import - --out shown', await user.run(`cat ${stateFile('typhoon-azure.show.json')}`));
      await user.run(`workerpool import ${stateFile('typhoon-azure.tfstate')} --out flatcar`);
      for (const file of ['pools/ramius-worker.yaml', 'secrets/ramius-worker-bootstrap.yaml']) {
        expect(user.read(`shown/${file}`)).toBe(user.read(`flatcar/${file}`));
      }
      const pools = { 'ramius-worker': { count: 3, grow: { replicas: 4 }, machineType: 'Standard_D4as_v5' } };

      expect((await adopt('flatcar', pools))['ramius-worker']).toEqual([
        { field: 'owner', to: expect.stringContaining('/default/ramius-worker') },
        { field: 'overprovision', from: 'true', to: 'false' },
        { field: expect.stringContaining('ramius-maintain-desired'), from: 'enabled', to: 'disabled' },
      ]);
      expect(user.callCloud('azure', 'GET', setting.url).properties).toEqual({
        ...setting.body.properties,
        enabled: false,
      });
      await eventually(async () => {
        const events = JSON.stringify(await user.get('/api/v1/namespaces/default/events'));
        expect(events).toContain(
          'Disabled the autoscale setting ramius-maintain-desired. Turned overprovisioning off.',
        );
      });
      await scaleAndRoll('flatcar', pools);
      expect(unmodelled(user.callCloud('azure', 'GET', scaleSet.url))).toEqual(unmodelled(scaleSet.body));
    });

    test('a regular and an empty spot instance group', async () => {
      await replay(user, 'gcp', RECORDINGS.talosGcp);
      await user.run(`workerpool import ${stateFile('talos-gcp.show.json')} --out gcp`);
      const move = (count: number) => ({
        count,
        grow: { clusterAutoscaler: { min: count + 1 } },
        machineType: 'e2-standard-4',
      });
      const pools = { 'malta-worker-europe-north1-a-mig': move(2), 'malta-worker-as-europe-north1-a-mig': move(0) };

      const changes = await adopt('gcp', pools);
      for (const name in pools) expect(fieldsOf(changes[name])).toEqual(new Set(['owner']));
      await scaleAndRoll('gcp', pools);
      for (const { url, body } of RECORDINGS.talosGcp.filter((each) => each.body.versions)) {
        const group = user.callCloud('gcp', 'GET', url.replace(/\?.*/, `/${body.name}`));
        const template = user.callCloud('gcp', 'GET', new URL(group.versions[0].instanceTemplate).pathname);
        expect(group.description).toContain(body.description);
        expect(group.updatePolicy.minimalAction).toBe(body.updatePolicy.minimalAction);
        expect(template.properties.disks[0].initializeParams.labels).toMatchObject({ label: 'malta-worker' });
      }
    });

    test('Hetzner servers of mixed types, whose state holds only a hash of their bootstrap data', async () => {
      user.write('hetzner.json', JSON.stringify(await makeServers(user)));
      for (const location of ['fsn1', 'nbg1']) user.write(`${location}.yaml`, hetznerUserData(location));
      await user.run('workerpool import hetzner.json --out hetzner --bootstrap fsn1.yaml --bootstrap nbg1.yaml');
      const move = (count: number, addresses: string) => ({
        count,
        grow: { replicas: count + 1, hetzner: { network: { addresses: [addresses] } } },
        machineType: 'cax31',
      });
      const pools = {
        'worker-fsn1': move(3, '172.16.0.80-172.16.0.89'),
        'worker-nbg1': move(1, '172.16.0.90-172.16.0.99'),
      };

      const changes = await adopt('hetzner', pools);
      expect(fieldsOf(changes['worker-nbg1'])).toEqual(new Set(['owner']));
      expect(fieldsOf(changes['worker-fsn1'])).toEqual(new Set(['owner', 'machineType', 'hetzner.image']));
      for (const { id, name } of user.machines('worker-fsn1')) {
        expect(user.callCloud('hetzner', 'GET', `/v1/servers/${id}`).server.labels).toMatchObject({ 'only-on': name });
      }
      await scaleAndRoll('hetzner', pools);
    });
  },
);

describe.concurrent('the commands', { timeout: PATIENCE_MS }, () => commandScenarios(user));
