import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { type KubeApi, KubeError } from '../../src/kube/api.ts';
import { Election } from '../../src/kube/lease.ts';
import { sleep } from '../../src/model/clock.ts';
import { silentLog } from '../../src/model/log.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

type Link = 'up' | 'slow' | 'mute' | 'losing replies';
type Lease = { metadata: { resourceVersion?: string }; spec: Record<string, unknown> };

function cluster() {
  const clock = new VirtualClock();
  const server: { lease?: Lease; version: number } = { version: 0 };

  function serve(method: string, body: Lease) {
    if (method !== 'POST' && !server.lease) throw new KubeError(404, 'not found');
    if (method === 'GET') return server.lease;
    if (body.metadata.resourceVersion !== server.lease?.metadata.resourceVersion) throw new KubeError(409, 'conflict');
    return (server.lease = { metadata: { resourceVersion: String(++server.version) }, spec: body.spec });
  }

  function replica(identity: string, skewMs = 0) {
    const stop = new AbortController();
    const state = { link: 'up' as Link, loss: undefined as string | undefined, pausedMs: 0 };
    const request: KubeApi['request'] = async ({ method, body, signal }) => {
      const { link } = state;
      const reply = link === 'mute' ? undefined : serve(method, body as Lease);
      const lost = link === 'mute' || (link === 'losing replies' && method !== 'GET');
      if (lost || link === 'slow') await sleep(clock, lost ? 30_000 : 3000, signal);
      if (lost || signal?.aborted) throw new KubeError(0, 'no reply');
      return reply;
    };
    const own = { now: () => clock.now() + skewMs + state.pausedMs, after: clock.after.bind(clock) };
    const api = { request } as KubeApi;
    const election = new Election({ api, clock: own, log: silentLog, namespace: 'ns', name: 'lease', identity });
    const ended = election.acquire(stop.signal).then(async () => (state.loss = await election.hold(stop.signal)));
    return Object.assign(state, { election, stop, ended });
  }

  /** A leader, and a standby whose clock is an hour ahead. */
  async function pair() {
    const a = replica('a');
    await clock.advance(300);
    const b = replica('b', 3_600_000);
    await clock.advance(60_000);
    return [a, b] as const;
  }
  return { clock, server, replica, pair };
}

test('a leader that renews keeps the lease, whatever the clocks say', async () => {
  const { server, pair } = cluster();
  const [a, b] = await pair();
  expect([a.election.held, b.election.held, b.election.problem]).toEqual([true, false, undefined]);
  expect(server.lease?.spec).toMatchObject({ holderIdentity: 'a', leaseDurationSeconds: 15, leaseTransitions: 0 });
});

test('a leader that is cut off stops after 10 s, and the standby starts after 15 s', async () => {
  const { clock, server, pair } = cluster();
  const [a, b] = await pair();
  a.link = 'mute';
  await clock.advance(10_000);
  expect(a.loss).toMatch('not renewed within 10 s');
  await clock.advance(4000);
  expect(b.election.held).toBe(false);
  await clock.advance(3000);
  expect(server.lease?.spec).toMatchObject({ holderIdentity: 'b', leaseTransitions: 1 });
});

test('a released lease is taken within a second', async () => {
  const { clock, pair } = cluster();
  const [a, b] = await pair();
  a.stop.abort();
  await a.ended;
  await a.election.release();
  await clock.advance(1000);
  expect([a.election.held, b.election.held, a.loss]).toEqual([false, true, undefined]);
});

test.each(['mute', 'losing replies'] as const)('one renewal on a link that is %s costs nothing', async (link) => {
  const { clock, pair } = cluster();
  const [a] = await pair();
  a.link = link;
  await clock.advance(2000);
  a.link = 'up';
  await clock.advance(30_000);
  expect(a.election.held).toBe(true);
});

test('a leader that was paused knows it before any timer runs, and renews no more', async () => {
  const { clock, server, pair } = cluster();
  const [a] = await pair();
  const { version } = server;
  a.pausedMs = 11_000;
  expect(a.election.held).toBe(false);
  await clock.advance(3000);
  expect([a.loss, server.version]).toEqual([expect.stringContaining('not renewed'), version]);
});

test('a leader gives way to another holder, and does not release that hold', async () => {
  const { clock, server, pair } = cluster();
  const [a] = await pair();
  server.lease = { metadata: { resourceVersion: 'edited' }, spec: { holderIdentity: 'c' } };
  await clock.advance(4000);
  await a.election.release();
  expect([a.loss, server.lease.spec.holderIdentity]).toEqual(['it is now held by c', 'c']);
});

test('a deleted lease is made again by its holder, not by the standby', async () => {
  const { clock, server, pair } = cluster();
  const [a, b] = await pair();
  server.lease = undefined;
  await clock.advance(30_000);
  expect([a.election.held, b.election.held]).toEqual([true, false]);
});

test('two replicas never hold the lease together, and one holds it once faults end', async () => {
  const link = fc.constantFrom<Link>('up', 'slow', 'mute', 'losing replies');
  const steps = fc.array(fc.tuple(fc.nat(2), link, fc.integer({ min: 1, max: 20 })), { minLength: 4, maxLength: 10 });
  const property = fc.asyncProperty(steps, async (faults) => {
    const { clock, replica } = cluster();
    const replicas = ['a', 'b', 'c'].map((name, index) => replica(name, index * 77_000));
    const leaders = () => replicas.filter(({ election }) => election.held).length;
    for (const [index, state, seconds] of faults) {
      replicas[index]!.link = state;
      for (let i = 0; i < seconds * 2; i++) {
        await clock.advance(500);
        expect(leaders()).toBeLessThanOrEqual(1);
      }
    }
    for (const each of replicas) each.link = 'up';
    replicas.push(replica('restarted'));
    await clock.advance(40_000);
    expect(leaders()).toBe(1);
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});
