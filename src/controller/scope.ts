import { Informer, type InformerOptions } from '../kube/informer.ts';

export const keyOf = (namespace: string, name: string): string => `${namespace}/${name}`;

/** One resource, watched across the cluster or in each of the listed namespaces. */
export class ScopedInformer<T> {
  readonly #informers: ReadonlyMap<string | undefined, Informer<T>>;

  constructor(
    namespaces: readonly string[],
    pathOf: (namespace?: string) => string,
    options: Omit<InformerOptions<T>, 'path'>,
  ) {
    const scopes = namespaces.length > 0 ? namespaces : [undefined];
    this.#informers = new Map(scopes.map((scope) => [scope, new Informer({ ...options, path: pathOf(scope) })]));
  }

  run(signal: AbortSignal): void {
    for (const informer of this.#informers.values()) void informer.run(signal);
  }

  /** The informer that covers a key. */
  of(key: string): Informer<T> | undefined {
    return this.#informers.get(undefined) ?? this.#informers.get(key.split('/')[0]);
  }

  get(key: string): T | undefined {
    return this.of(key)?.get(key);
  }

  get synced(): boolean {
    return this.#informers.values().every(({ synced }) => synced);
  }

  values(): T[] {
    return [...this.#informers.values()].flatMap((informer) => informer.values());
  }
}
