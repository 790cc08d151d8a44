import { X509Certificate } from 'node:crypto';
import { text } from 'node:stream/consumers';
import type { TLSSocket } from 'node:tls';
import { setTimeout as delay } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { KubeError } from '../../src/kube/api.ts';
import { createKubeApi } from '../../src/kube/client.ts';
import type { KubeCredentials } from '../../src/kube/connection.ts';
import { createCertificate } from '../../src/sandbox/certificate.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { tlsServer } from './tls-server.ts';

const NODES = { method: 'GET', path: '/api/v1/nodes' } as const;

async function connect(handle: Parameters<typeof tlsServer>[0], more = async (): Promise<KubeCredentials> => ({})) {
  const { url, ca, seen } = await tlsServer(handle);
  const clock = new VirtualClock();
  const credentials = async () => ({ ca, ...(await more()) });
  const api = createKubeApi({ server: url, namespace: 'default', credentials }, clock);
  onTestFinished(() => api.close());
  return { api, clock, seen };
}

test('requests share a connection and leave no timer', async () => {
  const { api, clock, seen } = await connect((_, response) => response.end('{}'));
  for (let i = 0; i < 20; i++) await api.request(NODES);
  expect(seen.connections).toBeLessThanOrEqual(2);
  expect(clock.pendingTimers).toBe(0);
});

test('a patch is a merge patch, and query values stay text', async () => {
  const { api } = await connect(async (request, response) =>
    response.end(JSON.stringify([request.url, request.headers['content-type'], await text(request)])),
  );
  const query = { labelSelector: 'a=b&watch=1', continue: undefined };
  expect(await api.request({ method: 'PATCH', path: '/api/v1/nodes/a', query, body: { a: null } })).toEqual([
    '/api/v1/nodes/a?labelSelector=a%3Db%26watch%3D1',
    'application/merge-patch+json',
    '{"a":null}',
  ]);
});

test('open watches never starve a request', async () => {
  const { api } = await connect((request, response) =>
    request.url?.includes('watch') ? response.flushHeaders() : response.end('"served"'),
  );
  await Promise.all(Array.from({ length: 40 }, () => api.watch({ ...NODES, query: { watch: 'true' } })));
  expect(await api.request(NODES)).toBe('served');
});

test('a watch joins events that are split anywhere, even inside a character', async () => {
  const { api } = await connect(async (_, response) => {
    for (const byte of Buffer.from('{"a":"é"}\n{"b":1}\n')) await delay(1, response.write(Buffer.of(byte)));
    response.end();
  });
  expect(await Array.fromAsync(await api.watch(NODES))).toEqual([{ a: 'é' }, { b: 1 }]);
});

test('a watch outlives the deadline, and ends when its signal aborts', async () => {
  let send = (_line: string) => {};
  const { api, clock } = await connect((_, response) => {
    response.flushHeaders();
    send = (line) => response.write(line);
  });
  const stop = new AbortController();
  const events = (await api.watch({ ...NODES, signal: stop.signal }))[Symbol.asyncIterator]();
  await clock.advance(60_000);
  send('1\n');
  expect((await events.next()).value).toBe(1);
  stop.abort();
  await expect(events.next()).rejects.toBeInstanceOf(KubeError);
});

test('a watch event that never ends is refused', async () => {
  const { api } = await connect((_, response) => response.write('x'.repeat(9 * 2 ** 20)));
  await expect(Array.fromAsync(await api.watch(NODES))).rejects.toThrow('over 8 MiB');
});

test("a refusal carries the server's words, causes and delay", async () => {
  const causes = [{ reason: 'DisruptionBudget', message: 'needs 2 healthy pods' }];
  const { api } = await connect((_, response) =>
    response
      .writeHead(429, { 'retry-after': '7' })
      .end(JSON.stringify({ kind: 'Status', message: 'Cannot evict', details: { causes } })),
  );
  const refusal = { status: 429, message: 'Cannot evict', causes, retryAfterMs: 7000 };
  await expect(api.request(NODES)).rejects.toMatchObject(refusal);
  await expect(api.watch(NODES)).rejects.toMatchObject(refusal);
});

test.each([
  [200, '{"data": MARKER', 'The API server sent a reply that is not JSON'],
  [502, '<html>MARKER</html>', 'HTTP 502 Bad Gateway'],
  [403, '{"message":"MARKER"}', 'HTTP 403 Forbidden'],
  [302, '', 'HTTP 302 Found'],
])("a %i that is not an API server's is never quoted or followed", async (status, body, message) => {
  const { api } = await connect((_, response) => response.writeHead(status, { location: '/moved' }).end(body));
  await expect(api.request(NODES)).rejects.toMatchObject({ name: 'KubeError', message });
});

test.each(['before its headers', 'in its body'])('a reply that stalls %s times out', async (when) => {
  let asked = false;
  const { api, clock } = await connect((_, response) => {
    if (when === 'in its body') response.write('{');
    asked = true;
  });
  const outcome = api.request(NODES).catch((error) => error);
  await vi.waitUntil(() => asked, 10_000);
  await clock.advance(30_000);
  expect(await outcome).toMatchObject({ status: 0, message: expect.stringContaining('timed out after 30 s') });
});

test('the deadline covers credentials that never come', async () => {
  const never = () => new Promise<never>(() => {});
  const { api, clock } = await connect(() => {}, never);
  const outcome = api.request(NODES).catch((error) => error);
  await clock.advance(30_000);
  expect(await outcome).toMatchObject({ status: 0 });
});

test('a rotated client certificate is used from the next request', async () => {
  let pair = await createCertificate();
  const { api } = await connect(
    (request, response) => response.end(`"${(request.socket as TLSSocket).getPeerCertificate().fingerprint}"`),
    async () => pair,
  );
  expect(await api.request(NODES)).toBe(new X509Certificate(pair.cert).fingerprint);
  pair = await createCertificate();
  expect(await api.request(NODES)).toBe(new X509Certificate(pair.cert).fingerprint);
});

test('a server with another authority is not spoken to', async () => {
  const { cert } = await createCertificate();
  const { api } = await connect(
    (_, response) => response.end('{}'),
    async () => ({ ca: cert }),
  );
  await expect(api.request(NODES)).rejects.toMatchObject({ status: 0, message: expect.stringMatching(/certificate/) });
});

test('closing ends calls under way and refuses new ones', async () => {
  const { api } = await connect((_, response) => response.flushHeaders());
  const events = await api.watch(NODES);
  const request = api.request(NODES);
  api.close();
  await expect(request).rejects.toThrow('closed');
  await expect(Array.fromAsync(events)).rejects.toBeInstanceOf(KubeError);
  await expect(api.request(NODES)).rejects.toThrow('closed');
});
