import { describe, expect, it } from 'vitest';
import { imported, shown } from './states.ts';

const workers = (edit) =>
  shown('hetzner', (resources) =>
    edit(
      resources.filter(({ name }) => name === 'worker'),
      resources,
    ),
  );
const file = (text, pool?) => ({ path: 'worker.yaml', bytes: Buffer.from(text), pool });

/** A state of servers, each given as its module, its resource and its name. Their ids count from 1. */
function inModules(...servers: [string, string, string][]) {
  const state = shown('hetzner');
  const model = state.values.root_module.resources.find(({ name }) => name === 'worker');
  const child_modules = servers.map(([module, resource, name], index) => ({
    address: `module.${module}`,
    resources: [
      {
        mode: 'managed',
        type: 'hcloud_server',
        name: resource,
        index,
        values: { ...model.values, id: String(index + 1), name, labels: {} },
      },
    ],
  }));
  state.values.root_module = { child_modules };
  return state;
}
const serversByPrefix = (state) =>
  Object.fromEntries(
    Object.values(imported(state).specs).map(({ hetzner }) => [hetzner.namePrefix, hetzner.serverIDs]),
  );

describe('importing Hetzner servers', () => {
  it("makes one pool of each location's workers, modelled on the newest", () => {
    const { specs, forgotten, report } = imported(shown('hetzner'));
    expect(Object.keys(specs)).toEqual(['worker-fsn1', 'worker-nbg1']);
    expect(specs['worker-fsn1']).toMatchObject({
      replicas: 3,
      machineType: 'cax21',
      tags: { environment: 'dev', label: 'worker' },
    });
    expect(specs['worker-fsn1'].hetzner).toEqual({
      location: 'fsn1',
      namePrefix: 'worker-fsn1',
      image: { id: 4002 },
      sshKeys: [3001],
      firewalls: [2001],
      network: { name: 1001, addresses: ['172.16.0.80-172.16.0.81', '172.16.0.83'] },
      publicIPv4: true,
      publicIPv6: true,
      serverIDs: [50000021, 50000022, 50000024],
    });
    expect(forgotten).toEqual(['hcloud_server.worker']);
    expect(report).toContain('differ in server_type, image; all are kept, and new ones will be like worker-fsn1-4');
  });

  it('leaves out the control plane and servers of unknown purpose, unless they are named', () => {
    const { report } = imported(shown('hetzner'));
    expect(report).toMatch(/controlplane.*looks like part of a control plane/);
    expect(report).toMatch(/bastion.*nothing says that it is a worker/);
    const { specs } = imported(shown('hetzner'), { include: ['hcloud_server.bastion'] });
    expect(specs.bastion.hetzner).toMatchObject({ image: { name: 'debian-12' }, serverIDs: [50000011] });
    expect(() => imported(shown('hetzner'), { include: ['hcloud_server.bast'] })).toThrow('names no scale set');
  });

  it.each([
    { name: 'cp-1' },
    { name: 'k3s-master1' },
    { name: 'k3s-server-1' },
    { name: 'rke2server1' },
    { labels: { role: 'server' } },
    { labels: { role: 'control-plane' } },
    { labels: { 'node-role.kubernetes.io/control-plane': '' } },
    { labels: { 'hcloud/node-group': 'worker-fsn1' } },
  ])('neither takes nor forgets a server with %j that is declared beside workers', (values) => {
    const { specs, forgotten, report } = imported(workers(([first]) => Object.assign(first.values, values)));
    expect(Object.values(specs).flatMap(({ hetzner }) => hetzner.serverIDs)).toEqual([50000022, 50000024, 50000031]);
    expect(forgotten).toEqual([]);
    expect(report).toContain(`terraform state rm 'hcloud_server.worker["worker-fsn1-2"]' `);
  });

  it.each(['node', 'pool', 'nodepool'])('does not take the word %s to mean a worker', (word) => {
    const state = workers(([first]) => {
      Object.assign(first, { name: word, address: `hcloud_server.${word}`, index: undefined });
      Object.assign(first.values, { name: `${word}-1`, labels: {} });
    });
    expect(Object.keys(imported(state).specs)).toEqual(['worker-fsn1', 'worker-nbg1']);
    expect(imported(state, { include: [`hcloud_server.${word}`] }).specs).toHaveProperty(word);
  });

  it('takes agents whose resource is called server', () => {
    const state = inModules(['agents', 'server', 'k3s-agent-1'], ['agents', 'server', 'k3s-observer-1']);
    expect(serversByPrefix(state)).toEqual({ 'k3s-agent': [1], 'k3s-observer': [2] });
  });

  it('makes a pool of each resource whose servers have no number', () => {
    const state = inModules(['web', 'worker', 'ant'], ['web', 'worker', 'bee'], ['batch', 'worker', 'cat']);
    expect(serversByPrefix(state)).toEqual({ 'web-worker': [1, 2], 'batch-worker': [3] });
  });

  it('gives no two pools the same prefix, and a numbered series keeps its own', () => {
    const state = inModules(['a', 'worker', 'ant'], ['b', 'worker', 'bee'], ['c', 'worker', 'a-worker-1']);
    expect(serversByPrefix(state)).toEqual({ 'a-worker-2': [1], 'b-worker': [2], 'a-worker': [3] });
  });

  it('does not depend on the order of labels', () => {
    const reordered = workers((all) => (all[2].values.labels = { label: 'worker', environment: 'dev' }));
    expect(imported(reordered)).toEqual(imported(shown('hetzner')));
  });

  it('gives each location its own prefix when one series spans several', () => {
    const state = workers((all) => all.forEach(({ values }, index) => (values.name = `node${index}`)));
    expect(Object.values(imported(state).specs).map(({ hetzner }) => hetzner.namePrefix)).toEqual([
      'node-fsn1',
      'node-nbg1',
    ]);
  });

  it('forgets separate network attachments, which Terraform would otherwise detach, and names other dependents', () => {
    const state = workers((all, resources) => {
      all[3].values.network = [];
      const attached = { mode: 'managed', name: 'worker', depends_on: ['hcloud_server.worker'] };
      const values = { server_id: 50000031, subnet_id: '1002-10.0.0.0/24', ip: '10.0.0.7' };
      resources.push({ ...attached, type: 'hcloud_server_network', values }, { ...attached, type: 'hcloud_rdns' });
    });
    const { specs, forgotten, report } = imported(state);
    expect(specs['worker-nbg1'].hetzner.network).toEqual({ name: 1002, addresses: ['10.0.0.7'] });
    expect(forgotten).toEqual(['hcloud_server.worker', 'hcloud_server_network.worker']);
    expect(report).toContain('will not follow new machines: hcloud_rdns.worker');
  });
});

describe('bootstrap data that state holds only as a hash', () => {
  const secretsFrom = (...bootstrap) => imported(shown('hetzner'), { bootstrap }).secrets;

  it('writes no Secret without a file, and says how to give one', () => {
    const { secrets, report } = imported(shown('hetzner'));
    expect(secrets).toEqual({});
    expect(report).toContain('--bootstrap worker-fsn1=FILE');
  });

  it('gives each file to the pools that it matches', () => {
    expect(secretsFrom(file('location: nbg1\n'), file('location: fsn1\n', 'worker-fsn1'))).toEqual({
      'worker-fsn1-bootstrap': 'location: fsn1\n',
      'worker-nbg1-bootstrap': 'location: nbg1\n',
    });
  });

  it.each([
    [
      file('location: nbg1\n', 'worker-fsn1'),
      'does not match the hash of the bootstrap data of worker-fsn1: render it',
    ],
    [file('location: fsn1'), 'add a final newline'],
    [file('location: fsn1\n\n'), 'remove its final newline'],
    [file('\uFEFFlocation: fsn1\r\n'), 'LF line ends'],
    [file('a', 'worker'), 'there is no pool worker; use --bootstrap POOL=FILE with one of worker-fsn1, worker-nbg1'],
    [file(''), 'is empty'],
  ])('refuses a wrong file (%#)', (given, message) => {
    expect(() => secretsFrom(given)).toThrow(message);
  });

  it('takes a file unchecked only for a named pool whose state has no hash', () => {
    const state = workers((all) => (all[3].values.user_data = null));
    expect(imported(state, { bootstrap: [file('a', 'worker-nbg1')] }).secrets).toEqual({
      'worker-nbg1-bootstrap': 'a',
    });
    expect(() => imported(state, { bootstrap: [file('a')] })).toThrow('does not match');
  });
});
