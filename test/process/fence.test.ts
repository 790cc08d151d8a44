import { expect, onTestFinished, test } from 'vitest';
import { httpTransport } from '../../src/clouds/transport.ts';
import { fenceRequests } from '../../src/controller/process/fence.ts';
import { createKubeApi } from '../../src/kube/client.ts';
import { systemClock } from '../../src/model/clock.ts';
import { tlsServer } from '../kube/tls-server.ts';

function writers(server: string, ca: string) {
  const stop = new AbortController();
  const transport = httpTransport(systemClock, stop.signal, ca);
  const api = createKubeApi({ server, namespace: 'default', credentials: async () => ({ ca }) }, systemClock);
  onTestFinished(() => {
    stop.abort();
    api.close();
  });
  return {
    cloud: () => transport({ method: 'POST', url: `${server}/servers`, headers: {}, body: '{}' }),
    cluster: () => api.request({ method: 'DELETE', path: '/api/v1/nodes/a' }),
  };
}

test.each([
  ['cloud', 'an open connection'],
  ['cloud', 'a connection that is still being made'],
  ['cluster', 'an open connection'],
  ['cluster', 'a connection that is still being made'],
] as const)('a write to a %s on %s never leaves once the lease has lapsed', async (kind, connection) => {
  let received = 0;
  const { url, ca, seen } = await tlsServer((_, response) => response.end(String(++received)));
  const write = writers(url, ca)[kind];
  let held = true;

  if (connection === 'an open connection') {
    onTestFinished(fenceRequests(() => held));
    await write();
    held = false;
  } else {
    // The lease lapses after the write was asked for, in the middle of the handshake.
    onTestFinished(fenceRequests(() => seen.connections === 0));
  }
  const before = received;
  await expect(write()).rejects.toThrow('no longer the leader');
  expect(received).toBe(before);
});
