import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { specSchema } from '../../src/api/spec.ts';
import { userDataOf } from '../../src/bootstrap/placeholders.ts';
import { poolSpec } from '../world/specs.ts';

const node = {
  labels: { tier: 'web', 'node.kubernetes.io/pool': 'a', 'node-role.kubernetes.io/worker': '', 'example.com/x': 'y' },
  taints: [
    { key: 'role', value: 'batch', effect: 'NoSchedule' },
    { key: 'spot', effect: 'NoExecute' },
  ],
};
const hetzner = { hetzner: { network: { addresses: ['172.16.0.80'] } } };

function render(data: string | Uint8Array, cloud: 'hetzner' | 'gcp' = 'hetzner', substitute = true) {
  const spec = specSchema.parse(
    poolSpec(cloud, { node, bootstrap: { substitute } }, cloud === 'hetzner' ? hetzner : {}),
  );
  return Buffer.from(userDataOf(Buffer.from(data), 'web', spec)({ name: 'web-1', ip: '172.16.0.80' }));
}

describe('placeholders', () => {
  it("are filled in the kubelet's flag form, without labels that would stop it", () => {
    const text = '((wp.pool.name)) (( wp.machine.name )) ((wp.machine.ip))\r\n((wp.node.labels)) ((wp.node.taints))';
    expect(render(text).toString()).toBe(
      'web web-1 172.16.0.80\r\nexample.com/x=y,node.kubernetes.io/pool=a,tier=web role=batch:NoSchedule,spot:NoExecute',
    );
  });

  it('leave Ignition valid', () => {
    const unit = (flags: string) => ({ ignition: { version: '3.4.0' }, contents: `kubelet \\\n "${flags}" é` });
    const filled = JSON.parse(render(JSON.stringify(unit('((wp.node.taints))'))).toString());
    expect(filled).toEqual(unit('role=batch:NoSchedule,spot:NoExecute'));
  });

  it('leave every other syntax, and any bytes, as they are', async () => {
    const others =
      '\uFEFF#cloud-config\n${IMAGE} $(hostname) $((n+1)) {print $2} %H $$ {{ a }} {% b %} ((other.name)) \\';
    expect(render(others).toString()).toBe(others);
    const surroundings = fc.property(fc.uint8Array(), (bytes) => {
      const around = (middle: string) => Buffer.concat([bytes, Buffer.from(middle), bytes]);
      expect(render(around('((wp.pool.name))'))).toEqual(around('web'));
    });
    await fc.assert(surroundings, { seed: 1, numRuns: 50 });
  });

  it('are off unless asked for', () => {
    expect(render('((wp.nothing))', 'gcp', false).toString()).toBe('((wp.nothing))');
  });

  it.each([
    ['((wp.pool.nam))', 'hetzner'],
    ['((wp.machine.name))', 'gcp'],
  ] as const)('refuse %s on %s by name', (text, cloud) => {
    expect(() => render(text, cloud)).toThrow(text);
  });
});
