import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import type { KubeApi } from '../../src/kube/api.ts';
import { createKubeApi } from '../../src/kube/client.ts';
import { EventRecorder } from '../../src/kube/events.ts';
import { Informer } from '../../src/kube/informer.ts';
import { parseInlineKubeconfig } from '../../src/kube/kubeconfig.ts';
import { systemClock as clock } from '../../src/model/clock.ts';
import { silentLog as log } from '../../src/model/log.ts';
import { type ControlPlane, startControlPlane } from '../../src/sandbox/control-plane.ts';

const SECRETS = '/api/v1/namespaces/default/secrets';
const dir = mkdtempSync(join(tmpdir(), 'kube-'));
let plane: ControlPlane;
let api: KubeApi;

beforeAll(async () => {
  plane = await startControlPlane({ dir });
  api = createKubeApi(parseInlineKubeconfig(readFileSync(plane.kubeconfig, 'utf8')), clock);
}, 120_000);

afterAll(async () => {
  api?.close();
  await plane?.stop();
  rmSync(dir, { recursive: true });
});

const create = (name: string) =>
  api.request({ method: 'POST', path: SECRETS, body: { metadata: { name }, stringData: { token: 'x' } } });

test('Events are accepted and their repeats counted', async () => {
  const recorder = new EventRecorder(api, clock, log);
  const pool = { apiVersion: 'workerpool.dev/v1alpha1', kind: 'WorkerPool', namespace: 'default', name: 'a', uid: '1' };
  for (let i = 0; i < 3; i++) {
    recorder.record(pool, 'Warning', 'Quota', 'full');
    await recorder.flush();
  }
  const query = { fieldSelector: 'involvedObject.uid=1' };
  expect(await api.request({ method: 'GET', path: '/api/v1/namespaces/default/events', query })).toMatchObject({
    items: [{ involvedObject: pool, type: 'Warning', reason: 'Quota', message: 'full', count: 3 }],
  });
});

test('one object can be read and patched by its metadata alone', async () => {
  await create('single');
  for (const call of [{ method: 'GET' }, { method: 'PATCH', body: { metadata: { labels: { a: 'b' } } } }] as const) {
    const reply = await api.request({ ...call, path: `${SECRETS}/single`, metadataOnly: true });
    expect(Object.keys(reply as object).sort()).toEqual(['apiVersion', 'kind', 'metadata']);
  }
  await api.request({ method: 'DELETE', path: `${SECRETS}/single` });
});

test('an informer pages through metadata, follows changes, and outlives the API server', async () => {
  await Promise.all(Array.from({ length: 260 }, (_, i) => create(`s${i}`)));
  const parse = (raw: unknown) =>
    Object.keys(raw as object)
      .sort()
      .join();
  const options = { api, clock, log, random: Math.random, path: '/api/v1/secrets', metadataOnly: true };
  const informer = new Informer({ ...options, parse, onChange() {} });
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  void informer.run(stop.signal);
  await vi.waitUntil(() => informer.synced, 30_000);
  expect(informer.values()).toHaveLength(260);

  await create('watched');
  await vi.waitUntil(() => informer.get('default/watched'), 30_000);
  expect(new Set(informer.values())).toEqual(new Set(['apiVersion,kind,metadata']));

  await plane.stopApiServer();
  await vi.waitUntil(() => informer.problem, 30_000);
  expect(informer.values()).toHaveLength(261);
  await plane.restartApiServer();
  await api.request({ method: 'DELETE', path: `${SECRETS}/watched` });
  await vi.waitUntil(() => !informer.problem && !informer.get('default/watched'), 60_000);
  expect(informer.values()).toHaveLength(260);
}, 180_000);
