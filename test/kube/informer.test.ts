import { EventEmitter, on } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { type KubeApi, KubeError } from '../../src/kube/api.ts';
import { Informer } from '../../src/kube/informer.ts';
import { silentLog } from '../../src/model/log.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

const object = (name: string, version: number, uid = name) => ({
  metadata: { name, namespace: 'ns', uid, resourceVersion: String(version) },
  text: `${uid}@${version}`,
});
type Item = ReturnType<typeof object>;

/** An informer on a server that does only what the test tells it to, and serves two objects a page. */
async function watching(items: Item[], hooks: { parse?: (item: Item) => void; onChange?: () => void } = {}) {
  const clock = new VirtualClock();
  const stream = new EventEmitter();
  const server = {
    items,
    version: '10',
    beforePage: (_offset: number) => {},
    beforeWatch: () => {},
    watchedFrom: [] as (string | undefined)[],
  };
  const api: KubeApi = {
    async request({ query }) {
      const offset = Number(query?.continue ?? 0);
      server.beforePage(offset);
      const next = offset + 2 < server.items.length ? String(offset + 2) : undefined;
      const metadata = { resourceVersion: server.version, continue: next };
      return { metadata, items: server.items.slice(offset, offset + 2) };
    },
    async watch({ query, signal }) {
      server.watchedFrom.push(query?.resourceVersion);
      server.beforeWatch();
      const events = on(stream, 'event', { signal, close: ['end'] });
      return (async function* () {
        for await (const [event] of events) yield event;
      })();
    },
    close() {},
  };
  const changes: string[] = [];
  const health: (string | undefined)[] = [];
  const informer: Informer<string> = new Informer({
    api,
    clock,
    random: () => 0,
    log: silentLog,
    path: '/things',
    parse(raw) {
      hooks.parse?.(raw as Item);
      return (raw as Item).text;
    },
    onChange(next, previous) {
      changes.push(`${previous ?? '-'} > ${next ?? '-'}`);
      hooks.onChange?.();
    },
    onHealth: () => health.push(informer.problem),
  });
  const stop = new AbortController();
  const ended = informer.run(stop.signal);
  onTestFinished(() => stop.abort());
  await clock.advance(1000);
  const emit = async (name: string, value?: unknown) => {
    stream.emit(name, value);
    await clock.advance(0);
  };
  const send = (type: string, object: unknown) => emit('event', { type, object });
  const expire = () => send('ERROR', { kind: 'Status', code: 410, message: 'too old' });
  return { informer, server, clock, changes, health, emit, send, expire, stop, ended };
}

const refuse = (error: KubeError) => () => {
  throw error;
};

test('lists every page, then follows the watch', async () => {
  const { informer, changes, send } = await watching(['a', 'b', 'c', 'd', 'e'].map((name) => object(name, 1)));
  expect([informer.synced, informer.problem, changes.length]).toEqual([true, undefined, 5]);
  await send('MODIFIED', object('a', 11));
  await send('DELETED', object('b', 12));
  await send('ADDED', object('f', 13));
  expect(changes.slice(5)).toEqual(['a@1 > a@11', 'b@1 > -', '- > f@13']);
  expect(informer.values()).toEqual(['a@11', 'c@1', 'd@1', 'e@1', 'f@13']);
  expect(informer.get('ns/a')).toBe('a@11');
});

test('a watch that ends on time resumes from its bookmark, and is no problem', async () => {
  const { server, health, send, emit } = await watching([]);
  await send('BOOKMARK', { metadata: { resourceVersion: '55' } });
  await emit('end');
  expect(server.watchedFrom).toEqual(['10', '55']);
  expect(health).toEqual([undefined]);
});

test('after a 410 it reports only what changed, and a new UID as a delete and an add', async () => {
  const { informer, server, clock, changes, expire } = await watching(['a', 'b', 'c'].map((name) => object(name, 1)));
  server.items = [object('a', 1), object('b', 20, 'other')];
  await expire();
  expect(informer.problem).toBe('too old');
  await clock.advance(500);
  expect(changes.slice(3)).toEqual(['c@1 > -', 'b@1 > -', '- > other@20']);
  expect(informer.problem).toBeUndefined();
});

test('a list that fails on a later page deletes nothing', async () => {
  const { informer, server, clock, changes, expire } = await watching(['a', 'b', 'c'].map((name) => object(name, 1)));
  server.beforePage = (offset) => {
    if (offset > 0) throw new KubeError(410, 'continue expired');
  };
  await expire();
  await clock.advance(60_000);
  expect([changes.length, informer.values().length, informer.problem]).toEqual([3, 3, 'continue expired']);
});

test.each([0, 403, 429, 500])('a watch refused with %i backs off, is a problem, and recovers', async (status) => {
  const { informer, server, clock, health, emit, send } = await watching([]);
  server.beforeWatch = refuse(new KubeError(status, 'no'));
  await emit('error', new KubeError(0, 'reset'));
  await clock.advance(60_000);
  expect(server.watchedFrom.length).toBeLessThan(20);
  server.beforeWatch = () => {};
  await clock.advance(16_000);
  await send('ADDED', object('a', 11));
  expect(health).toEqual([undefined, 'reset', 'no', undefined]);
  expect(informer.values()).toEqual(['a@11']);
});

test('waits as long as the server asks', async () => {
  const { server, clock, emit } = await watching([]);
  await emit('error', new KubeError(429, 'busy', { retryAfterMs: 9000 }));
  await clock.advance(8999);
  expect(server.watchedFrom).toHaveLength(1);
  await clock.advance(1);
  expect(server.watchedFrom).toHaveLength(2);
});

test('a resumed watch is not trusted until it has had time to be refused', async () => {
  const { informer, server, clock, emit } = await watching([]);
  await emit('error', new KubeError(0, 'reset'));
  await clock.advance(500);
  expect([server.watchedFrom.length, informer.problem]).toEqual([2, 'reset']);
});

test('a silent watch is given up', async () => {
  const { informer, server, clock } = await watching([]);
  await clock.advance(39_500);
  expect([server.watchedFrom.length, informer.problem]).toEqual([2, 'The watch fell silent']);
});

test('a server that ends every watch at once is not hammered', async () => {
  const { informer, server, emit } = await watching([]);
  for (let i = 0; i < 5; i++) await emit('end');
  expect([server.watchedFrom.length, informer.problem]).toEqual([2, 'The API server ended the watch at once']);
});

test('follows a restored cluster back to older versions', async () => {
  const { informer, server, clock, send } = await watching([object('a', 9)]);
  informer.absorb(object('a', 15));
  Object.assign(server, { items: [object('a', 2)], version: '3' });
  await send('ERROR', { kind: 'Status', code: 504, details: { causes: [{ reason: 'ResourceVersionTooLarge' }] } });
  await clock.advance(500);
  expect([informer.values(), server.watchedFrom.at(-1)]).toEqual([['a@2'], '3']);
});

test('lists again now and then, in case the watch missed something', async () => {
  const { informer, server, clock } = await watching([object('a', 1)]);
  server.items = [];
  await clock.advance(31 * 60_000);
  expect(informer.values()).toEqual([]);
});

test('a write shows at once, and the watch cannot take it back', async () => {
  const { informer, changes, send } = await watching([object('a', 9)]);
  informer.absorb(object('a', 100));
  informer.absorb(object('a', 99));
  await send('MODIFIED', object('a', 20));
  await send('MODIFIED', object('a', 100));
  expect(changes).toEqual(['- > a@9', 'a@9 > a@100']);
});

test('a late reply to a write brings back neither a deleted object nor a replaced one', async () => {
  const { informer, send } = await watching([object('a', 1), object('b', 1)]);
  await send('DELETED', object('a', 12));
  await send('ADDED', object('b', 13, 'other'));
  for (const reply of [object('a', 11), object('b', 11), { kind: 'Status' }]) informer.absorb(reply);
  expect(informer.values()).toEqual(['other@13']);
});

test('a write made during a list outlives that list', async () => {
  const { informer, server, clock, expire } = await watching([object('a', 1)]);
  server.beforePage = () => informer.absorb(object('a', 30));
  await expire();
  await clock.advance(500);
  expect(informer.values()).toEqual(['a@30']);
});

test('an object that stops parsing keeps its last value until it is really deleted', async () => {
  const parse = (item: Item) => {
    if (item.text.endsWith('@11')) throw new Error('bad');
  };
  const { informer, server, clock, changes, send, expire } = await watching([object('a', 1), object('b', 11)], {
    parse,
  });
  await send('MODIFIED', object('a', 11));
  server.items = [object('a', 11), object('b', 11)];
  await expire();
  await clock.advance(500);
  expect(informer.values()).toEqual(['a@1']);
  await send('MODIFIED', object('b', 12));
  await send('DELETED', object('a', 13));
  expect(changes).toEqual(['- > a@1', '- > b@12', 'a@1 > -']);
});

test('a handler that throws misses nothing', async () => {
  const onChange = refuse(new KubeError(0, 'bug'));
  const { informer, changes, send } = await watching([object('a', 1), object('b', 1)], { onChange });
  await send('ADDED', object('c', 11));
  expect([changes.length, informer.problem]).toEqual([3, undefined]);
});

test.each(['watching', 'backing off'])('stops while %s, and leaves no timer', async (state) => {
  const { clock, emit, stop, ended } = await watching([]);
  if (state === 'backing off') await emit('error', new KubeError(0, 'reset'));
  stop.abort();
  await ended;
  expect(clock.pendingTimers).toBe(0);
});
