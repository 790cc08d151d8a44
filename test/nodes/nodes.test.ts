import { describe, expect, it } from 'vitest';
import { type KubeApi, KubeError } from '../../src/kube/api.ts';
import type { Machine } from '../../src/model/machine.ts';
import { drainStep } from '../../src/nodes/drain.ts';
import { NodeIndex } from '../../src/nodes/node-index.ts';
import { noticeOf } from '../../src/nodes/notice.ts';
import { parseNode } from '../../src/nodes/parse.ts';

const NOW = Date.UTC(2027, 0, 1);
const OWNER = 'cluster/default/web';

function nodeOf(name: string, { metadata = {}, spec = {}, status = {} } = {}) {
  const identity = { name, uid: name, resourceVersion: '1', creationTimestamp: new Date(NOW).toISOString() };
  const conditions = [{ type: 'Ready', status: 'True' }];
  return parseNode(
    { metadata: { ...identity, ...metadata }, spec, status: { conditions, ...status } },
    NOW,
    () => undefined,
  );
}

describe('matching', () => {
  const providerID = 'azure:///subscriptions/s/resourceGroups/Demo/providers/x/web/virtualMachines/1';
  const machine: Machine = { id: 'new', name: 'web_1', hostname: 'web-000001', providerID, state: 'running' };
  const stamp = (id: string, owner = OWNER) => ({
    annotations: { 'workerpool.dev/machine-id': id, 'workerpool.dev/owner': owner },
  });

  it.each<[string, string, object, 'matched' | 'ignored' | 'left behind']>([
    ['an Azure id in another case', 'other', { spec: { providerID: providerID.toLowerCase() } }, 'matched'],
    ['the host name, with no providerID', 'web-000001', {}, 'matched'],
    ['a longer host name', 'web-0000012', {}, 'ignored'],
    ['only our label', 'other', { metadata: { labels: { 'workerpool.dev/pool': 'web' } } }, 'ignored'],
    ['the host name and a foreign providerID', 'web-000001', { spec: { providerID: 'hrobot://1' } }, 'ignored'],
    ["the host name and another pool's stamp", 'web-000001', { metadata: stamp('theirs', 'c/n/p') }, 'ignored'],
    [
      'the control-plane role',
      'web-000001',
      { spec: { providerID }, metadata: { labels: { 'node-role.kubernetes.io/control-plane': '' } } },
      'ignored',
    ],
    ["an earlier machine's stamp", 'web-000001', { spec: { providerID }, metadata: stamp('old') }, 'left behind'],
  ])('a Node with %s', (_, name, parts, expected) => {
    const index = new NodeIndex();
    index.set(name, nodeOf(name, parts));
    const { byMachine, leftBehind } = index.match([machine], OWNER);
    expect([byMachine.size, leftBehind.length]).toEqual([
      Number(expected === 'matched'),
      Number(expected === 'left behind'),
    ]);
  });
});

describe('a notice', () => {
  it.each([
    ['Ready', 'False', '[container runtime is down, node is shutting down]', true],
    ['Ready', 'False', 'container runtime is down', false],
    ['PreemptionScheduled', 'True', '', true],
    ['PreemptionScheduled', 'False', '', false],
    ['VMEventScheduled', 'True', 'Preempt Scheduled: Wed, 26 Feb 2025 10:13:13 GMT.', true],
    ['VMEventScheduled', 'True', 'Freeze Scheduled: Wed, 26 Feb 2025 10:13:13 GMT.', false],
  ])('in %s=%s "%s": %s', (type, status, message, expected) => {
    expect(noticeOf([{ type, status, message }], []) !== undefined).toBe(expected);
  });

  it("is in a termination handler's taint, unless the machine survives the event", () => {
    const keys = ['aks-node-termination-handler/preempt', 'aks-node-termination-handler/freeze'];
    expect(keys.map((key) => noticeOf([], [{ key }]))).toEqual([`taint ${keys[0]}`, undefined]);
  });
});

describe('a drain step', () => {
  const podOf = (name: string, metadata = {}, rest = {}) => ({
    metadata: { name, namespace: 'a', uid: name, ...metadata },
    spec: {},
    ...rest,
  });
  const daemon = { ownerReferences: [{ kind: 'DaemonSet', controller: true }] };
  const volumes = (count: number) => ({ status: { volumesAttached: Array.from({ length: count }, () => ({})) } });

  /** An API server on which an eviction removes its pod at once. */
  function serving(pods: ReturnType<typeof podOf>[], refusal?: KubeError) {
    const request: KubeApi['request'] = async ({ method, path }) => {
      if (method === 'GET') return { items: pods };
      if (refusal) throw refusal;
      return pods.splice(
        pods.findIndex(({ metadata }) => path.includes(`/${metadata.name}/`)),
        1,
      );
    };
    return { request } as KubeApi;
  }

  it('leaves DaemonSet, mirror and finished pods', async () => {
    const mirror = { annotations: { 'kubernetes.io/config.mirror': 'x' } };
    const pods = [
      podOf('app'),
      podOf('daemon', daemon),
      podOf('mirror', mirror),
      podOf('job', {}, { status: { phase: 'Succeeded' } }),
    ];
    const steps = [
      await drainStep(serving(pods), nodeOf('n'), NOW, NOW),
      await drainStep(serving(pods), nodeOf('n'), NOW, NOW),
    ];
    expect(steps.map(({ done }) => done)).toEqual([false, true]);
    expect(pods.map(({ metadata }) => metadata.name)).toEqual(['daemon', 'mirror', 'job']);
  });

  it("waits for volumes to detach, but not for a DaemonSet's", async () => {
    const api = serving([podOf('daemon', daemon, { spec: { volumes: [{ persistentVolumeClaim: {} }] } })]);
    expect(await drainStep(api, nodeOf('n', volumes(2)), NOW, NOW)).toMatchObject({
      done: false,
      message: expect.stringContaining('detach'),
    });
    expect((await drainStep(api, nodeOf('n', volumes(1)), NOW, NOW)).done).toBe(true);
  });

  it.each([
    ['True', -1000, false],
    ['Unknown', 1000, false],
    ['Unknown', -1000, true],
  ])('with Ready=%s and a grace period that ends in %i ms is done: %s', async (status, endsIn, done) => {
    const api = serving([podOf('app', { deletionTimestamp: new Date(NOW + endsIn).toISOString() })]);
    const node = nodeOf('n', { status: { conditions: [{ type: 'Ready', status }] } });
    expect((await drainStep(api, node, NOW, NOW)).done).toBe(done);
  });

  it('evicts a pod that tolerates the cordon, but not the one that comes back', async () => {
    const tolerant = (name: string, age: number) =>
      podOf(
        name,
        { creationTimestamp: new Date(NOW - age).toISOString() },
        { spec: { tolerations: [{ operator: 'Exists' }] } },
      );
    const pods = [tolerant('first', 1000), tolerant('second', -1000)];
    await drainStep(serving(pods), nodeOf('n'), NOW, NOW);
    expect([(await drainStep(serving(pods), nodeOf('n'), NOW, NOW)).done, pods[0]?.metadata.name]).toEqual([
      true,
      'second',
    ]);
  });

  it('reports any refusal with its pod', async () => {
    const api = serving([podOf('app')], new KubeError(500, 'This pod has more than one PodDisruptionBudget.'));
    expect(await drainStep(api, nodeOf('n'), NOW, NOW)).toMatchObject({
      blocked: true,
      message: expect.stringMatching(/a\/app.*more than one/),
    });
  });
});
