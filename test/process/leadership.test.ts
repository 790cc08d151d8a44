import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { createKubeApi } from '../../src/kube/client.ts';
import { parseInlineKubeconfig } from '../../src/kube/kubeconfig.ts';
import { systemClock } from '../../src/model/clock.ts';
import { type ControlPlane, kubeconfigText, startControlPlane } from '../../src/sandbox/control-plane.ts';
import { tlsServer } from '../kube/tls-server.ts';

const dir = mkdtempSync(join(tmpdir(), 'leadership-'));
let plane: ControlPlane;

vi.setConfig({ testTimeout: 120_000, hookTimeout: 120_000 });
beforeAll(async () => {
  plane = await startControlPlane({ dir });
});
afterAll(async () => {
  await plane?.stop();
  rmSync(dir, { recursive: true });
});

const until = <T>(check: () => T) => vi.waitUntil(check, 60_000);

/** Real processes that share a lease, and the process id of each write that reaches their target, in order. */
async function replicas(lease: string) {
  const target = { writers: [] as number[], answering: Promise.resolve() };
  const { url, ca } = await tlsServer(async (request, response) => {
    target.writers.push(Number(request.url?.slice(1)));
    await target.answering;
    response.end('{}');
  });

  async function start(...args: string[]) {
    const env = { KUBECONFIG: plane.kubeconfig, TARGET: kubeconfigText({ server: url, ca, token: 'token' }) };
    const child = spawn(process.execPath, ['test/process/eager-writer.ts', '--lease-name', lease, ...args], { env });
    onTestFinished(() => void child.kill('SIGKILL'));
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
    const exit = once(child, 'close').then(([code]) => code);
    const lines = () =>
      output
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line));
    const logged = (msg: string) => until(() => lines().find((line) => line.msg === msg));
    const wrote = () => until(() => target.writers.includes(child.pid!));
    const probes: string = (await logged('Serving probes and metrics')).url;
    return { child, exit, lines, logged, wrote, probes };
  }

  async function pair() {
    const leader = await start();
    await leader.wrote();
    const standby = await start();
    await standby.logged('Standing by');
    return { leader, standby };
  }
  const turns = () => target.writers.filter((pid, index) => pid !== target.writers[index - 1]);
  return { target, start, pair, turns };
}

test('on SIGTERM the leader waits for its last write, then hands over', async () => {
  const { target, pair, turns } = await replicas('handover');
  const { leader, standby } = await pair();
  expect(await leader.logged('Leading')).toMatchObject({
    level: 'info',
    clusterID: expect.stringMatching(/^[-0-9a-f]{36}$/),
    trustedNamespaces: 'default',
  });
  expect((await fetch(`${standby.probes}/readyz`)).status).toBe(200);

  const answer = Promise.withResolvers<void>();
  target.answering = answer.promise;
  leader.child.kill('SIGTERM');
  await delay(3000);
  expect(turns()).toEqual([leader.child.pid]);
  answer.resolve();
  expect(await leader.exit).toBe(0);

  const api = createKubeApi(parseInlineKubeconfig(kubeconfigText(plane)), systemClock);
  onTestFinished(() => api.close());
  const lease = await api.request({
    method: 'GET',
    path: '/apis/coordination.k8s.io/v1/namespaces/default/leases/handover',
  });
  expect(lease).not.toMatchObject({ spec: { holderIdentity: (await standby.logged('Standing by')).leader } });
  await standby.wrote();
  expect(turns()).toEqual([leader.child.pid, standby.child.pid]);
});

test('a leader that is frozen past its lease sends nothing when it resumes, and exits', async () => {
  const { pair, turns } = await replicas('frozen');
  const { leader, standby } = await pair();
  leader.child.kill('SIGSTOP');
  await standby.wrote();
  leader.child.kill('SIGCONT');
  expect(await leader.exit).toBe(1);
  await leader.logged('Lost the lease; exiting');
  expect(turns()).toEqual([leader.child.pid, standby.child.pid]);
});

test('a standby stops without ever writing, and a replica without election does not wait', async () => {
  const { pair, start, target } = await replicas('standby');
  const { standby } = await pair();
  standby.child.kill('SIGINT');
  expect(await standby.exit).toBe(0);
  expect(target.writers).not.toContain(standby.child.pid);
  await (await start('--leader-elect=false')).wrote();
});

test("a crash is logged without the error's properties", async () => {
  const replica = await (await replicas('crash')).start();
  await replica.wrote();
  replica.child.kill('SIGUSR2');
  expect(await replica.exit).toBe(1);
  expect(replica.lines().at(-1)).toMatchObject({ level: 'error', msg: 'Crashed', error: 'a bug' });
  expect(JSON.stringify(replica.lines())).not.toContain('MARKER');
});
