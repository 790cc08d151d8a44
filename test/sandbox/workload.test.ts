import { rmSync } from 'node:fs';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { startControlPlane } from '../../src/sandbox/control-plane.ts';
import { startSandbox } from '../../src/sandbox/sandbox.ts';
import { eventually, processesNaming, scratch, userOf } from './support.ts';

const dir = scratch();
afterAll(() => rmSync(dir, { recursive: true, force: true }));

test("a machine's bootstrap data decides which of two clusters it joins", { timeout: 180_000 }, async () => {
  const sandbox = await startSandbox({ dir, controller: false, kubeControllers: false, workloadCluster: true });
  onTestFinished(sandbox.stop);
  const user = userOf(sandbox.env);
  const secret = async (name) => atob((await user.get('secret', name)).data.value);
  await user.createServer('here', { user_data: await secret('bootstrap') });
  await user.createServer('there', { user_data: await secret('workload-bootstrap') });

  const nodesOf = ({ kubeconfig }) => user.kubectl('get', 'nodes', '-o', 'name', '--kubeconfig', kubeconfig);
  await eventually(() => nodesOf(sandbox.workload)).toBe('node/there');
  await eventually(() => nodesOf(sandbox.controlPlane)).toBe('node/here');
  expect(await secret('workload-kubeconfig')).toContain(sandbox.workload.server);

  await sandbox.stop();
  expect(processesNaming(dir)).toEqual([]);
});

test('a missing program is named', async () => {
  vi.stubEnv('PATH', dir);
  onTestFinished(() => void vi.unstubAllEnvs());
  await expect(startControlPlane({ dir })).rejects.toThrow('cannot start etcd');
});
