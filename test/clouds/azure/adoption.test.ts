import { describe, expect, it } from 'vitest';
import { BOTH_WAYS, example, idsOf, PROVIDERS, recorded, running, SET, SPEC, withAzure, world } from './world.ts';

/** A pool that Terraform made, and the spec that describes it. */
async function fromTerraform(options = {}, change = (_body) => {}) {
  const [set, setting] = recorded('flatcar');
  const spec = { ...example('flatcar-azure-spot'), adopt: true, deletionPolicy: 'Orphan' };
  const [key] = set.body.properties.virtualMachineProfile.osProfile.linuxConfiguration.ssh.publicKeys;
  Object.assign(spec.azure, { scaleSet: 'ramius-worker', terminationNotice: true, location: 'CentralUS' });
  spec.azure.admin.sshPublicKey = `${key.keyData}\n`;
  spec.azure.network.subnetID = spec.azure.network.subnetID.toLowerCase();
  const made = world(spec, options);
  change(set.body);
  expect([made.arm('PUT', set.url, set.body).status, made.arm('PUT', setting.url, setting.body).status]).toEqual([
    201, 201,
  ]);
  await made.clock.advance(5000);
  return { ...made, setURL: set.url, settingURL: setting.url, ids: idsOf(made.machines()) };
}

const nicOf = (set) => set.properties.virtualMachineProfile.networkProfile.networkInterfaceConfigurations[0];

describe.each(BOTH_WAYS)('adoption, %s', (_, options) => {
  it('shows only real differences, and the autoscale setting by name, without writing', async () => {
    const { pool, harness } = await fromTerraform(options);
    expect(await pool.read()).toMatchObject({
      ownership: 'unmarked',
      unmanageable: undefined,
      rivals: [{ name: 'autoscale setting ramius-maintain-desired', yieldsToAdoption: true }],
    });
    expect(pool.driver.changes(await pool.blueprint()).map(({ field }) => field)).toEqual(['owner', 'overprovision']);
    pool.edit({ machineType: 'Standard_D4as_v5' });
    const resize = { field: 'machineType', from: 'Standard_D2as_v5', to: 'Standard_D4as_v5' };
    expect(pool.driver.changes(await pool.blueprint())).toContainEqual(resize);
    expect(harness.writes).toEqual([]);
  });

  it('keeps every machine, and switches off the autoscale setting and overprovisioning', async () => {
    const { pool, machines, clock, ids } = await fromTerraform(options);
    await pool.read();
    expect(await pool.driver.applyModel(await pool.blueprint())).toEqual([
      'Disabled the autoscale setting ramius-maintain-desired.',
      'Turned overprovisioning off.',
    ]);
    expect((await pool.settle(3)).rivals).toEqual([]);
    expect(idsOf(machines())).toEqual(ids);
    await pool.settle(5);
    await clock.advance(120_000);
    expect(machines()).toHaveLength(5);
  });

  it('gets there when every reply is lost', async () => {
    const { pool, harness, machines, arm, settingURL, ids } = await fromTerraform(options);
    harness.setFaults({ kind: 'loseReply' });
    expect((await pool.settle(3)).ownership).toBe('ours');
    expect(arm('GET', settingURL).body.properties.enabled).toBe(false);
    expect(idsOf(machines())).toEqual(ids);
  });

  it('keeps what the spec does not model through every write', async () => {
    const extras = {
      extensionProfile: { extensions: [{ name: 'health', properties: { type: 'ApplicationHealthLinux' } }] },
      securityProfile: { encryptionAtHost: true },
    };
    const disks = [{ lun: 0, createOption: 'Empty', diskSizeGB: 8 }];
    const { pool, arm, setURL, ids } = await fromTerraform(options, (body) => {
      Object.assign(body, { tags: { Cost: 'centre' }, identity: { type: 'SystemAssigned' } });
      Object.assign(body.properties.virtualMachineProfile, extras).storageProfile.dataDisks = disks;
      nicOf(body).properties.enableIPForwarding = true;
    });
    const nic = nicOf(arm('GET', setURL).body);
    await pool.settle(4);
    pool.edit({ machineType: 'Standard_D4as_v5', tags: { team: 'a' } }, 'v1-second');
    await pool.settle(4, [ids[0]!]);
    await pool.release();
    const { body } = arm('GET', setURL);
    expect(body.tags).toEqual({ Cost: 'centre', team: 'a' });
    expect(body.identity).toEqual({ type: 'SystemAssigned' });
    expect(body.properties.virtualMachineProfile).toMatchObject({ ...extras, storageProfile: { dataDisks: disks } });
    expect(nicOf(body)).toEqual(nic);
  });
});

describe('a scale set that cannot be managed safely', () => {
  it.each([
    [{ orchestrationMode: 'Flexible' }, 'Flexible'],
    [{ upgradePolicy: { mode: 'Rolling' } }, 'Rolling'],
    [{ upgradePolicy: { mode: 'Automatic' } }, 'Automatic'],
    [
      { upgradePolicy: { mode: 'Manual', automaticOSUpgradePolicy: { enableAutomaticOSUpgrade: true } } },
      'OS upgrades',
    ],
    [{ automaticRepairsPolicy: { enabled: true } }, 'repairs'],
  ])('is refused for %o', async (properties, words) => {
    const { pool, harness } = await fromTerraform({}, (body) => Object.assign(body.properties, properties));
    expect((await pool.read()).unmanageable).toContain(words);
    await expect(pool.driver.applyModel(await pool.blueprint())).rejects.toMatchObject({ kind: 'invalid' });
    expect(harness.writes).toEqual([]);
  });

  it('is not taken without adopt', async () => {
    const { pool, harness } = await fromTerraform();
    pool.edit({ adopt: false });
    await pool.read();
    await expect(pool.driver.applyModel(await pool.blueprint())).rejects.toMatchObject({ kind: 'conflict' });
    expect(harness.writes).toEqual([]);
  });

  it('keeps its autoscale setting when it has no room for the marks', async () => {
    const tags = Object.fromEntries(Array.from({ length: 48 }, (_, index) => [`tag${index}`, 'x']));
    const { pool, harness } = await fromTerraform({}, (body) => (body.tags = tags));
    await pool.read();
    await expect(pool.driver.applyModel(await pool.blueprint())).rejects.toThrow('Azure allows 50');
    expect(harness.writes).toEqual([]);
  });

  it('is refused when the spec differs in a field that Azure cannot change', async () => {
    const { pool } = await fromTerraform();
    pool.edit({ spot: false });
    expect((await pool.read()).unmanageable).toContain('spot is true, not false');
  });
});

describe('other writers', () => {
  it("names cluster-autoscaler on Terraform's Talos pool, unless the spec hands it the count", async () => {
    const [, set] = recorded('talos');
    const spec = example('talos-azure');
    Object.assign(spec.azure, { scaleSet: 'worker-uksouth', singlePlacementGroup: true });
    spec.azure.admin.sshPublicKey =
      set.body.properties.virtualMachineProfile.osProfile.linuxConfiguration.ssh.publicKeys[0].keyData;
    const { pool, arm } = world(spec);
    arm('PUT', set.url, set.body);
    expect((await pool.read()).rivals).toEqual([
      { name: expect.stringContaining('cluster-autoscaler'), yieldsToAdoption: false },
    ]);
    pool.edit({ replicas: undefined, clusterAutoscaler: { min: 2, max: 3, clusterName: 'demo-uksouth' } });
    expect((await pool.read()).rivals).toEqual([]);
    expect(pool.driver.changes(await pool.blueprint()).map(({ field }) => field)).toEqual(['owner']);
  });

  it('reports an autoscale setting that returns after adoption, and leaves it on', async () => {
    const { pool, arm, clock, settingURL } = await fromTerraform();
    await pool.settle(3);
    arm('PUT', settingURL, recorded('flatcar')[1].body);
    await clock.advance(61_000);
    expect((await pool.read()).rivals).toMatchObject([{ yieldsToAdoption: false }]);
    await pool.driver.applyModel({ ...(await pool.blueprint()), model: 'v1-second' });
    expect(arm('GET', settingURL).body.properties.enabled).toBe(true);
  });

  it.each([403, 503])('carries on when the list of autoscale settings answers %i', async (status) => {
    const { pool, tamper, harness } = world();
    tamper(/autoscalesettings$/, () => ({ status, body: { error: { code: 'No', message: 'No.' } } }));
    await pool.settle(2);
    expect(harness.calls.filter((call) => call.status === status)).toHaveLength(1);
  });

  it('drops the tags and links that the spec drops, and keeps those that others added', async () => {
    const [ours, theirs] = ['ours', 'theirs'].map(
      (name) => `${PROVIDERS}/Microsoft.Network/loadBalancers/lb/backendAddressPools/${name}`,
    );
    const securityGroupID = `${PROVIDERS}/Microsoft.Network/networkSecurityGroups/common`;
    const network = { ...SPEC.azure.network, securityGroupID, ipv6: 'Public', backendPoolIDs: { ipv4: [ours] } };
    const identityIDs = [`${PROVIDERS}/Microsoft.ManagedIdentity/userAssignedIdentities/kubelet`];
    const { pool, arm, harness } = await running(1, { ...withAzure({ network, identityIDs }), tags: { team: 'a' } });
    const live = arm('GET', SET).body;
    nicOf(live).properties.ipConfigurations[0].properties.loadBalancerBackendAddressPools.push({ id: theirs });
    arm('PUT', SET, { ...live, tags: { ...live.tags, policy: 'x' } });
    await pool.settle(1);
    expect(harness.writes).toHaveLength(2);

    pool.edit({ ...SPEC, tags: undefined }, 'v1-second');
    await pool.settle(1);
    const { body } = arm('GET', SET);
    expect(Object.keys(body.tags).filter((name) => !name.startsWith('workerpool.dev_'))).toEqual(['policy']);
    expect(body).not.toHaveProperty('identity');
    expect(nicOf(body).properties).not.toHaveProperty('networkSecurityGroup');
    expect(nicOf(body).properties.ipConfigurations).toMatchObject([
      { properties: { loadBalancerBackendAddressPools: [{ id: theirs }] } },
    ]);
  });
});
