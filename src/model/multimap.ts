const NONE: ReadonlySet<never> = new Set();

/** Sets of values by key, with no trace of a key whose set is empty. */
export class MultiMap<Value> {
  readonly #sets = new Map<string, Set<Value>>();

  get(key: string | undefined): ReadonlySet<Value> {
    return (key === undefined ? undefined : this.#sets.get(key)) ?? NONE;
  }

  add(key: string | undefined, value: Value): void {
    if (key !== undefined) this.#sets.set(key, (this.#sets.get(key) ?? new Set<Value>()).add(value));
  }

  delete(key: string | undefined, value: Value): void {
    if (key === undefined) return;
    const values = this.#sets.get(key);
    if (values?.delete(value) && values.size === 0) this.#sets.delete(key);
  }
}
