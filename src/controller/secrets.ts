import { z } from 'zod';
import { hasStatus, type KubeApi } from '../kube/api.ts';
import { digest } from '../model/digest.ts';
import type { ControllerOptions } from './options.ts';
import { keyOf, ScopedInformer } from './scope.ts';

const metadataSchema = z.object({
  name: z.string(),
  namespace: z.string(),
  resourceVersion: z.string(),
  deletionTimestamp: z.string().optional(),
  finalizers: z.array(z.string()).optional(),
});
const listedSchema = z.object({ metadata: metadataSchema });
const secretSchema = listedSchema.extend({ data: z.record(z.string(), z.string().nullable()).nullish() });

export type SecretMetadata = z.output<typeof metadataSchema>;

export interface Secret {
  readonly data: ReadonlyMap<string, Buffer>;
  /** Changes with the data alone. Never shown or stored as it is. */
  readonly digest: string;
}

export function secretPath(namespace?: string, name?: string): string {
  const scope = namespace === undefined ? '' : `/namespaces/${encodeURIComponent(namespace)}`;
  return `/api/v1${scope}/secrets${name === undefined ? '' : `/${encodeURIComponent(name)}`}`;
}

export async function readSecret(kube: KubeApi, namespace: string, name: string): Promise<Secret | undefined> {
  try {
    const { data } = secretSchema.parse(await kube.request({ method: 'GET', path: secretPath(namespace, name) }));
    const entries = Object.entries(data ?? {}).map(
      ([key, value]) => [key, Buffer.from(value ?? '', 'base64')] as const,
    );
    return { data: new Map(entries), digest: digest(data ?? {}) };
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  }
}

/** Watches Secrets by metadata alone, and holds the data of only those that are asked for. */
export class SecretStore {
  readonly informer: ScopedInformer<SecretMetadata>;
  readonly #kube: KubeApi;
  readonly #reads = new Map<string, Promise<Secret | undefined>>();

  constructor(options: ControllerOptions, events: { onChange(key: string): void; onHealth(): void }) {
    const { kube, clock, random, log, settings } = options;
    this.#kube = kube;
    this.informer = new ScopedInformer<SecretMetadata>(settings.namespaces, secretPath, {
      api: kube,
      clock,
      random,
      log,
      metadataOnly: true,
      parse: (raw) => listedSchema.parse(raw).metadata,
      onHealth: () => events.onHealth(),
      onChange: (next, previous) => {
        const secret = next ?? previous;
        if (!secret) return;
        const key = keyOf(secret.namespace, secret.name);
        this.forget(key);
        events.onChange(key);
      },
    });
  }

  read(namespace: string, name: string): Promise<Secret | undefined> {
    const key = keyOf(namespace, name);
    const known = this.#reads.get(key);
    if (known) return known;
    const read = readSecret(this.#kube, namespace, name);
    this.#reads.set(key, read);
    read.catch(() => this.#reads.get(key) === read && this.forget(key));
    return read;
  }

  forget(key: string): void {
    this.#reads.delete(key);
  }
}
