import { once } from 'node:events';
import { type Server, createServer } from 'node:http';
import type { Registry } from '@prometheus-io/client';
import { messageOf } from '../../model/log.ts';
import type { RunningController } from '../options.ts';
import type { ListenAddress } from './config.ts';

/** No reconcile waits for an operation and every call ends within 30 s, so only a fault takes this long. */
const STUCK_MS = 5 * 60_000;

export interface Probed {
  readonly registry: Registry;
  /** The loop, or nothing on a standby. */
  running(): RunningController | undefined;
  /** Why a standby could not take over. */
  standbyProblem(): string | undefined;
}

function whyUnhealthy(probed: Probed): string | undefined {
  const waited = probed.running()?.longestWaitMs() ?? 0;
  return waited > STUCK_MS ? `A reconcile has been running or due for ${Math.round(waited / 1000)} s` : undefined;
}

function whyUnready(probed: Probed): string | undefined {
  const loop = probed.running();
  if (!loop) return probed.standbyProblem();
  return loop.synced() ? undefined : 'Pools and Secrets have not been listed yet';
}

async function answer(path: string | undefined, probed: Probed): Promise<[status: number, body: string]> {
  if (path === '/metrics') return [200, await probed.registry.metrics()];
  if (path !== '/healthz' && path !== '/readyz') return [404, 'Try /metrics, /healthz or /readyz\n'];
  const problem = path === '/healthz' ? whyUnhealthy(probed) : whyUnready(probed);
  return problem ? [503, `${problem}\n`] : [200, 'ok\n'];
}

export async function serveProbes(
  { host, port }: ListenAddress,
  probed: Probed,
): Promise<{ server: Server; url: string }> {
  const server = createServer((request, response) => {
    void answer(request.url?.split('?')[0], probed)
      .catch((error: unknown) => [500, `${messageOf(error)}\n`] as const)
      .then(([status, body]) => response.writeHead(status, { 'content-type': probed.registry.contentType }).end(body));
  });
  await once(server.listen({ host, port }), 'listening').catch((error: unknown) => {
    throw new Error(`Cannot serve on the --listen address: ${messageOf(error)}`);
  });
  const bound = server.address();
  if (!bound || typeof bound === 'string') throw new Error('The --listen address is not a TCP address');
  return { server, url: `http://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}` };
}
