import { expect, test } from 'vitest';
import { type KubeApi, KubeError } from '../../src/kube/api.ts';
import { EventRecorder } from '../../src/kube/events.ts';
import { silentLog } from '../../src/model/log.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

const POOL = { apiVersion: 'workerpool.dev/v1alpha1', kind: 'WorkerPool', namespace: 'ns', name: 'web', uid: '1' };

function recording() {
  const clock = new VirtualClock();
  const events = new Map<string, { message: string; count: number }>();
  const server = { writes: 0, before: async () => {} };
  const request: KubeApi['request'] = async ({ method, path, body }) => {
    await server.before();
    server.writes++;
    const name = method === 'POST' ? (body as { metadata: { name: string } }).metadata.name : path.split('/').pop()!;
    if (events.has(name) === (method === 'POST')) throw new KubeError(method === 'POST' ? 409 : 404, 'no');
    return events.set(name, Object.assign(events.get(name) ?? { message: '', count: 0 }, body));
  };
  const recorder = new EventRecorder({ request } as KubeApi, clock, silentLog);
  const say = (message: string) => recorder.record(POOL, 'Warning', 'Quota', message);
  const stored = () => [...events.values()].map(({ message, count }) => `${message} x${count}`);
  return { recorder, clock, events, server, say, stored };
}

test('a new Event is written at once, and its repeats in one later write', async () => {
  const { clock, server, say, stored } = recording();
  for (let i = 0; i < 50; i++) say('full');
  say('other');
  await clock.advance(0);
  expect(stored()).toEqual(['full x1', 'other x1']);
  await clock.advance(30_000);
  expect([stored(), server.writes, clock.pendingTimers]).toEqual([['full x50', 'other x1'], 3, 0]);
});

test('an Event that failed or expired is made again when it repeats', async () => {
  const { recorder, clock, server, say, stored } = recording();
  server.before = () => Promise.reject(new KubeError(500, 'down'));
  say('full');
  await recorder.flush();
  server.before = async () => {};
  say('full');
  await recorder.flush();
  expect([stored(), clock.pendingTimers]).toEqual([['full x2'], 0]);
});

test('while the server hangs, only the newest Events are kept', async () => {
  const { recorder, events, server, say, stored } = recording();
  const hang = Promise.withResolvers<void>();
  server.before = () => hang.promise;
  for (let i = 1; i <= 10_000; i++) say(`event ${i}`);
  hang.resolve();
  await recorder.flush();
  expect(events.size).toBeLessThan(2010);
  expect(stored().at(-1)).toBe('event 10000 x1');
});

test('a long message is cut', async () => {
  const { recorder, events, say } = recording();
  say('x'.repeat(5000));
  await recorder.flush();
  expect([...events.values()][0]?.message).toHaveLength(1024);
});
