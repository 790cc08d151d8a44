import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { generate } from 'selfsigned';
import { beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { httpTransport } from '../../src/clouds/transport.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

async function serve(listener: RequestListener, tls?: { key: string; cert: string }) {
  const server = tls ? createSecureServer(tls, listener) : createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { server, url: `http${tls ? 's' : ''}://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

function connect(ca?: string) {
  const clock = new VirtualClock();
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const transport = httpTransport(clock, stop.signal, ca);
  return { clock, stop, transport, get: (url: string) => transport({ method: 'GET', url, headers: {} }) };
}

describe('httpTransport', () => {
  beforeEach(() => {
    for (const name of ['http_proxy', 'https_proxy', 'no_proxy']) {
      vi.stubEnv(name, undefined);
      vi.stubEnv(name.toUpperCase(), undefined);
    }
    return () => vi.unstubAllEnvs();
  });

  it('carries a request and returns any status, with repeated headers joined', async () => {
    const { url } = await serve((request, reply) => {
      reply.writeHead(429, { 'X-Remaining': ['a;1', 'b;2'] });
      void text(request).then((body) => reply.end(`${request.method} ${request.url} ${request.headers.from} ${body}`));
    });
    const { clock, transport } = connect();
    const reply = await transport({ method: 'PUT', url: `${url}/x?y=1`, headers: { from: 'us' }, body: 'grüß' });
    expect(reply).toMatchObject({ status: 429, headers: { 'x-remaining': 'a;1,b;2' }, body: 'PUT /x?y=1 us grüß' });
    expect(clock.pendingTimers).toBe(0);
  });

  it('reuses connections and follows no redirect', async () => {
    const { server, url } = await serve((_, reply) => reply.writeHead(307, { location: '/elsewhere' }).end());
    let connections = 0;
    server.on('connection', () => connections++);
    const { get } = connect();
    for (let call = 0; call < 10; call++) expect((await get(url)).status).toBe(307);
    expect(connections).toBeLessThanOrEqual(2);
  });

  it('sends a write once when the connection drops, and names only the host', async () => {
    let arrivals = 0;
    const { url } = await serve((request) => {
      arrivals++;
      request.socket.destroy();
    });
    const request = { method: 'PUT', url: `${url}/?key=secret`, headers: { authorization: 'secret' }, body: 'secret' };
    const error = await connect()
      .transport(request)
      .catch((thrown) => thrown);
    expect(error).toMatchObject({ kind: 'transient', message: expect.stringContaining(new URL(url).host) });
    expect(`${error.stack} ${error.cause}`).not.toContain('secret');
    expect(arrivals).toBe(1);
  });

  it.each([
    ['never begins', () => {}],
    ['stops halfway', (_, reply) => reply.write('half')],
  ] as [string, RequestListener][])('gives up after 30 s on a reply that %s', async (_, listener) => {
    const { server, url } = await serve(listener);
    const { clock, get } = connect();
    const outcome = get(url).catch((error: unknown) => error);
    await once(server, 'request');
    await clock.advance(30_000);
    expect(await outcome).toMatchObject({
      kind: 'transient',
      message: expect.stringContaining('timed out after 30 s'),
    });
  });

  it('ends calls under way, and sends no more, once its signal aborts', async () => {
    const { server, url } = await serve(() => {});
    const { stop, get } = connect();
    const outcome = get(url).catch((error: unknown) => error);
    await once(server, 'request');
    stop.abort();
    expect(await outcome).toMatchObject({ kind: 'transient' });
    await expect(get(url)).rejects.toMatchObject({ kind: 'transient' });
  });

  it('trusts a certificate only from the given authority', async () => {
    const { cert, private: key } = await generate([{ name: 'commonName', value: 'test' }], {
      keyType: 'ec',
      algorithm: 'sha256',
      extensions: [{ name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] }],
    });
    const { url } = await serve((_, reply) => reply.end('hello'), { key, cert });
    expect((await connect(cert).get(url)).body).toBe('hello');
    await expect(connect().get(url)).rejects.toThrow(/self.signed/);
  });

  it('goes through the proxy that the environment names', async () => {
    const target = await serve((_, reply) => reply.end('direct'));
    const proxy = await serve((_, reply) => reply.end('proxied'));
    proxy.server.on('connect', (_, socket) => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      proxy.server.emit('connection', socket);
    });
    vi.stubEnv('HTTP_PROXY', proxy.url);
    expect((await connect().get(target.url)).body).toBe('proxied');
  });
});
