import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { isIPv6 } from 'node:net';
import { text } from 'node:stream/consumers';
import { messageOf } from '../model/log.ts';
import type { Certificate } from './certificate.ts';
import type { SimulatedReply, SimulatedRequest } from './simulated/cloud.ts';

/** Returning nothing drops the connection. */
export type Handler = (request: SimulatedRequest) => SimulatedReply | undefined;

export interface Address {
  readonly host: string;
  /** 0 takes a free one. */
  readonly port: number;
  /** The host that URLs name, when callers cannot use `host`. */
  readonly advertise?: string;
}

export interface Served {
  readonly url: string;
  readonly close: () => void;
}

const MAX_BODY_BYTES = 4 * 1024 * 1024;
/** Longer than clients keep an idle connection, so that no request is lost to its closing. */
const KEEP_ALIVE_MS = 120_000;

export const refusal = (status: number, error: string): SimulatedReply => ({ status, body: { error } });

export const advertisedHost = ({ host, advertise }: Address): string =>
  advertise ?? (host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host);

/** Serves HTTPS when given a certificate, and plain HTTP otherwise. */
export async function serve(handler: Handler, address: Address, certificate?: Certificate): Promise<Served> {
  const scheme = certificate ? 'https' : 'http';
  const listener = (incoming: IncomingMessage, outgoing: ServerResponse): void => {
    void answer(handler, scheme, incoming)
      .catch((error: unknown) => refusal(500, `The sandbox failed: ${messageOf(error)}`))
      .then((reply) => send(reply, outgoing));
  };
  const server = certificate ? createSecureServer(certificate, listener) : createServer(listener);
  server.keepAliveTimeout = KEEP_ALIVE_MS;
  await once(server.listen(address.port, address.host), 'listening');
  const bound = server.address();
  const port = typeof bound === 'object' ? bound?.port : address.port;
  const host = advertisedHost(address);
  return {
    url: `${scheme}://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    close() {
      server.close().closeAllConnections();
    },
  };
}

async function answer(handler: Handler, scheme: string, incoming: IncomingMessage): Promise<ReturnType<Handler>> {
  if (Number(incoming.headers['content-length']) > MAX_BODY_BYTES) {
    return refusal(413, `A request body may have at most ${MAX_BODY_BYTES} bytes`);
  }
  const url = URL.parse(`${scheme}://${incoming.headers.host}${incoming.url}`);
  if (!url) return refusal(400, 'The Host header and the path do not make a URL');
  const headers = Object.fromEntries(Object.entries(incoming.headers).map(([name, value]) => [name, String(value)]));
  return handler({ method: incoming.method ?? 'GET', url, headers, body: await text(incoming) });
}

function send(reply: SimulatedReply | undefined, outgoing: ServerResponse): void {
  if (!reply) return void outgoing.destroy();
  const { status, headers, body = '' } = reply;
  const type = typeof body === 'string' ? {} : { 'content-type': 'application/json' };
  outgoing.writeHead(status, { ...type, ...headers }).end(typeof body === 'string' ? body : JSON.stringify(body));
}
