import { SECRET_FINALIZER } from '../api/names.ts';
import type { Pool } from '../api/pool.ts';
import { hasStatus } from '../kube/api.ts';
import { digest } from '../model/digest.ts';
import type { ControllerOptions } from './options.ts';
import { isProtected, type PoolStore, vitalSecrets } from './pools.ts';
import { secretPath, type SecretStore } from './secrets.ts';

/** Keeps a finalizer on each Secret that a pool with machines needs, so that deleting a namespace leaks nothing. */
export class SecretKeeper {
  readonly #options: ControllerOptions;
  readonly #pools: PoolStore;
  readonly #secrets: SecretStore;
  readonly #finalizer: string;
  readonly #turns = new Map<string, Promise<void>>();

  constructor(options: ControllerOptions, pools: PoolStore, secrets: SecretStore) {
    this.#options = options;
    this.#pools = pools;
    this.#secrets = secrets;
    // Releases that share a fleet see only their own pools, so each has a finalizer of its own.
    const { selector } = options.settings;
    this.#finalizer = selector ? `${SECRET_FINALIZER}-${digest(selector)}` : SECRET_FINALIZER;
  }

  /** Whether `settle` has anything to do. */
  isUnsettled(key: string): boolean {
    const secret = this.#secrets.informer.get(key);
    if (!secret || !this.#pools.informer.of(key)?.synced) return false;
    const held = secret.finalizers?.includes(this.#finalizer) ?? false;
    const needed = this.#pools.usersOf(key).some((pool) => isProtected(pool) && vitalSecrets(pool).includes(key));
    // The API server takes no new finalizer on an object that is being deleted.
    return held ? !needed : needed && !secret.deletionTimestamp;
  }

  /** One at a time for each Secret, so that one pool's release cannot overtake another's hold. */
  settle(key: string): Promise<void> {
    const toggle = (): Promise<void> => this.#toggle(key);
    const turn = (this.#turns.get(key) ?? Promise.resolve()).then(toggle, toggle).finally(() => {
      if (this.#turns.get(key) === turn) this.#turns.delete(key);
    });
    this.#turns.set(key, turn);
    return turn;
  }

  async hold(pool: Pool): Promise<void> {
    for (const key of vitalSecrets(pool)) await this.settle(key);
  }

  async #toggle(key: string): Promise<void> {
    const secret = this.#secrets.informer.get(key);
    if (!secret || !this.isUnsettled(key)) return;
    const { namespace, name, resourceVersion, finalizers = [] } = secret;
    const others = finalizers.filter((each) => each !== this.#finalizer);
    const wanted = others.length === finalizers.length ? [...others, this.#finalizer] : others;
    const body = { metadata: { resourceVersion, finalizers: wanted } };
    try {
      const path = secretPath(namespace, name);
      const raw = await this.#options.kube.request({ method: 'PATCH', path, body, metadataOnly: true });
      this.#secrets.informer.of(key)?.absorb(raw);
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
    }
  }
}
