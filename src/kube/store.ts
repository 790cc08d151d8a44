import { z } from 'zod';
import { type Log, messageOf } from '../model/log.ts';

const Identity = z.object({
  metadata: z.object({
    name: z.string(),
    namespace: z.string().optional(),
    uid: z.string().optional(),
    resourceVersion: z.string(),
  }),
});

interface Entry<T> {
  readonly key: string;
  readonly uid: string | undefined;
  readonly version: string;
  /** Undefined if no version of this object has parsed. */
  readonly value: T | undefined;
}

export interface StoreOptions<T> {
  readonly log: Log;
  readonly path: string;
  /** Only what this returns is kept. */
  readonly parse: (raw: unknown) => T;
  readonly onChange: (next: T | undefined, previous: T | undefined) => void;
}

/** A list in progress. Nothing of it shows until it is complete. */
export interface Listing {
  add(raw: unknown): void;
  commit(): void;
}

function identify(raw: unknown): Omit<Entry<never>, 'value'> {
  const { name, namespace, uid, resourceVersion } = Identity.parse(raw).metadata;
  return { key: namespace ? `${namespace}/${name}` : name, uid, version: resourceVersion };
}

/** The versions of one resource are decimal integers of any length. */
function isNewer(version: string, than: string): boolean {
  return version.length === than.length ? version > than : version.length > than.length;
}

/** An informer's objects, and the rules for which version of each is kept. */
export class Store<T> {
  readonly #options: StoreOptions<T>;
  #entries = new Map<string, Entry<T>>();
  /** Written through since the last list began, and so perhaps newer than it. */
  readonly #absorbed = new Set<string>();

  constructor(options: StoreOptions<T>) {
    this.#options = options;
  }

  get(key: string): T | undefined {
    return this.#entries.get(key)?.value;
  }

  values(): T[] {
    return [...this.#entries.values()].map((entry) => entry.value).filter((value) => value !== undefined);
  }

  put(raw: unknown): void {
    const identity = identify(raw);
    const previous = this.#entries.get(identity.key);
    if (previous && previous.uid === identity.uid && !isNewer(identity.version, previous.version)) return;
    const next = this.#entry(raw, identity);
    this.#entries.set(next.key, next);
    this.#report(next, previous);
  }

  remove(raw: unknown): void {
    const { key } = identify(raw);
    const previous = this.#entries.get(key);
    this.#entries.delete(key);
    this.#absorbed.delete(key);
    this.#report(undefined, previous);
  }

  /** Only updates: an object that is not here may have been deleted since, or lie outside the selector. */
  absorb(raw: unknown): void {
    if (!Identity.safeParse(raw).success) return;
    const { key, uid } = identify(raw);
    const known = this.#entries.get(key);
    if (!known || known.uid !== uid) return;
    this.#absorbed.add(key);
    this.put(raw);
  }

  /** A list wins even over newer versions, which is what a restore of etcd leaves in the cache. */
  beginList(): Listing {
    const listed = new Map<string, Entry<T>>();
    this.#absorbed.clear();
    return {
      add: (raw) => {
        const identity = identify(raw);
        listed.set(identity.key, this.#entry(raw, identity));
      },
      commit: () => {
        const before = this.#entries;
        for (const key of this.#absorbed) {
          const [ours, theirs] = [before.get(key), listed.get(key)];
          if (ours && theirs && ours.uid === theirs.uid && !isNewer(theirs.version, ours.version))
            listed.set(key, ours);
        }
        this.#entries = new Map(listed);
        for (const [key, previous] of before) if (!listed.has(key)) this.#report(undefined, previous);
        for (const [key, next] of listed) this.#report(next, before.get(key));
      },
    };
  }

  #entry(raw: unknown, { key, uid, version }: Omit<Entry<T>, 'value'>): Entry<T> {
    const known = this.#entries.get(key);
    const same = known?.uid === uid ? known : undefined;
    if (same?.version === version) return same;
    try {
      return { key, uid, version, value: this.#options.parse(raw) };
    } catch (error) {
      const fields = { path: this.#options.path, key, error: messageOf(error) };
      this.#options.log.warn(fields, 'Ignoring a version of an object that cannot be read');
      return { key, uid, version, value: same?.value };
    }
  }

  #report(next: Entry<T> | undefined, previous: Entry<T> | undefined): void {
    if (next && previous && next.uid !== previous.uid) {
      this.#report(undefined, previous);
      this.#report(next, undefined);
    } else if (next?.value !== previous?.value) {
      try {
        this.#options.onChange(next?.value, previous?.value);
      } catch (error) {
        const fields = { path: this.#options.path, key: (next ?? previous)?.key, error: messageOf(error) };
        this.#options.log.error(fields, 'A change handler failed');
      }
    }
  }
}
