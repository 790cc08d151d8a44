import type { Transport } from '../../clouds/transport.ts';
import { type KubeApi, KubeError } from '../../kube/api.ts';
import { CloudError } from '../../model/errors.ts';

const STOPPING = 'The controller is stopping';

/** Knows which writes are on their way, so that the lease is never handed over with one outstanding. */
export class Outbound {
  readonly #writes = new Set<Promise<unknown>>();
  #closed = false;

  cloud(transport: Transport): Transport {
    return async (request) => {
      if (this.#closed) throw new CloudError('transient', STOPPING);
      return this.#track(request.method, transport(request));
    };
  }

  kube(api: KubeApi): KubeApi {
    return {
      request: async (request) => {
        if (this.#closed) throw new KubeError(0, STOPPING);
        return this.#track(request.method, api.request(request));
      },
      watch: (request) => api.watch(request),
      close: () => api.close(),
    };
  }

  /** Refuses every new request, and resolves once each write that had begun has ended. */
  async close(): Promise<void> {
    this.#closed = true;
    await Promise.allSettled(this.#writes);
  }

  #track<T>(method: string, reply: Promise<T>): Promise<T> {
    if (method === 'GET') return reply;
    this.#writes.add(reply);
    return reply.finally(() => this.#writes.delete(reply));
  }
}
