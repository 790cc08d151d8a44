import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { API_VERSION, KIND, poolPath } from '../../src/api/names.ts';
import { KubeError, type KubeRequest } from '../../src/kube/api.ts';
import { createKubeApi } from '../../src/kube/client.ts';
import { systemClock } from '../../src/model/clock.ts';
import { startControlPlane } from '../../src/sandbox/control-plane.ts';
import { Cluster } from './cluster.ts';
import { Network, Process } from './network.ts';
import { poolSpec } from './specs.ts';

const POOLS = poolPath('default');
const CORE = '/api/v1/namespaces/default';
const NODES = '/api/v1/nodes';

const cluster = new Cluster('management', systemClock, new Network(systemClock, () => {}));
const inMemory = new Process(systemClock);
const fake = cluster.connect(inMemory);
let real, plane, dir;

beforeAll(async () => {
  dir = await mkdtemp(join(tmpdir(), 'api-server-'));
  plane = await startControlPlane({ dir });
  const credentials = async () => ({ ca: plane.ca, headers: { authorization: `Bearer ${plane.token}` } });
  real = createKubeApi({ server: plane.server, namespace: 'default', credentials }, systemClock);
  const crd = parse(await readFile('crds/workerpools.yaml', 'utf8'));
  await real.request({ method: 'POST', path: '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', body: crd });
  await vi.waitFor(() => real.request({ method: 'GET', path: POOLS }), 20_000);
}, 90_000);

afterAll(async () => {
  inMemory.end();
  real?.close();
  await plane?.stop();
  await rm(dir, { recursive: true, force: true });
});

/** An object without what differs from one cluster to the next. */
function essence({ metadata, spec, status, data }) {
  const { name, generation, finalizers, labels, annotations, deletionTimestamp } = metadata;
  const isPool = spec?.machineType !== undefined;
  const about = { name, generation, finalizers, labels, annotations, deleting: Boolean(deletionTimestamp) };
  return { ...about, data, spec, status: isPool ? status : undefined };
}

/** Runs a script on both servers, and requires the same answers to all that it sends. */
async function compare(script) {
  const transcripts = [];
  for (const api of [real, fake]) {
    const transcript: unknown[] = [];
    const send = async (method: KubeRequest['method'], path: string, body?: unknown, more = {}) => {
      const reply = await api.request({ method, path, body, ...more }).catch((error) => error);
      if (reply instanceof KubeError) transcript.push({ method, path, refused: reply.status, causes: budgets(reply) });
      else if (method === 'DELETE' || path.endsWith('/eviction')) transcript.push({ method, path });
      else transcript.push({ method, path, reply: reply.items?.map(essence) ?? essence(reply) });
      return reply;
    };
    await script(send, api, transcript);
    transcripts.push(transcript);
  }
  expect(transcripts[1]).toEqual(transcripts[0]);
  return transcripts[0];
}

const budgets = (error: KubeError) => error.causes.filter(({ reason }) => reason === 'DisruptionBudget');

test('pools get defaults, generations, finalizers, preconditions and watch events as on a real server', async () => {
  const transcript = await compare(async (send, api, transcript) => {
    const query = { labelSelector: 'team=a' };
    const { resourceVersion } = (await send('GET', poolPath(), undefined, { query })).metadata;
    const events = await api.watch({ path: poolPath(), query: { ...query, watch: 'true', resourceVersion } });
    const path = `${POOLS}/web`;
    const metadata = { name: 'web', labels: { team: 'a' } };
    const body = { apiVersion: API_VERSION, kind: KIND, metadata, spec: poolSpec('azure') };
    const first = await send('POST', POOLS, body);
    await send('POST', POOLS, body);
    const second = await send('PATCH', path, { metadata: { finalizers: ['workerpool.dev/machines'] } });
    await send('PATCH', path, { metadata: { resourceVersion: first.metadata.resourceVersion }, spec: { replicas: 1 } });
    await send('PATCH', path, { metadata: { uid: 'another' }, spec: { replicas: 1 } });
    await send('PUT', `${path}/status`, { ...first, status: { replicas: 1 } });
    await send('PUT', `${path}/status`, { ...second, status: { replicas: -1 } });
    await send('PUT', `${path}/status`, { ...second, spec: poolSpec('gcp'), status: { replicas: 2, unknown: 1 } });
    await send('PATCH', path, { spec: { replicas: 5, drain: null }, status: { replicas: 9 } });
    await send('PATCH', path, { spec: { replicas: 5 } });
    await send('PATCH', path, { metadata: { labels: { team: 'b' } } });
    await send('GET', POOLS, undefined, { query });
    await send('PATCH', path, { metadata: { labels: { team: 'a' } } });
    await send('DELETE', path);
    await send('PATCH', path, { metadata: { finalizers: ['workerpool.dev/machines', 'workerpool.dev/more'] } });
    await send('PATCH', path, { metadata: { finalizers: [] } });
    await send('GET', path);
    let deletions = 0;
    for await (const { type, object } of events) {
      transcript.push({ type, object: essence(object) });
      if (type === 'DELETED' && ++deletions === 2) break;
    }
  });
  expect(transcript.flatMap((entry) => entry.refused ?? [])).toEqual([409, 409, 422, 409, 422, 422, 404]);
});

test('Secrets, Nodes and Events are patched and deleted as on a real server', async () => {
  const transcript = await compare(async (send) => {
    const secret = `${CORE}/secrets/token`;
    await send('POST', `${CORE}/secrets`, { metadata: { name: 'token' }, data: { value: 'YQ==' } });
    await send('PATCH', secret, { metadata: { finalizers: ['workerpool.dev/in-use'] } });
    await send('DELETE', secret);
    await send('GET', `${CORE}/secrets`, undefined, { metadataOnly: true });
    await send('GET', secret);
    await send('PATCH', secret, { metadata: { finalizers: null } }, { metadataOnly: true });
    await send('GET', secret);

    const node = `${NODES}/one`;
    const { uid, resourceVersion } = (await send('POST', NODES, { metadata: { name: 'one' }, spec: {} })).metadata;
    const spec = { unschedulable: true, taints: [{ key: 'role', effect: 'NoSchedule' }] };
    await send('PATCH', node, { metadata: { uid, annotations: { note: 'a' } }, spec });
    await send('PATCH', node, {
      metadata: { annotations: { note: null } },
      spec: { unschedulable: false, taints: [] },
    });
    await send('PATCH', node, { metadata: { uid: 'another' }, spec });
    await send('DELETE', node, { preconditions: { uid: 'another' } });
    await send('DELETE', node, { preconditions: { uid, resourceVersion } });
    await send('DELETE', node, { preconditions: { uid } });
    await send('PATCH', node, { spec });

    const involvedObject = { kind: KIND, namespace: 'default', name: 'web' };
    await send('POST', `${CORE}/events`, { metadata: { name: 'web.1' }, involvedObject, count: 1 });
    await send('PATCH', `${CORE}/events/web.1`, { count: 2 });
    await send('PATCH', `${CORE}/events/web.2`, { count: 2 });
  });
  expect(transcript.flatMap((entry) => entry.refused ?? [])).toEqual([404, 422, 409, 409, 404, 404]);
});

test('a disruption budget refuses an eviction as on a real server', async () => {
  const budget = '/apis/policy/v1/namespaces/default/poddisruptionbudgets';
  const labels = { app: 'shop' };
  const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
  const spec = { nodeName: 'two', containers: [{ name: 'shop', image: 'shop' }] };
  await real.request({ method: 'POST', path: `${CORE}/pods`, body: { metadata: { name: 'shop', labels }, spec } });
  await real.request({ method: 'PATCH', path: `${CORE}/pods/shop/status`, body: { status } });
  const body = { metadata: { name: 'shop' }, spec: { minAvailable: 1, selector: { matchLabels: labels } } };
  await real.request({ method: 'POST', path: budget, body });
  cluster.store.create('nodes', { metadata: { name: 'two' }, status });
  cluster.store.create('pods', { metadata: { namespace: 'default', name: 'shop', labels }, spec, status });

  const transcript = await compare(async (send, api, transcript) => {
    const evict = () =>
      send('POST', `${CORE}/pods/shop/eviction`, {
        apiVersion: 'policy/v1',
        kind: 'Eviction',
        metadata: { name: 'shop', namespace: 'default' },
      });
    for (const minAvailable of [1, 0]) {
      // No disruption controller runs here, so the test writes what it would.
      const figures = { currentHealthy: 1, desiredHealthy: minAvailable, disruptionsAllowed: 1 - minAvailable };
      const body = { status: { observedGeneration: 1, expectedPods: 1, ...figures } };
      if (api === real) await real.request({ method: 'PATCH', path: `${budget}/shop/status`, body });
      else cluster.workloads.deploy('shop', { replicas: 0, minAvailable, stopMs: 60_000 });
      await evict();
    }
    await evict();
    for (const node of ['two', 'three']) {
      const query = { fieldSelector: `spec.nodeName=${node}` };
      const { items } = await api.request({ method: 'GET', path: '/api/v1/pods', query });
      transcript.push(items.map(({ metadata }) => [metadata.name, metadata.deletionGracePeriodSeconds]));
    }
  });
  expect(transcript[0]).toMatchObject({ refused: 429, causes: [{ reason: 'DisruptionBudget' }] });
  expect(transcript.slice(-2)).toEqual([[['shop', 30]], []]);
});
