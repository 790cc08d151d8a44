import type { KubeApi } from '../../../src/kube/api.ts';
import { createKubeApi } from '../../../src/kube/client.ts';
import { Informer } from '../../../src/kube/informer.ts';
import { loadConnection } from '../../../src/kube/kubeconfig.ts';
import { systemClock } from '../../../src/model/clock.ts';
import { silentLog } from '../../../src/model/log.ts';

/** An administrator's view of one cluster. Watches keep it current, so reading it costs nothing and misses nothing. */
export class View {
  readonly api: KubeApi;
  readonly #changed: (object: unknown) => void;
  readonly #informers = new Map<string, Informer<unknown>>();
  readonly #end = new AbortController();

  static async of(kubeconfig: string, changed: (object: unknown) => void) {
    return new View(createKubeApi(await loadConnection({ kubeconfig }), systemClock), changed);
  }

  constructor(api: KubeApi, changed: (object: unknown) => void) {
    this.api = api;
    this.#changed = changed;
  }

  /** The first call for a path starts its watch, and finds nothing yet. */
  list<T>(path: string) {
    let informer = this.#informers.get(path);
    if (!informer) {
      const link = { api: this.api, clock: systemClock, random: Math.random, log: silentLog };
      informer = new Informer({ ...link, path, parse: (raw) => raw, onChange: this.#changed });
      this.#informers.set(path, informer);
      void informer.run(this.#end.signal);
    }
    return informer.values() as T[];
  }

  get(path: string) {
    return this.api.request({ method: 'GET', path });
  }

  create(path: string, body: object) {
    return this.api.request({ method: 'POST', path, body });
  }

  patch(path: string, body: object) {
    return this.api.request({ method: 'PATCH', path, body });
  }

  delete(path: string) {
    return this.api.request({ method: 'DELETE', path });
  }

  close() {
    this.#end.abort();
    this.api.close();
  }
}
